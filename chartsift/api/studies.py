from typing import Any

from django.core.exceptions import PermissionDenied
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from chartsift.api.base import View
from chartsift.study_file import OUTCOME_KEYS, apply_study, describe_study
from studies.models import Outcome, Study
from studies.permissions import may_create_studies, signed_in, studies_of
from studies.refusal import Refusal


class StudyName(serializers.ModelSerializer[Study]):
    class Meta:
        model = Study
        fields = ("slug", "name")


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), required=False)


def _lists_by_name() -> serializers.DictField:
    return serializers.DictField(child=_texts(), required=False)


def _days() -> serializers.ListField:
    day = serializers.IntegerField()
    return serializers.ListField(
        child=day, min_length=2, max_length=2, required=False, allow_null=True
    )


class OutcomeSettings(serializers.ModelSerializer[Outcome]):
    """The keys of an outcome in a study file."""

    terms, drop = _texts(), _texts()
    window, exclusion_window = _days(), _days()
    eligible, concepts, cues = _lists_by_name(), _lists_by_name(), _lists_by_name()
    phenotype = serializers.DictField(required=False)

    class Meta:
        model = Outcome
        fields = tuple(OUTCOME_KEYS)
        extra_kwargs = {"name": {"required": False}}


class StudySettings(serializers.ModelSerializer[Study]):
    """The keys of a study file."""

    mask_terms = _texts()
    outcomes = OutcomeSettings(many=True, required=False)

    class Meta:
        model = Study
        fields = ("slug", *Study.SETTINGS, "outcomes")


def _content(request: Request) -> dict[str, Any]:
    if not isinstance(request.data, dict):
        raise serializers.ValidationError("Send a JSON object.")
    return dict(request.data)


def _apply(request: Request, content: dict[str, Any], *, is_new: bool) -> dict[str, Any]:
    try:
        study, _ = apply_study(
            content=content, where="The study", by=signed_in(request), only_new=is_new
        )
    except Refusal as refusal:
        raise serializers.ValidationError({"detail": str(refusal)}) from None
    return describe_study(study)


class Studies(View):
    serializer_class = StudyName

    @extend_schema(operation_id="studies_list", responses=StudyName(many=True))
    def get(self, request: Request) -> Response:
        """The studies whose team you are on."""
        return self.page_of(studies_of(signed_in(request)))

    @extend_schema(request=StudySettings, responses={201: StudySettings})
    def post(self, request: Request) -> Response:
        """Creates a study, with you as its admin."""
        if not may_create_studies(signed_in(request)):
            raise PermissionDenied("Only admins can create a study.")
        return Response(_apply(request, _content(request), is_new=True), status=201)


class OneStudy(View):
    serializer_class = StudySettings

    def get(self, request: Request, slug: str) -> Response:
        """The settings and outcomes. They hold the masked words, so only admins see them."""
        return Response(describe_study(self.access().study))

    def put(self, request: Request, slug: str) -> Response:
        """Applies settings as a study file would: what is left out returns to its default."""
        study = self.access().study
        return Response(_apply(request, _content(request) | {"slug": study.slug}, is_new=False))
