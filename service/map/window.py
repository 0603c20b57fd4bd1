"""The part of the map that a page shows."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

_MAX_ZOOM, _MAX_PIXELS = 18, 8192
_MAX_LATITUDE = 85.05  # where the Web Mercator projection ends


class Window(Struct, frozen=True):
    """Its middle in degrees, and its size in pixels. It may reach across the date line."""

    lat: Annotated[float, Meta(ge=-90, le=90)]
    lon: Annotated[float, Meta(ge=-720, le=720)]
    zoom: Annotated[int, Meta(ge=0, le=_MAX_ZOOM)]
    width: Annotated[int, Meta(ge=0, le=_MAX_PIXELS)]
    height: Annotated[int, Meta(ge=0, le=_MAX_PIXELS)]

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """From rows of latitude and longitude to rows of x and y, counted from where both are 0."""
        lat = np.radians(np.clip(points[..., 0], -_MAX_LATITUDE, _MAX_LATITUDE), dtype=float)
        turns = np.stack([points[..., 1] / 360, np.arcsinh(np.tan(lat)) / (2 * np.pi)], axis=-1)
        return turns * (256 << self.zoom)

    @property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The south-western and the north-eastern one, in degrees."""
        middle = self.pixels(np.array([self.lat, self.lon]))
        half = np.array([self.width, self.height]) / 2
        x, y = np.array([middle - half, middle + half]).T / (256 << self.zoom)
        low, high = np.column_stack([np.degrees(np.arctan(np.sinh(2 * np.pi * y))), 360 * x])
        return low, high

    def holds(self, points: np.ndarray) -> np.ndarray:
        (south, west), (north, east), (lat, lon) = *self.corners, points.T
        return (south <= lat) & (lat <= north) & (west <= lon) & (lon <= east)


def beside(points: np.ndarray, lon: float) -> np.ndarray:
    """The same points, each with the longitude that is within 180 degrees of `lon`."""
    turns = np.round((lon - points[:, 1]) / 360)
    return np.column_stack([points[:, 0], points[:, 1] + 360 * turns])


def leaders(pixels: np.ndarray, spacing: tuple[float, float]) -> np.ndarray:
    """For each point, the first one that is too near for both to be drawn, or else itself."""
    leader, left = np.empty(len(pixels), int), np.arange(len(pixels))
    x, y = (pixels / spacing).T
    while len(left):
        is_near = (abs(x[left] - x[left[0]]) < 1) & (abs(y[left] - y[left[0]]) < 1)
        leader[left[is_near]], left = left[0], left[~is_near]
    return leader
