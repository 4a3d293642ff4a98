from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery


def keep_rules(apps: Any, schema_editor: Any) -> None:
    """A review that is open goes on reading each copy, and each passage once."""
    as_before = {"copies": False, "double_review": 0}
    apps.get_model("abstraction", "Protocol").objects.update(**as_before)
    outcomes = apps.get_model("studies", "Outcome").objects
    outcomes.filter(protocols__isnull=False).update(**as_before)
    verdicts = apps.get_model("abstraction", "Verdict").objects.filter(item=OuterRef("pk"))
    answered = apps.get_model("abstraction", "Item").objects.exclude(answer="")
    answered.update(verdict=Subquery(verdicts.order_by("-id").values("id")[:1]))


class Migration(migrations.Migration):
    dependencies = [("abstraction", "0005_checked_reading"), ("studies", "0004_checked_reading")]
    operations = [migrations.RunPython(keep_rules, migrations.RunPython.noop)]
