"""Where a story or a post is, and how coarse that is. The map, exports and reports all ask here."""

from typing import Literal, NamedTuple, get_args

from ..schemas.records import Location, Place, ScoredPost
from ..schemas.stories import Story
from .scene import Run, is_at, is_coarse, scene

Basis = Literal["analyst", "coordinates", "address", "site", "street", "town", "region", "country"]
BASES: tuple[Basis, ...] = get_args(Basis)  # from fine to coarse
FIRST_COARSE = BASES.index("street")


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
    runs, own = at = scene(subject.post if isinstance(subject, Story) else subject)
    if not (best := _main_place(runs)) or not best.point:
        return own and Position(own, "coordinates")
    if own and any(is_at(own, place) for place in at.places if place.kind == best.kind):
        return Position(own, "coordinates")
    return Position(best.point, "street" if best.is_street is True else best.kind, best.name)


def _main_place(runs: list[Run]) -> Place | None:
    """The finest that is written with an address, or else with the first town or site. A later one
    may be only the shelter to go to."""
    ordered = sorted(runs, key=lambda run: all(place.kind != "address" for place in run))
    pinned = [[place for place in run if place.point] for run in ordered]
    fine = (run for run in pinned if not all(map(is_coarse, run)))
    chosen = next(fine, None) or [place for run in pinned for place in run]
    return min(chosen, key=lambda place: BASES.index(place.kind), default=None)
