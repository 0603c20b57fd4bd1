"""The same post as other people would have typed it, with other words around it.

Every class is varied alike. Otherwise the model would learn the variation, not ignore it."""

import unicodedata
from collections.abc import Callable, Sequence
from copy import copy
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
import regex

from ...models.text.preparation import prepare
from .places import PlaceSwapper, any_place

_DRESSING = Path(__file__).parent / "dressing.json"
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_PUNCTUATION = regex.compile(r"[\p{P}--[#@'’]]", regex.V1)
_WORD = regex.compile(r"\w+")
_FEW_WORDS, _RUN_ON = 40, 130  # characters; together about one piece of a long post
_SHORT_POST = 90  # characters; nobody writes a longer one as hashtags
_LONG_POST = 260  # with more, added words could push the post's own out of its window


def _without_accents(text: str) -> str:
    plain = _ACCENT.sub("", unicodedata.normalize("NFD", text))
    return plain.replace("ı", "i").replace("đ", "d").replace("ł", "l")


def _without_punctuation(text: str) -> str:
    return _PUNCTUATION.sub(lambda mark: " " if mark[0].isascii() else "", text)


# Each habit, and how often it is applied.
_TYPING: dict[Callable[[str], str], float] = {
    _without_accents: 0.25,
    _without_punctuation: 0.12,
    str.lower: 0.15,
    str.upper: 0.06,
    str.title: 0.03,
}


class Variant(NamedTuple):
    """A varied post."""

    text: str
    is_dressed: bool  # words or tags were added, so types such as Hashtags may no longer hold


class Variants:
    """Varies posts at random. `everyday` posts, about no emergency, serve to dilute others."""

    def __init__(
        self, texts: Sequence[str], everyday: Sequence[str], dressing_rate: float, seed: int
    ) -> None:
        self._dressing_rate = dressing_rate
        self._random = Random(seed)
        self._places = PlaceSwapper(map(prepare, texts))
        self._everyday = [prepare(text)[:140] for text in everyday]
        dressing = msgspec.json.decode(_DRESSING.read_bytes()).values()
        self._neutral, self._sympathy, self._addresses = (
            [phrase for language in dressing for phrase in language[kind]]
            for kind in ("neutral", "sympathy", "address")
        )

    def fork(self) -> "Variants":
        """One with a random stream of its own, for another process."""
        other = copy(self)
        other._random = Random(self._random.random())
        return other

    def of(self, text: str, is_emergency: bool) -> Variant:
        text = prepare(text)
        if self._chance(0.6):
            text = self._places.swap(text, self._random)
        dressed = self._passed_on(
            self._dressed(self._run_on(self._as_hashtags(text)), is_emergency)
        )
        is_dressed = dressed != text
        for habit, rate in _TYPING.items():
            dressed = habit(dressed) if self._chance(rate) else dressed
        return Variant(dressed, is_dressed)

    def _chance(self, rate: float) -> bool:
        return self._random.random() < rate

    def _as_hashtags(self, text: str) -> str:
        if len(text) > _SHORT_POST or not self._chance(0.3 * self._dressing_rate):
            return text
        words, size = _WORD.findall(text.lower()), self._random.choice((1, 2, 3, _SHORT_POST))
        return " ".join("#" + "".join(words[i : i + size]) for i in range(0, len(words), size))

    def _run_on(self, text: str) -> str:
        """A few words after a stream of others, with nothing to show where they begin."""
        if len(text) > _FEW_WORDS or not (self._everyday and self._chance(self._dressing_rate)):
            return text
        stream = " ".join(self._random.choices(self._everyday, k=3))
        return f"{_without_punctuation(stream).lower()[-_RUN_ON:]} {text.lower()}"

    def _passed_on(self, text: str) -> str:
        """With handles and a link, which mark news in the training posts but don't make it."""
        if not self._chance(0.25 * self._dressing_rate):
            return text
        return self._random.choice(("@ {}", "{} http", "@ {} http", "@ {} http")).format(text)

    def _dressed(self, text: str, is_emergency: bool) -> str:
        random = self._random
        while len(text) < _LONG_POST and self._chance(self._dressing_rate):
            place = any_place(random)
            choices = [random.choice(self._neutral), random.choice((place, f"#{place}"))]
            choices.append(random.choice(self._addresses))  # or a plea is taken for a check-in
            choices += random.choices(self._everyday) if self._everyday else []
            if is_emergency:  # a prayer for victims would change what an everyday post is about
                choices.append(random.choice(self._sympathy).replace("{place}", place))
            added = random.choice(choices)
            text = f"{added} {text}" if self._chance(0.4) else f"{text} {added}"
        return text
