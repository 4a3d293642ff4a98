from typing import Any

from studies.models import AuditEntry, Study, User


def log(study: Study | None, action: str, *, by: User | None, **details: Any) -> None:
    """Call inside the transaction of the change that it records."""
    AuditEntry.objects.create(study=study, user=by, action=action, details=details)
