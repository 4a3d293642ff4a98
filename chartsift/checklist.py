"""The steps from an empty study to its outcome table."""

from collections.abc import Iterator
from typing import NamedTuple

from django.urls import reverse

from abstraction.filling import out_of_date
from abstraction.models import Protocol
from abstraction.protocols import differences
from screening.recipes import latest_model
from screening.runs import finished_run, unscreened
from studies.models import Outcome, Sample, Study
from studies.wording import count


class Step(NamedTuple):
    title: str
    done: bool
    detail: str
    action: str
    url: str
    # Whether the action starts work, rather than opening a page.
    starts_job: bool = False
    possible: bool = True
    optional: bool = False


def checklist(study: Study) -> list[Step]:
    def page(name: str) -> str:
        return reverse(name, args=[study.slug])

    outcomes = list(study.outcomes.all())
    members = study.memberships.filter(active=True).count()
    patients, notes = study.patients.filter(enrolled=True).count(), study.notes_in_use
    needs_roster = not notes or any(outcome.has_window for outcome in outcomes)
    steps = [
        Step("Describe the study", True, study.name, "Settings", page("settings")),
        Step(
            "Define an outcome",
            bool(outcomes),
            ", ".join(outcome.name for outcome in outcomes)
            or "What to find: its codebook, window, eligible notes and terms.",
            "Add another" if outcomes else "Add an outcome",
            page("outcome-new"),
        ),
        Step(
            "Add the team",
            members > 1 or bool(notes),
            count(members, "member") if members > 1 else "Abstractors to read, and a coordinator.",
            "Add people",
            page("team"),
        ),
        Step(
            "Import the roster",
            study.has_roster or not needs_roster,
            count(patients, "patient")
            if study.has_roster
            else "One row for each patient. Without a roster, the patients come from the notes.",
            "Import a roster",
            reverse("import", args=[study.slug, "roster"]),
        ),
        Step(
            "Import the notes",
            bool(notes),
            count(notes, "note") if notes else "One row for each note. More can follow later.",
            "Import more" if notes else "Import notes",
            reverse("import", args=[study.slug, "notes"]),
        ),
    ]
    for outcome in outcomes:
        steps += _outcome_steps(outcome, has_notes=bool(notes), named=len(outcomes) > 1)
    detail = "At any time. Patients who are not yet resolved show as incomplete."
    return [*steps, Step("Export the outcome table", False, detail, "Export", page("exports"))]


def _outcome_steps(outcome: Outcome, *, has_notes: bool, named: bool) -> Iterator[Step]:
    def page(name: str) -> str:
        return reverse(name, args=[outcome.study.slug, outcome.key])

    suffix = f": {outcome.name}" if named else ""
    run, protocol = finished_run(outcome), Protocol.of(outcome)
    missing = unscreened(run).count() if run else None
    detail = "Every note is scored." if missing == 0 else f"{count(missing or 0, 'note')} to score."
    if outcome.scorer == Outcome.Scorer.IMPORTED:
        url = reverse("import", args=[outcome.study.slug, "scores"])
        detail = detail if run else "Your model's score for each passage."
        yield Step(
            f"Import scores{suffix}", missing == 0, detail, "Import scores", url, False, has_notes
        )
    elif outcome.is_trained and not latest_model(outcome):
        detail = "The outcome has no trained scorer yet."
        yield Step(f"Screen the notes{suffix}", False, detail, "Train a scorer", page("train"))
    elif outcome.scorer == Outcome.Scorer.RULES and not outcome.terms:
        detail = "The outcome has no terms to look for."
        yield Step(f"Screen the notes{suffix}", False, detail, "Add terms", page("outcome"))
    else:
        detail = detail if run else "Cuts notes into passages, and scores each of them."
        can = has_notes and missing != 0
        yield Step(
            f"Screen the notes{suffix}", missing == 0, detail, "Screen", page("screen"), True, can
        )

    detail = "Optional. Have a sample read whole, and choose the threshold by its cost and power."
    is_drawn = outcome.samples.filter(purpose=Sample.Purpose.VALIDATION).exists()
    action, url = ("Planner", page("planner")) if is_drawn else ("Draw a sample", page("samples"))
    title = f"Measure what the screen misses{suffix}"
    yield Step(title, is_drawn, detail, action, url, possible=has_notes, optional=True)

    title = f"Look at the counts and open the review{suffix}"
    if protocol is None:
        detail = "Opening freezes the protocol and fills the queue."
        yield Step(title, False, detail, "See the counts", page("open"), possible=bool(run))
        return
    if changed := differences(outcome, protocol):
        detail = f"Version {protocol.version} is open. Changed since: {', '.join(changed)}."
        yield Step(title, False, detail, "See what changes", page("open"), possible=bool(run))
    elif stale := out_of_date(protocol).count():
        detail = f"{count(stale, 'patient')} still to be brought up to date."
        yield Step(title, False, detail, "Update the queue", page("screen"), True, not missing)
    else:
        yield Step(title, True, f"Version {protocol.version} is open.", "Counts", page("open"))
    left = protocol.charts.filter(resolved_at=None, patient__enrolled=True).count()
    detail = f"{count(left, 'patient')} to resolve." if left else "Nothing is left to read."
    yield Step(f"Follow the review{suffix}", not left, detail, "Dashboard", page("dashboard"))
    detail = "With a methods paragraph. An audit first shows how many events were missed."
    yield Step(
        f"See the result and the report{suffix}",
        False,
        detail,
        "Result",
        page("result"),
        optional=True,
    )
