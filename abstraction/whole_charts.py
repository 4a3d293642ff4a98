"""Handing out the charts of samples, and storing what their readers mark."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from abstraction.models import ChartLease
from abstraction.patient_labels import reviews_of
from abstraction.sampling import restarts_for, truth_of
from screening.text.passages import cut
from studies.batches import batched
from studies.locks import locked
from studies.models import NoteText, Outcome, Reading, Sample, SampledPatient, User
from studies.refusal import Refusal
from studies.truth import ChartTruth, NoteTruth, readings_for

_CHARTS_AT_A_TIME = 50


def awaits(note: NoteTruth, user: User, *, decides: bool) -> bool:
    if decides:
        return note.is_disputed
    return note.value is None and not note.is_disputed and user.pk not in note.readings


def chart_of(lease: ChartLease) -> ChartTruth:
    return truth_of(lease.member.sample, members=[lease.member])[0]


@transaction.atomic
def take_chart(*, outcome: Outcome, by: User, decides: bool = False) -> ChartLease | str:
    """The chart that the user holds until it is finished, else the next. Or "waiting", "done"."""
    locked(Outcome.objects.filter(pk=outcome.pk)).get()
    now, leases = timezone.now(), outcome.chart_leases
    for own in leases.filter(user=by, decides=decides):
        if _awaiting(own.member.sample, [own.member], by, decides):
            leases.filter(pk=own.pk).update(seen_at=now)
            return own
    leases.filter(user=by).delete()
    live = leases.filter(seen_at__gte=now - timedelta(minutes=outcome.study.lease_minutes))
    held, state = set(live.values_list("patient", flat=True)), "done"
    for sample in outcome.samples.all():
        members = sample.members.filter(patient__enrolled=True).select_related("patient")
        for batch in batched(members, max_rows=_CHARTS_AT_A_TIME):
            for member in _awaiting(sample, batch, by, decides):
                patient, state = member.patient, "waiting"
                if patient.pk not in held:
                    leases.filter(patient=patient).delete()
                    return leases.create(
                        member=member, patient=patient, user=by, decides=decides, seen_at=now
                    )
    return state


def _awaiting(
    sample: Sample, members: list[SampledPatient], user: User, decides: bool
) -> list[SampledPatient]:
    if sample.labels_patients:
        return [r.member for r in reviews_of(sample, members) if r.awaits(user, decides=decides)]
    charts = truth_of(sample, members=members)
    return [c.member for c in charts if any(awaits(n, user, decides=decides) for n in c.notes)]


def may_sign(lease: ChartLease, note: NoteTruth) -> bool:
    """While they hold the chart, readers can correct their own sign-offs."""
    if note.final_at:
        return False
    if lease.decides:
        return len(set(map(bool, note.readings.values()))) > 1
    return awaits(note, lease.user, decides=False) or lease.user_id in note.readings


@transaction.atomic
def sign_off(
    *, lease: ChartLease, note_id: int, marked: Collection[int], corrects: bool = True
) -> None:
    """`marked` numbers the note's passages from 0. Repeating a sign-off stores nothing.

    `corrects` says whether the person knew that they had signed the note before.
    """
    locked(Outcome.objects.filter(pk=lease.outcome_id)).get().study.check_unlocked()
    is_held = ChartLease.objects.filter(pk=lease.pk).update(seen_at=timezone.now())
    notes = chart_of(lease).notes if is_held else []
    if not any(note.id == note_id and may_sign(lease, note) for note in notes):
        raise Refusal("Not saved: this note is no longer yours to read.")
    spans = cut(NoteText.objects.get(pk=note_id).text)
    marks = [list(span) for n, span in enumerate(spans) if n in marked]
    whose = {"outcome_id": lease.outcome_id, "user_id": lease.user_id, "decides": lease.decides}
    earlier = readings_for(restarts_for(lease.member.sample)).filter(note=note_id, **whose).last()
    if earlier and earlier.marks != marks and not corrects:
        raise Refusal("Not saved: you signed that note off in another tab. Open it to correct it.")
    if earlier is None or earlier.marks != marks:
        Reading.objects.create(note_id=note_id, marks=marks, **whose)


def purpose_of_reading(outcome: Outcome, user: User) -> str | None:
    """That of the sample whose chart the user holds."""
    own = outcome.chart_leases.filter(user=user)
    return own.values_list("member__sample__purpose", flat=True).first()
