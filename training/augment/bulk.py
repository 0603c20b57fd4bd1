"""Varying and tokenising many posts, on every core."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed
from numpy.typing import NDArray

from ...models.text.windows import Windows
from ...support.progress import with_progress
from .variants import Variants

_POSTS_AT_ONCE = 40_000

# All posts' tokens in one run, how many each post has, and whether words were added to it.
Varied = tuple[NDArray[np.int32], NDArray[np.intp], NDArray[np.bool_]]


def vary_all(
    posts: Sequence[tuple[str, bool]], variants: Variants, tokenizer: Path, limit: int
) -> Varied:
    """`posts` has each text, and whether it is about an emergency."""
    starts = range(0, len(posts), _POSTS_AT_ONCE)
    jobs = (
        delayed(_vary)(posts[start : start + _POSTS_AT_ONCE], variants.fork(), tokenizer, limit)
        for start in starts
    )
    results = Parallel(min(len(starts), cpu_count()), return_as="generator")(jobs)
    parts = zip(*with_progress(results, "Varying posts"), strict=True)
    tokens, lengths, is_dressed = map(np.concatenate, parts)
    return tokens, lengths, is_dressed


def _vary(
    posts: Sequence[tuple[str, bool]], variants: Variants, tokenizer: Path, limit: int
) -> Varied:
    windows, tokens, lengths, is_dressed = Windows(tokenizer, limit), [], [], []
    for text, is_emergency in posts:
        variant = variants.of(text, is_emergency)
        window = windows.first(variant.text)
        if len(window) == limit:  # the post's own words may have been cut off
            window = windows.first(text)
        tokens += window
        lengths.append(len(window))
        is_dressed.append(variant.is_dressed)
    return np.array(tokens, np.int32), np.array(lengths), np.array(is_dressed)
