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
    nearness,
)
from ..models.decision.targets import OUTPUTS, PRIORITY, Array, logit, sigmoid
from ..models.decision.words import WordWeights
from ..schemas.ontology import IRRELEVANT, LEVEL_BOUNDS, TYPES, Level
from .evidence import Evidence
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
    "types": _Prior([(1, 3)]),
    "priority": _Prior([(0, 5), (1, 0), (1, 4), (4, 0), (4, 10)], slope=0.1, noise=0.3),
    "categories": _Prior([(4, 8), (25, 25)], rate=4),
}
_MIN_POSITIVES, _OFTEN_PREDICTED = 2, 0.25
_THRESHOLD_SHARE, _LOWEST_THRESHOLD = 0.35, 0.05
# Lowering goes by words alone: to the embedding, a gauge reading is much like a levee breach.
_LIKENESS_VIEWS = {LOWERED: (0, 1), RAISED: (0.5, 1)}
_LIKENESS_RIDGE, _SHIFT_VARIANCE = 0.5, 2.0
_TYPICAL_LIKENESS, _MOST_GAIN = 0.7, 1.3
_SURELY_ALIKE, _MIN_ALIKE, _MOST, _NEARLY_ALL = 0.5, 5, 0.6, 0.85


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

    `stream` is kept as it is: false alarms may be on posts that it raised."""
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
            log_odds = _fit_group(views, logits, asked, _PRIORS[name], high, learned)
            figures[f"{name}_text_log_odds"] = log_odds
            figures[f"{name}_uses_text"] = float(log_odds > 0)

    uses_text = bool(figures.get("priority_uses_text"))
    start = Correction(
        np.zeros((labelled.readings.embeddings.shape[1], OUTPUTS)), np.zeros(OUTPUTS)
    )
    shown = labelled.decide(replace(start, stream=stream)).priority
    kinds, near = _fit_likeness(views, answers, np.searchsorted(LEVEL_BOUNDS, shown), uses_text)
    held_out = logits + learned.held_out
    shifts = _fit_shifts(near, held_out[:, PRIORITY], Questions.about(PRIORITY, answers))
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
        stream=stream,
    )
    chances = sigmoid(sample.readings.logits + sample.changes(correction).by_labels)
    thresholds = {TYPES[i]: _threshold(chances[:, i]) for i in groups["types"]}
    return QuickFit(replace(correction, thresholds=thresholds), held_out[:, :kept], figures)


def _fit_group(
    views: Views,
    logits: Array,
    asked: dict[int, Questions],
    prior: _Prior,
    high: float,
    into: _Learned,
) -> float:
    """Fills in the outputs' columns. Returns the log odds that the text tells more than rates do.

    Each way of weighing the views counts as much as it explains the labels."""

    def fits(variances: Variances, logits: Array, noise: float = prior.noise) -> dict[int, Fit]:
        text, found = views.kernel(variances), {}
        for output, own in asked.items():
            start = logits[own.rows, output]
            kernel = text[np.ix_(own.rows, own.rows)] + prior.rate + noise * np.eye(len(start))
            kernel += prior.slope * np.outer(start - high, start - high)
            found[output] = Fit.of(kernel, start, own)
        return found

    def log_evidence(found: dict[int, Fit]) -> float:
        return sum(fit.log_evidence for fit in found.values())

    # Where labels are noise, weights can gain just by undoing what the model knew, or by letting
    # each post differ. So they must also beat base rates that do those things.
    rates, flat = fits((0, 0), logits), logits * 0 + logits.mean(axis=0)
    rivals = [rates, fits((0, 0), flat)]
    if prior.noise:
        rivals += [fits((0, 0), start, 10 * prior.noise) for start in (logits, flat)]
    choices = [((0, 0), rates), *((own, fits(own, logits)) for own in prior.views)]
    evidences = np.array([log_evidence(found) for _, found in choices])
    with_text = np.logaddexp.reduce(evidences[1:]) - np.log(len(prior.views))
    log_odds = float(with_text - max(map(log_evidence, rivals)))
    if log_odds <= 0:
        if PRIORITY in asked:  # analysts choose what to label, so rates alone say nothing of it
            return log_odds
        choices, evidences = choices[:1], evidences[:1]

    shares = np.exp(evidences - np.logaddexp.reduce(evidences))
    for output, own in asked.items():
        bias = 0.0
        for share, (variances, found) in zip(shares, choices, strict=True):
            fit, text = found[output], views.kernel(variances)[np.ix_(own.rows, own.rows)]
            into.pulls[:, own.rows, output] += share * np.outer(variances, fit.pulls)
            into.held_out[own.rows, output] += share * fit.held_out(text + prior.rate)
            bias += share * prior.rate * fit.pulls.sum()
        # Raising a few posts must not raise all.
        into.bias[output] = min(bias, 0) if output == PRIORITY else bias
        into.held_out[own.rows, output] += into.bias[output] - bias
    return log_odds


def _fit_likeness(
    views: Views, answers: Array, shown: Array, uses_text: bool
) -> tuple[Array, Array]:
    """The pulls of the two likenesses, and each post's nearness with its own label left out.

    Each is a ridge regression with 1 for the posts that analysts moved that way from the rank that
    was `shown`. It is kept unless the labels could be noise: if they follow the text anyway, if
    nearly all of them move their post that way, or if those posts are of a kind."""
    ranks = answers[:, PRIORITY : PRIORITY + len(LEVEL_BOUNDS)].sum(axis=1)
    ranks[np.isnan(ranks) & (answers[:, IRRELEVANT] == 1)] = Level.LOW.rank
    moved = {LOWERED: (ranks < shown) & (shown >= Level.HIGH.rank), RAISED: ranks > shown}
    # A post that was Low and stays Low says nothing against lowering others like it.
    against = {LOWERED: ranks >= Level.HIGH.rank, RAISED: ranks == Level.LOW.rank}
    pulls, near = np.zeros((2, len(ranks), 2)), np.zeros((len(ranks), 2))
    for way, variances in _LIKENESS_VIEWS.items():
        if not moved[way].any():
            continue
        rows = np.flatnonzero(moved[way] | against[way])
        kernel, is_moved = views.kernel(variances)[np.ix_(rows, rows)], moved[way][rows]
        ridge = _LIKENESS_RIDGE * kernel.diagonal().mean() + 1e-9
        inverse = np.linalg.inv(kernel + ridge * np.eye(len(rows)))
        own = inverse @ is_moved
        held_out = is_moved - own / inverse.diagonal()
        # The ridge shrinks a loose kind's likeness, so that half of its posts would be missed.
        gain = np.clip(_TYPICAL_LIKENESS / max(np.median(held_out[is_moved]), 1e-9), 1, _MOST_GAIN)
        own, held_out = gain * own, gain * held_out
        is_one_sided = moved[way].sum() >= _NEARLY_ALL * (~np.isnan(ranks)).sum()
        if uses_text or is_one_sided or _are_of_a_kind(is_moved, held_out > _SURELY_ALIKE):
            pulls[:, rows, way], near[rows, way] = np.outer(variances, own), nearness(held_out)
    return pulls, near


def _are_of_a_kind(is_moved: Flags, is_alike: Flags) -> bool:
    """Most of the moved posts are like each other, and few of the others are like them."""
    found = (is_moved & is_alike).sum()
    return bool(found >= max(_MIN_ALIKE, _MOST * is_moved.sum(), _NEARLY_ALL * is_alike.sum()))


def _fit_shifts(near: Array, logits: Array, asked: Questions) -> tuple[float, float]:
    if not (near := near[asked.rows]).any():
        return 0.0, 0.0
    fit = Fit.of(_SHIFT_VARIANCE * near @ near.T, logits[asked.rows], asked)
    shifts = _SHIFT_VARIANCE * near.T @ fit.pulls
    return min(float(shifts[LOWERED]), 0.0), max(float(shifts[RAISED]), 0.0)


def _types_with_evidence(answers: Array, labelled: ReadPosts) -> Flags:
    """Not seeing a rare type in thirty labels is no reason to stop finding it."""
    answers = answers[:, :PRIORITY]
    known = ~np.isnan(answers)
    chances = sigmoid(labelled.readings.logits[:, :PRIORITY])
    predicted = chances >= labelled.calibration.threshold_row()
    often_predicted = (predicted & known).sum(axis=0) > _OFTEN_PREDICTED * known.sum(axis=0)
    return often_predicted | (np.nansum(answers, axis=0) >= _MIN_POSITIVES)


def _threshold(chances: Array) -> float:
    """The base model's thresholds are low, to allow for any event's habits. Once those are known,
    F1 peaks at a share of the best F1 to be expected, which the unlabelled sample tells us."""
    ranked = np.sort(chances)[::-1]
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return round(max(_THRESHOLD_SHARE * float(expected_f1.max()), _LOWEST_THRESHOLD), 4)
