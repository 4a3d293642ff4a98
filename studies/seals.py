"""Sealing the audit log, so that an altered or removed entry shows.

Each seal is a keyed hash of its entry and of the seal before it. Entries are sealed a moment after
they are written, so that a verdict need not wait for the end of the chain.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from studies.batches import MAX_ROWS, insert_rows
from studies.locks import Busy, exclusive
from studies.models import AuditEntry, Seal

_FIELDS = ("id", "study_id", "user_id", "at", "action", "details")
# A transaction can commit after others that began later, but not after this many of them.
_LOOK_BACK = 5000


def _head_file() -> Path:
    """Outside the database, so that cutting off the end of the log shows too."""
    return Path(settings.HOME / "audit-head")


def _digest(before: str, entry: Any) -> str:
    content = json.dumps([before, *entry], sort_keys=True, default=lambda at: at.timestamp())
    return salted_hmac("audit seal", content, algorithm="sha256").hexdigest()


def seal_new_entries() -> None:
    with suppress(Busy), exclusive("seals", wait=False):
        last = Seal.objects.order_by("position").values_list("position", "digest", "entry").last()
        position, digest, latest = last or (0, "", 0)
        position = max(position, _head())  # if the end was cut off, a gap goes on showing it
        waiting = AuditEntry.objects.filter(id__gt=latest - _LOOK_BACK, seal=None).order_by("id")
        while entries := list(waiting.values_list(*_FIELDS)[:MAX_ROWS]):
            rows = []
            for entry in entries:
                position, digest = position + 1, _digest(digest, entry)
                rows.append((position, entry[0], digest))
            with transaction.atomic():
                insert_rows(Seal, ["position", "entry", "digest"], rows)
            _head_file().write_text(str(position), encoding="ascii")


def _head() -> int:
    with suppress(FileNotFoundError, ValueError):
        return int(_head_file().read_text(encoding="ascii"))
    return 0


def forget_the_head() -> None:
    """After a restore, which brings a log of its own."""
    _head_file().unlink(missing_ok=True)


def faults_in_the_log() -> Iterator[str]:
    seal_new_entries()
    head, position, before = _head(), 0, ""
    seals = Seal.objects.order_by("position")
    while batch := list(
        seals.filter(position__gt=position).values_list("position", "entry", "digest")[:MAX_ROWS]
    ):
        found = AuditEntry.objects.filter(id__in=[each[1] for each in batch]).values_list(*_FIELDS)
        entries = {entry[0]: entry for entry in found}
        for number, key, digest in batch:
            if number != position + 1:
                yield f"Before entry {key}, some were removed."
            elif key not in entries:
                yield f"Entry {key} was removed."
            elif _digest(before, entries[key]) != digest:
                yield f"Entry {key} was altered."
            position, before = number, digest
    if position < head:
        yield f"The last {head - position:,} entries were removed."
