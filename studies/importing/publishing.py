"""The two ends of an import: visible whole, or gone."""

from collections.abc import Iterable, Mapping

from django.db import transaction
from django.db.models import Exists, OuterRef

from studies import audit
from studies.batches import batched
from studies.importing.extract import Extract
from studies.models import (
    Code,
    FeatureRow,
    Import,
    Label,
    Note,
    PatientVerdict,
    RosterChange,
    SampledPatient,
    Study,
)

_BROUGHT = (Label, Code, FeatureRow, Note)


class Checked(Exception):
    """Ends a dry run with its summary, and so rolls back the transaction that would publish."""


def publish(
    source: Import, extract: Extract, counts: Mapping[str, int], lines: Iterable[str]
) -> str:
    """Call last, in the transaction that makes the import visible. Returns its summary."""
    source.summary = "\n".join([*lines, *extract.remarks()])
    if source.dry_run:
        raise Checked(source.summary)
    source.published, source.counts, source.choices = True, dict(counts), extract.choices
    source.save()
    audit.log(source.study, f"import.{source.kind}", by=source.by, source=source.pk, **counts)
    return source.summary


def remarks_on(counts: Mapping[str, int], words: Mapping[str, str]) -> list[str]:
    return [f"{each}: {counts[name]:,}." for name, each in words.items() if counts.get(name)]


def discard_unpublished(study: Study) -> None:
    """Removes what a refused, cancelled, killed or withdrawn import left behind."""
    for source in study.imports.filter(published=False):
        for model in _BROUGHT:
            left = model._default_manager.filter(source=source)
            while ids := list(left.values_list("id", flat=True)[:20_000]):
                for batch in batched(ids):
                    model._default_manager.filter(id__in=batch).delete()
        with transaction.atomic():
            source.delete()
            unused = study.patients.filter(enrolled=False, erased=False)
            for kept in (*_BROUGHT, PatientVerdict, SampledPatient):
                own = kept._default_manager.filter(patient=OuterRef("pk"))
                unused = unused.filter(~Exists(own))
            unused.exclude(id__in=RosterChange.objects.values("patient")).delete()
