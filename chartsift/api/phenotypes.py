"""Finding a cohort."""

from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.models import Cohort
from analysis.phenotypes.cohorts import MATCH_CONTROLS, start_phenotyping
from analysis.phenotypes.new_study import start_study_from
from analysis.phenotypes.overview import findings
from analysis.summaries import plain
from chartsift.api.base import View
from chartsift.api.jobs import STARTS_A_JOB, accepted
from studies.permissions import Action
from studies.views.bodies import checked


class Step(serializers.Serializer[Any]):
    method = serializers.ChoiceField([*Cohort.Method.values, MATCH_CONTROLS])


class Phenotyping(View):
    @extend_schema(responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, slug: str, key: str) -> Response:
        """Each method's latest run with its checks, and the matching."""
        return Response(plain(findings(self.access(Action.SCREEN).outcome(key))))

    @extend_schema(request=Step, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Finds the candidates or the cases, or matches controls."""
        access = self.access(Action.SCREEN)
        outcome, body = access.outcome(key), checked(Step, request.data)
        return accepted(start_phenotyping(outcome=outcome, by=access.user, **body))


class NewStudy(serializers.Serializer[Any]):
    slug = serializers.SlugField(max_length=50)
    name = serializers.CharField(max_length=200)


class Enrol(View):
    @extend_schema(request=NewStudy, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Creates a study whose roster is the cases and their controls. The job is that study's."""
        access = self.access()
        outcome, body = access.outcome(key), checked(NewStudy, request.data)
        return accepted(start_study_from(outcome=outcome, by=access.user, **body))
