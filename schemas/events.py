"""An event's definition, on `triage.events`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from .records import Location, Slug
from .stories import Story, Time

Terms = Annotated[list[Annotated[str, Meta(min_length=1, max_length=200)]], Meta(max_length=500)]


class Area(Struct, frozen=True):
    """A circle on the map. One that was given as a region or a country ends at that country's
    border."""

    centre: Location
    radius_km: Annotated[float, Meta(gt=0, le=20_000)]
    name: Annotated[str, Meta(max_length=300)] | None = None  # if it was given as a place
    country: Annotated[str, Meta(pattern="^[A-Z]{2}$")] | None = None

    def __str__(self) -> str:
        circle = f"within {self.radius_km:g} km of {self.centre.lat:g},{self.centre.lon:g}"
        return f"{self.name}, {circle}" if self.name else circle

    def reaches(self, point: Location, radius_km: float = 0, country: str | None = None) -> bool:
        """Whether any of a place with that extent may lie in it."""
        if self.country and country and self.country != country:
            return False
        return self.centre.km_to(point) <= self.radius_km + radius_km


class EventRule(Struct, frozen=True, kw_only=True):
    """The keywords, hashtags and area that put posts in an event, and its other settings."""

    schema_version: Literal[1] = 1
    event: Slug
    keywords: Terms = []
    hashtags: Terms = []
    area: Area | None = None
    added_at: Time
    closed: bool = False
    closed_at: Time | None = None
    watchlist: Terms = []  # a post with one of these is a story, whatever its level
    categories: Terms = []  # those that analysts are offered

    def covers_in_closing(self, story: Story) -> bool:
        """Whoever closed the event had not seen a story that alerted later. That one stays."""
        return bool(self.closed and self.closed_at and story.alerted_at <= self.closed_at)
