"""The shapes of the review API's requests and replies."""

from typing import Any

from rest_framework import serializers as s

from abstraction.models import Activity, Answer, Comment

CHART = "chart"


def _spans() -> s.ListField:
    return s.ListField(child=s.ListField(child=s.IntegerField()), help_text="Each as [start, end].")


class VerdictBody(s.Serializer[Any]):
    verdict = s.ChoiceField(Answer.values)
    comment = s.CharField(max_length=Comment.MAX_LENGTH, allow_blank=True, default="")
    fields = s.DictField(default=dict, help_text="The outcome's fields, by key.")  # type: ignore[assignment]
    revealed_arm = s.BooleanField(default=False)
    seconds = s.FloatField(min_value=0, allow_null=True, default=None)


class TimeBody(s.Serializer[Any]):
    sitting = s.UUIDField(help_text="Made up by the page when it opens.")
    seconds = s.FloatField(min_value=0, max_value=10**8, help_text="Its running total.")
    activity = s.ChoiceField(
        [Activity.REVIEW.value, Activity.ADJUDICATION.value, Activity.PRACTICE.value, CHART],
        default=Activity.REVIEW,
    )


# The replies are built as plain dictionaries, for speed. A test holds them to these shapes.


class Passage(s.Serializer[Any]):
    id = s.UUIDField()
    text = s.CharField()
    highlights = _spans()
    patient = s.CharField()
    note_type = s.CharField(allow_blank=True)
    study_day = s.IntegerField(allow_null=True)
    note_date = s.DateField(allow_null=True)
    predates = s.BooleanField(help_text="Its text was first written before the window.")


class Assigned(Passage):
    focus = _spans()
    familiar = _spans()
    changed = _spans()
    protocol_version = s.IntegerField()


class Recent(Passage):
    fields = s.DictField()  # type: ignore[assignment]
    verdict = s.ChoiceField(Answer.values)
    comment = s.CharField(allow_blank=True)
    revealed_arm = s.BooleanField()


class Turn(s.Serializer[Any]):
    state = s.ChoiceField(["assigned", "waiting", "done"])
    assignment = Assigned(allow_null=True)


class Receipt(Turn):
    stored = s.BooleanField()


class WholeNote(s.Serializer[Any]):
    text = s.CharField()
    highlights = _spans()
    passage = s.ListField(child=s.IntegerField(), required=False)
    note = s.CharField()
    new = _spans()
    copied = s.ListField(child=s.ListField(), help_text="Each as [start, end, note].")
    timeline = s.ListField(child=s.DictField())


class Codebook(s.Serializer[Any]):
    protocol_version = s.IntegerField()
    html = s.CharField(allow_blank=True)
    answers = s.ListField(child=s.CharField())
    fields = s.ListField(child=s.DictField())  # type: ignore[assignment]


class OwnWork(s.Serializer[Any]):
    read_today = s.IntegerField()
    read_in_all = s.IntegerField()
    seconds_today = s.FloatField()
    seconds_in_all = s.FloatField()
