"""A stored transformer's two ways of scoring text. Neither scores a study's passage twice."""

import hashlib
import struct
from collections.abc import Sequence
from functools import cached_property

from screening.learning import transformer
from screening.model_files import part, unpacked
from screening.models import KnownScores, TrainedModel
from screening.scorers import TextScores

_KNOWN = struct.Struct("<12sd")


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:12]


class Engine:
    """What it has scored is kept for other runs, other outcomes and late notes."""

    def __init__(self, model: TrainedModel, *, int8: bool, cores: int) -> None:
        self._model, self._int8, self._cores = model, int8, cores
        self._key = {
            "study_id": model.outcome.study_id,
            "engine": f"{model.digest} {'int8' if int8 else 'full'}",
        }

    @cached_property
    def _known(self) -> dict[bytes, float]:
        rows = KnownScores.objects.filter(**self._key).values_list("packed", flat=True)
        return {text: score for row in rows.iterator() for text, score in _KNOWN.iter_unpack(row)}

    @cached_property
    def _afresh(self) -> TextScores:
        if self._int8:
            from screening.learning.transformer.int8 import int8_engine
            from screening.learning.transformer.windows import Windows, scores

            windows = Windows(part(self._model, transformer.TOKENIZER).decode())
            engine = int8_engine(part(self._model, transformer.INT8), self._cores)
            return lambda texts: scores(texts, windows, engine)
        from screening.learning.transformer.classifier import Classifier, use_cores

        use_cores(self._cores)
        with unpacked(self._model) as folder:
            return Classifier(folder).scores

    def scores(self, texts: Sequence[str]) -> list[float]:
        digests = list(map(digest, texts))
        new = {
            key: text for key, text in zip(digests, texts, strict=True) if key not in self._known
        }
        if new:
            found = dict(zip(new, self._afresh(list(new.values())), strict=True))
            packed = b"".join(_KNOWN.pack(*each) for each in found.items())
            KnownScores.objects.create(**self._key, packed=packed)
            self._known.update(found)
        return [self._known[key] for key in digests]
