"""The rows that match a filter, as pins. Those that would overlap are joined here, so the page gets
a few hundred clusters at most, however many stories there are."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ...alerts.position import BASES, FIRST_COARSE, Basis, Position, position
from ...schemas.ontology import LEVELS, NEEDS, Level, Need
from ...schemas.stories import Story
from ..analyst.filters import QueueFilter, tag_bits
from ..analyst.queue import Queue
from ..analyst.rows import Subject
from .window import Window, beside, leaders

_CELL_PIXELS = 24
_SPACING_PIXELS = 84, 72  # a cluster with its caption
_PREVIEW_CHARACTERS = 200
_NEED_BITS = np.array([tag_bits([need]) for need in NEEDS])
_ADDRESS, _TOWN, _REGION = map(BASES.index, ("address", "town", "region"))

Box = tuple[float, float, float, float]  # south, west, north and east


class Cluster(Struct, frozen=True, kw_only=True):
    """One or more pins that are drawn as one."""

    lat: float  # these two are those of one of its pins
    lon: float
    box: Box
    is_one_point: bool
    count: int
    coarse: int  # how many of them are only the middle of a street or an area
    basis: Basis  # the coarsest among them
    name: str | None  # of one of their places
    levels: dict[Level, int]  # the highest first
    needs: dict[Need, int]  # the commonest first
    text: str  # how the most urgent one begins


class Overview(Struct, frozen=True):
    """Every row is in a cluster, outside the window, or unpinned."""

    clusters: list[Cluster]
    pinned: int
    outside: int
    unpinned: int
    whole: Box | None  # around all the pins
    main: Box | None  # around all but those that lie far from the rest


class _Pins(NamedTuple):
    """Columns, with the most urgent pin first."""

    ids: np.ndarray
    points: np.ndarray
    bases: np.ndarray
    ranks: np.ndarray
    tags: np.ndarray

    def only(self, chosen: np.ndarray) -> Self:
        return self._make(column[chosen] for column in self)


def overview(queue: Queue, wanted: QueueFilter, window: Window | None) -> Overview:
    """The filter's `at` narrows only the list. A page has no window until it has had `main`."""
    where, values = replace(wanted, at="").condition()
    query = f"SELECT id, lat, lon, basis, rank, tags FROM rows WHERE {where} ORDER BY urgency, id"
    rows = np.fromiter(queue.db.execute(query, values), "O, f8, f8, f8, i8, i8")  # NULL is NaN
    if not len(pinned := rows[~np.isnan(rows["f1"])]):
        return Overview([], 0, 0, len(rows), None, None)
    ids, lats, lons, bases, ranks, tags = (pinned[f"f{column}"] for column in range(6))
    pins = _Pins(ids, np.column_stack([lats, lons]), bases.astype(int), ranks, tags)
    clusters = list(_clusters(queue, wanted.event, pins, window)) if window else []
    outside = len(pinned) - sum(cluster.count for cluster in clusters)
    return Overview(clusters, len(pinned), outside, len(rows) - len(pinned), *_extents(pins))


def _clusters(queue: Queue, event: str, pins: _Pins, window: Window) -> Iterator[Cluster]:
    """Regions and countries join no finer pins: their middle would look like a place in need."""
    pins = pins._replace(points=beside(pins.points, window.lon))
    is_shown, is_wide = window.holds(pins.points), pins.bases >= _REGION
    for layer in (pins.only(is_shown & ~is_wide), pins.only(is_shown & is_wide)):
        leader = _leaders(window.pixels(layer.points))
        for index in np.unique(leader):
            joined, point = layer.only(np.flatnonzero(leader == index)), layer.points[index]
            top, named = (queue.subject(id, event) for id in (joined.ids[0], _named(joined, point)))
            if top and named:
                yield _cluster(joined, point, top, position(named))


def _leaders(pixels: np.ndarray) -> np.ndarray:
    """Pins are counted into small cells, and the fullest cells take in their neighbours."""
    x, y = (pixels // _CELL_PIXELS).astype(int).T
    _, firsts, cells, counts = np.unique(
        (x << 32) + y, return_index=True, return_inverse=True, return_counts=True
    )
    order = np.argsort(-counts, stable=True)
    of_cell = np.empty_like(firsts)
    of_cell[order] = firsts[order][leaders(pixels[firsts[order]], _SPACING_PIXELS)]
    return of_cell[cells]


def _named(pins: _Pins, point: np.ndarray) -> str:
    """The id of the nearest that is at a town, or failing that at any place with a name."""
    kinds = np.select([pins.bases >= _TOWN, pins.bases >= _ADDRESS], [0, 1], 2)
    return pins.ids.item(np.lexsort([np.hypot(*(pins.points - point).T), kinds])[0])


def _cluster(pins: _Pins, point: np.ndarray, top: Subject, named: Position | None) -> Cluster:
    box = _box(pins.points)
    levels = zip(LEVELS, np.bincount(pins.ranks, minlength=len(LEVELS)).tolist(), strict=True)
    needs = zip(NEEDS, np.count_nonzero(pins.tags[:, None] & _NEED_BITS, 0).tolist(), strict=True)
    return Cluster(
        lat=float(point[0]),
        lon=float(point[1]),
        box=box,
        is_one_point=box[:2] == box[2:],
        count=len(pins.ids),
        coarse=int((pins.bases >= FIRST_COARSE).sum()),
        basis=BASES[pins.bases.max()],
        name=named.name if named else None,
        levels={level: count for level, count in reversed([*levels]) if count},
        needs={need: count for need, count in sorted(needs, key=lambda one: -one[1]) if count},
        text=(top.post if isinstance(top, Story) else top).text[:_PREVIEW_CHARACTERS],
    )


def _extents(pins: _Pins) -> tuple[Box, Box]:
    """A few posts about other countries must not make a dot of the disaster."""
    east = np.radians(pins.points[:, 1])
    points = beside(pins.points, np.degrees(np.arctan2(np.sin(east).sum(), np.cos(east).sum())))
    fine = points[is_fine] if (is_fine := pins.bases < _REGION).any() else points
    distances = np.hypot(*(fine - np.quantile(fine, 0.5, axis=0, method="lower")).T)
    reach = max(1, 3 * np.quantile(distances, 0.75, method="lower"))  # in degrees
    return _box(points), _box(fine[distances <= reach])


def _box(points: np.ndarray) -> Box:
    (south, west), (north, east) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    return south, west, north, east
