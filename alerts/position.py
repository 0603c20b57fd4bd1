"""Where a story or a post is, and how coarse that is. The map, exports and reports all ask here."""

from typing import Literal, NamedTuple, get_args

from ..schemas.records import Location, Place, ScoredPost
from ..schemas.stories import Story
from .wording import is_retweet

Basis = Literal["analyst", "coordinates", "address", "site", "street", "town", "region", "country"]
BASES: tuple[Basis, ...] = get_args(Basis)  # from fine to coarse
FIRST_COARSE = BASES.index("street")

# A post's coordinates say where its author is. Within this distance of the place that it names,
# they say where in that place; further off, the author is telling of somewhere else.
_REACH_KM = {"address": 1, "site": 2, "town": 30, "region": 500, "country": 1000}
_GAP_CHARACTERS = 5  # between a street and its town, as in ", in "


class Position(NamedTuple):
    """A point on the map, and what it rests on."""

    location: Location
    basis: Basis
    name: str | None = None  # of the place, if it rests on one

    @property
    def is_coarse(self) -> bool:
        """The point is only the middle of a street or an area, so nobody should be sent to it."""
        return BASES.index(self.basis) >= FIRST_COARSE


def position(subject: Story | ScoredPost) -> Position | None:
    """The analyst's pin, else the place that the post tells of, or its own coordinates.

    A story must be as analysts have corrected it."""
    if isinstance(subject, Story) and (pin := subject.pin):
        return pin.location and Position(pin.location, "analyst")
    post = subject.post if isinstance(subject, Story) else subject
    places, own = post.places, own_coordinates(post)
    if not (best := _main_place(places)) or not best.point:
        return own and Position(own, "coordinates")
    points = (place.point for place in places if place.kind == best.kind)
    if own and any(point and own.km_to(point) <= _REACH_KM[best.kind] for point in points):
        return Position(own, "coordinates")
    houses = (place for place in places if place.kind == "address" and not place.point)
    is_street = best.kind == "site" and any(h.start <= best.start < h.end for h in houses)
    return Position(best.point, "street" if is_street else best.kind, best.name)


def own_coordinates(post: ScoredPost) -> Location | None:
    """A retweet's, which its story may have too, say only where someone passed it on."""
    return None if not post.location or is_retweet(post) else post.location


def _main_place(places: list[Place]) -> Place | None:
    """The finest that is written with an address, or else with the first town or site. A later one
    may be only the shelter to go to."""
    pinned = [place for place in places if place.point]
    fine = [place for place in pinned if place.kind not in ("region", "country")]
    anchors = [*(place for place in places if place.kind == "address"), *fine[:1]]
    groups = ([place for place in fine if _are_together(place, anchor)] for anchor in anchors)
    chosen = next(filter(None, groups), pinned)
    return min(chosen, key=lambda place: BASES.index(place.kind), default=None)


def _are_together(one: Place, other: Place) -> bool:
    return max(one.start, other.start) - min(one.end, other.end) <= _GAP_CHARACTERS
