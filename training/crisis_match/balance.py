"""Class-balanced pseudo-labels, after DeCrisisMB's memory bank."""

import torch
from torch import Tensor

from .algorithm import OneClass
from .method import Method


class BalancedOneClass(OneClass):
    """Keeps the latest guess for every unlabelled post, so that batches can draw evenly from each
    class. Left to chance, the largest class supplies most pseudo-labels, and grows."""

    def __init__(self, method: Method, guessed_classes: Tensor) -> None:
        super().__init__(method)
        self._bank = guessed_classes

    def pseudo_labels(self, guess: Tensor, posts: Tensor) -> tuple[Tensor, Tensor]:
        self._bank[posts] = guess.argmax(-1)
        return super().pseudo_labels(guess, posts)

    def draw_weights(self) -> Tensor:
        return torch.bincount(self._bank)[self._bank].float() ** -self.method.balance
