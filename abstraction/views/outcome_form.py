"""The form for an outcome's draft protocol."""

import csv
import io
from typing import Any

from django import forms

from studies.models import Outcome
from studies.views.fields import LinesField


class EligibleField(LinesField):
    """Lines like `author_role: MD, NP`. A value that holds a comma goes in quotation marks."""

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        lines = io.StringIO()
        for column, values in value.items():
            lines.write(f"{column}: ")
            csv.writer(lines, lineterminator="\n").writerow(values)
        return lines.getvalue()

    def clean(self, value: Any) -> Any:
        eligible: dict[str, list[str]] = {}
        for line in super().clean(value):
            column, _, listed = line.partition(":")
            values = next(csv.reader([listed.strip().strip(",")], skipinitialspace=True), [])
            if not values:
                raise forms.ValidationError("Write each line like this: author_role: MD, NP")
            eligible.setdefault(column, []).extend(values)
        return eligible


class OutcomeForm(forms.ModelForm):  # type: ignore[type-arg]
    terms = LinesField(
        rows=6,
        help_text="One word or phrase on each line. Any of them flags a passage, in any case. "
        "Whole words only, so list each form: fall, falls, fell.",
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
            *("stop", "order", "scorer", "threshold", "seed"),
        )
        widgets = {"codebook": forms.Textarea({"rows": 8})}
        labels = {
            "window_start": "First day",
            "window_end": "Last day",
            "stop": "Stop reading a patient",
            "order": "Order of passages",
            "scorer": "Flag passages by",
            "seed": "Random seed",
        }
        help_texts = {
            "name": "The event to find, such as Goals-of-care discussion.",
            "codebook": "What counts as yes, and what does not. Abstractors have it at hand. "
            "Markdown works: **bold**, and - for a list.",
            "stop": "The first event gives a date. Any event is quicker, and gives none.",
            "order": "Earliest note first needs the fewest reads. Both give the same table.",
            "threshold": "A passage with this score or more is read. Terms score 1 or 0.",
            "seed": "The same seed gives the same order.",
        }
