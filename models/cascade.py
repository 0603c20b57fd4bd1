"""Windows of text into decisions: by the screen where a post is plainly no alert, and otherwise by
the full model. Which of them decides depends only on the text and the event's model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..schemas.ontology import ALERTS_ABOVE, IRRELEVANT
from .decision.correction import Changes, Flags, least_priority
from .decision.rule import Calibration, Decisions
from .decision.targets import PRIORITY, Array, logit, sigmoid
from .decision.words import bags_of
from .onnx.exits import PRIORITY_RANGE, Estimates, Exit
from .onnx.model import OnnxModel
from .onnx.runtime import StagedTrunk, batches, rows_of
from .readings import EventModel, Model, Readings, Window

Rows = NDArray[np.intp]

_URGENCY_SPREADS = 2.5  # a post's urgency is its priority if the estimate is low by this many
# Irrelevant takes a post's priority to 0, so an exit must pass that threshold by this many logits.
_SURELY_IRRELEVANT = 0.5
_NO_WORDS = np.zeros(0)


class Screening(NamedTuple):
    """What the screen's first exit made of some posts."""

    passes: Flags  # on, towards the full model
    urgency: Array
    ended: Decisions | None  # of the other posts


class _Owner(NamedTuple):
    """A window's model, and what that model makes of the window's words."""

    model: EventModel
    word_sums: Array


class Cascade:
    """Decides posts, each given as its windows. With no exits, the full model reads them all."""

    def __init__(self, model: Model, calibration: Calibration, exits: Sequence[Exit] = ()) -> None:
        self.exits = exits
        self._model = model
        self._calibration = calibration
        self._high = logit(np.array(calibration.level_cuts[1]))
        self._irrelevant = logit(calibration.threshold_row()[IRRELEVANT])
        self._variances: WeakKeyDictionary[EventModel, dict[Exit, float]] = WeakKeyDictionary()

    def screen(
        self, posts: Sequence[list[Window]], models: Sequence[EventModel], rule: bool = True
    ) -> Screening:
        """A long post passes whole if any of its windows does."""
        if not self.exits:
            return Screening(np.ones(len(posts), bool), np.zeros(len(posts)), None)
        windows, owners, counts = _flat(posts, models)
        first, parts, order = self.exits[0], [], []
        for rows, tokens in batches(windows):
            parts.append(first.estimate(tokens, self._trunk.words.vectors(tokens)))
            order += rows
        estimates, starts = Estimates.join(parts, order), np.cumsum(counts) - counts
        passes, likely = self._judge(first, estimates, owners)
        passes = np.logical_or.reduceat(passes, starts)
        urgency = self._calibration.priority(sigmoid(np.maximum.reduceat(likely, starts)))
        if passes.all():
            return Screening(passes, urgency, None)
        rows = np.flatnonzero(~np.repeat(passes, counts))
        owners, screened = [owners[row] for row in rows], np.ones(len(rows), bool)
        ended = self._decide(estimates.readings.take(rows), owners, screened, rule)
        return Screening(passes, urgency, _most_urgent(ended, counts[~passes]))

    def finish(
        self, posts: Sequence[list[Window]], models: Sequence[EventModel], rule: bool = True
    ) -> Decisions:
        """Posts that passed `screen`. Some may still leave at a later exit."""
        windows, owners, counts = _flat(posts, models)
        if len(self.exits) < 2:
            readings = self._model.read_windows(windows, [owner.model.top for owner in owners])
            screened = np.zeros(len(windows), bool)
        else:
            rows, parts, left = zip(*self._climb(windows, owners), strict=True)
            restore = np.argsort(np.concatenate(rows))
            readings = Readings.join(parts).take(restore)
            screened = np.repeat(left, [*map(len, rows)])[restore]
        return _most_urgent(self._decide(readings, owners, screened, rule), counts)

    def _climb(
        self, windows: list[Window], owners: list[_Owner]
    ) -> Iterator[tuple[Rows, Readings, bool]]:
        """Groups of windows, each with its readings and whether an exit gave them."""
        assert isinstance(self._model, OnnxModel)
        for batch, tokens in batches(windows):
            rows, hidden = np.array(batch), self._trunk.words.vectors(tokens)
            for stage, after in zip_longest(self._trunk.stages, self.exits[1:]):
                hidden = StagedTrunk.run(stage, hidden)
                if not after:
                    tops = [owners[row].model.top for row in rows]
                    yield rows, Readings(*self._model.runtime.through_tops(hidden, tops)), False
                    break
                estimates = after.estimate(tokens, hidden)
                passes, _ = self._judge(after, estimates, [owners[row] for row in rows])
                yield rows[~passes], estimates.readings.take(np.flatnonzero(~passes)), True
                rows, tokens, hidden = rows[passes], tokens[passes], hidden[passes]
                if not len(rows):
                    break

    @property
    def _trunk(self) -> StagedTrunk:
        assert isinstance(self._model, OnnxModel)
        assert isinstance(self._model.runtime.trunk, StagedTrunk)
        return self._model.runtime.trunk

    def _judge(self, at: Exit, estimates: Estimates, owners: list[_Owner]) -> tuple[Flags, Array]:
        """Whether each window could be an alert, to the base model or to its event's, and the
        priority logit for its urgency. An update can thus only add to the posts that pass."""
        readings, spreads = estimates.readings, estimates.spreads
        priority, margin = readings.logits[:, PRIORITY], at.place.margin
        passes = ~(priority + margin * spreads < self._high)  # so that NaN passes too
        irrelevant = readings.logits[:, IRRELEVANT] - self._irrelevant
        passes |= (irrelevant >= 0) & (irrelevant < _SURELY_IRRELEVANT)
        likely = priority + _URGENCY_SPREADS * spreads
        passes |= [bool(model.top) for model, _ in owners]
        # Only the first exit's urgency is used, so later ones needn't ask of a window that passes.
        open_rows = range(len(owners)) if at is self.exits[0] else np.flatnonzero(~passes).tolist()
        if not (rows := [row for row in open_rows if owners[row].model.correction]):
            return passes, likely
        owners_of_rows = [owners[row] for row in rows]
        changes = _changes(readings.embeddings[rows], owners_of_rows)
        # The stream takes no alert away, so only what it adds counts.
        own = priority[rows] + changes.by_labels[:, PRIORITY] + np.maximum(changes.by_stream, 0)
        added = [self._added_variance(owner.model, at) for owner in owners_of_rows]
        wider = np.sqrt(spreads[rows] ** 2 + added)
        unknown = np.maximum(0, self._high + PRIORITY_RANGE[0] - priority[rows])
        passes[rows] |= own + unknown + margin * wider >= self._high
        least = logit(least_priority(sigmoid(likely[rows]), self._calibration))
        least = np.where(changes.is_held, likely[rows], least)
        likely[rows] = np.maximum(own + _URGENCY_SPREADS * wider, least)
        return passes, likely

    def _added_variance(self, model: EventModel, at: Exit) -> float:
        known = self._variances.setdefault(model, {})
        if at not in known:
            assert model.correction
            known[at] = at.added_variance(model.correction.priority_weights)
        return known[at]

    def _decide(
        self, readings: Readings, owners: list[_Owner], screened: Flags, rule: bool
    ) -> Decisions:
        parts, order = [], []
        for is_corrected, rows in rows_of([bool(own.model.correction) for own in owners]).items():
            part, changes = readings.take(rows), None
            if is_corrected:
                changes = _changes(part.embeddings, [owners[row] for row in rows])
            parts.append(part.decide(changes, self._calibration, rule))
            order += rows
        return replace(Decisions.join(parts).take(np.argsort(order)), screened=screened)


def _flat(
    posts: Sequence[list[Window]], models: Sequence[EventModel]
) -> tuple[list[Window], list[_Owner], Rows]:
    """All windows, the owner of each, and how many each post has."""
    windows = [*chain.from_iterable(posts)]
    of_windows = [model for model, own in zip(models, posts, strict=True) for _ in own]
    owners = [_Owner(model, _NO_WORDS) for model in of_windows]
    if groups := [(m, c, rows) for m, rows in rows_of(of_windows).items() if (c := m.correction)]:
        bags = bags_of(windows)
        for model, correction, rows in groups:
            for row, sums in zip(rows, correction.word_sums([bags[r] for r in rows]), strict=True):
                owners[row] = _Owner(model, sums)
    return windows, owners, np.array([*map(len, posts)])


def _changes(embeddings: Array, owners: list[_Owner]) -> Changes:
    """Of windows whose models all have corrections."""
    corrections = [model.correction for model, _ in owners if model.correction]
    return Changes(corrections, embeddings, [own.word_sums for own in owners])


def _most_urgent(windows: Decisions, counts: Rows) -> Decisions:
    """A long text gets its most urgent window's result, with the needs of all urgent windows."""
    if len(windows.priority) == len(counts):
        return windows
    starts = np.cumsum([0, *counts])
    best = windows.take(np.array([a + windows.priority[a:b].argmax() for a, b in pairwise(starts)]))
    urgent_needs = windows.needs & (windows.priority > ALERTS_ABOVE)[:, None]
    return replace(best, needs=best.needs | np.logical_or.reduceat(urgent_needs, starts[:-1]))
