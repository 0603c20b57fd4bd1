"""What an event's update adds to a model's outputs, and the limits on what it may change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...schemas.ontology import IRRELEVANT, LEVEL_BOUNDS, TYPES, Level
from .rule import Calibration, Decisions, apply_irrelevant_rule, decide, predict
from .targets import OUTPUTS, PRIORITY, Array, logit, sigmoid
from .words import Bag, WordWeights

Flags = NDArray[np.bool_]

LOWERED, RAISED = 0, 1  # the two likenesses: to posts that analysts lowered, and that they raised
ALIKE = 0.4  # the likeness from which a post counts as one of those
_RAMP = 0.3  # of likeness, around ALIKE, over which a shift sets in
_FREEING_LIFT = 0.5  # in logits; a post that is lifted by more, above Low, is not Irrelevant
_SQUEEZE, _CLEARANCE = 0.2, 0.01  # in logits from a level's bound


@dataclass(frozen=True, eq=False)
class Likeness:
    """How much a post is like those that analysts lowered or raised, and what follows from that."""

    weights: Array  # embedding x 2; the words' part is the last two columns of `Correction.words`
    shifts: tuple[float, float]  # of the priority logit


@dataclass(frozen=True, eq=False)
class Correction:
    """Logits to add to a model's own, and thresholds to use in place of its own.

    One of format 1 has only the first four fields, and may lower any post."""

    weights: Array  # embedding x outputs, followed by the event's categories
    bias: Array
    categories: tuple[str, ...] = ()
    thresholds: dict[str, float] = field(default_factory=dict)  # of the types that it changes
    words: WordWeights | None = None  # from labels: the same outputs, then the two likenesses
    likeness: Likeness | None = None
    stream: WordWeights | None = None  # from CrisisMatch: for the priority alone

    def calibration(self, base: Calibration) -> Calibration:
        return Calibration(base.thresholds | self.thresholds, base.level_cuts)

    def word_sums(self, bags: Sequence[Bag]) -> Array:
        """For each bag: the outputs and categories, the two likenesses, and the stream's lift."""
        sums = np.zeros((len(bags), len(self.bias) + 3))
        if self.words:
            sums[:, :-1] = self.words(bags)
        if self.stream:
            sums[:, -1:] = self.stream(bags)
        return sums

    def linear(self, embedding: Array, word_sums: Array) -> Array:
        weights, bias = self._layer
        return embedding @ weights + bias + word_sums

    @cached_property
    def _layer(self) -> tuple[Array, Array]:
        weights, bias = np.pad(self.weights, ((0, 0), (0, 3))), np.pad(self.bias, (0, 3))
        if self.likeness:
            weights[:, -3:-1] = self.likeness.weights
        return weights.astype(float), bias

    @cached_property
    def threshold_row(self) -> Array:
        """NaN where the base model's holds."""
        return np.array([self.thresholds.get(name, np.nan) for name in TYPES])

    @property
    def priority_weights(self) -> Array:
        """The most that the priority logit can depend on the embedding."""
        if not (likeness := self.likeness):
            return self.weights[:, PRIORITY]
        return self.weights[:, PRIORITY] + likeness.weights @ likeness.shifts / _RAMP


def nearness(likeness: Array) -> Array:
    """The share of a shift that a post gets."""
    return ((likeness - ALIKE) / _RAMP + 0.5).clip(0, 1)


class Changes:
    """What corrections do to some windows. Each has its own, so events can share a batch.

    1. Labels move the logits. An alert keeps its level unless it is like posts that analysts
       lowered, and a Critical post stays an alert even then.
    2. The stream moves the priority. It lowers no post's level, and makes no post Critical.
    3. A post that is like those that analysts raised, or that was lifted, is not Irrelevant."""

    def __init__(
        self, corrections: Sequence[Correction], embeddings: Array, word_sums: Sequence[Array]
    ) -> None:
        self._corrections = corrections
        self._rows = [*map(Correction.linear, corrections, embeddings.astype(float), word_sums)]
        last = np.array([row[-3:] for row in self._rows])
        shifts = np.array([own.likeness.shifts if own.likeness else (0, 0) for own in corrections])
        self._is_local = np.array([own.likeness is not None for own in corrections])
        self._is_like_raised, near = last[:, RAISED] > ALIKE, nearness(last[:, :2])
        self.is_held = self._is_local & (last[:, LOWERED] <= ALIKE)
        self.by_labels = np.array([row[:OUTPUTS] for row in self._rows])
        self.by_labels[:, PRIORITY] += (near * shifts).sum(axis=1)
        self.by_stream = last[:, -1] * (1 - near[:, LOWERED])

    def category_logits(self) -> Array:
        """Where all windows have one correction."""
        return np.array([row[OUTPUTS:-3] for row in self._rows])

    def predict(self, logits: Array, base: Calibration) -> Decisions:
        """Before the Irrelevant rule."""
        own = np.array([correction.threshold_row for correction in self._corrections])
        thresholds = np.where(np.isnan(own), base.threshold_row(), own)
        bounds = logit(np.array(base.level_cuts))
        before, level = logits[:, PRIORITY].astype(float), _ranks(decide(sigmoid(logits), base))

        taught, held = logits + self.by_labels, level * (self.is_held & (level >= Level.HIGH.rank))
        taught[:, PRIORITY] = _not_below(taught[:, PRIORITY], before, held, bounds)
        least = least_priority(sigmoid(before), base)
        kept = least > 0
        taught[kept, PRIORITY] = np.maximum(taught[kept, PRIORITY], logit(least[kept]))
        taught[kept, IRRELEVANT] = np.minimum(taught[kept, IRRELEVANT], logits[kept, IRRELEVANT])
        decisions = predict(sigmoid(taught), base)
        types = decisions.type_scores >= thresholds
        decisions = replace(decisions, types=types, category=self._categories())

        def free_lifted(lift: Array, priority: Array) -> None:
            types[(lift > _FREEING_LIFT) & (priority > bounds[0]), IRRELEVANT] = False

        # Irrelevant takes a post to 0, and can win just by other types falling.
        types[(level == len(bounds)) | (held > 0) | self._is_like_raised, IRRELEVANT] = False
        priority, lift = taught[:, PRIORITY], self.by_labels[:, PRIORITY] * self._is_local
        free_lifted(lift, priority)
        if not self.by_stream.any():
            return decisions

        level = _ranks(apply_irrelevant_rule(decisions))
        moved = _not_below(priority + self.by_stream, priority, level, bounds)
        capped = -_squeezed(-moved, -np.minimum(priority, bounds[-1] - _CLEARANCE), -bounds[-1])
        moved = np.where((level < len(bounds)) & (self.by_stream != 0), capped, moved)
        free_lifted(lift + self.by_stream, moved)
        return replace(decisions, priority=base.priority(sigmoid(moved)))

    def _categories(self) -> NDArray[np.object_]:
        pairs = zip(self._corrections, self._rows, strict=True)
        chosen = [
            c.categories[row[OUTPUTS:-3].argmax()] if c.categories else None for c, row in pairs
        ]
        return np.array(chosen, object)


def least_priority(base: Array, calibration: Calibration) -> Array:
    """To which an event may lower each of the base model's raw priorities. Labels on an event
    that is full of false alarms must not hide its first real plea."""
    _, high, critical = calibration.level_cuts
    return np.where(base > critical, high + 0.01 * (critical - high), 0)


def _ranks(decisions: Decisions) -> NDArray[np.intp]:
    return np.searchsorted(LEVEL_BOUNDS, decisions.priority)


def _not_below(moved: Array, start: Array, ranks: NDArray[np.intp], bounds: Array) -> Array:
    """Priority logits that keep the levels that they had at the start."""
    return np.where(ranks > 0, _squeezed(moved, start, bounds[ranks - 1]), moved)


def _squeezed(moved: Array, start: Array, bound: Array) -> Array:
    """Those that would fall under the bound come ever closer to it instead, and stay in order."""
    floor = np.minimum(start, bound + _CLEARANCE)
    room = np.minimum(start - floor, _SQUEEZE)
    short = np.maximum(floor + room - moved, 0)
    return np.where(short > 0, floor + room**2 / (room + short + 1e-12), moved)
