"""The public Python API."""

import threading
from collections.abc import Iterable
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from ..places.areas import read_area
from ..places.finder import Text
from ..places.gazetteer import Gazetteer
from ..schemas.ontology import Level, Need
from ..schemas.records import MAX_TEXT_CHARACTERS, Place, ScoredBy
from ..schemas.settings import Settings
from ..support.errors import TriageError
from .places import load_finder, places_of
from .scoring import load_scorer

__all__ = ["Place", "Score", "Triage", "TriageError"]


class Score(NamedTuple):
    """What a scored record would say of a text."""

    types: list[str]
    type_scores: dict[str, float]
    needs: list[Need]
    priority: float
    level: Level
    category: str | None
    model: str
    scored_by: ScoredBy
    places: list[Place]


class Triage:
    """Scores texts without Kafka. `model` is a bundle's folder; by default, `TRIAGE_MODEL` or else
    the shipped model. Threads may share one."""

    def __init__(self, model: str | Path | None = None) -> None:
        gazetteer = Gazetteer.open(settings := Settings())
        self._scorer = load_scorer(settings, Path(model) if model else None)
        self._finder = load_finder(settings, gazetteer)
        self._read_area = lru_cache(partial(read_area, gazetteer=lambda: gazetteer))
        self._lock = threading.Lock()

    def score(self, texts: Iterable[str], area: str | None = None) -> list[Score]:
        """One score a text, in order. `area` says where the event is, which helps to pin places:
        a name such as "Puerto Rico", or "NAME,KM" or "LAT,LON,KM"."""
        if isinstance(texts, str):
            raise TypeError("expected a list of texts, not one string; write score([text])")
        for index, text in enumerate(texts := list(texts)):
            if not isinstance(text, str):
                raise TypeError(f"text {index} is {type(text).__name__}, not str")
            if len(text) > MAX_TEXT_CHARACTERS:
                raise TriageError(f"text {index} is over {MAX_TEXT_CHARACTERS:,} characters")
        given = self._read_area(area) if area else None
        with self._lock:
            scores = self._scorer.score(texts)
            found = places_of(self._finder, [Text(text, given) for text in texts], scores)
        # Copies, so that a caller who changes one doesn't change the cache.
        return [
            Score(*deepcopy([getattr(score, name) for name in Score._fields[:-1]]), places=[*own])
            for score, own in zip(scores, found, strict=True)
        ]
