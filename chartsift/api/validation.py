"""Samples, validation, power and the report."""

from typing import Any

from django import forms
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from abstraction.sample_progress import progress_of
from analysis.phenotypes.samples import draw_any_sample
from analysis.power_request import PowerForm
from analysis.report import write_report
from analysis.summaries import validation_summary
from chartsift.api.base import View
from studies.models import Sample
from studies.models.outcome import new_seed
from studies.permissions import Action
from studies.views.bodies import checked


class Draw(serializers.Serializer[Any]):
    purpose = serializers.ChoiceField(Sample.Purpose.values)
    size = serializers.IntegerField(min_value=1)
    stratified_by = serializers.ListField(child=serializers.CharField(), default=list)
    fixed = serializers.DictField(
        child=serializers.IntegerField(), default=dict, help_text="Patients, by stratum."
    )
    readers = serializers.IntegerField(min_value=1, max_value=2, required=False)
    seed = serializers.IntegerField(min_value=0, max_value=2**31 - 1, default=new_seed)


class Stratum(serializers.Serializer[Any]):
    name = serializers.CharField()
    size = serializers.IntegerField()
    drawn = serializers.IntegerField()
    read = serializers.IntegerField()
    weight = serializers.FloatField()


class Drawn(serializers.Serializer[Any]):
    id = serializers.IntegerField(source="sample.pk")
    purpose = serializers.CharField(source="sample.purpose")
    seed = serializers.IntegerField(source="sample.seed")
    strata = Stratum(many=True)


class Samples(View):
    pagination_class = None  # type: ignore[assignment]

    @extend_schema(responses=Drawn(many=True))
    def get(self, request: Request, slug: str, key: str) -> Response:
        """The outcome's samples, and how far each is read."""
        samples = self.access(Action.SCREEN).outcome(key).samples.all()
        return Response(Drawn(list(map(progress_of, samples)), many=True).data)

    @extend_schema(request=Draw, responses={201: Drawn})
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Draws a sample."""
        access = self.access(Action.SCREEN)
        body = checked(Draw, request.data)
        sample = draw_any_sample(outcome=access.outcome(key), by=access.user, **body)
        return Response(Drawn(progress_of(sample)).data, status=201)


class AtThreshold(serializers.Serializer[Any]):
    threshold = serializers.FloatField(min_value=0, max_value=1, required=False)


class Validation(View):
    @extend_schema(parameters=[AtThreshold], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, slug: str, key: str) -> Response:
        """The figures of the validation and of the planner."""
        outcome = self.access(Action.MONITOR).outcome(key)
        return Response(
            validation_summary(outcome, **checked(AtThreshold, request.query_params.dict()))
        )


class Report(View):
    @extend_schema(responses={(200, "text/html"): OpenApiTypes.STR})
    def get(self, request: Request, slug: str, key: str) -> HttpResponse:
        """The report, without arms."""
        access = self.access()
        html = write_report(outcome=access.outcome(key), by=access.user)
        return HttpResponse(html, headers={"Content-Disposition": "attachment"})


def _parameter(name: str, field: Any) -> OpenApiParameter:
    kind = "number" if isinstance(field, forms.FloatField) else "integer"
    return OpenApiParameter(
        name,
        {"type": kind, "minimum": field.min_value, "maximum": field.max_value},
        required=field.required and name not in PowerForm.USUAL,
        default=PowerForm.USUAL.get(name),
        description=field.label,
    )


_POWER = [_parameter(name, field) for name, field in PowerForm.base_fields.items()]


class Power(View):
    @extend_schema(parameters=_POWER, responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The detectable difference and, with `p2`, the power and the sample size."""
        form = PowerForm(PowerForm.USUAL | request.query_params.dict())
        unknown = dict.fromkeys(form.data.keys() - form.fields.keys(), "There is no such option.")
        if unknown or not form.is_valid():
            raise serializers.ValidationError(unknown or dict(form.errors))
        return Response(form.answer())
