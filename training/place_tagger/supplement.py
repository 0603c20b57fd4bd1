"""What the written supplement gives the tagger: posts and words in many languages."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import regex
from msgspec import Struct

from ...places.mentions import Mention
from ...places.tagger_input import KnownNames, split_words, word_keys
from ...schemas.records import PlaceKind
from ..data.corpus import SUPPLEMENT
from ..data.research import read_rows
from .examples import Example
from .grammar import FORMS
from .names import Pools

_MENTIONS = FORMS / "supplement-mentions.tsv"
_NAME_OR_NUMBERED = regex.compile(r"[^.!?] \p{Lu}\p{Ll}|\d{2}.*\d{4}")
_LARGE_TOWN = 4  # a rank of the known names
_COMMON = 8  # uses of a word in a language's posts
_WORD = regex.compile(r"\b\p{L}[\p{L}\p{M}]{3,11}\b")
_HASHTAG = regex.compile(r"(?<=#)\w+")


class _Post(Struct, frozen=True):
    id: str
    text: str
    types: list[str]


@dataclass(frozen=True)
class Written:
    """The supplement's posts in one language."""

    marked: list[Example]
    placeless: list[str]  # most likely
    others: list[str]
    pools: Pools


def read_supplement(known: KnownNames) -> dict[str, Written]:
    rows = (line.split("\t") for line in _MENTIONS.read_text("utf-8").splitlines())
    marks = {id: mentions for id, *mentions in rows}
    paths = sorted(SUPPLEMENT.glob("*.jsonl"))
    return {path.stem: _sorted_out(read_rows(path, _Post), marks, known) for path in paths}


def _sorted_out(posts: list[_Post], marks: dict[str, list[str]], known: KnownNames) -> Written:
    counts = Counter(word for post in posts for word in split_words(post.text)[0])
    ranks = known.ranks(np.array([*map(word_keys, counts)], np.uint32)).max(axis=1)
    names = {
        word
        for word, rank in zip(counts, ranks, strict=True)
        if rank >= _LARGE_TOWN and not (word.islower() and counts[word] >= _COMMON)
    }

    def has_name(text: str) -> bool:
        return not names.isdisjoint(split_words(text)[0])

    marked, placeless, others = [], [], []
    for post in posts:
        if post.id in marks:
            marked.append(Example(post.text, [*_located(marks[post.id], post.text)]))
        elif "Location" in post.types or _NAME_OR_NUMBERED.search(post.text) or has_name(post.text):
            others.append(post.text)
        else:
            placeless.append(post.text)
    placeless += [text for text, mentions, _ in marked if not mentions]
    pools = {
        "filler": placeless,
        "topic": [tag for text in placeless for tag in _HASHTAG.findall(text)],
        "word": [w.capitalize() for w in counts if counts[w] < _COMMON and _WORD.fullmatch(w)],
    }
    return Written(marked, placeless, others, pools)


def _located(marks: list[str], text: str) -> Iterator[Mention]:
    """Each mark is a kind, a colon and the words, in the order of the text."""
    end = 0
    for kind, words in (mark.split(":", 1) for mark in marks):
        start = text.index(words, end)
        yield Mention(start, end := start + len(words), cast(PlaceKind, kind))
