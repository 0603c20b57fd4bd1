"""The two views of an event's posts that it learns from: their embeddings, and their words."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..models.bundle.base import checksum
from ..models.decision.correction import Changes, Correction, Flags
from ..models.decision.rule import Calibration, Decisions
from ..models.decision.targets import Array
from ..models.decision.words import BUCKET_BITS, Bag, WordWeights, bags_of
from ..models.onnx.runtime import open_session
from ..models.readings import Readings
from ..models.scorer import Scorer

_CACHED_POSTS = 30_000
_MIN_POSTS_A_WORD = 2  # so a name or a number that is in one post never enters an update
_COPY_COSINE, _POSTS_AT_ONCE = 0.7, 500


@dataclass(frozen=True)
class ReadPosts:
    """What the full model made of some posts, and their words."""

    readings: Readings
    bags: Sequence[Bag]
    calibration: Calibration

    def __len__(self) -> int:
        return len(self.bags)

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> "ReadPosts":
        return ReadPosts(self.readings.take(rows), [self.bags[r] for r in rows], self.calibration)

    def originals(self) -> Flags:
        """The posts that are no near-copy of an earlier one. All words count alike here: weighed
        by rarity, the words of a bot that fills the sample would count for nothing."""
        sizes = np.array([*map(len, self.bags)])
        cells = np.repeat(sizes**-0.5, sizes), np.concatenate(self.bags), np.r_[0, sizes.cumsum()]
        unit, is_copy = csr_array(cells, shape=(len(self), 2**BUCKET_BITS)), []
        for start in range(0, len(self), _POSTS_AT_ONCE):
            stop = start + _POSTS_AT_ONCE
            cosines = (unit[start:stop] @ unit[:stop].T).toarray()
            is_copy.append(np.tril(cosines > _COPY_COSINE, start - 1).any(axis=1))
        return ~np.concatenate(is_copy)

    def changes(self, correction: Correction) -> Changes:
        sums = [*correction.word_sums(self.bags)]
        return Changes([correction] * len(self), self.readings.embeddings, sums)

    def decide(self, correction: Correction | None, rule: bool = True) -> Decisions:
        return self.readings.decide(correction and self.changes(correction), self.calibration, rule)


class PostReader:
    """Reads posts and keeps the results, so that refitting after a new label takes no inference."""

    def __init__(self, scorer: Scorer) -> None:
        self._model, self._calibration = scorer.model, scorer.bundle.manifest.calibration
        self._rows: LRUCache[tuple[str, int], tuple[Readings, Bag]] = LRUCache(_CACHED_POSTS)

    def __call__(self, texts: Sequence[str], top: Path | None = None) -> ReadPosts:
        """By the base model's top if none is given. A long post is read by its first window."""
        name, model = checksum(top) if top else "base", self._model
        rows = {text: self._rows.get((name, hash(text))) for text in texts}
        if new := [text for text, row in rows.items() if row is None]:
            windows = [model.split(text, model.prepare(text))[0] for text in new]
            readings = model.read_windows(windows, [top and open_session(top)] * len(new))
            for index, (text, bag) in enumerate(zip(new, bags_of(windows), strict=True)):
                rows[text] = self._rows[name, hash(text)] = readings.take([index]), bag.copy()
        parts, bags = zip(*(row for text in texts if (row := rows[text])), strict=True)
        return ReadPosts(Readings.join(parts), bags, self._calibration)


class WordView:
    """Words as features: the rarer in the event, the heavier. A typical post has length 1."""

    def __init__(self, bags: Sequence[Bag], min_posts: int = _MIN_POSTS_A_WORD) -> None:
        distinct = list({bag.tobytes(): bag for bag in bags}.values())
        buckets, counts = np.unique(np.concatenate(distinct), return_counts=True)
        rarity = np.log((len(distinct) + 1) / counts)
        rarity /= np.sqrt(np.average(rarity**2, weights=counts))
        self._buckets, self._rarity = buckets[counts >= min_posts], rarity[counts >= min_posts]

    def features(self, bags: Sequence[Bag]) -> csr_array:
        sizes, buckets = np.array([*map(len, bags)]), np.concatenate(bags)
        known = np.isin(buckets, self._buckets)
        rows = np.repeat(np.arange(len(bags)), sizes)[known]
        columns = self._buckets.searchsorted(buckets[known])
        values = self._rarity[columns] / np.sqrt(sizes[rows])
        return csr_array((values, (rows, columns)), shape=(len(bags), len(self._buckets)))

    def layer(self, weights: Array, bias: Array) -> WordWeights:
        """That gives for bags what these weights give for their features."""
        return WordWeights.of(self._buckets, weights * self._rarity[:, None], bias)


class Views:
    """Labelled posts in both views, each measured from the event's average post."""

    def __init__(self, labelled: ReadPosts, sample: ReadPosts) -> None:
        self._centre = sample.readings.embeddings.mean(axis=0, dtype=float)
        self._length = np.sqrt(sample.readings.embeddings.var(axis=0, dtype=float).sum()) + 1e-9
        self._embeddings = (labelled.readings.embeddings - self._centre) / self._length
        self.word_view = WordView([*labelled.bags, *sample.bags])
        self._words = self.word_view.features(labelled.bags)
        self._mean_words = self.word_view.features(sample.bags).mean(axis=0)

        along = self._words @ self._mean_words
        products = (self._words @ self._words.T).toarray()
        products += self._mean_words @ self._mean_words - along - along[:, None]
        # How alike each two labelled posts are: by their embeddings, and by their words.
        self._kernels = np.array([self._embeddings @ self._embeddings.T, products])

    def kernel(self, variances: Sequence[float]) -> Array:
        return np.tensordot(variances, self._kernels, 1)

    def weights(self, pulls: Array) -> tuple[Array, Array, Array]:
        """From each post's pull in each view (2 x posts x outputs): the weights of the embedding
        and of the words, and the bias with which the average post gets 0."""
        of_embedding = self._embeddings.T @ pulls[0] / self._length
        of_words = self._words.T @ pulls[1] - np.outer(self._mean_words, pulls[1].sum(axis=0))
        return of_embedding, of_words, -self._centre @ of_embedding - self._mean_words @ of_words
