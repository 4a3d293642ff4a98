"""How far the reading of a sample has got."""

from collections import Counter
from typing import NamedTuple

from abstraction.patient_labels import reviews_of
from abstraction.sampling import stratum_sizes, truth_of
from studies.models import Sample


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
    parts: int
    parts_read: int
    disputed: int


def progress_of(sample: Sample) -> SampleProgress:
    """The parts are notes, or in a sample that labels patients, the readers' verdicts."""
    if sample.labels_patients:
        reviews = reviews_of(sample)
        members = [(each.member, bool(each.settled)) for each in reviews]
        parts = len(reviews) * sample.readers
        done = sum(min(sample.readers, len(each.opinions)) for each in reviews)
        disputed = sum(each.is_disputed for each in reviews)
    else:
        charts = truth_of(sample)
        members = [(chart.member, chart.is_read) for chart in charts]
        notes = [note for chart in charts for note in chart.notes]
        parts, done = len(notes), sum(note.value is not None for note in notes)
        disputed = sum(note.is_disputed for note in notes)
    drawn = Counter(member.stratum for member, _ in members)
    read = Counter(member.stratum for member, is_read in members if is_read)
    sizes = stratum_sizes(sample)
    strata = [
        StratumProgress(each["name"], sizes[n], drawn[n], read[n])
        for n, each in enumerate(sample.strata)
    ]
    return SampleProgress(sample, strata, drawn.total(), read.total(), parts, done, disputed)
