"""Thresholds and level cuts, fitted on predictions for posts that the model never saw."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ..models.decision.rule import Calibration
from ..models.decision.targets import OUTPUTS, PRIORITY, Array, sigmoid
from ..schemas.ontology import IRRELEVANT, NEEDS, TYPES
from .data.corpus import ABOVE_HIGH, ABOVE_LOW, ABOVE_MEDIUM, FIRST_NEED, Corpus, Part, Rows
from .recipes.fields import Budgets

_CANDIDATES = sigmoid(np.linspace(-6, 3, 91))
_SMOOTHING = np.hanning(11)
_FEW = 20
_SAMPLED_POSTS = 12_000
_EVEN_ODDS = 0.5  # no post is zeroed that is more likely than not about an emergency


@dataclass(frozen=True)
class Judged:
    """One output's probabilities, beside the labels of one question."""

    scores: Array
    targets: Array
    weights: Array

    @classmethod
    def of(cls, corpus: Corpus, outputs: Array, rows: Rows, output: int, target: int) -> "Judged":
        # An event counts by the root of its size, so that two or three can't set the thresholds.
        sizes = np.bincount(corpus.event[rows])[corpus.event[rows]]
        weights = sizes**-0.5 * corpus.known[rows, target]
        return cls(outputs[rows, output], corpus.targets[rows, target], weights)

    def best_threshold(self, price: float = 0.0) -> float:
        """The threshold of highest F1, less `price` times the share of posts that pass it."""
        positives = self.targets * self.weights
        if not positives.any():
            return 0.5
        predicted = self.scores >= _CANDIDATES[:, None]
        passing = predicted @ self.weights
        f1 = 2 * (predicted @ positives) / (passing + positives.sum())
        worth = f1 - price * passing / self.weights.sum()
        # A rare type's curve is jagged, so it is smoothed first.
        return round(float(_CANDIDATES[np.convolve(worth, _SMOOTHING, "same").argmax()]), 4)

    def matching_cut(self) -> float:
        """The cut that puts as many posts above it as the labels do."""
        share = np.average(self.targets, weights=self.weights)
        return float(
            np.quantile(self.scores, 1 - share, weights=self.weights, method="inverted_cdf")
        )


def sample_of_train(corpus: Corpus) -> Rows:
    """Enough posts by which to map one model's outputs, rank for rank, on to another's."""
    train = corpus.rows(Part.TRAIN)
    return train[:: ceil(len(train) / _SAMPLED_POSTS)]


def calibrate(corpus: Corpus, outputs: Array, rows: Rows, type_price: float = 0.0) -> Calibration:
    """`outputs` has a row for each post of the corpus, and held-out probabilities in `rows`."""
    thresholds = {
        name: Judged.of(corpus, outputs, rows, column, column).best_threshold(type_price)
        for column, name in enumerate(TYPES)
    }
    medium, high, critical = (
        Judged.of(corpus, outputs, rows, PRIORITY, question)
        for question in (ABOVE_LOW, ABOVE_MEDIUM, ABOVE_HIGH)
    )
    # High is where alerts begin, so it is placed for their F1. The others match the labels' shares.
    cuts = _in_order(medium.matching_cut(), high.best_threshold(), critical.matching_cut())
    return Calibration(thresholds, cuts)


def calibrate_for_serving(
    corpus: Corpus, outputs: Array, budgets: Budgets, earlier: Calibration | None = None
) -> Calibration:
    """As `calibrate`, with needs, and with budgets where a miss costs more than F1 says.

    Given an `earlier` calibration, only what has a budget is fitted, and without train's rows."""
    events = corpus.rows(Part.DEV) if earlier else corpus.rows(Part.TRAIN, Part.DEV)
    pleas = corpus.rows(Part.REQUESTS_DEV, Part.WRITTEN_DEV)
    plain = earlier or calibrate(corpus, outputs, events, budgets.type_price)

    def cut_that_misses(share: float, part: Part, question: int, otherwise: float) -> float:
        rows = corpus.rows(part)
        priorities = outputs[rows[corpus.targets[rows, question] == 1], PRIORITY]
        return round(float(np.quantile(priorities, share)), 4) if len(priorities) else otherwise

    medium, high, critical = plain.level_cuts
    high = cut_that_misses(budgets.requests_missed, Part.REQUESTS_DEV, ABOVE_MEDIUM, high)
    critical = cut_that_misses(budgets.critical_missed, Part.WRITTEN_DEV, ABOVE_HIGH, critical)
    by_requests = cut_that_misses(1 - budgets.requests_critical, Part.REQUESTS_DEV, ABOVE_MEDIUM, 1)
    critical = min(critical, by_requests)
    irrelevant = _zeroing_threshold(corpus, outputs, np.r_[events, pleas], budgets.urgent_zeroed)
    needs = {
        need.value: Judged.of(corpus, outputs, pleas, OUTPUTS + n, FIRST_NEED + n).best_threshold()
        for n, need in enumerate(NEEDS)
    }
    if earlier and not len(pleas):
        needs = earlier.need_thresholds
    thresholds = plain.thresholds | {"Irrelevant": irrelevant}
    return Calibration(thresholds, _in_order(medium, high, critical), needs)


def _zeroing_threshold(corpus: Corpus, outputs: Array, rows: Rows, budget: float) -> float:
    """The lowest threshold for Irrelevant that keeps the urgent posts lost within budget, as a
    mean over events. An event with few urgent posts counts for less."""
    urgent = rows[corpus.targets[rows, ABOVE_MEDIUM] == 1]
    weights = 1 / np.maximum(np.bincount(corpus.event[urgent]), _FEW)[corpus.event[urgent]]
    scores = outputs[urgent, IRRELEVANT]
    lowest = (
        np.quantile(scores, 1 - budget, weights=weights, method="inverted_cdf")
        if len(scores)
        else 0
    )
    return round(float(np.clip(lowest, _EVEN_ODDS, 0.95)), 4)


def _in_order(medium: float, high: float, critical: float) -> tuple[float, float, float]:
    medium = float(np.clip(medium, high / 100, high * 0.8))
    critical = float(np.clip(critical, high + (1 - high) * 0.2, 0.99))
    return round(medium, 4), high, round(critical, 4)
