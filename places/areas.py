"""An event's area: reading it from a place's name, and telling what lies outside it."""

import re
from collections.abc import Callable, Sequence
from math import inf

import msgspec

from ..schemas.events import Area
from ..schemas.records import Location, Place
from ..support.errors import TriageError
from .gazetteer import Gazetteer
from .index import Entry
from .resolution import Resolver

_AROUND_A_TOWN_KM = 20
_WITH_RADIUS = re.compile(r"(.*?)\s*,\s*(\d+(?:\.\d+)?)\s*(?:km)?", re.IGNORECASE)
_COARSE = ("region", "country")
_FORMS = "an area is a place's name, NAME,KM or LAT,LON,KM, such as 51.5,-0.12,30"


def read_area(text: str, gazetteer: Callable[[], Gazetteer]) -> Area:
    """From LAT,LON,KM, or from NAME or NAME,KM. Only a name needs the gazetteer."""
    is_named = any(map(str.isalpha, text.lower().removesuffix("km")))
    return _named_area(text, gazetteer()) if is_named else _circle(text)


def _circle(text: str) -> Area:
    try:
        lat, lon, radius = map(float, text.lower().removesuffix("km").split(","))
    except ValueError:
        raise TriageError(_FORMS) from None
    return _checked(centre={"lat": lat, "lon": lon}, radius_km=radius)


def _named_area(text: str, gazetteer: Gazetteer) -> Area:
    """With a radius it is a plain circle, which may cross a border."""
    given = _WITH_RADIUS.fullmatch(text := text.strip())
    entry = _only_entry(given[1] if given else text, gazetteer)
    radius = entry.radius_km if entry.is_coarse else round(entry.radius_km + _AROUND_A_TOWN_KM)
    return _checked(
        centre={"lat": entry.lat, "lon": entry.lon},
        radius_km=float(given[2]) if given else radius,
        name=full_name(entry, gazetteer),
        country=entry.country if entry.is_coarse and not given else None,
    )


def _checked(**fields: object) -> Area:
    try:
        return msgspec.convert(fields, Area)
    except msgspec.ValidationError as error:
        raise TriageError(f"that is no area: {error}".replace("$", "area")) from error


def _only_entry(name: str, gazetteer: Gazetteer) -> Entry:
    entry, candidates = Resolver(gazetteer).alone(name)
    # Whoever types "Georgia" may well mean the country, though the state has more people.
    if entry and all(c.kind != "country" or c.country == entry.country for c in candidates[:2]):
        return entry
    if not candidates:
        raise TriageError(f"the gazetteer has no town, region or country {name!r}; {_FORMS}")
    names = dict.fromkeys(
        f"{one.name}, {one.country}" if one.kind == "country" else full_name(one, gazetteer)
        for one in candidates[:12]
    )
    listed = " or ".join(f'"{one}"' for one in [*names][:6])
    raise TriageError(f"{name!r} may be {listed}; say which, or give LAT,LON,KM")


def full_name(entry: Entry, gazetteer: Gazetteer) -> str:
    """With its first-level region and its country."""
    parts = entry.codes.split(".")[:-1] or [entry.country or ""]
    codes = (".".join(parts[:depth]) + "." for depth in (2, 1))
    holders = (found.entry for code in dict.fromkeys(codes) for found in gazetteer.find(code))
    return ", ".join([entry.name, *(one.name for one in holders if one != entry)])


def is_outside(
    area: Area, runs: Sequence[Sequence[Place]], location: Location | None, gazetteer: Gazetteer
) -> bool:
    """Only on evidence, since a story that is outside the area may be left unread. A run is the
    places that a post writes as one."""
    if location and area.reaches(location):
        return False
    pinned = [(place, point) for run in runs for place in run if (point := place.point)]
    near = [p for p, point in pinned if area.reaches(point, _extent(p, gazetteer), p.country)]
    far = [place for place, _ in pinned if place not in near]
    # "Dallas, Texas" is outside Houston's area, though Texas is not.
    if any(not _holds_any(place, far, gazetteer) for place in near):
        return False
    # "Trapped at 12 Calle Luna, floods in Chicago too": the plea's own place is not known.
    for run in runs:
        if any(p.kind not in _COARSE for p in run) and not any(p in far for p in run):
            return False
    return bool(far or location)


def _extent(place: Place, gazetteer: Gazetteer) -> float:
    entry = gazetteer.entry_of(place)
    return entry.radius_km if entry else inf if place.kind in _COARSE else 10


def _holds_any(place: Place, others: Sequence[Place], gazetteer: Gazetteer) -> bool:
    """Whether it is the region that follows one of them, and so says nothing of its own."""
    outer = gazetteer.entry_of(place)
    inner = (gazetteer.entry_of(one) for one in others if 0 <= place.start - one.end <= 4)
    return bool(outer and outer.is_coarse and any(one and outer.holds(one) for one in inner))
