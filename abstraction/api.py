"""The review API, which the review page uses too."""

from typing import Any
from uuid import UUID

from django.http import Http404
from django.shortcuts import get_object_or_404
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from abstraction import hours, leases, verdicts
from abstraction.blinding import blind_note, codebook_html
from abstraction.models import Activity, Answer, Assignment, Comment, Protocol
from studies.models import Outcome, User
from studies.permissions import Action, authorise, signed_in
from studies.refusal import Refusal

_CURRENT = Protocol.objects.filter(current=True).select_related("outcome__study")


class VerdictBody(serializers.Serializer[Any]):
    verdict = serializers.ChoiceField(Answer.values)
    comment = serializers.CharField(max_length=Comment.MAX_LENGTH, allow_blank=True, default="")
    revealed_arm = serializers.BooleanField(default=False)
    seconds = serializers.FloatField(min_value=0, allow_null=True, default=None)


class TimeBody(serializers.Serializer[Any]):
    sitting = serializers.UUIDField()
    seconds = serializers.FloatField(min_value=0, max_value=10**8)
    activity = serializers.ChoiceField(Activity.values, default=Activity.REVIEW)


def _checked(body: type[serializers.Serializer[Any]], request: Request) -> dict[str, Any]:
    serializer = body(data=request.data)
    serializer.is_valid(raise_exception=True)
    return dict(serializer.validated_data)


def _protocol(user: User, slug: str, key: str) -> Protocol:
    protocol = _CURRENT.filter(outcome__study__slug=slug, outcome__key=key).first()
    if protocol is None:
        authorise(user, get_object_or_404(Outcome, study__slug=slug, key=key).study, Action.REVIEW)
        raise Refusal("The review of this outcome is not open yet.")
    authorise(user, protocol.outcome.study, Action.REVIEW)
    return protocol


def _own(request: Request, assignment_id: UUID) -> tuple[Assignment, Protocol]:
    user = signed_in(request)
    assignment = get_object_or_404(Assignment, pk=assignment_id, user=user.pk)
    assignment.user = user
    protocol = _CURRENT.get(outcome=assignment.outcome_id)
    authorise(user, protocol.outcome.study, Action.REVIEW)
    return assignment, protocol


def _reply(protocol: Protocol, turn: leases.Turn, **more: Any) -> Response:
    shown = None
    if turn.assignment:
        passage = blind_note(protocol, turn.assignment.item_id).passage()
        # A passage that is held through a change of version stays under the one it began with.
        began = turn.assignment
        version = protocol.version if began.protocol_id == protocol.pk else began.protocol.version
        shown = {"id": str(began.pk), **passage, "protocol_version": version}
    return Response({"state": turn.state, "assignment": shown, **more})


@api_view(["POST"])
def next_assignment(request: Request, slug: str, key: str) -> Response:
    protocol = _protocol(signed_in(request), slug, key)
    return _reply(protocol, leases.next_turn(protocol=protocol, by=signed_in(request)))


@api_view(["POST"])
def verdict(request: Request, assignment_id: UUID) -> Response:
    assignment, protocol = _own(request, assignment_id)
    body = _checked(VerdictBody, request)
    stored, turn = verdicts.record_verdict(
        assignment=assignment, protocol=protocol, answer=body.pop("verdict"), **body
    )
    return _reply(protocol, turn, stored=stored)


@api_view(["POST"])
def undo(request: Request, assignment_id: UUID) -> Response:
    assignment, protocol = _own(request, assignment_id)
    return _reply(protocol, verdicts.undo_verdict(assignment=assignment, protocol=protocol))


@api_view(["GET"])
def note(request: Request, assignment_id: UUID) -> Response:
    assignment, protocol = _own(request, assignment_id)
    if assignment.state == Assignment.State.ANSWERED:
        raise Http404
    return Response(blind_note(protocol, assignment.item_id).whole())


@api_view(["GET"])
def recent(request: Request, slug: str, key: str) -> Response:
    protocol = _protocol(signed_in(request), slug, key)
    limit = 1 if request.query_params.get("limit") == "1" else verdicts.RECENT
    latest = verdicts.correctable(protocol, signed_in(request))[:limit]
    fields = ("assignment", "answer", "item", "comment__text", "revealed_arm")
    entries = []
    for pk, answer, item_id, comment, revealed_arm in latest.values_list(*fields):
        shown = blind_note(protocol, item_id)
        given = {"verdict": answer, "comment": comment or "", "revealed_arm": revealed_arm}
        entries.append({"id": str(pk), **given, **shown.passage()})
    return Response(entries)


@api_view(["GET"])
def codebook(request: Request, slug: str, key: str) -> Response:
    protocol = _protocol(signed_in(request), slug, key)
    return Response({"protocol_version": protocol.version, "html": codebook_html(protocol)})


@api_view(["POST"])
def time(request: Request, slug: str, key: str) -> Response:
    user = signed_in(request)
    outcome = _protocol(user, slug, key).outcome
    body = _checked(TimeBody, request)
    activity = body["activity"]
    if activity == Activity.ADJUDICATION:
        authorise(user, outcome.study, Action.ADJUDICATE)
    was_active = hours.report_time(
        outcome=outcome,
        activity=activity,
        sitting_id=body["sitting"],
        seconds=body["seconds"],
        by=user,
    )
    if was_active and activity == Activity.REVIEW:
        leases.keep_alive(outcome=outcome, by=user)
    return Response(hours.own_work(outcome, user))
