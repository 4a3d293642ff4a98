"""The trial's result: overall, or by arm for someone who has been unblinded."""

from collections import Counter
from datetime import date
from functools import cache, cached_property
from typing import NamedTuple

from abstraction.basis import Basis
from abstraction.models import Protocol
from abstraction.results import Row, outcome_table, result_of
from abstraction.sampling import EVERYONE
from analysis import arms
from analysis.audit import Misses, latest_audit
from analysis.planner import PERFECT
from analysis.stats import survival
from analysis.stats.correction import Corrected, corrected
from analysis.stats.estimate import Estimate
from analysis.stats.proportions import Test, chi_square, risk_difference, wilson
from analysis.validation import Validation, validate
from studies.importing.dates import BadDate, DateColumn
from studies.importing.fields import squeezed
from studies.importing.records import MISSING
from studies.refusal import Refusal
from studies.wording import count


class Group(NamedTuple):
    name: str
    events: int
    no_events: int
    incomplete: int
    excluded: int

    @property
    def complete(self) -> int:
        return self.events + self.no_events

    @property
    def patients(self) -> int:
        """Those who are not excluded."""
        return self.complete + self.incomplete

    @property
    def proportion(self) -> Estimate:
        return wilson(self.events, self.complete)


class Comparison(NamedTuple):
    arm: Group
    control: Group
    difference: Estimate
    test: Test | None
    # The least and the most that the difference could be once nobody is incomplete.
    bounds: tuple[float, float]
    # By where the sensitivity comes from.
    corrections: dict[str, Corrected]


class TimeToEvent(NamedTuple):
    curves: dict[str, list[survival.Step]]
    log_rank: Test | None = None
    deaths: int = 0
    # Incomplete, or with no index date.
    left_out: int = 0
    # Events that are not counted, as they came after the end of follow-up.
    too_late: int = 0
    # Why there is none, if so.
    reason: str = ""


class Result:
    def __init__(self, protocol: Protocol, *, unblinded: bool, control: str = "") -> None:
        self.protocol, self.outcome = protocol, protocol.outcome
        self.study = study = self.outcome.study
        self.rows = {row.patient: row for row in outcome_table(self.outcome)}
        self.is_by_arm = unblinded and bool(study.arms)
        self.control = control if control in study.arms else arms.usual_control(study)
        self._members = {EVERYONE: set(self.rows)}
        self.overall = self._group(EVERYONE)
        if self.is_by_arm:
            self._members = arms.by_arm(study, self.rows, self.control)
        self.groups = [self._group(name) for name in self._members]
        self.audit = latest_audit(protocol, list(self.rows.values()))
        self.validation: Validation | None = None
        self.no_validation = ""
        try:
            self.validation = validate(self.outcome, protocol.run, protocol)
        except Refusal as refusal:
            self.no_validation = str(refusal)

    def _group(self, name: str) -> Group:
        statuses = Counter(self.rows[pk].result.status for pk in self._members[name])
        return Group(
            name,
            statuses["event"],
            statuses["no_event"],
            statuses["incomplete"],
            statuses["excluded"],
        )

    @property
    def incomplete(self) -> list[tuple[Basis, int]]:
        results = (row.result for row in self.rows.values())
        return Counter(Basis(r.basis) for r in results if r.status == "incomplete").most_common()

    @cached_property
    def misses(self) -> list[Misses]:
        if self.audit is None:
            return []
        by_arm = self.audit.by_group(self._members) if self.is_by_arm else []
        return [self.audit.overall, *by_arm]

    @cached_property
    def comparisons(self) -> list[Comparison]:
        control, *others = self.groups or [self.overall]
        return [self._compare(arm, control) for arm in others if arm.name != arms.NO_ARM]

    @property
    def is_corrected(self) -> bool:
        tried = (each for arm in self.comparisons for each in arm.corrections.values())
        return any(each.difference.value is not None for each in tried)

    def _compare(self, arm: Group, control: Group) -> Comparison:
        counts = arm.events, arm.complete, control.events, control.complete
        sensitivities = {}
        if self.validation and not self.validation.is_upper_bound:
            sensitivities["validation"] = self.validation.sensitivity.screened
        if self.audit:
            sensitivities["audit"] = self.audit.overall.sensitivity
        least, most = (
            (arm.events + arm.incomplete * ours) / max(1, arm.patients)
            - (control.events + control.incomplete * (not ours)) / max(1, control.patients)
            for ours in (False, True)
        )
        corrections = {name: corrected(*counts, se, PERFECT) for name, se in sensitivities.items()}
        difference = risk_difference(*counts)
        return Comparison(arm, control, difference, chi_square(*counts), (least, most), corrections)

    @cached_property
    def time_to_event(self) -> TimeToEvent:
        if self.protocol.stop in (Protocol.Stop.ANY, Protocol.Stop.LAST):
            return TimeToEvent({}, reason="this review does not look for the first event")
        try:
            deaths = self._days_to_death()
        except BadDate as error:
            fault = str(error).partition(". ")[0]
            reason = f"in the roster's death_date, {fault}. Write it like 2021-06-30"
            return TimeToEvent({}, reason=reason)
        if early := sum(days < 0 for days in deaths.values()):
            reason = (
                f"the roster's death_date is before the index date for {count(early, 'patient')}"
            )
            return TimeToEvent({}, reason=f"{reason}. Correct it, or leave it blank")
        ends = {
            pk: end
            for pk, last in self._last_days().items()
            if (end := _end(self.rows[pk], last, deaths.get(pk)))
        }
        if not ends:
            return TimeToEvent({}, reason="no patient has both a result and an index date")
        members = {name: sorted(each & ends.keys()) for name, each in self._members.items()}
        curves = {
            name: survival.incidence(*zip(*map(ends.__getitem__, patients), strict=True))
            for name, patients in members.items()
            if patients
        }
        tested = [
            (ends[pk][0], ends[pk][1] == survival.EVENT, name)
            for name, patients in members.items()
            for pk in patients
            if name != arms.NO_ARM
        ]
        test = survival.log_rank(*zip(*tested, strict=True)) if tested else None
        kinds = Counter(kind for _, kind in ends.values())
        events = sum(self.rows[pk].result.status == "event" for pk in ends)
        left_out = self.overall.patients - len(ends)
        return TimeToEvent(
            curves, test, kinds[survival.DEATH], left_out, events - kinds[survival.EVENT]
        )

    def _last_days(self) -> dict[int, int]:
        """The day to which each patient with an index date would be followed with no event."""

        @cache
        def last_day(dates: tuple[date | None, date | None]) -> int | None:
            return result_of(self.study, self.protocol, Basis.NO_NOTES, dates, None).follow_up_days

        roster = self.study.patients.values_list("id", "index_date", "end_date")
        days = ((pk, last_day((index, end))) for pk, index, end in roster if pk in self.rows)
        return {pk: last for pk, last in days if last is not None}

    def _days_to_death(self) -> dict[int, int]:
        roster = self.study.patients.filter(enrolled=True, index_date__isnull=False)
        is_death = cache(lambda name: squeezed(name) == "deathdate")
        written: dict[int, tuple[str, date]] = {
            pk: (value, index_date)
            for pk, index_date, columns in roster.values_list("id", "index_date", "columns")
            for name, value in columns.items()
            if index_date and is_death(name) and value.casefold() not in MISSING
        }
        column = DateColumn(lambda: (value for value, _ in written.values()))
        return {pk: (column.read(value) - index).days for pk, (value, index) in written.items()}


def _end(row: Row, last: int, death: int | None) -> tuple[int, int] | None:
    """The day on which follow-up ends, and why. A window that is still open is censored.

    So is an event after the `last` day, as only patients with one would be at risk by then.
    """
    result = row.result
    if result.days_to_event is not None and result.days_to_event <= last:
        return result.days_to_event, survival.EVENT
    if result.status not in ("event", "no_event") and result.basis != Basis.WINDOW_OPEN:
        return None
    if death is not None and death <= last:
        return death, survival.DEATH
    return last, survival.CENSORED
