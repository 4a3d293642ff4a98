"""One HTML file that says how an outcome was measured. It holds no patient text."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.db.models import Count, Sum
from django.template.loader import render_to_string

from abstraction.basis import Basis
from abstraction.blinding import codebook_html, masked
from abstraction.models import Activity, Item, Protocol, Verdict
from abstraction.protocols import changed_choices
from abstraction.sample_progress import progress_of
from analysis.drawing import charts
from analysis.drawing.figure import Figure
from analysis.locking import checked_fingerprint
from analysis.phenotypes.overview import shown
from analysis.progress import Progress
from analysis.result import Result
from screening.models import Shortcuts, TrainedModel
from screening.texts import with_text
from studies import audit
from studies.models import AuditEntry, Note, Outcome, User
from studies.models.outcome import PERIODS
from studies.refusal import Refusal
from studies.unblinding import unblind


def findings(result: Result) -> dict[str, Any]:
    """What the result's page and the report share."""
    curves, validation = result.time_to_event.curves, result.validation
    return {
        "result": result,
        "validation": validation,
        "incidence": charts.cumulative_incidence(curves) if curves else None,
    }


def write_report(
    *,
    outcome: Outcome,
    by: User | None,
    unblinded: bool = False,
    reason: str = "",
    control: str = "",
) -> str:
    study, protocol = outcome.study, Protocol.of(outcome)
    cohort = shown(outcome) if outcome.cohorts.exists() else None
    if not (protocol or cohort):
        raise Refusal(f"'{outcome.name}' has no open review and no cohort to report on.")
    if control and control not in study.arms:
        raise Refusal("The roster has no arm of that name.")
    if unblinded:
        unblind(study=study, what="report", reason=reason, by=by)
    audit.log(study, "exported", by=by, table="report", outcome=outcome.key, unblinded=unblinded)
    hours = dict(outcome.time.values_list("activity").annotate(total=Sum("seconds") / 3600))
    context = {
        "study": study,
        "outcome": outcome,
        "cohort": cohort,
        "fingerprint": checked_fingerprint(study),
        "style": Path(finders.find("site.css") or "").read_text(encoding="utf-8"),
        "samples": [progress_of(sample) for sample in outcome.samples.all()],
        "hours": [(Activity(name).label, h, h * study.hourly_rate) for name, h in hours.items()],
        "total": (sum(hours.values()), sum(hours.values()) * study.hourly_rate),
    }
    if protocol:
        context |= _review(Result(protocol, unblinded=unblinded, control=control))
    return render_to_string("report.html", context)


def _review(result: Result) -> dict[str, Any]:
    study, outcome, protocol = result.study, result.outcome, result.protocol
    verdicts, progress = Verdict.objects.filter(outcome=outcome), Progress(protocol)
    model = TrainedModel.objects.defer("content").filter(pk=protocol.run.recipe.get("model"))
    unblindings = AuditEntry.objects.filter(study=study, action="unblinded").order_by("id")
    # Until a new version takes up their dates, these charts have passages but no flags.
    moved = protocol.charts.filter(obstacle=Basis.DATES_CHANGED).aggregate(
        patients=Count("id"), passages=Sum("passages", default=0)
    )
    return findings(result) | {
        "moved": moved,
        # Notes count from the first of these to the last.
        "days": sorted(day for name in PERIODS if (day := getattr(protocol, name)) is not None),
        "protocol": protocol,
        "progress": progress,
        "codebook": codebook_html(study, protocol),
        "versions": list(_versions(outcome)),
        "model": model.first(),
        "shortcuts": Shortcuts.summary_of(protocol.run),
        "flow": _flow(result, progress, moved["passages"]),
        "curves": charts.accuracy_curves(result.validation.curves) if result.validation else [],
        "verdicts": dict(verdicts.values_list("kind").annotate(Count("id"))),
        "readers": verdicts.filter(kind=Verdict.Kind.READ).values("user").distinct().count(),
        "masked": _masked_passages(protocol),
        "unblinded_at": unblindings.values_list("at", flat=True).first(),
    }


def _versions(outcome: Outcome) -> Iterator[tuple[Protocol, list[str]]]:
    earlier = None
    for protocol in outcome.protocols.order_by("version"):
        changed: list[str] = changed_choices(protocol, earlier) if earlier else []
        if earlier and not changed:
            changed = ["scores" if earlier.run_id != protocol.run_id else "roster dates"]
        yield protocol, changed
        earlier = protocol


def _flow(result: Result, progress: Progress, moved: int) -> Figure:
    n, everyone = progress.totals, result.overall
    notes = result.study.notes_in_use
    left_out = {"not in window, or not eligible": notes - n["notes"]}
    unflagged = {"not flagged": n["passages"] - n["flagged"] - moved}
    unflagged |= {"of patients whose dates changed": moved} if moved else {}
    unread = {
        "copies of another passage": n["copies"],
        "closed by a confirmed event": n["closed"],
        "still to be read": n["to_read"],
    }
    ends = {"with the event": everyone.events, "with no event": everyone.no_events}
    ends |= {"excluded": everyone.excluded} if everyone.excluded else {}
    stages: list[tuple[str, int, dict[str, int]]] = [
        ("patients", len(result.rows), {}),
        ("notes", notes, left_out),
        (f"passages, in {n['notes']:,} notes", n["passages"], unflagged),
        ("passages flagged", n["flagged"], unread),
        ("passages read", n["read"], {}),
        ("patients in the table", len(result.rows), ends | {"incomplete": everyone.incomplete}),
    ]
    return charts.flow("flow", "From patients to outcomes", stages)


def _masked_passages(protocol: Protocol) -> int:
    """How many of the passages that were read lose a word to today's masks."""
    study, spans = protocol.outcome.study, defaultdict(list)
    read = Item.objects.filter(chart__protocol=protocol, flagged=True, verdicts__isnull=False)
    for note, start, end in read.values_list("note", "start", "end").distinct():
        spans[note].append((start, end))
    notes = with_text(Note.objects.filter(id__in=read.values("note")), "id")
    passages = (text[start:end] for note, text in notes for start, end in spans[note])
    return sum(masked(study, passage)[0] != passage for passage in passages)
