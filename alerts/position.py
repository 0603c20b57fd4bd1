"""Where a story or a post is, and how coarse that is. The map, exports and reports all ask here."""

from math import inf
from typing import Literal, NamedTuple, get_args

from ..schemas.records import Location, Place, PlaceKind, ScoredPost
from ..schemas.stories import Story

Basis = Literal["analyst", "coordinates", PlaceKind]
BASES: tuple[Basis, ...] = get_args(Basis)  # from fine to coarse

# A post's coordinates say where its author is. Within this distance of the place that it names,
# they say where in that place; further off, the author is telling of somewhere else.
_REACH_KM = {"address": 1, "site": 2, "town": 30, "region": inf, "country": inf}
_GAP_CHARACTERS = 5  # between an address and its town, as in ", in "


class Position(NamedTuple):
    """A point on the map, and what it rests on."""

    location: Location
    basis: Basis
    name: str | None = None  # of the place, if it rests on one

    @property
    def is_coarse(self) -> bool:
        """The point is only the middle of an area, and nobody should be sent to it."""
        return self.basis in ("town", "region", "country")


def position(subject: Story | ScoredPost) -> Position | None:
    """The analyst's pin, else the finest place that the post names, or its own coordinates.

    A story must be as analysts have corrected it."""
    if isinstance(subject, Story) and (pin := subject.pin):
        return pin.location and Position(pin.location, "analyst")
    post = subject.post if isinstance(subject, Story) else subject
    named, own = _finest(_of_addresses(post.places) or post.places), subject.location
    if own and (not named or any(own.km_to(at.location) <= _REACH_KM[at.basis] for at in named)):
        return Position(own, "coordinates")
    return named[0] if named else None


def _of_addresses(places: list[Place]) -> list[Place]:
    """The street or town that is written with an address says where that is. Other places may
    only be the author's, or the shelter to go to."""
    addresses = [place for place in places if place.kind == "address"]
    return [
        place
        for place in places
        if place.point and place.kind not in ("region", "country")
        if any(one.start <= place.start <= one.end + _GAP_CHARACTERS for one in addresses)
    ]


def _finest(places: list[Place]) -> list[Position]:
    """The pinned places of the finest kind among them, in the order of the text."""
    pinned = [Position(point, place.kind, place.name) for place in places if (point := place.point)]
    kind = min((one.basis for one in pinned), key=BASES.index, default=None)
    return [one for one in pinned if one.basis == kind]
