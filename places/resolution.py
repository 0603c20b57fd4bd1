"""Choosing among the places that share a name, or choosing none.

Each candidate has a weight, which begins as its population. The event's area, the post's
coordinates and its other places multiply it. One more weight stands for the places that no
gazetteer lists. A name is pinned only if one spot has most of the total."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import regex
from msgspec.structs import replace

from ..schemas.events import Area
from ..schemas.records import Location, PlaceKind
from .gazetteer import Found, Gazetteer
from .index import Entry, Naming
from .mentions import Mention
from .names import Spelling, name_key, spellings
from .shapes import UNBOUNDED_KM
from .surroundings import Doubt, doubts

# These were set on IDRISI's training and dev events: see benchmarks/gazetteer.py.
_SURE = 0.75  # the share of the weight that a pin needs
_IN_AREA, _NEAR_AREA = 300, 15
_IN_ANY_AREA = 30  # for a post that is not yet known to be about that area
_OWN = 30  # a team lists the places where it works
_OTHER_NAME, _CODE = 0.12, 0.002
_PART_OF_A_TOWN = 0.2  # "Coastal Bend" is not the coast of Bend
_FAMOUS = 2_000_000  # people, of a region such as Virginia
_QUARTER = 1000  # at most, since "barrio Buenos Aires" is no likelier for the size of that city
_QUALIFIED, _CONTRADICTED = 300, 0.001  # "Paris, Texas", for the Paris in Texas and for the others
_IN_NAMED_REGION, _NEAR_NAMED_TOWN = 15, 15
_NEAR_KM, _FAR_FROM_NAMED_TOWN = 80, 0.0001
_UNLISTED = {5: 8000, 7: 3000}  # by the most letters in the name; short names are common
_UNLISTED_LONG, _UNLISTED_WITH_AREA = 700, 20_000
# By the tagger's kind and the gazetteer's. A street is often named after a town.
_OF_KIND: dict[PlaceKind, dict[PlaceKind | None, float]] = {
    "address": {"address": 1, "site": 1, "town": 0, "region": 0, "country": 0},
    "site": {"address": 1, "site": 1, "town": 0.1, "region": 0.05, "country": 0.05},
    "town": {"address": 0.1, "site": 0.1, "town": 1, "region": 0.2, "country": 0.2},
    "region": {"address": 0.1, "site": 0.1, "town": 0.3, "region": 1, "country": 0.5},
    "country": {"address": 0.1, "site": 0.1, "town": 0.2, "region": 0.5, "country": 1},
}
_MAX_NAME, _MAX_CANDIDATES, _NEIGHBOURS = 120, 150, 4  # these bound the work for one post
_BREAK = regex.compile(r"[\s,/_-]+|(?<=\p{Ll})(?=\p{Lu})|(?<=[県都府省])")
_WITH_COUNTRY_CODE = regex.compile(r"(.+), ?([A-Za-z]{2})")
_QUALIFIES = regex.compile(r"\.?\s*[,/(]?\s*")


class Weighed(NamedTuple):
    """A candidate."""

    weight: float
    entry: Entry


class Candidates(NamedTuple):
    """What a name may stand for, the likeliest first, and the choice if nothing else is known."""

    weighed: Sequence[Weighed]
    unlisted: float
    kind: PlaceKind
    choice: Entry | None


class Resolver:
    """Pins mentions. Make a new one when the gazetteer changes, as it remembers names."""

    def __init__(self, gazetteer: Gazetteer) -> None:
        self._gazetteer = gazetteer
        self._region_of = lru_cache(100)(self._named_region)
        self._candidates = lru_cache(5000)(self._weigh)
        self._choices = lru_cache(2000)(self._choose_each)  # many posts name the same few places

    def resolve(
        self,
        text: str,
        mentions: Sequence[Mention],
        area: Area | None = None,
        location: Location | None = None,
        is_of_area: bool = True,
    ) -> Sequence[Entry | None]:
        """`is_of_area` says that the post is known to belong to the event with that area."""
        joints = tuple([_adjoin(text, *pair) for pair in pairwise(mentions)])
        doubted = zip(mentions, doubts(text, mentions, joints), strict=True)
        names = tuple([(text[start:end], kind, doubt) for (start, end, kind), doubt in doubted])
        return self._choices(names, joints, area, location, is_of_area)

    def _choose_each(
        self,
        names: Sequence[tuple[str, PlaceKind, Doubt]],
        joints: Sequence[bool],
        area: Area | None,
        location: Location | None,
        is_of_area: bool,
    ) -> Sequence[Entry | None]:
        """`joints` say of each name whether the next adjoins it."""
        each = [self._candidates(*name, area, is_of_area) for name in names]
        if len(each) == 1 and not location:
            return [each[0].choice]
        context = partial(_Context.of, each, joints, area if is_of_area else None, location)
        return [context(at).choose(one) if one.weighed else None for at, one in enumerate(each)]

    def alone(self, name: str) -> tuple[Entry | None, list[Entry]]:
        """For a name that a user typed: the place that is meant, and all that have the name, the
        likeliest first. The user has one in mind, so a lone village will do."""
        weighed = self._weigh(name, "region", Doubt.NONE, None, False).weighed
        if not weighed and (coded := _WITH_COUNTRY_CODE.fullmatch(name)):
            every = self._weigh(coded[1], "region", Doubt.NONE, None, False).weighed
            weighed = [one for one in every if one.entry.country == coded[2].upper()]
        bounded = [entry for _, entry in weighed if entry.radius_km != UNBOUNDED_KM]
        return _choose(weighed, 0, None), list(dict.fromkeys(bounded))

    def _weigh(
        self,
        name: str,
        kind: PlaceKind,
        doubt: Doubt,
        area: Area | None,
        is_of_area: bool,
    ) -> Candidates:
        if doubt == Doubt.MUCH or len(name) > _MAX_NAME:
            return Candidates([], 0, kind, None)
        weighed, doubted = [], 0
        for found, weight in self._named(name, kind):
            entry = found.entry
            weight *= max(self._by_area(entry, area, is_of_area), _OWN if found.is_own else 1)
            if found.is_own and not entry.country:
                entry = replace(entry, country=self._gazetteer.country_at(entry.point))
            if doubt and not (found.is_own or _is_believed(entry, area)):
                doubted += weight  # it still stands in the way of a smaller namesake
            else:
                weighed.append(Weighed(weight, entry))
        letters = len(name_key(name))
        unlisted = next((w for most, w in _UNLISTED.items() if letters <= most), _UNLISTED_LONG)
        if area and is_of_area:  # a small namesake far away is then hardly ever meant
            unlisted = 5 * unlisted + _UNLISTED_WITH_AREA
        weighed.sort(key=lambda one: -one.weight)
        unlisted += doubted + sum(one.weight for one in weighed[_MAX_CANDIDATES:])
        del weighed[_MAX_CANDIDATES:]
        return Candidates(weighed, unlisted, kind, _choose(weighed, unlisted, kind))

    def _named(self, name: str, kind: PlaceKind) -> list[tuple[Found, float]]:
        """The entries that have a name, each with its weight. "Paris, Texas" is a name too."""
        if found := self._spelled(name, kind):
            return found
        for inner, outer in _halves(name):
            holders = [found.entry for found, _ in self._spelled(outer, "region")]
            if not holders:
                continue
            # One more level, as in "Mirpur, Azad Kashmir, Pakistan"
            inside = (self._named if inner.count(",") == 1 else self._spelled)(inner, kind)
            if held := [(f, w) for f, w in inside if any(_qualifies(h, f.entry) for h in holders)]:
                return [(found, weight * _QUALIFIED) for found, weight in held]
        return []

    def _spelled(self, name: str, kind: PlaceKind) -> list[tuple[Found, float]]:
        """By the first spelling that the gazetteer knows."""
        for spelling in spellings(name):
            if weighed := _weighed(self._gazetteer.find(spelling.key), name, kind, spelling):
                return weighed
        return []

    def _by_area(self, entry: Entry, area: Area | None, is_of_area: bool) -> float:
        if not area or entry.radius_km == UNBOUNDED_KM:
            return _IN_AREA if area else 1
        region = self._region_of(area)  # whose circle also covers some of its neighbours
        if _is_in(area, entry) and (not region or region.holds(entry) or entry.holds(region)):
            return _IN_AREA if is_of_area else _IN_ANY_AREA
        is_near = area.centre.km_to(entry.point) <= 1.5 * area.radius_km + 300
        return _NEAR_AREA if is_near and is_of_area else 1

    def _named_region(self, area: Area) -> Entry | None:
        """If the area was given as one."""
        key = name_key(((area.country and area.name) or "").partition(",")[0])
        entries = (found.entry for found in self._gazetteer.find(key))
        return next((e for e in entries if e.kind == "region" and e.point == area.centre), None)


def _weighed(
    entries: Iterable[Found], name: str, kind: PlaceKind, spelling: Spelling
) -> list[tuple[Found, float]]:
    """By how well each fits the way in which the name was written."""
    weighed = []
    for found in entries:
        if not found.entry.kind:
            found = found._replace(entry=_with_a_kind(found.entry, kind))
        entry = found.entry
        weight = _by_name(found, name) * _OF_KIND[kind][entry.kind]
        if spelling.kind and entry.kind != spelling.kind:
            weight *= 0.05
        if spelling.is_a_part and entry.kind == "town":
            weight *= _PART_OF_A_TOWN
        if spelling.is_quarter and not found.is_own:
            weight = 0 if entry.is_coarse else min(weight, _QUARTER)
        if weight and (found.is_own or spelling.country in (None, entry.country)):
            weighed.append((found, weight))
    return weighed


def _halves(name: str) -> Iterator[tuple[str, str]]:
    """Some languages put the region last, and some first."""
    for gap in list(_BREAK.finditer(name))[:-5:-1]:
        if (first := name[: gap.start()]) and (second := name[gap.end() :]):
            yield from ((first, second), (second, first))


def _with_a_kind(entry: Entry, guess: PlaceKind) -> Entry:
    """For a team's place whose file gives none."""
    if guess != "address":
        return replace(entry, kind="site" if guess == "site" else "town")
    is_house = any(map(str.isdecimal, entry.name))
    return replace(entry, kind="address" if is_house else "site", is_street=not is_house)


def _by_name(found: Found, name: str) -> float:
    entry, naming, is_own = found
    weight = entry.population + 500
    if naming == Naming.CODE:
        return weight * _CODE * (1 if name.isupper() else 0.1)
    # A main name is always in Latin letters, so in any other script it is no better than the rest.
    is_lesser = naming == Naming.OTHER and entry.kind == "town" and name_key(name).isascii()
    if entry.kind == "region" and entry.codes.count(".") > 2:
        weight *= 0.3  # a district is less spoken of than a town of its size
    return weight * _OTHER_NAME if is_lesser and not is_own else weight


def _is_in(area: Area, entry: Entry) -> bool:
    return area.reaches(entry.point, entry.radius_km, entry.country)


def _is_believed(entry: Entry, area: Area | None) -> bool:
    """Whether it may be meant even by a name that could be a person's."""
    return _is_in(area, entry) if area else entry.is_coarse and entry.population >= _FAMOUS


def _qualifies(outer: Entry, inner: Entry) -> bool:
    if outer.radius_km == UNBOUNDED_KM or outer == inner:
        return False
    if outer.is_coarse:
        return outer.holds(inner)
    return not inner.is_coarse and outer.point.km_to(inner.point) <= outer.radius_km + 15


class _Context(NamedTuple):
    """What the rest of a post says about one of its names."""

    regions: list[Entry]  # those that it names for sure
    points: list[Location]  # of the towns that it names for sure, and its own coordinates
    before: Candidates | None  # the names that adjoin this one, as in "Paris, Texas"
    after: Candidates | None

    @classmethod
    def of(
        cls,
        each: Sequence[Candidates],
        joints: Sequence[bool],
        area: Area | None,
        location: Location | None,
        at: int,
    ) -> "_Context":
        nearby = each[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS + 1]
        others = {one.choice for one in nearby if one.choice and one is not each[at]}
        regions = [other for other in others if other.is_coarse]
        # "Texas, Florida, Puerto Rico" is a list, though Puerto Rico has a town named Florida.
        outermost = [one for one in regions if not any(_qualifies(r, one) for r in regions)]
        is_listed = _is_region(each[at].choice) and len(outermost) > 1
        return cls(
            [region for region in regions if not _says_no_more(region, area)],
            [other.point for other in others if not other.is_coarse] + [*filter(None, [location])],
            each[at - 1] if at and joints[at - 1] else None,
            each[at + 1] if at < len(joints) and joints[at] and not is_listed else None,
        )

    def choose(self, own: Candidates) -> Entry | None:
        outers = [e for _, e in self.after.weighed if e.is_coarse] if self.after else []
        held = {e for _, e in own.weighed for outer in outers if _qualifies(outer, e)}
        weighed = [
            Weighed(weight * self._by_regions(entry, held) * self._by_points(entry), entry)
            for weight, entry in own.weighed
        ]
        return own.choice if weighed == own.weighed else _choose(weighed, own.unlisted, own.kind)

    def _by_regions(self, entry: Entry, held: set[Entry]) -> float:
        """`held` are the candidates that lie in the region that follows the name."""
        if (held and entry in held) or (self.before and _qualifies_any(entry, self.before)):
            return _QUALIFIED
        if not entry.is_coarse and self.after and (held or _is_region(self.after.choice)):
            return _CONTRADICTED
        return _IN_NAMED_REGION if any(_qualifies(r, entry) for r in self.regions) else 1

    def _by_points(self, entry: Entry) -> float:
        if entry.is_coarse or not self.points:
            return 1
        km = min(map(entry.point.km_to, self.points))
        if entry.kind == "town":
            return _NEAR_NAMED_TOWN if km <= _NEAR_KM else 1
        # Every town has its Main Street.
        return _NEAR_NAMED_TOWN if km <= 15 + entry.radius_km else _FAR_FROM_NAMED_TOWN


def _says_no_more(region: Entry, area: Area | None) -> bool:
    """Whether it is the event's area over again, which has been counted."""
    return bool(
        area
        and region.radius_km >= area.radius_km
        and area.reaches(region.point, region.radius_km, region.country)
    )


def _is_region(entry: Entry | None) -> bool:
    return bool(entry and entry.is_coarse)


def _qualifies_any(outer: Entry, inner: Candidates) -> bool:
    return outer.is_coarse and any(
        not entry.is_coarse and _qualifies(outer, entry) for _, entry in inner.weighed
    )


def _adjoin(text: str, first: Mention, second: Mention) -> bool:
    """Whether the second follows the first as a region follows its town."""
    return first.end <= second.start and bool(_QUALIFIES.fullmatch(text, first.end, second.start))


def _choose(weighed: Sequence[Weighed], unlisted: float, kind: PlaceKind | None) -> Entry | None:
    if not weighed:
        return None
    best = max(weighed, key=lambda one: one.weight).entry
    agreeing = [one for one in weighed if _are_one_spot(best, one.entry)]
    total = unlisted + sum(one.weight for one in weighed)
    if sum(one.weight for one in agreeing) < _SURE * total or best.radius_km == UNBOUNDED_KM:
        return None
    # A district often has its main town's name. The town is finer, and the likelier meaning.
    if kind and best.kind == "region" and (kind == "town" or best.radius_km <= 50):
        least = best.population / (20 if best.radius_km <= 100 else 4)
        towns = [
            one for one in agreeing if one.entry.kind == "town" and one.entry.population >= least
        ]
        return max(towns, key=lambda one: one.weight).entry if towns else best
    return best


def _are_one_spot(a: Entry, b: Entry) -> bool:
    if a is b:
        return True
    if a.is_coarse or b.is_coarse:
        return (a.is_coarse and a.holds(b)) or (b.is_coarse and b.holds(a))
    return a.point.km_to(b.point) <= a.radius_km + b.radius_km + 0.3
