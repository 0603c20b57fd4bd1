"""Logistic regression on top of a model's own logits, shrunk towards changing nothing.

It is solved in terms of the labelled posts (a Gaussian process, by Laplace's approximation), since
there are far fewer of them than words."""

from dataclasses import dataclass, replace

import numpy as np

from ..models.decision.targets import OUTPUTS, PRIORITY, Array, questions, sigmoid

_NEWTON_STEPS = 20
# Of "above Low", "above Medium" and "above High". People agree least on the first.
_LEVEL_WEIGHTS = (0.25, 1.0, 0.5)


@dataclass(frozen=True)
class Questions:
    """What labels say of one output: posts x questions, for only the posts that answer."""

    rows: np.ndarray
    answers: Array
    offsets: Array
    weights: Array

    @classmethod
    def about(cls, output: int, answers: Array) -> "Questions":
        outputs, offsets = questions(answers.shape[1] - len(questions()[0]))
        own = answers[:, outputs == output]
        rows = np.flatnonzero(~np.isnan(own).any(axis=1))
        weights = np.array(_LEVEL_WEIGHTS if output == PRIORITY else [1.0])
        return cls(rows, own[rows], offsets[outputs == output], weights)

    def first(self, count: int) -> "Questions":
        return replace(self, rows=self.rows[:count], answers=self.answers[:count])

    def losses(self, logits: Array) -> Array:
        asked = logits[:, None] - self.offsets
        return (np.logaddexp(0, asked) - self.answers * asked) @ self.weights


@dataclass(frozen=True)
class Fit:
    """A post's logit changes by the sum of the labelled posts' pulls, each times their kernel."""

    pulls: Array
    log_evidence: float  # how probable the labels were under the kernel, before they were seen
    _noisy_kernel: Array

    @classmethod
    def of(cls, kernel: Array, logits: Array, asked: Questions) -> "Fit":
        """Newton's method. All three are of the same posts."""
        pulls = change = np.zeros(len(logits))
        noisy, curvature = kernel, np.ones(len(logits))
        for _ in range(_NEWTON_STEPS):
            chances = sigmoid((logits + change)[:, None] - asked.offsets)
            slope = (asked.answers - chances) @ asked.weights
            curvature = chances * (1 - chances) @ asked.weights + 1e-6
            noisy = kernel + np.diag(1 / curvature)
            step = np.linalg.solve(noisy, change + slope / curvature) - pulls
            # A full step overshoots where the model was sure and wrong.
            moved = np.abs(kernel @ step).max()
            pulls = pulls + step / max(1, moved / 2)
            change = kernel @ pulls
            if moved < 0.05:
                break
        volume = np.linalg.slogdet(noisy)[1] + np.log(curvature).sum()
        misfit = asked.losses(logits + change).sum() + pulls @ change / 2
        return cls(pulls, float(-misfit - volume / 2), noisy)

    def held_out(self, kernel: Array) -> Array:
        """What this part of the kernel would add to each post if its own label were left out."""
        inverse = np.linalg.inv(self._noisy_kernel)
        own_part = (kernel * inverse).sum(axis=1) * self.pulls / inverse.diagonal()
        return kernel @ self.pulls - own_part


def log_losses(logits: Array, answers: Array) -> Array:
    """Of each post, over the outputs and categories that its label speaks of."""
    losses = np.zeros(len(logits))
    for output in range(logits.shape[1]):
        asked = Questions.about(output, answers)
        losses[asked.rows] += asked.losses(logits[asked.rows, output])
    return losses


def widened(logits: Array, categories: int) -> Array:
    """With room for an event's own categories."""
    return np.pad(logits[:, :OUTPUTS].astype(float), ((0, 0), (0, categories)))
