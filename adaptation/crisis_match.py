"""CrisisMatch on an event's stream: it teaches the word view which posts are urgent.

This is Algorithm 1 of the paper, for a linear model and in numpy, so that it takes a second and
needs no torch. A test holds `loss_gradient` to `training/crisis_match/algorithm.py`. What is new is
the guess: it is made by two views together, the event's model and the words."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.sparse.linalg import norm

from ..models.decision.correction import Flags
from ..models.decision.targets import Array, logit, sigmoid

# The paper's names are K, the threshold, and alpha.
_COPIES, _THRESHOLD, _MIX_ALPHA = 2, 0.75, 0.75
_STEPS, _RAMP_STEPS, _UNLABELLED_WEIGHT = 45, 10, 1.0
_DELETED_SHARE = 0.2  # of a post's words, in each augmented copy
_RATE, _MOMENTUM = 0.5, 0.8
_VARIANCE = 0.3  # of a word's weight; small, so that only what many posts share is learned
_GAIN = 350  # over the root of the number of posts; makes up for that shrinkage
_MOST_SPREAD = 0.8  # of what the words add, as a share of the spread of the model's own logits
_SHARPNESS = 3.5  # from logits around the bound of High to a guess
_NEAR_COPY = 0.3  # cosine


@dataclass(frozen=True)
class Posts:
    """Posts' word features. A labelled post has a target, and another one the model's margin."""

    labelled: csr_array
    is_urgent: Flags
    unlabelled: csr_array
    margins: Array  # logits above the bound of High


@dataclass(frozen=True)
class Learned:
    """What the words add to a priority logit, and how many guesses became pseudo-labels."""

    weights: Array
    bias: float
    guessed: int
    accepted: int


def crisis_match(posts: Posts) -> Learned:
    generator, labelled = np.random.default_rng(0), len(posts.is_urgent)
    says_urgent, shares = posts.margins > 0, _shares(posts.unlabelled)
    rows = csr_array(vstack([posts.labelled, *[posts.unlabelled] * _COPIES]))
    targets = np.r_[posts.is_urgent, np.tile(says_urgent, _COPIES)].astype(float)
    row_weights = np.r_[np.ones(labelled), np.tile(shares, _COPIES) / _COPIES]
    centre = posts.unlabelled.T @ shares / shares.sum()
    # A bound on each weight's curvature, by which its steps are divided.
    curvature = rows.T @ (row_weights * rows.sum(axis=1)) / 8 + 1 / _VARIANCE
    gain = _GAIN / np.sqrt(len(shares))
    weights, velocity = np.zeros((2, len(centre)))
    bias = float(logit(np.array(np.average(says_urgent, weights=shares))))
    accepted = np.zeros(0, bool)

    for step in range(1, _STEPS + 1):
        # Lines 4 and 6: one augmented copy of each labelled post, and K of each other one.
        copies = _with_words_deleted(rows, generator)
        lifts = copies @ weights - centre @ weights
        # Lines 8 to 11: the mean guess, if it is confident and the event's model agrees with it.
        both = posts.margins + gain / 2 * lifts[labelled:].reshape(_COPIES, -1)
        guess = sigmoid(_SHARPNESS * both).mean(axis=0)
        accepted = np.where(says_urgent, guess, 1 - guess) >= _THRESHOLD
        used = np.flatnonzero(np.r_[np.ones(labelled), np.tile(accepted, _COPIES)])
        # Lines 15 to 20.
        share = generator.beta(_MIX_ALPHA, _MIX_ALPHA)
        mix = max(share, 1 - share), generator.permutation(len(used))
        ramp = np.where(used < labelled, 1, _UNLABELLED_WEIGHT * min(1, step / _RAMP_STEPS))
        slopes = np.zeros(len(targets))
        slopes[used] = loss_gradient(
            lifts[used] + bias, targets[used], labelled, row_weights[used] * ramp, *mix
        )
        gradient = copies.T @ slopes - centre * slopes.sum() + weights / _VARIANCE
        velocity = _MOMENTUM * velocity + gradient / curvature
        weights = weights - _RATE * velocity
        bias -= 2 * slopes.sum() / row_weights.sum()

    spread = (posts.unlabelled @ weights).std() + 1e-9
    weights = weights * min(gain, _MOST_SPREAD * posts.margins.std() / spread)
    # The average post that is no alert stays where it is.
    level = (posts.unlabelled @ weights)[~says_urgent].mean()
    return Learned(weights, float(-level), len(accepted), int(accepted.sum()))


def loss_gradient(
    logits: Array,
    targets: Array,
    labelled: int,
    weights: Array,
    share: float,
    partners: NDArray[np.intp],
) -> Array:
    """By each row's logit, after TextMixUp. In a linear model, to mix rows is to mix their logits.

    The loss is cross-entropy for the first `labelled` rows, and for the others the squared error
    over both classes."""
    chances = sigmoid(share * logits + (1 - share) * logits[partners])
    slopes = weights * (chances - share * targets - (1 - share) * targets[partners])
    slopes[labelled:] *= (4 * chances * (1 - chances))[labelled:]
    return share * slopes + (1 - share) * np.bincount(partners, slopes, len(slopes))


def _with_words_deleted(rows: csr_array, generator: np.random.Generator) -> csr_array:
    kept = generator.random(rows.nnz) >= _DELETED_SHARE
    values = rows.data * kept / (1 - _DELETED_SHARE)
    return csr_array((values, rows.indices, rows.indptr), shape=rows.shape)


def _shares(posts: csr_array) -> Array:
    """Near-copies count as one post together, or one bot or headline would teach the most."""
    lengths = np.asarray(norm(posts, axis=1))
    unit = csr_array(posts / (lengths[:, None] + 1e-9))
    blocks = (unit[start : start + 500] @ unit.T for start in range(0, len(lengths), 500))
    return 1 / np.maximum(1, np.concatenate([(block > _NEAR_COPY).sum(axis=1) for block in blocks]))
