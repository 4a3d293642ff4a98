"""What Chartsift adds to django-allauth. docs/security.md describes the behaviour."""
