"""Texts into windows of token ids, and windows into batches that need no padding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Sized
from pathlib import Path

from tokenizers import Tokenizer

from .text import prepare


class Windows:
    """Cuts a long post into overlapping windows, so that its end is read too."""

    def __init__(self, tokenizer: Path, window_tokens: int) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(window_tokens, stride=window_tokens // 3)
        # A post that spells out `</s>` must not be able to inject a control token.
        self._tokenizer.encode_special_tokens = True

    def all(self, text: str) -> list[list[int]]:
        first = self._tokenizer.encode(prepare(text))
        return [first.ids, *(window.ids for window in first.overflowing)]

    def first(self, text: str) -> list[int]:
        return self._tokenizer.encode(prepare(text)).ids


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
