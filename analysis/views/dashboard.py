from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from abstraction.models import Protocol
from analysis.drawing.charts import resolved_over_time
from analysis.progress import PACE_DAYS, Progress
from studies.permissions import Access, Action, study_page


@study_page(Action.MONITOR)
def dashboard(request: HttpRequest, access: Access, key: str) -> HttpResponse:
    outcome = access.outcome(key)
    context: dict[str, object] = {"outcome": outcome}
    if protocol := Protocol.of(outcome):
        progress = Progress(protocol)
        moments = [row.resolved_at for row in progress.rows if row.resolved_at]
        finished = moments and not progress.statuses["incomplete"]
        curve = resolved_over_time(
            moments, len(progress.rows), max(moments) if finished else timezone.now()
        )
        context |= {"progress": progress, "curve": curve, "pace_days": PACE_DAYS}
    page = "figures" if request.headers.get("HX-Request") else "page"
    return render(request, f"dashboard/{page}.html", context)
