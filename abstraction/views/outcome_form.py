"""The form for an outcome's draft protocol."""

import re
from typing import Any

from django import forms

from screening.text.cues import CONTEXTS, KINDS
from studies.models import Outcome
from studies.views.fields import LinesField

_ITEM = re.compile(
    r'(?:["“][^"”]*["”]|(?<![^\s(])/(?:\\.|[^/\\])+/|[<>=]\s*\d{1,3}(?:,\d{3})+|[^,])+'
)


class NamedListsField(LinesField):
    """Lines like `author_role: MD, NP`. A comma in quotes, a pattern or a comparison stays."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(
            f"{name}: {', '.join(map(self.written, each))}" for name, each in value.items()
        )

    def written(self, value: str) -> str:
        return value

    def read(self, written: str) -> str:
        return written

    def clean(self, value: Any) -> Any:
        lists: dict[str, list[str]] = {}
        for line in super().clean(value):
            name, _, listed = line.partition(":")
            values = [self.read(each.strip()) for each in _ITEM.findall(listed) if each.strip()]
            if not values:
                raise forms.ValidationError("Write each line like this: name: one, two, three")
            lists.setdefault(name, []).extend(values)
        return lists


class EligibleField(NamedListsField):
    def written(self, value: str) -> str:
        return f'"{value}"' if "," in value or not value else value

    def read(self, written: str) -> str:
        return written.strip('"')


class OutcomeForm(forms.ModelForm):  # type: ignore[type-arg]
    terms = LinesField(
        rows=6,
        help_text="One word, phrase or query on each line. Any of them flags a passage. "
        "Plurals match, and palliat* takes any ending. Try terms shows more.",
    )
    drop = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        choices=[(name, name.replace("_", " ").capitalize()) for name in CONTEXTS],
        label="Do not flag mentions that are",
        help_text="This saves reading, and can lose events: “does not want CPR” is negated.",
    )
    concepts = NamedListsField(
        rows=2,
        max_length=200_000,
        help_text="A name and its synonyms on each line, like wheeze: wheez*, rhonchi. "
        "A term then says @wheeze.",
    )
    cues = NamedListsField(
        rows=2,
        max_length=200_000,
        label="Your own cue words",
        help_text="Such as negated: sin, ... descartado. The dots stand for the mention. "
        f"The kinds are {', '.join(KINDS)}.",
    )
    fields = LinesField(  # type: ignore[assignment]
        rows=3,
        label="Details to ask for at a yes",
        help_text="One on each line, like “Event date: date”, “Setting: choice; of clinic, home”, "
        "“Systolic: number; from 50; to 300; hit below 140” or “Remark: text; optional”.",
    )
    eligible = EligibleField(
        rows=2,
        max_length=20_000,
        label="Eligible notes",
        help_text="Leave it empty to use every note. Otherwise name a column of the notes file "
        "and its allowed values, like author_role: MD, NP, PA",
    )

    class Meta:
        model = Outcome
        fields = (
            *("name", "codebook", "terms", "window_start", "window_end", "eligible"),
            *("drop", "concepts", "cues"),
            *("stop", "order", "scorer", "threshold", "seed"),
            *("copies", "double_review", "confirm_events", "fields"),
            *("measure", "exclusion_start", "exclusion_end", "wins", "manual_hits_per_hour"),
        )
        widgets = {"codebook": forms.Textarea({"rows": 8})}
        labels = {
            "window_start": "First day",
            "window_end": "Last day",
            "stop": "Stop reading a patient",
            "order": "Order of passages",
            "scorer": "Flag passages by",
            "seed": "Random seed",
            "copies": "Read copied text once",
            "double_review": "Share that a second person reads",
            "confirm_events": "Have every deciding yes confirmed by a second person",
            "measure": "This is a quality measure, with hits, exclusions and true gaps",
            "exclusion_start": "First day for an exclusion",
            "exclusion_end": "Last day for an exclusion",
            "wins": "Where a member has both, this wins",
            "manual_hits_per_hour": "Hits and exclusions closed in an hour without NLP",
        }
        help_texts = {
            "name": "The event to find, such as Goals-of-care discussion.",
            "codebook": "What counts as yes, and what does not. Abstractors have it at hand. "
            "Markdown works: **bold**, and - for a list.",
            "stop": "The first event gives a date. Any event is quicker, and gives none.",
            "order": "Earliest note first needs the fewest reads. Both give the same table.",
            "threshold": "A passage with this score or more is read. Terms score 1 or 0.",
            "copies": "One verdict settles a patient's identical passages under the same heading.",
            "double_review": "From 0 to 1. Empty is 0.1, once the team has two abstractors.",
            "exclusion_end": "Leave both empty to use the window, which is the period for hits.",
            "manual_hits_per_hour": "Leave it empty to take it from timed whole-chart reading.",
            "seed": "The same seed gives the same order.",
        }
