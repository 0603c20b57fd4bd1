"""Texts in; their places out, pinned where that is safe."""

import logging
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex
from msgspec import UNSET

from ..schemas.events import Area
from ..schemas.records import Location, Place
from ..support.halving import by_halves
from ..support.text import retweeted
from .gazetteer import Gazetteer
from .index import Entry, Naming
from .mentions import Mention
from .names import key_in_full, name_key, name_words, spellings
from .resolution import Resolver

log = logging.getLogger(__name__)
Tag = Callable[[Sequence[str]], list[list[Mention]]]
_Key = tuple[int, Area | None, Location | None]

MAX_PLACES, _MAX_CHARACTERS = 50, 300  # of a post and of a place, so that a record stays small
_LEAST = {"address": 4}  # characters; the tagger may take a lone "de" or "no" for one
_MAX_WORDS = 8  # of a team's name that the tagger missed
_VARIES = re.compile(r"https?://[!-~]*|@(?<!\w@)[A-Za-z_]\w*", re.ASCII)  # between a post's copies
# In an address, the words that follow a comma, a street or its number may be its town.
_AFTER_A_STREET = regex.compile(
    r"(?:[,/]|(?<=\pL\.?[ :#]+(?:\d+\pL?|st|street|ave|avenue|rd|road|dr|drive|ln|lane|blvd)\.? ))"
    r"\s*(\pL[^\d,/]*?)\s*(?=[,/]|\d{4}|$)",
    regex.IGNORECASE,
)
# A Chinese or Japanese address runs from its province, through its city, to the house.
_CITY_FIRST = regex.compile(r"(?:\w{2,3}[県都府省]|北海道)?(\w{1,5}?市市?+)(?=\w)")
_CITY = re.compile(r" city\b(?! of\b)", re.IGNORECASE)
_AND = re.compile(r" (?:and|y|e|et|und|ve|dan) | و(?!ادي|سط) ?#?")
# These are named after the town that they serve; a street or a school seldom is.
_OF_ITS_TOWN = regex.compile(
    r"(?i)(?|(?:(?:the )?(?:port|harbou?r) of |(?:puerto|aeropuerto|hospital|porto) de "
    r"|\w{0,2}(?:مرف[أا]|ميناء|مطار|مستشف[ىي]|جامع[ةه]|بلدي[ةه])[ _]#?)(.+?)"
    r"(?:[ _](?:الدولي|الحكومي|العام|المركزي))?"
    r"|(.+?)(?: (?:international|general|district|rural))?"
    r" (?:port|harbou?r|airport|hospital|city hall))"
)
_ENDS_A_STREET = frozenset({"no", "apt", "apartment", "unit", "flat", "suite"})


class Text(NamedTuple):
    """A post's text, with what else settles its places."""

    text: str
    area: Area | None = None  # of its event
    location: Location | None = None


class PlaceFinder:
    """Tags and resolves. It never raises: a text on which it fails has no places."""

    def __init__(self, tag: Tag | None, gazetteer: Gazetteer, cache_size: int = 10_000) -> None:
        self.gazetteer = gazetteer
        self.failures = 0
        self._tag, self._size = tag or (lambda texts: [[] for _ in texts]), cache_size
        self._has_tagger = bool(tag)
        self._start_afresh()

    @property
    def is_whole(self) -> bool:
        """Whether the tagger and every source of the gazetteer could be loaded."""
        return self._has_tagger and self.gazetteer.is_whole

    def _start_afresh(self) -> None:
        self._generation, self._resolver = self.gazetteer.generation, Resolver(self.gazetteer)
        self._country_at = lru_cache(5000)(lambda *at: self.gazetteer.country_at(Location(*at)))
        # These go by hashes, so that they hold no post's text. A copy must cost next to nothing,
        # so they are plain dicts that are emptied when full.
        self._places: dict[_Key, list[Place]] = {}  # by the text as it is
        self._mentions: dict[int, list[Mention]] = {}  # by the cut text

    def _tidy(self) -> None:
        if self._generation != self.gazetteer.generation:
            self._start_afresh()
        for cache in (self._places, self._mentions):
            if len(cache) > self._size:
                cache.clear()

    def places(self, texts: Sequence[Text]) -> list[list[Place]]:
        self._tidy()
        known, keys = self._places, [(hash(text), area, at) for text, area, at in texts]
        if new := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            for (key, text), found in zip(new.items(), self._read(new.values()), strict=True):
                known[key] = self._pinned(text, found) if found else []
        return [known[key] for key in keys]

    def are_in_area(self, texts: Sequence[Text]) -> list[bool]:
        """Whether each was sent from its area or names a place in it. The area is not yet known
        to be its event's."""
        self._tidy()
        return [
            self._was_sent_from(text)
            or any(
                entry and text.area and _lies_in(text.area, entry)
                for entry in self._resolved(text, mentions, is_of_area=False)
            )
            for text, mentions in zip(texts, self._read(texts), strict=True)
        ]

    def _was_sent_from(self, text: Text) -> bool:
        """The circle around a country's towns covers much of its neighbours too."""
        _, area, point = text
        if not (area and point and area.reaches(point)):
            return False
        try:
            return area.reaches(
                point, 0, self._country_at(round(point.lat, 1), round(point.lon, 1))
            )
        except Exception as error:  # a damaged index, say
            self._note(error)
            return True

    def _read(self, texts: Iterable[Text]) -> list[list[Mention]]:
        """Texts that differ only in links, handles or `RT @name:` are tagged once."""
        known, cuts = self._mentions, [_Cut.of(text.text) for text in texts]
        new = [*{cut.text for cut in cuts if hash(cut.text) not in known}]
        known.update(zip(map(hash, new), by_halves(self._tagged, new, self._untagged), strict=True))
        return [cut.restored(known[hash(cut.text)]) for cut in cuts]

    def _tagged(self, texts: Sequence[str]) -> list[list[Mention]]:
        tagged = zip(texts, self._tag(texts), strict=True)
        return [self._completed(text, mentions) for text, mentions in tagged]

    def _untagged(self, _: str, error: Exception) -> list[Mention]:
        self._note(error)
        return []

    def _completed(self, text: str, mentions: list[Mention]) -> list[Mention]:
        if not mentions and not self.gazetteer.first_words:
            return mentions
        parts = [part for whole in _at_most(mentions) for part in self._recut(text, whole)]
        return _at_most(_with_towns(text, self._with_own_names(text, parts)))

    def _recut(self, text: str, mention: Mention) -> list[Mention]:
        """The tagger may cut "Mexico City" short, or take "Katy and Humble" for one name, as
        "Trinidad and Tobago" is."""
        start, end, kind = mention
        if kind in ("address", "site"):
            return [mention]
        city = _CITY.match(text, end)
        is_name = city and (kind == "town" or not city[0].islower())  # not "a Texas city"
        if city and is_name and self._is_main_name(text[start : city.end()]):
            return [Mention(start, city.end(), "town")]
        gap = _AND.search(text, start, end)
        if not gap or self._is_listed(text[start:end]):
            return [mention]
        return [Mention(start, gap.start(), kind), Mention(gap.end(), end, kind)]

    def _is_main_name(self, name: str) -> bool:
        return any(found.naming == Naming.MAIN for found in self.gazetteer.find(name_key(name)))

    def _is_listed(self, name: str) -> bool:
        return any(any(self.gazetteer.find(spelling.key)) for spelling in spellings(name))

    def _with_own_names(self, text: str, mentions: list[Mention]) -> list[Mention]:
        """A team's names of several words are found even where the tagger missed or split them."""
        for start, end, kind in (
            self._own_names(text, mentions) if self.gazetteer.first_words else ()
        ):
            touched = [m for m in mentions if m.start < end and start < m.end]
            if all(start <= m.start and m.end <= end for m in touched):
                kind = touched[0].kind if len(touched) == 1 else kind
                mentions = [m for m in mentions if m not in touched] + [Mention(start, end, kind)]
            elif len(touched) == 1 and _is_part_of(text, touched[0], start, end):
                mentions = [*mentions, Mention(start, end, kind)]
        return mentions

    def _own_names(self, text: str, mentions: list[Mention]) -> Iterator[Mention]:
        words, done, count = name_words(text), 0, 0
        for at, word in enumerate(words):
            if word.start() < done or name_key(word[0]) not in self.gazetteer.first_words:
                continue
            for last in reversed(words[at + 1 : at + _MAX_WORDS]):
                name = text[word.start() : last.end()]
                if own := [f.entry for f in self.gazetteer.find(key_in_full(name)) if f.is_own]:
                    kinds = [
                        m.kind for m in mentions if m.start < last.end() and word.start() < m.end
                    ]
                    guess = "site" if "address" in kinds else "town"
                    # "la playa" may be only a beach
                    if kinds or not name[1:].islower() or len(name.split()) > 2:
                        yield Mention(word.start(), done := last.end(), own[0].kind or guess)
                        count += 1
                    break
            if count == MAX_PLACES:
                return

    def _pinned(self, text: Text, mentions: list[Mention]) -> list[Place]:
        places: list[Place] = []
        for mention, entry in zip(mentions, self._resolved(text, mentions), strict=True):
            # A part of another place is worth listing only for its pin.
            if entry or not any(place.end >= mention.end for place in places):
                places.append(_place(text.text, mention, entry))
        return places

    def _resolved(
        self, text: Text, mentions: list[Mention], is_of_area: bool = True
    ) -> Sequence[Entry | None]:
        try:
            return self._resolver.resolve(text.text, mentions, text.area, text.location, is_of_area)
        except Exception as error:  # a damaged index, say
            self._note(error)
            return [None] * len(mentions)

    def _note(self, error: Exception) -> None:
        self.failures += 1
        if self.failures.bit_count() == 1:  # ever more rarely
            log.error("Finding places failed, %d times so far: %r", self.failures, error)


class _Cut(NamedTuple):
    """A text without what varies between its copies, and how to find an offset in the original."""

    text: str
    starts: list[int]  # of its pieces
    shifts: list[int]

    @classmethod
    def of(cls, text: str) -> "_Cut":
        if "@" not in text and "://" not in text:
            return cls(text, [0], [0])
        done = len(text) - len(retweeted(text))
        kept, starts, shifts = "", [0], [done]
        for match in _VARIES.finditer(text, done):
            kept += text[done : match.start()] + ("@user" if match[0][0] == "@" else "http://t.co")
            done = match.end()
            starts.append(len(kept))
            shifts.append(done - len(kept))
        return cls(kept + text[done:], starts, shifts)

    def restored(self, mentions: list[Mention]) -> list[Mention]:
        if not mentions or self.shifts == [0]:
            return mentions
        return [
            Mention(start + self._shift(start), end + self._shift(end), kind)
            for start, end, kind in mentions
        ]

    def _shift(self, offset: int) -> int:
        return self.shifts[bisect_right(self.starts, offset) - 1]


def _with_towns(text: str, mentions: list[Mention]) -> list[Mention]:
    """The tagger may take a town for a part of an address, or of a quarter's or a site's name."""
    towns = []
    for start, end, kind in mentions:
        words = text[start:end]  # alone, or the "at" before a house number would pass for a street
        if city := "市" in words and _CITY_FIRST.match(words):
            parts = [city]
        elif served := kind == "site" and _OF_ITS_TOWN.fullmatch(words):
            parts = [served]
        else:
            parts = _AFTER_A_STREET.finditer(words) if kind == "address" else ()
        for part in parts:
            first, last = start + part.start(1), start + part.end(1)
            others = (m for m in mentions if m.kind != "address" and m[:2] != (start, end))
            if not any(m.start < last and first < m.end for m in others):
                towns.append(Mention(first, last, "town"))
    return mentions + towns


def _lies_in(area: Area, entry: Entry) -> bool:
    """A region counts only if it is not much larger than the area."""
    if not entry.is_coarse:
        return area.reaches(entry.point, entry.radius_km, entry.country)
    return entry.radius_km <= 1.5 * area.radius_km and area.reaches(entry.point, 0, entry.country)


def _is_part_of(text: str, whole: Mention, start: int, end: int) -> bool:
    """As in "the north face of Alder Hill" and "12 Main Street", but not "12 Old Main Street"."""
    if not whole.start <= start < end <= whole.end:
        return False
    if whole.kind != "address":
        return True
    before, after = text[whole.start : start].split(), text[end : whole.end].split()
    is_whole = not after or not after[0].isalpha() or after[0].lower() in _ENDS_A_STREET
    return is_whole and not (before and before[-1].isalpha())


def _at_most(mentions: list[Mention]) -> list[Mention]:
    """In the order of the text. Of too many, the addresses are kept first."""
    short = [m for m in mentions if _LEAST.get(m.kind, 1) <= m.end - m.start <= _MAX_CHARACTERS]
    if len(short) < 2:
        return short
    kept = sorted(short, key=lambda mention: mention.kind != "address")[:MAX_PLACES]
    return sorted(kept, key=lambda mention: (mention.start, -mention.end))


def _place(text: str, mention: Mention, entry: Entry | None) -> Place:
    start, end, kind = mention
    if not entry:
        return Place(text=text[start:end], start=start, end=end, kind=kind)
    return Place(
        text=text[start:end],
        start=start,
        end=end,
        kind=entry.kind or kind,
        name=entry.name,
        country=entry.country,
        lat=entry.lat,
        lon=entry.lon,
        is_street=entry.is_street or UNSET,
    )
