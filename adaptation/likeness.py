"""Which posts are like those that analysts lowered or raised, and how far they should move."""

import numpy as np
from numpy.typing import NDArray

from ..models.decision.correction import LOWERED, RAISED, Flags, nearness
from ..models.decision.targets import PRIORITY, Array
from ..schemas.ontology import IRRELEVANT, LEVEL_BOUNDS, Level
from .regression import Fit, Questions
from .views import Views

# Of the embedding and of the words. Lowering goes by words alone: to the embedding, a gauge reading
# is much like a levee breach.
_LIKENESS_VIEWS = {LOWERED: (0, 1), RAISED: (0.5, 1)}
_LIKENESS_RIDGE, _SHIFT_VARIANCE = 0.5, 2.0
_TYPICAL_LIKENESS, _MOST_GAIN = 0.7, 1.3
_SURELY_ALIKE, _MIN_ALIKE = 0.5, 5
_MOST, _NEARLY_ALL = 0.6, 0.85


def fit_likeness(
    views: Views, answers: Array, shown: NDArray[np.intp], uses_text: bool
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


def fit_shifts(near: Array, logits: Array, asked: Questions) -> tuple[float, float]:
    if not (near := near[asked.rows]).any():
        return 0.0, 0.0
    fit = Fit.of(_SHIFT_VARIANCE * near @ near.T, logits[asked.rows], asked)
    shifts = _SHIFT_VARIANCE * near.T @ fit.pulls
    return min(float(shifts[LOWERED]), 0.0), max(float(shifts[RAISED]), 0.0)
