"""Screening, opening and following an outcome's review."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from abstraction.models import Protocol
from abstraction.preview import preview
from abstraction.protocols import differences, draft_protocol, fingerprint, start_opening
from analysis.progress import Progress
from chartsift.api.base import View
from chartsift.api.jobs import STARTS_A_JOB, accepted
from screening.runs import choose_scorer, start_screening
from screening.training import start_training
from studies.models import Outcome
from studies.permissions import Action
from studies.refusal import Refusal
from studies.views.bodies import checked


class Screening(serializers.Serializer[Any]):
    scorer = serializers.ChoiceField(Outcome.Scorer.values, default=None, allow_null=True)
    cascade = serializers.BooleanField(default=None, allow_null=True)


class Screen(View):
    @extend_schema(request=Screening, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Scores the notes that are not scored yet. A choice of scorer is kept for next time."""
        access, body = self.access(Action.SCREEN), checked(Screening, request.data)
        outcome = access.outcome(key)
        if body["scorer"] or body["cascade"] is not None:
            scorer = body["scorer"] or outcome.scorer
            choose_scorer(outcome=outcome, scorer=scorer, cascade=body["cascade"], by=access.user)
        return accepted(start_screening(outcome=outcome, by=access.user))


class Training(serializers.Serializer[Any]):
    scorer = serializers.ChoiceField(Outcome.TRAINED, default="linear")
    model = serializers.CharField(default="", max_length=200, help_text="A name on Hugging Face.")
    as_is = serializers.BooleanField(default=None, allow_null=True)
    event_label = serializers.CharField(default="", max_length=200)


class Train(View):
    @extend_schema(request=Training, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Trains a scorer on the outcome's labels, and makes it the outcome's."""
        access, body = self.access(Action.SCREEN), checked(Training, request.data)
        body |= {"label": body.pop("event_label"), "may_download": access.can["manage"]}
        return accepted(start_training(outcome=access.outcome(key), by=access.user, **body))


class Reread(serializers.Serializer[Any]):
    reread = serializers.BooleanField(default=False, help_text="Earlier verdicts no longer count.")


class Opening(Reread):
    fingerprint = serializers.CharField(default="", help_text="From GET. Needed for a new version.")


class Change(serializers.Serializer[Any]):
    patient_id = serializers.CharField()
    before = serializers.CharField()
    after = serializers.CharField()


class Counts(serializers.Serializer[Any]):
    version = serializers.IntegerField()
    fingerprint = serializers.CharField()
    changed = serializers.ListField(child=serializers.CharField())
    counts = serializers.DictField(child=serializers.IntegerField())
    changes = Change(many=True)


class Open(View):
    @extend_schema(parameters=[Reread], responses=Counts)
    def get(self, request: Request, slug: str, key: str) -> Response:
        """The counts, and the rows that would change, if the review were opened now."""
        outcome = self.access().outcome(key)
        draft = draft_protocol(outcome, **checked(Reread, request.query_params.dict()))
        current = Protocol.of(outcome)
        about = {"version": draft.version, "fingerprint": fingerprint(draft)}
        changed = differences(outcome, current) if current else []
        return Response(Counts({**about, "changed": changed, **vars(preview(draft))}).data)

    @extend_schema(request=Opening, responses=STARTS_A_JOB)
    def post(self, request: Request, slug: str, key: str) -> Response:
        """Freezes the protocol and fills the queue."""
        access = self.access()
        body = checked(Opening, request.data)
        draft = draft_protocol(access.outcome(key), reread=body["reread"])
        if draft.version > 1 and not body["fingerprint"]:
            raise Refusal("GET this address to see which rows change, and send its fingerprint.")
        seen = body["fingerprint"] or fingerprint(draft)
        return accepted(start_opening(draft=draft, seen=seen, by=access.user))


class Person(serializers.Serializer[Any]):
    name = serializers.CharField()
    reads = serializers.IntegerField()
    unsure = serializers.IntegerField()
    hours = serializers.FloatField()
    seconds_per_passage = serializers.FloatField(allow_null=True)


class Figures(serializers.Serializer[Any]):
    protocol_version = serializers.IntegerField(source="protocol.version")
    statuses = serializers.DictField(child=serializers.IntegerField(), help_text="Patients.")
    totals = serializers.DictField(
        child=serializers.IntegerField(), help_text="Notes and passages."
    )
    hours = serializers.FloatField()
    hours_saved = serializers.FloatField()
    reads_left = serializers.IntegerField(allow_null=True)
    hours_left = serializers.FloatField(allow_null=True)
    finish_date = serializers.DateField(allow_null=True)
    people = Person(many=True)


class ReviewProgress(View):
    serializer_class = Figures

    def get(self, request: Request, slug: str, key: str) -> Response:
        """The dashboard's figures."""
        protocol = Protocol.of(self.access(Action.MONITOR).outcome(key))
        if protocol is None:
            raise Refusal("The review of this outcome is not open yet.")
        return Response(Figures(Progress(protocol)).data)
