"""What a post says, reduced to what grouping compares, and what keeps two posts apart.

Similar words can only propose a group. Warnings for two rivers are as alike as posts can be, so
these rules look for the few words that differ, whether or not the tagger took them for a place."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from ...schemas.ontology import Need
from ...schemas.records import Location, Place, ScoredPost
from ...schemas.stories import Story
from ..wording import Wording, are_apart
from . import cues

_MAX_CHARACTERS = 1000
_UNREAD = re.compile(r"https?://\S*|\b(?:via|cc):? ?@\w+|\b\w+(?:…|\.\.\.)(?= http|$)")
_TOKEN = regex.compile(r"[#@]\w+|(?<!\w)-?\d+(?:[.,:/-]\d+)*\w*|\w+|[.!?:|\n]")
_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ASKING = frozenset({"SearchAndRescue", "GoodsServices", *Need} - {Need.POWER, Need.ACCESS})
_STEM_LETTERS = 6
_ACRONYM_LETTERS = 4
_SMALL_CHANGE = 3  # words
_ENOUGH_WITHOUT_A_NAME = 5  # terms in common


def is_plea(subject: Story | ScoredPost) -> bool:
    """Whether it may be someone's own call for help. It errs towards yes."""
    if not _ASKING.isdisjoint([*subject.types, *subject.needs]):
        return True
    wording = Wording.of(subject.post if isinstance(subject, Story) else subject)
    return not cues.PLEAS.isdisjoint(wording.words.split()) or wording.is_first_person


@dataclass(slots=True)
class Gist:
    """What grouping knows of a post."""

    location: Location | None
    words: list[str] = field(default_factory=list)  # in order, less empty ones and totals
    terms: set[str] = field(default_factory=set)  # stems, for similarity
    names: set[str] = field(default_factory=set)  # the words that may say where it is
    tags: set[str] = field(default_factory=set)  # such words in hashtags and handles beside it
    slots: dict[str, set[str]] = field(default_factory=dict)  # such as its floor, river or depth
    turns: set[str] = field(default_factory=set)
    figures: set[str] = field(default_factory=set)  # each number, with what a total counts

    @classmethod
    def of(cls, story: Story) -> "Gist | None":
        """None if it must stand alone: a plea, or a post too long for another to speak for it."""
        if len((post := story.post).text) > _MAX_CHARACTERS or is_plea(story):
            return None
        gist = cls(story.location)
        gist._read(_words(_UNREAD.sub(" . ", Wording.of(post).body)))
        for place in post.places:
            gist._add_place(place)
        return gist

    def conflicts_with(self, other: "Gist") -> bool:
        """Whether they may be about different places or things, however alike they are."""
        return (
            self.turns != other.turns
            or self._names_elsewhere(other)
            or any(
                self.slots[slot].isdisjoint(other.slots[slot])
                for slot in self.slots.keys() & other.slots.keys()
            )
            or self._fills_in_the_same_form(other)
            or are_apart(self.location, other.location)
        )

    def _names_elsewhere(self, other: "Gist") -> bool:
        """One may name more than the other, but each must not name what the other lacks."""
        ours, theirs = self.names or self.tags, other.names or other.tags
        if not (ours and theirs):  # "the bridge is down" could be any bridge
            return len(self.terms & other.terms) < _ENOUGH_WITHOUT_A_NAME
        return bool(
            ours.difference(other.names, other.tags, other.words)
            and theirs.difference(self.names, self.tags, self.words)
        )

    def _fills_in_the_same_form(self, other: "Gist") -> bool:
        """People who retell news change many words. A form changes only those that matter, in
        any language and whatever they look like."""
        if abs(len(self.words) - len(other.words)) > _SMALL_CHANGE:
            return False
        ours, theirs = _differing(self.words, other.words)
        if max(len(ours), len(theirs)) > _SMALL_CHANGE:
            return False
        if ours and theirs:
            return True
        longer, shorter = (self, other) if ours else (other, self)
        added = set(ours or theirs).difference(shorter.words)
        return not added.isdisjoint(longer.names) or bool(not shorter.names and added & longer.tags)

    def _read(self, words: list["_Word"]) -> None:
        capitals = [w.is_capitalised for b, w in pairwise(words) if b.text and w.is_plain]
        has_case = any(w.is_capitalised for b, w in pairwise(words) if b.text)
        is_headline = 2 * sum(capitals) > len(capitals)
        for at, word in enumerate(words):
            if not word.terms:
                continue
            before, text = words[at - 1], word.text
            if word.is_number:
                self._read_number(words, at)
                continue
            self.terms.update(word.terms)
            self.words += word.parts
            if text in _CUES:
                self._read_cue(before, text, words[at + 1])
            follows_preposition = before.text in cues.BEFORE_A_PLACE
            if word.is_tag:
                is_inline = follows_preposition or (words[at + 1].text and not words[at + 1].is_tag)
                is_name = is_inline and word.may_be_a_name
                (self.names if is_name else self.tags).update(word.rare_parts or ())
            elif word.is_plain:
                if follows_preposition and word.may_be_a_name and not is_headline:
                    self.names.add(text)
            elif word.may_be_a_name or follows_preposition or not has_case:
                self.names.add(text)
            if before.text in ("from", "to") and text in self.names:
                self._fill(f"way {text}", before.text)

    def _read_cue(self, before: "_Word", cue: str, after: "_Word") -> None:
        if cue in cues.TURNS:
            self.turns.add(cues.TURNS[cue])
        elif cue in cues.SIDES:
            self._fill("side", cue)
        elif cue in cues.BEFORE_ITS_NUMBER and (after.is_number or len(after.text) == 1):
            self._name(cue, after.text)
        elif cue in cues.AFTER_ITS_NAME and before.terms:
            self._name(cue, before.parts[-1])
        elif cue in cues.BEFORE_ITS_NAME and after.terms:
            self._name(cue, after.parts[0])

    def _read_number(self, words: list["_Word"], at: int) -> None:
        number, before = words[at].text, words[at - 1]
        following = [word.text for word in words[at + 1 : at + 4]]
        near = [*following, *(word.text for word in reversed(words[max(0, at - 5) : at]))]
        counted = next((text for text in near if text in cues.TOTALS), None)
        is_address = not cues.AFTER_ITS_NAME.isdisjoint(following[:3]) and words[at + 1].terms
        if (
            counted
            and before.text not in cues.BEFORE_ITS_NUMBER
            and (not is_address or following[0] in cues.TOTALS)
        ):
            self.figures.add(f"{number} {counted}")
            return
        self.figures.add(number)
        self.terms.add(number)
        self.words.append(number)
        if words[at + 1].terms or len(following[0]) == 1:
            self._fill(f"before {following[0]}", number)
        if before.terms:
            self._fill(f"after {before.text}", number)

    def _add_place(self, place: Place) -> None:
        parts = {part for word in _words(place.text) if word.terms for part in word.parts}
        (self.tags if place.kind == "country" else self.names).update(parts - _CUES)
        if place.country:
            self._fill("country", place.country)
        if place.kind == "address":
            self._fill("address", " ".join(sorted(parts)))

    def _name(self, slot: str, name: str) -> None:
        self.names.add(name)
        self._fill(slot, name)

    def _fill(self, slot: str, value: str) -> None:
        self.slots.setdefault(slot, set()).add(value)


_CUES = frozenset().union(
    cues.TURNS, cues.SIDES, cues.AFTER_ITS_NAME, cues.BEFORE_ITS_NAME, cues.BEFORE_ITS_NUMBER
)


class _Word(NamedTuple):
    """A token, or with no text the end of a sentence."""

    text: str = ""  # in lower case and in its usual spelling
    parts: tuple[str, ...] = ()  # itself, or the words of a hashtag
    rare_parts: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()  # none if it says nothing
    is_plain: bool = False  # an ordinary word
    is_capitalised: bool = False
    may_be_a_name: bool = False  # by its looks
    is_number: bool = False
    is_tag: bool = False  # a hashtag or a handle


def _words(text: str) -> list[_Word]:
    """The last is the end of a sentence, so each of the others has a word on both sides."""
    return [*map(_word, _TOKEN.findall(text)), _Word()]


@lru_cache(30_000)
def _word(token: str) -> _Word:
    if token[0] in "#@":
        parts = tuple(_usual(part) for part in _PART.findall(token)) or (token,)
        rare = tuple(part for part in parts if not _is_ordinary(part))
        is_name = token[0] == "#" and not cues.EVENT_TAG.search(token.lower())
        terms = tuple(part[:_STEM_LETTERS] for part in parts)
        return _Word(token.lower(), parts, rare, terms, may_be_a_name=is_name, is_tag=True)
    if token in ".!?:|\n":
        return _Word()
    text = _THOUSANDS.sub("", _usual(token))
    is_acronym = token.isupper() and len(token) <= _ACRONYM_LETTERS
    return _Word(
        text,
        parts=(text,),
        terms=() if text in cues.EMPTY else (text[:_STEM_LETTERS],),
        is_plain=_is_ordinary(text),
        is_capitalised=token[0].isupper(),
        may_be_a_name=not token.islower() and not is_acronym,
        is_number=text.lstrip("-")[0].isdigit(),
    )


def _usual(word: str) -> str:
    return cues.SAME_AS.get(lower := word.lower(), lower)


def _is_ordinary(word: str) -> bool:
    return word in cues.ORDINARY or word in cues.EMPTY or word in _CUES


def _differing(one: Sequence[str], other: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """What is left of each without the beginning and the ending that they share."""
    start, end, shortest = 0, 0, min(len(one), len(other))
    while start < shortest and one[start] == other[start]:
        start += 1
    while start + end < shortest and one[-1 - end] == other[-1 - end]:
        end += 1
    return one[start : len(one) - end], other[start : len(other) - end]
