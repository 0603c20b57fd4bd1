"""What the tagger's networks are given, the same in training and in serving.

A word is described once, whatever post it stands in (`Speller`). Its place in a post is described
for each use (`Layout`). The words of a batch lie in one row, with no padding."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray
from tokenizers import Tokenizer

from ..models.onnx.words import Words

Indices = NDArray[np.intp]
Keys = NDArray[np.uint32]

TOKEN_WIDTH = 384
GRAM_ROWS = 16_384
SETTINGS = 80  # the values of `Layout.settings`
RANK_BITS = 3  # of an entry of the known names; the other bits are the name's hash

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # a character is a word
_WORD = regex.compile(
    r"(\p{Lu}?\p{Ll}[\p{Ll}\p{M}]{0,40}|\p{Lu}[\p{Lu}\p{M}]{0,40}(?!\p{Ll})|\d{1,20}"
    r"|\p{Katakana}[\p{Katakana}ー]{0,20}"
    rf"|[[\p{{Lo}}\p{{M}}\u0640\u200c\u200d]--[{_UNSPACED}]]{{1,40}}|\S\p{{M}}{{0,3}}|\n)",
    regex.V1,
)
_LINK_OR_HANDLE = regex.compile(r"http(?=s?://)[!-~]+|@(?<!\w@)[A-Za-z_][A-Za-z0-9_]*")
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0640\u064b-\u0655]")
_SAME_LETTERS = str.maketrans("ıłđøةىیک", "ildoهييك")
_ARABIC_CLITIC = regex.compile(r"^و?(?:ل(?=ل)|[بل])?")
_UNKNOWN_TOKEN = 3


class Shape(IntEnum):
    """How a word is written."""

    LOWER = 0
    TITLE = 1
    CAPITALS = 2
    UNCASED = 3
    NUMBER = 4
    HASH = 5
    SYMBOL = 6


def split_words(text: str) -> tuple[list[str], Indices, Indices]:
    """The words, and where each starts and ends. A link or a handle is one symbol."""
    if "://" in text or "@" in text:
        text = _LINK_OR_HANDLE.sub(_one_symbol, text)
    parts = _WORD.split(text)
    edges = np.fromiter(map(len, parts), np.intp, len(parts)).cumsum()
    return parts[1::2], edges[:-1:2], edges[1::2]


def _one_symbol(found: regex.Match[str]) -> str:
    return ("®" if found[0][0] == "@" else "§").ljust(len(found[0]))


def fold(word: str) -> str:
    """One spelling for a word, with or without capitals and accents."""
    if word.isascii():
        return word.lower()
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", word).lower()).translate(_SAME_LETTERS)


def word_key(folded: str) -> int:
    return crc32(folded.encode(errors="replace"))


def word_keys(word: str) -> tuple[int, int]:
    """Of the word, and of the word without an Arabic "and", "in" or "to" before it."""
    key = word_key(folded := fold(word))
    if not folded.startswith(("و", "ب", "ل")):
        return key, key
    stem = _ARABIC_CLITIC.sub("", folded)
    return key, word_key("ا" + stem if "لل" in folded[:3] else stem)


def pair_keys(first: Keys, second: Keys) -> Keys:
    return first * np.uint32(0x9E3779B1) + second


class KnownNames:
    """Hashes of places' names, and of pairs of words in them, each with a rank of its size."""

    def __init__(self, entries: Keys) -> None:
        self.entries = entries  # sorted

    def ranks(self, keys: Keys) -> Indices:
        """0 for a key that is not known."""
        wanted = keys >> RANK_BITS << RANK_BITS
        rest = self.entries.take(self.entries.searchsorted(wanted), mode="clip") ^ wanted
        return np.where(rest >> RANK_BITS, 0, rest).astype(np.intp)


class Spellings(NamedTuple):
    """Some words, as the word network reads them."""

    meanings: NDArray[np.float32]  # the word table's vectors, in lower case and with a capital
    grams: Indices  # hashes of the word, its beginnings and its endings
    ranks: Indices  # among the known names
    shapes: Indices
    keys: Keys


class Speller:
    """Describes words. Only `shapes` depends on their case, so lower case costs little."""

    def __init__(self, tokenizer: Tokenizer, table: Words, known: KnownNames) -> None:
        self.known = known
        self._tokenize = tokenizer.model.tokenize
        self._table = table

    def spell(self, words: Sequence[str]) -> Spellings:
        tokens, grams, keys = zip(*map(self._describe, words), strict=True)
        tokens, keys = [*chain.from_iterable(tokens)], np.array(keys, np.uint32)
        return Spellings(
            self._pooled(tokens).reshape(len(words), -1),
            np.array(grams, np.intp) % GRAM_ROWS,
            self.known.ranks(keys).max(axis=1),
            shapes_of(words),
            keys[:, 0],
        )

    def tokens(self, text: str) -> list[int]:
        try:
            return [token.id for token in self._tokenize(text)]
        except UnicodeEncodeError:  # half of a surrogate pair
            return [_UNKNOWN_TOKEN]

    def _describe(self, word: str) -> tuple[tuple[list[int], ...], list[int], tuple[int, int]]:
        if word.isdecimal():
            word = "2" * len(word)  # only a number's length tells what it is
        plain = unicodedata.normalize("NFKC", word).replace("İ", "i").lower()
        lower = self.tokens("▁" + plain)
        title = lower if (capital := plain.capitalize()) == plain else self.tokens("▁" + capital)
        folded = fold(word)
        keys = word_keys(word)
        marked = f"<{folded}>"
        parts = marked[:4], marked[:6], marked[-3:], marked[-4:], marked[-6:]
        sizes = f"{min(len(lower), 6)} {min(len(title), 6)} {min(len(folded), 12)}"
        return (lower, title), [keys[0], *map(word_key, (*parts, sizes))], keys

    def _pooled(self, spellings: list[list[int]]) -> NDArray[np.float32]:
        """Position by position, which is several times as fast as `reduceat`."""
        counts = np.fromiter(map(len, spellings), np.intp, len(spellings))
        vectors = self._table.vectors(np.fromiter(chain.from_iterable(spellings), np.intp))
        starts = counts.cumsum() - counts
        sums = vectors[starts]
        for position in range(1, counts.max()):
            longer = np.flatnonzero(counts > position)
            sums[longer] += vectors[starts[longer] + position]
        sums /= np.sqrt(counts, dtype=np.float32)[:, None]
        return sums


def shapes_of(words: Sequence[str]) -> Indices:
    return np.fromiter(map(_shape, words), np.intp, len(words))


def _shape(word: str) -> Shape:
    if word.islower():
        return Shape.LOWER
    if word[0].isupper():
        return Shape.CAPITALS if word[1:].isupper() else Shape.TITLE
    if word[0].isalpha():
        return Shape.UNCASED
    return Shape.NUMBER if word.isdecimal() else Shape.HASH if word == "#" else Shape.SYMBOL


@dataclass(frozen=True)
class Layout:
    """The words of some posts in one row, and where each of them stands."""

    words: list[str]
    posts: Indices
    starts: Indices  # in its own post
    ends: Indices
    glued: NDArray[np.bool_]  # to the word before

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Layout":
        words, starts, ends = split_words(" ".join(texts))
        lengths = np.fromiter(map(len, texts), np.intp, len(texts)) + 1
        origins = lengths.cumsum() - lengths
        posts = origins.searchsorted(starts, "right") - 1
        glued = np.zeros(len(words), bool)
        glued[1:] = starts[1:] == ends[:-1]
        return cls(words, posts, starts - origins[posts], ends - origins[posts], glued)

    def in_hashtag(self, shapes: Indices) -> NDArray[np.bool_]:
        hashes = shapes == Shape.HASH
        firsts = np.where(hashes | ~self.glued, np.arange(len(shapes)), 0)
        return hashes[np.maximum.accumulate(firsts)]

    def settings(self, shapes: Indices, keys: Keys, known: KnownNames) -> Indices:
        """One number a word: how much its post uses capitals, whether it is glued, in a hashtag,
        and the second or the first of a pair of words in a known name."""
        capitals = np.bincount(self.posts, (shapes == Shape.TITLE) | (shapes == Shape.CAPITALS))
        cased = np.bincount(self.posts, shapes <= Shape.CAPITALS)
        settings = np.digitize(capitals / np.maximum(cased, 1), (0.001, 0.15, 0.5, 0.85))
        pairs = np.zeros(len(keys) + 1, bool)
        pairs[1:-1] = known.ranks(pair_keys(keys[:-1], keys[1:])) > 0
        pairs[1:-1] &= self.posts[1:] == self.posts[:-1]
        flags = self.glued * 8 + self.in_hashtag(shapes) * 4 + pairs[:-1] * 2 + pairs[1:]
        return settings[self.posts] * 16 + flags


def neighbours(posts: Indices, distance: int) -> Indices:
    """The rows of each word's neighbour before, of itself and of its neighbour after.

    One more row follows the words. It stands for all that lies beyond a post's ends, so that no
    post can affect another."""
    edge = len(posts)
    rows = np.full((edge + 1, 3), edge)
    rows[:, 1] = np.arange(edge + 1)
    before = np.flatnonzero(posts[distance:] == posts[:-distance])
    rows[before + distance, 0] = before
    rows[before, 2] = before + distance
    return rows
