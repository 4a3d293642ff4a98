"""The two ends of an import: visible whole, or gone."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Exists, OuterRef

from studies import audit
from studies.batches import batched
from studies.models import Import, Note, Study


def publish(source: Import, counts: Mapping[str, int]) -> None:
    """Call in the transaction that makes the import's last change."""
    source.published, source.counts = True, dict(counts)
    source.save()
    audit.log(source.study, f"import.{source.kind}", by=source.by, source=source.pk, **counts)


def discard_unpublished(study: Study) -> None:
    """Removes what a refused, cancelled or killed import left behind."""
    for source in study.imports.filter(published=False):
        for ids in batched(list(source.notes.values_list("id", flat=True))):
            Note.objects.filter(id__in=ids).delete()
        with transaction.atomic():
            source.delete()
            notes = Note.objects.filter(patient=OuterRef("pk"))
            study.patients.filter(~Exists(notes), enrolled=False, revision=0).delete()
