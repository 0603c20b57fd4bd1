"""The quick fit: what an event's labels teach, seconds after they change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..models.decision.correction import (
    LOWERED,
    RAISED,
    Correction,
    Flags,
    Likeness,
)
from ..models.decision.targets import OUTPUTS, PRIORITY, Array, logit, sigmoid
from ..models.decision.words import WordWeights
from ..schemas.ontology import LEVEL_BOUNDS, TYPES
from .evidence import Evidence
from .likeness import fit_likeness, fit_shifts
from .regression import Fit, Questions, widened
from .views import ReadPosts, Views

Variances = tuple[float, float]  # of what the embedding and the words may add to a logit


@dataclass(frozen=True)
class _Prior:
    """How far a group of outputs is expected to move. Tuned on train and dev events."""

    views: Sequence[Variances]  # the labels choose among these
    rate: float = 2.0
    slope: float = 0.0  # of the model's own logit, which may be too sure of itself
    noise: float = 0.0


_PRIORS = {
    "types": _Prior([(0.3, 2), (1, 3), (3, 3)], rate=1.5),
    "priority": _Prior([(0, 5), (0.5, 2), (1, 5), (4, 4), (3, 10)], slope=0.1, noise=0.3),
    "categories": _Prior([(4, 8), (25, 25)], rate=4),
}
_NO_TEXT = (0.0, 0.0)
_CHOOSING_POSTS = 300  # the cost grows with the cube, so beyond this only one choice is fitted
_OFTEN_PREDICTED = 0.25
_THRESHOLD_SHARE, _LOWEST_THRESHOLD = 0.38, 0.05


@dataclass(frozen=True)
class QuickFit:
    """A correction that was fitted to labels, and how well it did on those held out."""

    correction: Correction
    held_out: Array  # each labelled post's logits, by a fit without its label
    figures: dict[str, float]

    def scaled(self, columns: list[int], strength: float, logits: Array) -> "QuickFit":
        """With only part of its change to some outputs, whose plain `logits` are given."""
        old, scale = self.correction, np.ones_like(self.correction.bias)
        assert old.words
        assert old.likeness
        scale[columns] = strength
        kept = np.array([1, scale[PRIORITY]])  # so that fewer posts count as like the raised ones
        lowering, raising = old.likeness.shifts
        correction = replace(
            old,
            weights=old.weights * scale,
            bias=old.bias * scale,
            thresholds={t: v for t, v in old.thresholds.items() if scale[TYPES.index(t)] == 1},
            words=old.words.scaled(np.r_[scale, kept]),
            likeness=Likeness(old.likeness.weights * kept, (lowering, raising * scale[PRIORITY])),
        )
        return QuickFit(correction, logits + (self.held_out - logits) * scale, self.figures)

    def lowered(self, logits: float) -> "QuickFit":
        """With every priority lower, and so in the same order."""
        bias = self.correction.bias.copy()
        bias[PRIORITY] -= logits
        return replace(self, correction=replace(self.correction, bias=bias))


@dataclass(frozen=True)
class _Learned:
    """Of some outputs, with a column for each."""

    pulls: Array  # views x posts x outputs
    bias: Array
    held_out: Array  # the change to each post's logit

    @classmethod
    def nothing(cls, posts: int, outputs: int) -> "_Learned":
        return cls(np.zeros((2, posts, outputs)), np.zeros(outputs), np.zeros((posts, outputs)))


def quick_fit(
    evidence: Evidence, labelled: ReadPosts, sample: ReadPosts, stream: WordWeights | None
) -> QuickFit:
    """Types, priority and categories each get the richest fit that their own labels support.

    `stream` is what CrisisMatch has learned: false alarms may be on posts that it raised."""
    views, answers, count = Views(labelled, sample), evidence.answers, len(evidence.categories)
    logits = widened(labelled.readings.logits, count)
    learned, figures = _Learned.nothing(*logits.shape), {}
    groups = {
        "types": np.flatnonzero(_types_with_evidence(answers, labelled)).tolist(),
        "priority": [PRIORITY],
        "categories": list(range(OUTPUTS, OUTPUTS + count)),
    }
    high = float(logit(np.array(labelled.calibration.level_cuts[1])))
    for name, outputs in groups.items():
        if asked := {o: q for o in outputs if len((q := Questions.about(o, answers)).rows)}:
            group = _Group(views, logits, asked, _PRIORS[name], high)
            log_odds, shares = group.choose_views()
            figures |= {f"{name}_text_log_odds": log_odds, f"{name}_uses_text": float(log_odds > 0)}
            # Analysts choose what to label, so their rates alone say nothing of the priority.
            if log_odds > 0 or name != "priority":
                group.learn(shares, learned)
    if (excess := learned.bias[PRIORITY]) > 0:  # raising a few posts must not raise all
        learned.bias[PRIORITY] = 0
        learned.held_out[:, PRIORITY] -= excess

    uses_text = bool(figures.get("priority_uses_text"))
    start = Correction(
        np.zeros((labelled.readings.embeddings.shape[1], OUTPUTS)), np.zeros(OUTPUTS)
    )
    shown = labelled.decide(replace(start, stream=stream)).priority
    kinds, near = fit_likeness(views, answers, np.searchsorted(LEVEL_BOUNDS, shown), uses_text)
    held_out = logits + learned.held_out
    shifts = fit_shifts(near, held_out[:, PRIORITY], Questions.about(PRIORITY, answers))
    held_out[:, PRIORITY] += near @ shifts
    figures |= {"lowering_shift": shifts[LOWERED], "raising_shift": shifts[RAISED]}

    # Categories from base rates alone would give every post the same one.
    categories = evidence.categories if figures.get("categories_uses_text") else ()
    kept = OUTPUTS + len(categories)
    weights, words, centring = views.weights(np.concatenate([learned.pulls[..., :kept], kinds], 2))
    correction = Correction(
        weights[:, :kept],
        learned.bias[:kept],
        categories,
        words=views.word_view.layer(words, centring),
        likeness=Likeness(weights[:, kept:], shifts),
    )
    chances = sigmoid(sample.readings.logits + sample.changes(correction).by_labels)
    thresholds = {TYPES[i]: _threshold(chances[:, i]) for i in groups["types"]}
    return QuickFit(replace(correction, thresholds=thresholds), held_out[:, :kept], figures)


@dataclass(frozen=True)
class _Group:
    """Outputs that share one choice of views, with what the labels say of each."""

    views: Views
    logits: Array
    asked: dict[int, Questions]
    prior: _Prior
    high: float  # the priority logit at which High begins

    def fits(self, variances: Variances, noisier: float = 1) -> dict[int, Fit]:
        text, prior, found = self.views.kernel(variances), self.prior, {}
        for output, own in self.asked.items():
            start = self.logits[own.rows, output]
            kernel = text[np.ix_(own.rows, own.rows)] + prior.rate
            kernel += noisier * prior.noise * np.eye(len(start))
            kernel += prior.slope * np.outer(start - self.high, start - self.high)
            found[output] = Fit.of(kernel, start, own)
        return found

    def choose_views(self) -> tuple[float, dict[Variances, float]]:
        """The log odds that the text tells more than base rates do, and a share for each way of
        weighing the views: as much as it explains the labels."""

        def log_evidence(group: _Group, variances: Variances, noisier: float = 1) -> float:
            return sum(fit.log_evidence for fit in group.fits(variances, noisier).values())

        some = replace(self, asked={o: own.first(_CHOOSING_POSTS) for o, own in self.asked.items()})
        choices = [_NO_TEXT, *self.prior.views]
        evidences = np.array([log_evidence(some, variances) for variances in choices])
        # Where labels are noise, weights can gain just by undoing what the model knew, or by
        # letting each post differ. So they must also beat base rates that do those things.
        flat = replace(some, logits=np.broadcast_to(self.logits.mean(axis=0), self.logits.shape))
        rivals = [evidences[0], log_evidence(flat, _NO_TEXT)]
        if self.prior.noise:
            rivals += [log_evidence(group, _NO_TEXT, noisier=10) for group in (some, flat)]
        log_odds = np.logaddexp.reduce(evidences[1:]) - np.log(len(choices) - 1) - max(rivals)
        if log_odds <= 0:
            return log_odds, {_NO_TEXT: 1}
        if any(len(own.rows) > _CHOOSING_POSTS for own in self.asked.values()):
            return log_odds, {choices[evidences.argmax()]: 1}
        shares = np.exp(evidences - np.logaddexp.reduce(evidences))
        return log_odds, dict(zip(choices, shares, strict=True))

    def learn(self, shares: dict[Variances, float], into: _Learned) -> None:
        for variances, share in shares.items():
            text = self.views.kernel(variances)
            for output, fit in self.fits(variances).items():
                rows = self.asked[output].rows
                served = text[np.ix_(rows, rows)] + self.prior.rate
                into.pulls[:, rows, output] += share * np.outer(variances, fit.pulls)
                into.held_out[rows, output] += share * fit.held_out(served)
                into.bias[output] += share * self.prior.rate * fit.pulls.sum()


def _types_with_evidence(answers: Array, labelled: ReadPosts) -> Flags:
    """Not seeing a rare type in thirty labels is no reason to stop finding it."""
    answers = answers[:, :PRIORITY]
    known = ~np.isnan(answers)
    chances = sigmoid(labelled.readings.logits[:, :PRIORITY])
    predicted = chances >= labelled.calibration.threshold_row()
    often_predicted = (predicted & known).sum(axis=0) > _OFTEN_PREDICTED * known.sum(axis=0)
    return often_predicted | (answers == 1).any(axis=0)


def _threshold(chances: Array) -> float:
    """The base model's thresholds are low, to allow for any event's habits. Once those are known,
    F1 peaks at a share of the best F1 to be expected, which the unlabelled sample tells us."""
    ranked = np.sort(chances)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return round(max(_THRESHOLD_SHARE * float(expected_f1.max()), _LOWEST_THRESHOLD), 4)
