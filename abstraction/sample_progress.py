"""How far the reading of a sample has got."""

from collections import Counter
from typing import NamedTuple

from abstraction.sampling import choices_for
from studies.models import Sample
from studies.truth import charts_of


class StratumProgress(NamedTuple):
    name: str
    size: int
    drawn: int
    read: int

    @property
    def weight(self) -> float:
        return self.size / max(1, self.drawn)


class SampleProgress(NamedTuple):
    sample: Sample
    strata: list[StratumProgress]
    drawn: int
    read: int
    notes: int
    notes_read: int
    disputed: int


def progress_of(sample: Sample) -> SampleProgress:
    charts = charts_of(sample, choices_for(sample))
    drawn = Counter(chart.member.stratum for chart in charts)
    read = Counter(chart.member.stratum for chart in charts if chart.is_read)
    notes = [note for chart in charts for note in chart.notes]
    return SampleProgress(
        sample,
        [
            StratumProgress(each["name"], len(each["patients"]), drawn[n], read[n])
            for n, each in enumerate(sample.strata)
        ],
        drawn.total(),
        read.total(),
        len(notes),
        sum(note.value is not None for note in notes),
        sum(note.is_disputed for note in notes),
    )
