"""What a post says, reduced to what grouping compares, and what keeps two posts apart.

Similar words can only propose a group. Warnings for two rivers are as alike as posts can be, so
these rules look for the few words that differ, whether or not the tagger took them for a place."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec.structs import replace

from ...schemas.ontology import Need
from ...schemas.records import Location, Place, ScoredPost
from ...schemas.stories import Story
from ..wording import Wording, are_apart
from . import cues
from .words import Word, cut_word, is_ordinary_but_for_its_ending, stem, words_of

_MAX_CHARACTERS = 1000
_ASKING = frozenset({"SearchAndRescue", "GoodsServices", *Need} - {Need.POWER, Need.ACCESS})
LEAST_COSINES = (0.8, 0.55, 0.44, 0.32, 0.28, 0.25)  # by how many other words two posts share
_SMALL_CHANGE, _SMALL_SWAP = 3, 4  # words
_BRIEF = 4  # terms, in a sentence that leans on the one before
_ENOUGH_WITHOUT_A_NAME = 5  # terms in common


def is_typed_a_plea(subject: Story | ScoredPost) -> bool:
    return not _ASKING.isdisjoint([*subject.types, *subject.needs])


def is_plea(subject: Story | ScoredPost) -> bool:
    """Whether it may be someone's own call for help. It errs towards yes."""
    if is_typed_a_plea(subject):
        return True
    wording = Wording.of(post := subject.post if isinstance(subject, Story) else subject)
    body = unicodedata.normalize("NFKC", wording.body)  # a plea may be typed in bold letters
    if wording.is_first_person and _has_a_pronoun(post, body):
        return True
    if cues.PLEAS.isdisjoint(words := wording.words.split()):
        return False
    has_an_address = any(place.kind == "address" for place in post.places)
    is_news = not (cues.OF_THE_NEWS.isdisjoint(words) or cues.ASKS.search(body))
    return has_an_address or not is_news


def _has_a_pronoun(post: ScoredPost, body: str) -> bool:
    return Wording.of(replace(post, text=cues.NOT_A_PRONOUN.sub(" ", body))).is_first_person


@dataclass(slots=True)
class Gist:
    """What grouping knows of a post."""

    location: Location | None
    cut: str  # its last word, if that may be only a beginning
    words: list[str] = field(default_factory=list)  # in order, less empty ones and totals
    terms: set[str] = field(default_factory=set)  # stems, for similarity
    names: set[str] = field(default_factory=set)  # the words that may say where it is
    marked: set[str] = field(default_factory=set)  # the terms with a capital or a digit
    tags: set[str] = field(default_factory=set)  # those that count only if it has no names
    lands: set[str] = field(default_factory=set)  # the tags that name a state or a country
    slots: dict[str, set[str]] = field(default_factory=dict)  # such as its floor, river or house
    turns: dict[str, set[str]] = field(default_factory=dict)  # such as "not", with its sentence
    figures: set[str] = field(default_factory=set)  # each number, with what a total counts

    @classmethod
    def of(cls, story: Story) -> "Gist | None":
        """None if it must stand alone: a plea, or a post too long for another to speak for it."""
        if len((post := story.post).text) > _MAX_CHARACTERS or is_plea(story):
            return None
        gist = cls(story.location, cut_word(body := Wording.of(post).body))
        gist._read(words_of(body))
        gist.marked.discard(stem(gist.cut))
        if gist.cut not in cues.ORDINARY and f" {gist.cut}" in body and not body.islower():
            gist.names.discard(gist.cut)  # the beginning of an ordinary word
        for place in post.places:
            gist._add_place(place, before=post.text[max(0, place.start - 5) : place.start])
        return gist

    def retells(self, other: "Gist", cosine: float) -> bool:
        """Much else happens in one place, so words that are not names must agree too."""
        common = self.terms & other.terms
        ours, theirs = self.names | self.tags, other.names | other.tags
        has_a_shared_name = not (ours.isdisjoint(other.words) and theirs.isdisjoint(self.words))
        if not has_a_shared_name and len(common) < _ENOUGH_WITHOUT_A_NAME:
            return False  # "the bridge is down" could be any bridge
        shared = len(common.difference(map(stem, ours | theirs)))
        return cosine >= LEAST_COSINES[min(shared, len(LEAST_COSINES) - 1)]

    def conflicts_with(self, other: "Gist") -> bool:
        """Whether they may be about different places or things, however alike they are."""
        return (
            self._takes_back(other)
            or other._takes_back(self)
            or self._names_elsewhere(other)
            or any(
                self.slots[slot].isdisjoint(other.slots[slot])
                for slot in self.slots.keys() & other.slots.keys()
            )
            or self._fills_in_the_same_form(other)
            or self._swaps_a_marked_term(other)
            or are_apart(self.location, other.location)
        )

    def _takes_back(self, other: "Gist") -> bool:
        """A "not" in a sentence about something else takes nothing back, but "Not true" does."""
        return any(
            turn not in cues.COMMON_TURNS or len(terms) <= _BRIEF or len(terms & other.terms) > 1
            for turn, terms in self.turns.items()
            if turn not in other.turns
        )

    def _names_elsewhere(self, other: "Gist") -> bool:
        """One may name more than the other, but each must not name what the other lacks."""
        ours, theirs = self._where(other), other._where(self)
        return other._lacks(ours, self.cut) and self._lacks(theirs, other.cut)

    def _where(self, other: "Gist") -> set[str]:
        """A state or a country is no other place than a town, for all that we know."""
        return self.names or (self.tags - self.lands if other.names else self.tags)

    def _lacks(self, names: set[str], cut: str) -> bool:
        """One of them may be cut short, and a hashtag may write two words as one."""
        rest = names.difference(self.names, self.tags, self.words)
        if cut in rest and any(word.startswith(cut) for word in self.words):
            rest.remove(cut)
        return bool(rest and rest.difference(map("".join, pairwise(self.words))))

    def _fills_in_the_same_form(self, other: "Gist") -> bool:
        """People who retell news change many words. A form changes only those that matter, in
        any language and whatever they look like."""
        if abs(len(self.words) - len(other.words)) > _SMALL_CHANGE:
            return False
        if self._is_cut_from(other) or other._is_cut_from(self):
            return False
        ours, theirs = _differing(self.words, other.words)
        if max(len(ours), len(theirs)) > _SMALL_CHANGE:
            return False
        if ours and theirs:
            return True
        longer, shorter = (self, other) if ours else (other, self)
        added = set(ours or theirs).difference(shorter.words)
        return not added.isdisjoint(longer.names) or bool(not shorter.names and added & longer.tags)

    def _swaps_a_marked_term(self, other: "Gist") -> bool:
        """In any order, as in "a leak on deck 3" and "deck 6 has a leak"."""
        ours, theirs = self.terms - other.terms, other.terms - self.terms
        is_small = max(len(ours), len(theirs)) <= _SMALL_SWAP
        return is_small and not (ours.isdisjoint(self.marked) or theirs.isdisjoint(other.marked))

    def _is_cut_from(self, other: "Gist") -> bool:
        return bool(self.cut) and " ".join(other.words).startswith(" ".join(self.words))

    def _read(self, words: list[Word]) -> None:
        inner = [word for before, word in pairwise(words) if before.text and word.parts]
        capitals = [word.is_capitalised for word in inner if not word.rare_parts]
        is_headline = 2 * sum(capitals) > len(capitals)  # so its capitals mean nothing
        has_capitals = any(word.is_capitalised for word in inner)
        start = 0
        for at, word in enumerate(words):
            if not word.text:
                self._read_sentence(words[start:at])
                start = at + 1
            elif word.is_number:
                self._read_number(words, at)
            elif word.parts:
                self.terms.update(word.stems)
                self.words += word.parts
                before = words[at - 1]
                if word.is_capitalised and before.text and not is_headline:
                    self.marked.update(word.stems)
                if word.text in cues.TELLING:
                    self._read_cue(before, word, words[at + 1], has_capitals)
                if word.is_tag:
                    self._read_tag(before, word, words[at + 1])
                elif word.rare_parts:
                    self._read_rare(before, word, has_capitals)
                elif word.is_capitalised and before.text in cues.BEFORE_A_PLACE:
                    self.names.update(() if is_headline or word.text in cues.DATES else word.parts)

    def _read_sentence(self, words: list[Word]) -> None:
        for turn in {cues.TURNS[word.text] for word in words if word.text in cues.TURNS}:
            self.turns.setdefault(turn, set()).update(*(word.stems for word in words))

    def _read_cue(self, before: Word, word: Word, after: Word, has_capitals: bool) -> None:
        if (cue := word.text) in cues.STRUCTURES:
            self._fill("structure", cue)
        if cue in cues.SIDES:
            self._fill("side", cue)
            self.names.update(cues.QUARTERS & {cue})
        elif cue in cues.FLOORS:
            self._fill("floor", cue)
        elif cue in cues.BEFORE_ITS_NUMBER and (after.is_number or len(after.text) == 1):
            self._name(cue, after.text)
        elif cue in cues.BEFORE_ITS_NUMBER and before.is_number:
            self._name(cue, before.text)
        elif cue in cues.DWELLERS and before.looks_like_a_name and not before.is_tag:
            self.names.update(before.parts)
        elif cue in cues.AFTER_ITS_NAME and before.parts:
            is_a_name = before.rare_parts or before.is_capitalised or not has_capitals
            if is_a_name and before.text not in cues.OF_SCHOOLS:
                self._name(cue, before.parts[-1])
            elif cue not in cues.SETTLEMENTS:  # "the old bridge" says which, but not "port city"
                self._fill(cue, before.parts[-1])
            if word.is_capitalised and cue in cues.WATERS_AND_VALLEYS:  # Alder Canyon is not Alder
                self.names.add(cue)
        elif cue in cues.BEFORE_ITS_NAME and after.parts:
            self._name(cue, after.parts[0])

    def _read_tag(self, before: Word, tag: Word, after: Word) -> None:
        is_in_the_sentence = before.text in cues.BEFORE_A_PLACE or (after.text and not after.is_tag)
        is_name = is_in_the_sentence and tag.looks_like_a_name
        (self.names if is_name else self.tags).update(tag.rare_parts)

    def _read_rare(self, before: Word, word: Word, has_capitals: bool) -> None:
        if has_capitals and not word.is_capitalised and is_ordinary_but_for_its_ending(word):
            return
        if cues.CODE.fullmatch(word.text):
            self.names.add(word.text)
        elif before.text in cues.BEFORE_ANOTHER_NAME and word.is_capitalised:
            self.tags.add(word.text)
        elif word.looks_like_a_name or before.text in cues.BEFORE_A_PLACE or not has_capitals:
            self.names.add(word.text)
            if before.text in ("from", "to"):
                self._fill(f"way {word.text}", before.text)
        elif word.is_capitalised:  # an acronym, more often an agency's than a place's
            self.tags.add(word.text)

    def _read_number(self, words: list[Word], at: int) -> None:
        """A running total may differ between two stories. A house's number may not."""
        number, before, after = words[at].text, words[at - 1], words[at + 1]
        following = [word.text for word in words[at + 1 : at + 4]]
        near = [*following, *(word.text for word in reversed(words[max(0, at - 8) : at]))]
        counted = next((text for text in near if text in cues.TOTALS), None)
        is_house = after.parts and not cues.AFTER_ITS_NAME.isdisjoint(following)
        is_label = before.text in cues.BEFORE_ITS_NUMBER or (is_house and after.text != counted)
        if counted and not is_label:
            self.figures.add(f"{number} {counted}")
            return
        self.figures.add(number)
        self.terms.add(number)
        self.marked.add(number)
        self.words.append(number)
        if is_house:
            self._fill(f"before {after.text}", number)
        if before.text in self.names:
            self._fill(f"after {before.text}", number)
        if "." in number and not cues.MAGNITUDES.isdisjoint(near):
            self._fill("magnitude", number)

    def _add_place(self, place: Place, before: str) -> None:
        words = words_of("#" * before.endswith("#") + place.text)
        if any(word.is_capitalised for word in words):  # as in "Mill Lane intersection"
            words = [word for word in words if not word.text.isalpha() or word.is_capitalised]
        parts = {part for word in words for part in word.parts}
        if place.kind not in ("site", "address"):  # "a Florida school" may be "the high school"
            for slot in cues.STRUCTURES & self.slots.keys():
                if self.slots[slot] <= parts:
                    del self.slots[slot]
        may_be_a_river = cues.ENDS_IN_AN_ARTICLE.search(before) and place.kind == "region"
        if place.name and place.kind in ("region", "country") and not may_be_a_river:
            name = set(place.name.lower().split())  # however it was written
            self.names -= parts
            self.tags = self.tags - parts | name
            if cues.DISTRICTS.isdisjoint(name | parts):
                self.lands |= name
                self.marked.difference_update(map(stem, parts))
            self._fill(place.kind, place.name)
        else:
            self.names |= parts - cues.TELLING
        if point := place.point:  # two towns may have one name
            self._fill(f"pin of {place.name}", str(point))
        if place.country:
            self._fill("in", place.country)
        for number in filter(str.isdigit, parts) if place.kind == "address" else ():
            self._fill("address", number)

    def _name(self, slot: str, name: str) -> None:
        self.names.add(name)
        self._fill(slot, name)

    def _fill(self, slot: str, value: str) -> None:
        self.slots.setdefault(slot, set()).add(value)


def _differing(one: Sequence[str], other: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """What is left of each without the beginning and the ending that they share."""
    start, end, shortest = 0, 0, min(len(one), len(other))
    while start < shortest and one[start] == other[start]:
        start += 1
    while start + end < shortest and one[-1 - end] == other[-1 - end]:
        end += 1
    return one[start : len(one) - end], other[start : len(other) - end]
