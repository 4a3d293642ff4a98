"""The events that review missed, from an audit sample."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from abstraction.basis import IN_REVIEW
from abstraction.models import Protocol
from abstraction.results import Row
from abstraction.sampling import EVERYONE, joined_since, truth_of
from analysis.stats.audit import Stratum, missed_events, real_sensitivity, suggested_size
from analysis.stats.estimate import Estimate, cannot
from studies.models import Outcome, Sample
from studies.truth import read_in_turn
from studies.wording import count


class Misses(NamedTuple):
    name: str
    confirmed: int
    # Patients with no confirmed event, those of them read whole, and those who then had one.
    pool: int
    audited: int
    found: int
    missed: Estimate
    sensitivity: Estimate
    # With limits that are guaranteed, and wide.
    sensitivity_exact: Estimate


def audit_samples(outcome: Outcome) -> list[Sample]:
    return list(outcome.samples.filter(purpose=Sample.Purpose.AUDIT).order_by("-id"))


def _having(rows: list[Row], status: str) -> set[int]:
    return {row.patient for row in rows if row.result.status == status}


def size_to_audit(rows: list[Row]) -> int:
    """0 until the review is read."""
    if any(row.result.basis in IN_REVIEW for row in rows):
        return 0
    return suggested_size(len(_having(rows, "no_event")), len(_having(rows, "event")))


def _still_followed(protocol: Protocol) -> set[int]:
    """With no event they would be incomplete and out of the audit, so their events are left out."""
    study = protocol.outcome.study
    dates = study.patients.values_list("id", "index_date", "end_date")
    ends = ((pk, protocol.window(*days)) for pk, *days in dates)
    return {pk for pk, days in ends if days and days[1] > (study.complete_through or date.min)}


class Audit:
    """Of the review as it stands: a patient whose event has been confirmed since is no miss.

    Patients who joined after the draw are left out, since their misses are unknown.
    """

    def __init__(self, sample: Sample, protocol: Protocol, rows: list[Row]) -> None:
        self.sample = sample
        self.joined = joined_since(sample)
        self._confirmed = _having(rows, "event") - self.joined - _still_followed(protocol)
        no_event = _having(rows, "no_event") - self.joined
        self._pools = [no_event.intersection(each["patients"]) for each in sample.strata]
        charts = [c for c in truth_of(sample, protocol) if c.member.patient_id in no_event]
        self._read = {c.member.patient_id: c.has_event for c in read_in_turn(charts)}
        self.drawn = len(charts)
        # Why it no longer gives an estimate, if so.
        self.why_stale = ""
        if protocol.opened_at > sample.created_at:
            # A change that was made to catch the audited misses does less for all the others.
            self.why_stale = "the protocol has changed since this audit was drawn. Draw a new one"
        elif uncovered := len(no_event) - sum(map(len, self._pools)):
            # As when windows close. The events of such patients would count, but not the misses.
            self.why_stale = (
                f"{count(uncovered, 'patient')} came to have no event after this audit was drawn. "
                "Draw a new one"
            )
        self.overall = self._among(EVERYONE, self._confirmed | no_event)

    def by_group(self, groups: Mapping[str, Collection[int]]) -> list[Misses]:
        return [self._among(name, patients) for name, patients in groups.items()]

    def _among(self, name: str, patients: Collection[int]) -> Misses:
        strata = []
        for pool in filter(None, (each.intersection(patients) for each in self._pools)):
            found = [self._read[patient] for patient in pool & self._read.keys()]
            strata.append(Stratum(len(pool), len(found), sum(found)))
        confirmed = len(self._confirmed.intersection(patients))
        estimates = [
            missed_events(strata),
            real_sensitivity(confirmed, strata),
            real_sensitivity(confirmed, strata, "exact"),
        ]
        return Misses(
            name,
            confirmed,
            sum(each.size for each in strata),
            sum(each.audited for each in strata),
            sum(each.missed for each in strata),
            *([cannot(self.why_stale)] * 3 if self.why_stale else estimates),
        )


def latest_audit(protocol: Protocol, rows: list[Row]) -> Audit | None:
    """The latest that is read in full, or else the first. A stale one only if all are."""
    current = None
    for sample in audit_samples(protocol.outcome):
        audit = Audit(sample, protocol, rows)
        if audit.why_stale:
            return current or audit
        if audit.overall.audited == audit.drawn:
            return audit
        current = audit
    return current
