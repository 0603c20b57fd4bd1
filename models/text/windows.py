"""Texts into windows of token ids, and windows into batches that need no padding."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized
from hashlib import sha256
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from tokenizers import Tokenizer

from .hashtags import HashtagSplitter
from .preparation import PREPARATION, PREPARATIONS

_SENTENCE_END = re.compile(r"(?<=[.!?।؟])\s+|(?<=[。！？])|\n")
_PIECE_TOKENS = 32
_LAST_WORDS = (6, 12)  # in tokens; a run-on post's ending is also read alone
_MOST_PIECES = 64
_MOST_SENTENCES = 1000  # more than any prose has; each costs a call of the tokenizer


@cached(LRUCache(2), key=lambda path: sha256(path.read_bytes()).digest(), lock=Lock())
def load_tokenizer(path: Path) -> Tokenizer:
    """Shared by all that read the same content, since each copy takes hundreds of megabytes."""
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A post that spells out `</s>` must not be able to inject a control token.
    tokenizer.encode_special_tokens = True
    return tokenizer


class Windows:
    """Cuts texts into what a model reads at once.

    The encoder must mark each text with one token before and one after, as BERT's kin do.
    `urgency` has a weight for each token, by which the parts of a very long post are chosen."""

    def __init__(
        self,
        tokenizer: Path,
        window_tokens: int,
        preparation: str = PREPARATION,
        urgency: NDArray[np.floating] | None = None,
    ) -> None:
        self._urgency = urgency
        self._prepare = PREPARATIONS[preparation]
        self.limit = window_tokens
        self._tokenizer = load_tokenizer(tokenizer)
        # A model that was trained on social-1 scores as it always did.
        self._is_first_release = preparation == "social-1"
        self._hashtags = HashtagSplitter(self._tokenizer)

    def prepare(self, text: str) -> str:
        prepared = self._prepare(text)
        return prepared if self._is_first_release else self._hashtags.split(prepared)

    def first(self, text: str) -> list[int]:
        return cut(self._encode(text), self.limit)

    def of_words(self, words: Sequence[str]) -> list[list[int]]:
        """A window for each single word, which needs no preparation."""
        return [cut(word.ids, self.limit) for word in self._tokenizer.encode_batch_fast(words)]

    def all(self, text: str, prepared: str | None = None) -> list[list[int]]:
        """A long post is read by its opening, and then a sentence at a time: in a full window,
        a short plea could drown in the text around it."""
        tokens = self._tokenizer.encode(self.prepare(text) if prepared is None else prepared).ids
        if len(tokens) <= self.limit:
            return [tokens]
        parts = sentences(text)
        if self._urgency is not None and len(parts) > _MOST_SENTENCES:
            parts = [text]
        pieces = dict.fromkeys(p for part in parts for p in self._pieces(self._encode(part)))
        return [cut(tokens, self.limit), *self._likeliest([*map(list, pieces)])]

    def _pieces(self, sentence: list[int]) -> Iterator[tuple[int, ...]]:
        """Overlapping by half, from the end, where a run-on post tends to come to the point."""
        start, *words, end = sentence
        size = _PIECE_TOKENS - 2
        for stop in range(len(words), 0, -size // 2):
            yield start, *words[max(0, stop - size) : stop], end
            if stop <= size:
                break
        if len(sentence) > self.limit and not self._is_first_release:
            yield from ((start, *words[-count:], end) for count in _LAST_WORDS)

    def _likeliest(self, pieces: list[list[int]]) -> list[list[int]]:
        """Bounds a post's cost, by keeping the pieces whose words are the most urgent."""
        if (urgency := self._urgency) is None or len(pieces) <= _MOST_PIECES:
            return pieces

        def weight(piece: list[int]) -> float:
            words = urgency[[*set(piece)]]
            return words.sum(dtype=float) / len(words) ** 0.5  # so that no length is favoured

        return heapq.nlargest(_MOST_PIECES, pieces, weight)

    def _encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(self.prepare(text)).ids


def sentences(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(text)))))


def cut(tokens: list[int], limit: int) -> list[int]:
    return tokens if len(tokens) <= limit else tokens[: limit - 1] + tokens[-1:]


def equal_length_batches(rows: Sequence[Sized], max_tokens: int) -> Iterator[list[int]]:
    """Indices of `rows`, shortest first, in batches of one length.

    With no padding no work is wasted, and a row's result can't depend on its neighbours."""
    by_length: dict[int, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        by_length[len(row)].append(index)
    for length, indices in sorted(by_length.items()):
        size = max(1, max_tokens // length)
        for start in range(0, len(indices), size):
            yield indices[start : start + size]
