"""The word view: a window's tokens and pairs of tokens, hashed, with weights for one event."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from .targets import Array

Bag = NDArray[np.int32]  # the distinct buckets of one window; never empty

# Updates store buckets, so the hash never changes.
BUCKET_BITS = 18
_PAIR, _SCRAMBLE = np.uint64(1_000_003), np.uint64(0x9E3779B97F4A7C15)


def bags_of(windows: Sequence[Sequence[int] | str]) -> list[Bag]:
    """An ensemble's windows are text, and its words stand in for tokens."""
    lists = [_word_codes(window) if isinstance(window, str) else window for window in windows]
    tokens = np.fromiter(chain.from_iterable(lists), np.uint64)
    rows = np.repeat(np.arange(len(lists)), [*map(len, lists)])
    is_pair = rows[:-1] == rows[1:]
    codes = np.concatenate([tokens, ((tokens[:-1] + 1) * _PAIR + tokens[1:])[is_pair]])
    buckets = (codes * _SCRAMBLE >> np.uint64(64 - BUCKET_BITS)).astype(np.int64)
    keys = np.unique(np.concatenate([rows, rows[1:][is_pair]]) << BUCKET_BITS | buckets)
    ends = np.bincount(keys >> BUCKET_BITS).cumsum()
    return np.split((keys % 2**BUCKET_BITS).astype(np.int32), ends[:-1])


def _word_codes(text: str) -> list[int]:
    return [0, *(crc32(word.encode(errors="replace")) for word in text.casefold().split()), 0]


@dataclass(frozen=True, eq=False)
class WordWeights:
    """A linear layer over bags of words. It lists only the buckets that have weights."""

    buckets: NDArray[np.int32]  # ascending; the last is no word's, so that any search ends
    weights: NDArray[np.float16]  # buckets x outputs
    bias: Array

    @classmethod
    def of(cls, buckets: NDArray[np.integer], weights: Array, bias: Array) -> "WordWeights":
        used = weights.any(axis=1)
        padded = np.pad(weights[used], ((0, 1), (0, 0))).astype(np.float16)
        return cls(np.append(buckets[used], 2**BUCKET_BITS).astype(np.int32), padded, bias)

    def __call__(self, bags: Sequence[Bag]) -> Array:
        """Each sum is divided by the root of its bag's size, so that no length is favoured."""
        sizes, buckets = np.array([*map(len, bags)]), np.concatenate(bags)
        places = self.buckets.searchsorted(buckets)
        places[self.buckets[places] != buckets] = -1
        sums = np.add.reduceat(self.weights.take(places, 0), sizes.cumsum() - sizes, dtype=float)
        return sums / np.sqrt(sizes)[:, None] + self.bias

    def scaled(self, scale: Array | float, lowered_by: float = 0) -> "WordWeights":
        weights = (self.weights * scale).astype(np.float16)
        return WordWeights(self.buckets, weights, self.bias * scale - lowered_by)
