"""A place's extent, as a circle."""

from collections.abc import Sequence
from math import asin, atan2, ceil, cos, degrees, dist, floor, hypot, radians, sin, sqrt

UNBOUNDED_KM = 20_000  # of a continent or an ocean, which is never pinned
_CELL_KM = 55


def town_radius(population: int) -> float:
    """About 4 km for 10,000 people, and 17 km for a million."""
    return round(2.5 + sqrt(population) / 70, 1)


def circle_around(
    points: Sequence[Sequence[float]], may_stray: bool = False
) -> tuple[float, float, float]:
    """The latitude and longitude of the points' middle, and the distance to the furthest.

    With `may_stray`, the odd point that lies far beyond all the others is left out."""
    vectors = [_vector(radians(lat), radians(lon)) for lat, lon in points]
    x, y, z = map(sum, zip(*vectors, strict=True))
    lat, lon = atan2(z, hypot(x, y)), atan2(y, x)
    middle = _vector(lat, lon)
    chords = sorted([dist(middle, vector) for vector in vectors])
    limit = 3 * chords[len(chords) * 19 // 20] if may_stray else 2
    furthest = next((chord for chord in reversed(chords) if chord <= limit), 2)
    return round(degrees(lat), 5), round(degrees(lon), 5), 12_742 * asin(furthest / 2)


def _vector(lat: float, lon: float) -> tuple[float, float, float]:
    return cos(lat) * cos(lon), cos(lat) * sin(lon), sin(lat)


def cell(lat: float, lon: float) -> str:
    """A square of half a degree, as a key that no name has."""
    return f"{floor(2 * lat)} {floor(2 * lon) % 720}"


def cells_within(lat: float, lon: float, km: float) -> set[str]:
    north = ceil(km / _CELL_KM)
    east = min(360, ceil(north / cos(radians(min(89, abs(lat) + north / 2)))))
    rows, columns = range(-north, north + 1), range(-east, east + 1)
    return {cell(lat + row / 2, lon + column / 2) for row in rows for column in columns}
