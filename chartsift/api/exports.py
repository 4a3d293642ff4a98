from typing import Any

from django.http import FileResponse, Http404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request

from analysis.exports.downloads import download
from analysis.exports.formats import FORMATS
from analysis.exports.tables import TABLES, Export
from chartsift.api.base import View
from studies.permissions import Access
from studies.views.bodies import checked


class ExportOptions(serializers.Serializer[Any]):
    outcome = serializers.SlugField(default=None)
    redcap = serializers.BooleanField(default=False)
    deidentified = serializers.BooleanField(default=False)
    dictionary = serializers.BooleanField(default=False, help_text="The data dictionary, as CSV.")


class Unblinding(ExportOptions):
    unblinded = serializers.BooleanField()
    reason = serializers.CharField(max_length=500, help_text="For the audit log.")


_PATH = [
    OpenApiParameter("table", location="path", enum=list(TABLES)),
    OpenApiParameter("extension", location="path", enum=list(FORMATS)),
]
_FILE = {(200, "*/*"): OpenApiTypes.BINARY}


class Exports(View):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """The path gives the format, whatever the Accept header says."""
        return super().perform_content_negotiation(request, force=True)

    def _send(self, access: Access, kind: type[ExportOptions], given: Any) -> FileResponse:
        table, extension = self.kwargs["table"], self.kwargs["extension"]
        if table not in TABLES or extension not in FORMATS:
            raise Http404
        options = checked(kind, given)
        dictionary = options.pop("dictionary")
        export = Export(table=table, format=extension, **options)
        return download(access, export, dictionary=dictionary)

    @extend_schema(parameters=[*_PATH, ExportOptions], responses=_FILE)
    def get(self, request: Request, **path: str) -> FileResponse:
        """A table with no arms."""
        return self._send(self.access(), ExportOptions, request.query_params.dict())

    @extend_schema(parameters=_PATH, request=Unblinding, responses=_FILE)
    def post(self, request: Request, **path: str) -> FileResponse:
        """A table with arms. This is logged, and you can then no longer review in the study."""
        return self._send(self.access(), Unblinding, request.data)
