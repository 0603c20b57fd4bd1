"""Invents posts with addresses and places in them, and varies real ones."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from string import ascii_uppercase
from typing import NamedTuple, cast

import regex

from ...places.mentions import Mention
from ...places.tagger import KINDS
from ...schemas.records import PlaceKind
from .examples import Example
from .grammar import Choice, Style, Symbol
from .names import LATIN, Pools

_TAGGED_TOWN, _AS_TAG = "tagged_town", "_as_tag"
_BORROWED = "borrowed_"
_MARKED = frozenset({*KINDS, _TAGGED_TOWN})
_NUMBER = re.compile(r"([nd])(\d)")
_LATIN_ACCENT = re.compile("(?<=[A-Za-z])[\u0300-\u036f]+")
_PUNCTUATION = re.compile(r"[.,:;!](?= |$)")
_WORD = regex.compile(r"(?<![\w@/.'’&])\p{L}[\p{Ll}\p{Lo}]{1,13}\b(?!://)")
_NOT_IN_A_TAG = regex.compile(r"[^\w]")


class Piece(NamedTuple):
    """A stretch of a post, and what it is marked as."""

    text: str
    mark: str | None = None


@dataclass(frozen=True)
class Writer:
    """Writes in one style."""

    style: Style
    pools: Pools
    random: Random
    lender: Callable[[], "Writer"]  # of addresses and names in Latin letters

    def pieces(self, symbol: str) -> Iterator[Piece]:
        if (mark := symbol.removesuffix(_AS_TAG)) in _MARKED:
            yield Piece(self.text("any_address" if symbol == "address" else symbol), mark)
        elif symbol.startswith(_BORROWED):
            yield from self.lender().pieces(symbol.removeprefix(_BORROWED))
        else:
            yield from self._expand(symbol)

    def text(self, symbol: str) -> str:
        return "".join(piece.text for piece in self._expand(symbol))

    def _expand(self, symbol: str) -> Iterator[Piece]:
        forms, names = self.style.symbols.get(symbol), self.pools.get(symbol)
        if forms and not (names and self.random.random() < 0.5):
            yield from self._choose(forms)
        else:
            yield Piece(self.random.choice(names) if names else self._made_up(symbol))

    def _choose(self, forms: Choice) -> Iterator[Piece]:
        for part in self.random.choice(forms):
            if isinstance(part, str):
                yield Piece(part)
            elif isinstance(part, Symbol):
                yield from self.pieces(part.name)
            else:
                yield from self._choose(part)

    def _made_up(self, symbol: str) -> str:
        random = self.random
        if number := _NUMBER.fullmatch(symbol):
            size = int(number[2])
            return str(random.randrange(10 ** (size - 1) * (number[1] == "n"), 10**size)).zfill(
                size
            )
        if symbol == "L":
            return random.choice(ascii_uppercase[: random.choice((4, 8, 26))])
        if symbol == "new_name":  # sounds local, and is in no list
            start, end = self.text("town_name").split()[0], self.text("town_name").split()[-1]
            return start[: max(2, len(start) // 2)] + end[len(end) // 2 :]
        if symbol == "snippet":
            words = self.text("filler").split(" ")
            first = random.randrange(len(words))
            return " ".join(words[first : first + random.randint(2, 9)])[:60]
        if symbol == "reworded_address":  # so that no one word is needed to tell an address
            address = self.text("address")
            if not (words := [*_WORD.finditer(address)]) or len(address.split()) < 3:
                return address
            old, new = random.choice(words), self.text("any_word")
            return address[: old.start()] + _cased_as(old[0], new) + address[old.end() :]
        if symbol == "piece_of_address":
            return random.choice(self.text("address").split(",")).strip()
        if symbol.startswith("glued_"):
            return _NOT_IN_A_TAG.sub("", self.text(symbol.removeprefix("glued_")))
        if symbol.startswith("joined_"):
            return "_".join(self.text(symbol.removeprefix("joined_")).split())
        raise KeyError(f"the forms of {self.style.language} have no {{{symbol}}}")


class Inventor:
    """Makes examples in all styles."""

    def __init__(
        self,
        styles: dict[str, Style],
        pools: dict[str, Pools],
        random: Random,
        ordinary: Container[str] = (),
    ) -> None:
        """`ordinary` has the words, in lower case, that are neither names nor rare."""
        self._random, self._ordinary = random, ordinary
        self._writers = [Writer(s, pools[name], random, self._lender) for name, s in styles.items()]
        self._lenders = [writer for writer in self._writers if writer.style.script == LATIN]

    def invented(self) -> Example:
        return _example(self._typed([*self._writer(None).pieces("post")]), towns_known=True)

    def varied(self, example: Example, language: str) -> Example:
        """With other names than its own, some with an address, and typed in another way."""
        writer, random, pieces = self._writer(language), self._random, []
        swap = random.random() < 0.7
        for piece in _pieces(example):
            if swap and not piece.mark:
                pieces.append(Piece(_WORD.sub(lambda w: self._other(w[0], writer), piece.text)))
            elif not (swap and random.random() < 0.8):
                pieces.append(piece)
            elif pieces[-1].text.endswith(("#", "_")):
                pieces += writer.pieces(f"{piece.mark}{_AS_TAG}")
            else:
                pieces += writer.pieces(f"for_{piece.mark}")
        if random.random() < 0.05:
            pieces += [Piece(" "), *writer.pieces("at")]
        return _example(self._typed(pieces))

    def _other(self, word: str, writer: Writer) -> str:
        """If only places were swapped, every new name would pass for a place."""
        symbol, share = ("other_name", 0.7) if word.istitle() else ("word", 0.25)
        if word.lower() in self._ordinary or self._random.random() > share:
            return word
        return _cased_as(word, writer.text(symbol))

    def _writer(self, language: str | None) -> Writer:
        return self._one_of([w for w in self._writers if w.style.language == language])

    def _lender(self) -> Writer:
        return self._one_of(self._lenders)

    def _one_of(self, writers: list[Writer]) -> Writer:
        writers = writers or self._writers
        return self._random.choices(writers, [writer.style.weight for writer in writers])[0]

    def _typed(self, pieces: list[Piece]) -> list[Piece]:
        """As people type in a hurry."""
        chance = self._random.random
        changes = [change for change, share in _HABITS if chance() < share]
        of_places = [str.lower] if chance() < 0.08 else [str.upper] if chance() < 0.03 else []
        typed = []
        for text, mark in (piece for piece in pieces if piece.text):
            if mark and len(text) > 6 and chance() < 0.05:
                slip = self._random.randrange(2, len(text) - 2)
                text = text[:slip] + text[slip] * self._random.choice((0, 2)) + text[slip + 1 :]
            for change in changes + of_places if mark else changes:
                text = change(text)
            typed.append(Piece(text, mark))
        return typed


def _cased_as(old: str, new: str) -> str:
    return new.lower() if old.islower() else new


def _without_accents(text: str) -> str:
    bare = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", text.replace("ı", "i")))
    return unicodedata.normalize("NFC", bare)


_HABITS: Sequence[tuple[Callable[[str], str], float]] = (
    (lambda text: _PUNCTUATION.sub("", text) or " ", 0.15),
    (lambda text: text.replace(". ", ".").replace(", ", ","), 0.07),
    (lambda text: text.replace("\n", " "), 0.3),
    (lambda text: text.replace(",", " ,").replace(":", " :"), 0.03),
    (lambda text: text.replace("&", "&amp;"), 0.3),
    (_without_accents, 0.15),
    (lambda text: text.replace("İ", "i").lower(), 0.2),
    (str.upper, 0.06),
    (str.title, 0.04),
)


def _pieces(example: Example) -> Iterator[Piece]:
    done = 0
    for start, end, kind in example.mentions:
        yield Piece(example.text[done:start])
        yield Piece(example.text[start:end], kind)
        done = end
    yield Piece(example.text[done:])


def _example(pieces: list[Piece], towns_known: bool = False) -> Example:
    mentions, towns, start = [], [], 0
    for text, mark in pieces:
        if mark == _TAGGED_TOWN:
            towns.append(Mention(start, start + len(text), "town"))
        elif mark and text:
            mentions.append(Mention(start, start + len(text), cast(PlaceKind, mark)))
        start += len(text)
    text = "".join(piece.text for piece in pieces)
    return Example(text, mentions, towns if towns_known else None)
