"""What an event's labels add to a model's outputs: one linear layer over its embedding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..schemas.ontology import IRRELEVANT
from .decision import Calibration
from .runtime import sigmoid
from .targets import OUTPUTS, PRIORITY

Array = NDArray[np.floating]


@dataclass(frozen=True)
class Correction:
    weights: Array  # embedding x outputs, followed by the event's categories
    bias: Array
    categories: tuple[str, ...] = ()

    def logits(self, embeddings: Array, logits: Array) -> Array:
        corrected = embeddings.astype(np.float64) @ self.weights + self.bias
        corrected[:, :OUTPUTS] += logits
        return corrected

    def probabilities(self, embeddings: Array, logits: Array, calibration: Calibration) -> Array:
        """A post that was Critical stays an alert. A few labels on an event full of false alarms
        may lower everything else, but must not hide the first real plea."""
        before, after = sigmoid(logits), sigmoid(self.logits(embeddings, logits))
        _, high, critical = calibration.level_cuts
        kept = before[:, PRIORITY] > critical
        after[kept, PRIORITY] = np.maximum(after[kept, PRIORITY], high + 0.01 * (critical - high))
        after[kept, IRRELEVANT] = np.minimum(after[kept, IRRELEVANT], before[kept, IRRELEVANT])
        return after
