"""What a model says of a text, in the form that a record carries."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..schemas.ontology import ALERTS_ABOVE, LEVEL_BOUNDS, NEEDS, TYPES, Level, Need
from ..schemas.records import ScoredBy
from .decision.rule import Decisions

# Nearly all alerts have an urgency above the first, and most Critical posts above the second.
LIKELY_ALERT, LIKELY_CRITICAL = ALERTS_ABOVE, LEVEL_BOUNDS[-1]


class Score(NamedTuple):
    """A text's types, needs and priority."""

    types: list[str]
    type_scores: dict[str, float]
    needs: list[Need]
    priority: float
    level: Level
    category: str | None
    model: str
    irrelevant_dropped: bool
    scored_by: ScoredBy = "full"


class Screened(NamedTuple):
    """What is known of a text before the full model has read it."""

    score: Score | None  # final: the text ended at the screen, or was in the cache
    # From 0 to 1, on one scale for every event's model: see LIKELY_ALERT and LIKELY_CRITICAL.
    # With a score it is that score's priority; with neither a score nor a screen it is 0.
    urgency: float


def to_scores(decisions: Decisions, models: Sequence[str]) -> list[Score]:
    columns = (
        decisions.type_scores.round(4),
        decisions.types,
        decisions.needs,
        decisions.priority,
        decisions.category,
        decisions.irrelevant_dropped,
        np.where(decisions.screened, "screen", "full"),
    )
    scores = []
    for model, chances, predicted, needed, priority, category, *rest in zip(
        models, *(column.tolist() for column in columns), strict=True
    ):
        type_scores = dict(zip(TYPES, chances, strict=True))
        types = sorted(compress(TYPES, predicted), key=type_scores.__getitem__, reverse=True)
        needs, level = [*compress(NEEDS, needed)], Level.of(priority)
        scores.append(Score(types, type_scores, needs, priority, level, category, model, *rest))
    return scores
