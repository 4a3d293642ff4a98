from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse

from studies.models import Study


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    """Fails if the database does not answer."""
    Study.objects.exists()
    return JsonResponse({"status": "ok"})
