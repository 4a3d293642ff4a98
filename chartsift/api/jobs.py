from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chartsift.api.base import View
from studies.importing.uploads import cancel_and_discard
from studies.jobs import resume_job
from studies.models import Job
from studies.permissions import Action, signed_in


class JobSerializer(serializers.ModelSerializer[Job]):
    seconds_left = serializers.IntegerField(allow_null=True, read_only=True)

    class Meta:
        model = Job
        fields = (
            "id",
            "kind",
            "state",
            "step",
            "fraction",
            "seconds_left",
            "message",
            "created_at",
        )
        read_only_fields = fields


STARTS_A_JOB: dict[Any, Any] = {202: JobSerializer}


def accepted(job: Job) -> Response:
    job.refresh_from_db()
    return Response(JobSerializer(job).data, status=202)


class Jobs(View):
    serializer_class = JobSerializer

    @extend_schema(operation_id="jobs_list", responses=JobSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        """The study's jobs, newest first."""
        return self.page_of(self.access(Action.SCREEN).jobs.order_by("-id"))


class _JobView(View):
    serializer_class = JobSerializer

    def job(self) -> Job:
        return get_object_or_404(self.access(Action.SCREEN).jobs, pk=self.kwargs["job_id"])


class OneJob(_JobView):
    def get(self, request: Request, slug: str, job_id: int) -> Response:
        """Ask until `state` is done, failed or cancelled. `message` then says what came of it."""
        return Response(JobSerializer(self.job()).data)


class Cancel(_JobView):
    @extend_schema(request=None, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, job_id: int) -> Response:
        """Stops the job after its present batch."""
        job = self.job()
        cancel_and_discard(job=job, by=signed_in(request))
        return accepted(job)


class Resume(_JobView):
    @extend_schema(request=None, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, job_id: int) -> Response:
        """Carries on with a cancelled or failed job, other than an import."""
        job = self.job()
        resume_job(job=job, by=signed_in(request))
        return accepted(job)
