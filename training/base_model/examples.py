"""Varied posts in tokens, from which batches are cut on the device that trains."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...schemas.ontology import ACTIONABLE, TYPES
from ..augment.bulk import vary_all
from ..augment.variants import Variants
from ..data.corpus import Rows
from .fine_tune import StartingPoint

# Types that added words can bring, such as Hashtags, Location and Sentiment.
CHANGED_BY_DRESSING = [i for i, t in enumerate(TYPES) if t not in {*ACTIONABLE, "Irrelevant"}]


@dataclass(frozen=True)
class Examples:
    """One variant of each of some texts."""

    tokens: Tensor  # of all examples, in one run
    lengths: NDArray[np.intp]
    is_dressed: Tensor

    @classmethod
    def of(
        cls, posts: Sequence[tuple[str, bool]], variants: Variants, start: StartingPoint
    ) -> "Examples":
        tokens, lengths, is_dressed = vary_all(
            posts, variants, start.tokenizer, start.windows.limit
        )
        device = start.network.device
        return cls(
            torch.tensor(tokens, device=device), lengths, torch.tensor(is_dressed, device=device)
        )

    @cached_property
    def _starts(self) -> Rows:
        return np.cumsum(self.lengths) - self.lengths

    def batch(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """Their tokens, padded, and the mask of what is real."""
        steps, lengths = np.arange(self.lengths[rows].max()), self.lengths[rows, None]
        places = self._starts[rows, None] + np.minimum(steps, lengths - 1)
        mask = torch.tensor(steps < lengths, device=self.tokens.device)
        return self.tokens[places].long(), mask
