from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from abstraction.withdrawal import start_withdrawal
from chartsift.api.base import View
from chartsift.api.jobs import STARTS_A_JOB, accepted
from studies.importing import uploads
from studies.importing.dates import ORDERS
from studies.importing.mapping import parse_choices
from studies.models import Import, Job
from studies.views.bodies import checked


class ImportSerializer(serializers.ModelSerializer[Import]):
    id = serializers.IntegerField(source="job_id", help_text="The same as its job's.")
    content = serializers.ChoiceField(Import.Kind.values, source="kind")

    class Meta:
        model = Import
        fields = ("id", "content", "file_name", "created_at", "summary", "counts", "report")


class UploadSerializer(serializers.Serializer[Any]):
    content = serializers.ChoiceField(Import.Kind.values)
    file = serializers.ListField(child=serializers.FileField(), min_length=1)
    outcome = serializers.SlugField(default=None, help_text="For labels and scores.")
    map = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="Each as FIELD=COLUMN."
    )
    date_order = serializers.ChoiceField(list(ORDERS), default=None)
    dry_run = serializers.BooleanField(default=False)


class Imports(View):
    serializer_class, parser_classes = ImportSerializer, [MultiPartParser]

    @extend_schema(operation_id="imports_list", responses=ImportSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The imports that are in the study, newest first."""
        return self.page_of(self.access().study.imports.filter(published=True).order_by("-id"))

    @extend_schema(request=UploadSerializer, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str) -> Response:
        """Uploads one file or several, and starts importing them."""
        access = self.access()
        study, body = access.study, checked(UploadSerializer, request.data)
        columns = parse_choices(body["map"])
        folder = uploads.upload_folder(study, uploads.keep_upload(study, body["file"]))
        job = uploads.start_import(
            study=study,
            content=body["content"],
            outcome=body["outcome"],
            path=folder,
            by=access.user,
            columns=columns,
            date_order=body["date_order"],
            dry_run=body["dry_run"],
        )
        return accepted(job)


class OneImport(View):
    serializer_class = ImportSerializer

    def _source(self, job_id: int) -> Import:
        sources = self.access().study.imports.filter(published=True)
        return get_object_or_404(sources, job=get_object_or_404(Job, pk=job_id))

    def get(self, request: Request, slug: str, job_id: int) -> Response:
        """What came in."""
        return Response(ImportSerializer(self._source(job_id)).data)

    @extend_schema(responses=STARTS_A_JOB)
    def delete(self, request: Request, slug: str, job_id: int) -> Response:
        """Withdraws the import, if nobody has reviewed it."""
        return accepted(start_withdrawal(source=self._source(job_id), by=self.access().user))
