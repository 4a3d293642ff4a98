import sys
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults

from studies import disk


def server_error(request: HttpRequest) -> HttpResponse:
    """Here and not in a middleware, which misses an upload that fails while its form is read."""
    if not disk.is_full(sys.exception()):
        return defaults.server_error(request)
    status = HTTPStatus.INSUFFICIENT_STORAGE
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": disk.FULL}, status=status)
    return HttpResponse(render_to_string("507.html", {"message": disk.FULL}), status=status)
