"""The review API, which the review page uses too."""

from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from abstraction import hours, leases, messages, verdicts, whole_charts
from abstraction.aids import surrounding_note, with_aids
from abstraction.blinding import asked_of, blind_note, blind_notes, codebook_html
from abstraction.models import Activity, Assignment, Protocol
from studies import audit
from studies.models import Outcome, User
from studies.permissions import Action, authorise, signed_in
from studies.prepared import prepared
from studies.refusal import Refusal
from studies.views.bodies import checked

_CURRENT = Protocol.objects.filter(current=True).select_related("outcome__study")


@prepared
def _with_protocol(pk: UUID, user: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(pk=pk, user=user).select_related("protocol__outcome__study")


def _protocol(user: User, slug: str, key: str) -> Protocol:
    protocol = _CURRENT.filter(outcome__study__slug=slug, outcome__key=key).first()
    if protocol is None:
        authorise(user, get_object_or_404(Outcome, study__slug=slug, key=key).study, Action.REVIEW)
        raise Refusal("The review of this outcome is not open yet.")
    authorise(user, protocol.outcome.study, Action.REVIEW)
    return protocol


def _own(request: Request, assignment_id: UUID) -> tuple[Assignment, Protocol]:
    user = signed_in(request)
    if not (found := _with_protocol(assignment_id, user.pk)):
        raise Http404
    (assignment,) = found
    assignment.user, protocol = user, assignment.protocol
    if not protocol.current:
        protocol = _CURRENT.get(outcome=assignment.outcome_id)
    authorise(user, protocol.outcome.study, Action.REVIEW)
    return assignment, protocol


def _reply(protocol: Protocol, turn: leases.Turn, **more: Any) -> Response:
    shown = None
    if turn.assignment:
        passage = with_aids(blind_note(protocol, turn.assignment.item_id), turn.assignment.user_id)
        # A passage that is held through a change of version stays under the one it began with.
        began = turn.assignment
        version = protocol.version if began.protocol_id == protocol.pk else began.protocol.version
        shown = {"id": str(began.pk), **passage, "protocol_version": version}
    return Response({"state": turn.state, "assignment": shown, **more})


@extend_schema(request=None, responses=messages.Turn)
@api_view(["POST"])
def next_assignment(request: Request, slug: str, key: str) -> Response:
    """Your assignment. Asking again returns the same one."""
    protocol = _protocol(signed_in(request), slug, key)
    return _reply(protocol, leases.next_turn(protocol=protocol, by=signed_in(request)))


@extend_schema(request=messages.VerdictBody, responses=messages.Receipt)
@api_view(["POST"])
def verdict(request: Request, assignment_id: UUID) -> Response:
    """Stores the verdict once, and answers with your next assignment."""
    assignment, protocol = _own(request, assignment_id)
    body = checked(messages.VerdictBody, request.data)
    stored, turn = verdicts.record_verdict(
        assignment=assignment, protocol=protocol, answer=body.pop("verdict"), **body
    )
    return _reply(protocol, turn, stored=stored)


@extend_schema(request=None, responses=messages.Turn)
@api_view(["POST"])
def undo(request: Request, assignment_id: UUID) -> Response:
    """Withdraws the verdict, and gives its passage back as a new assignment."""
    assignment, protocol = _own(request, assignment_id)
    return _reply(protocol, verdicts.undo_verdict(assignment=assignment, protocol=protocol))


@extend_schema(responses=messages.WholeNote)
@api_view(["GET"])
def note(request: Request, assignment_id: UUID) -> Response:
    """The note around a passage that you hold, or another `note` of its timeline."""
    assignment, protocol = _own(request, assignment_id)
    if assignment.state == Assignment.State.ANSWERED:
        raise Http404
    token = request.query_params.get("note", "")
    if found := surrounding_note(blind_note(protocol, assignment.item_id), assignment.user, token):
        return Response(found)
    raise Http404


@extend_schema(responses=messages.Recent(many=True))
@api_view(["GET"])
def recent(request: Request, slug: str, key: str) -> Response:
    """Your latest verdicts that can be undone."""
    protocol = _protocol(signed_in(request), slug, key)
    limit = 1 if request.query_params.get("limit") == "1" else verdicts.RECENT
    latest = verdicts.correctable(protocol, signed_in(request))[:limit]
    fields = ("assignment", "answer", "item", "comment__text", "revealed_arm", "details__values")
    rows, entries = list(latest.values_list(*fields)), []
    notes = blind_notes(protocol, [row[2] for row in rows])
    for pk, answer, item_id, comment, revealed_arm, values in rows:
        shown = notes[item_id]
        given = {"verdict": answer, "comment": comment or "", "revealed_arm": revealed_arm}
        entries.append({"id": str(pk), "fields": values or {}, **given, **shown.passage()})
    viewed = [note.note_id for note in notes.values()]
    audit.log_view(protocol.outcome.study, "history", viewed, by=signed_in(request))
    return Response(entries)


@extend_schema(responses=messages.Codebook)
@api_view(["GET"])
def codebook(request: Request, slug: str, key: str) -> Response:
    """The codebook of the protocol in force."""
    protocol = _protocol(signed_in(request), slug, key)
    return Response(
        {
            "protocol_version": protocol.version,
            **asked_of(protocol),
            "html": codebook_html(protocol.outcome.study, protocol),
        }
    )


@extend_schema(request=messages.TimeBody, responses=messages.OwnWork)
@api_view(["POST"])
def time(request: Request, slug: str, key: str) -> Response:
    """Reports active time, and answers with your own totals."""
    user = signed_in(request)
    outcome = get_object_or_404(Outcome.objects.select_related("study"), study__slug=slug, key=key)
    authorise(user, outcome.study, Action.REVIEW)
    body = checked(messages.TimeBody, request.data)
    activity = body["activity"]
    if activity == Activity.ADJUDICATION:
        authorise(user, outcome.study, Action.ADJUDICATE)
    elif activity == messages.CHART:
        # The page is not told the sample's purpose: an audit would show what the review found.
        activity = whole_charts.purpose_of_reading(outcome, user)
    was_active = activity and hours.report_time(
        outcome=outcome,
        activity=activity,
        sitting_id=body["sitting"],
        seconds=body["seconds"],
        by=user,
    )
    if was_active and body["activity"] == Activity.REVIEW:
        leases.keep_alive(outcome=outcome, by=user)
    elif was_active and body["activity"] == messages.CHART:
        outcome.chart_leases.filter(user=user).update(seen_at=timezone.now())
    return Response(hours.own_work(outcome, user))
