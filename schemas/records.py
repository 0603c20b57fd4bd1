"""The records that cross a topic or a file."""

from collections.abc import Collection
from datetime import datetime
from math import asin, cos, radians, sin, sqrt
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from .ontology import Level, Need

MAX_TEXT_CHARACTERS = 50_000  # twice X's longest posts
MAX_MEDIA = 20
ANALYST = "analyst"  # the `model` of a post that an analyst corrected

Probability = Annotated[float, Meta(ge=0, le=1)]
PostId = Annotated[str, Meta(min_length=1, max_length=512)]
Source = Annotated[str, Meta(pattern=r"^[a-z0-9-]{1,64}$")]
ScoredBy = Literal["screen", "full"]  # the small model that reads every post, or the full one
PlaceKind = Literal["address", "site", "town", "region", "country"]  # from fine to coarse
Latitude = Annotated[float, Meta(ge=-90, le=90)]
Longitude = Annotated[float, Meta(ge=-180, le=180)]
Slug = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]*$")]


class Location(Struct, frozen=True):
    """A point in WGS 84 degrees."""

    lat: Latitude
    lon: Longitude

    def __str__(self) -> str:
        """To about a metre."""
        return f"{self.lat:.5f}, {self.lon:.5f}"

    def km_to(self, other: "Location") -> float:
        """Along a great circle."""
        north, east = radians(other.lat - self.lat), radians(other.lon - self.lon)
        shrink = cos(radians(self.lat)) * cos(radians(other.lat))
        return 12_742 * asin(min(1, sqrt(sin(north / 2) ** 2 + shrink * sin(east / 2) ** 2)))


class Place(Struct, frozen=True, kw_only=True):
    """A place that a post names. Its pin, from `name` to `lon`, is null unless it is known for
    sure, and is as coarse as `kind` says: an address never borrows its town's pin."""

    text: str
    start: Annotated[int, Meta(ge=0)]  # in code points of the post's text
    end: Annotated[int, Meta(ge=0)]
    kind: PlaceKind
    name: str | None = None
    country: str | None = None  # ISO 3166-1 alpha-2, in capitals
    lat: Latitude | None = None
    lon: Longitude | None = None
    is_street: bool | UnsetType = UNSET  # only on a site whose pin is the middle of a street

    @property
    def point(self) -> Location | None:
        return None if self.lat is None or self.lon is None else Location(self.lat, self.lon)


class Identified(Struct, frozen=True, kw_only=True):
    """Whatever stands for one post."""

    id: PostId
    source: Source = "plain"

    @property
    def key(self) -> str:
        """A post's identity, and its key in Kafka."""
        return f"{self.source}:{self.id}"


class Post(Identified, frozen=True, kw_only=True):
    """The plain record on a raw topic. Providers' payloads are read into the same shape."""

    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARACTERS)]
    event: str | None = None
    author: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = None
    url: str | None = None
    uri: str | None = None  # Mastodon's name for the post on every server
    lang: str | None = None
    location: Location | None = None
    media: list[str] = []
    rule_tags: list[str] = []  # of the X rules that matched
    retweet_of: str | None = None  # the original's id, where the provider gives it
    hashtags: list[str] = []  # those that are not in the text
    author_id: str | None = None  # on X, whose notices name an account by its number
    quoted: str | None = None  # the key of the post whose words end the text


class Deletion(Identified, frozen=True, kw_only=True):
    """The plain record for a post that its author deleted."""

    deleted: Literal[True] = True


class Correction(Struct, frozen=True, kw_only=True):
    """What analysts say of a post or a story. What is absent is left to the model."""

    priority: Level | None = None
    types: list[str] | None = None
    needs: list[Need] | None = None
    category: str | None = None

    def __bool__(self) -> bool:
        return self != Correction()


class Assessment(Struct, frozen=True, kw_only=True):
    """What the model said of a post or a story that an analyst then corrected."""

    level: Level
    priority: Probability
    types: list[str]
    needs: list[Need]
    category: str | None
    model: str


class Rescored(Struct, frozen=True, kw_only=True):
    """Marks a record that scores a post again, with a later model or under a later rule."""

    at: datetime  # the record's `scored_at` stays that of the first
    highest: Level  # of the post's earlier records, or of its story
    is_taken_in: bool = False  # it is new to its event, and was in `unassigned`
    story: Slug | None = None  # that it had there
    moved_to: Slug | None = None  # on the record that takes it out of `unassigned`


class ScoredPost(Identified, frozen=True, kw_only=True):
    """A post with its information types, needs and priority."""

    schema_version: Literal[1] = 1
    event: Slug
    text: str
    created_at: datetime | None
    edited_at: datetime | None = None
    scored_at: datetime
    retweet_of: str | None = None
    author: str | None = None
    url: str | None
    uri: str | None = None
    lang: str | None
    location: Location | None
    places: list[Place] = []
    media: list[str] = []
    types: list[str]
    type_scores: dict[str, Probability]
    needs: list[Need] = []
    actionable: bool
    priority: Probability
    level: Level
    category: str | None = None
    model: str
    scored_by: ScoredBy = "full"
    assessed: Assessment | UnsetType = UNSET  # only where an analyst corrected it
    rescored: Rescored | UnsetType = UNSET

    @property
    def is_arrival(self) -> bool:
        """Whether the record brings its post to its event, and so counts as traffic."""
        return self.model != ANALYST and (not self.rescored or self.rescored.is_taken_in)

    @property
    def has_left(self) -> bool:
        """Whether the record says that another event has taken the post in."""
        return bool(self.rescored and self.rescored.moved_to)

    def reaches(self, level: Level) -> bool:
        return self.level.rank >= level.rank

    def has_any(self, needs: Collection[Need]) -> bool:
        """As a filter, an empty list lets every post through."""
        return not needs or any(need in needs for need in self.needs)


class LabelledPost(Identified, frozen=True, kw_only=True):
    """A judged post. What is absent is unknown, not negative."""

    schema_version: Literal[1] = 1
    text: str = ""
    event: str = "unassigned"
    types: list[str] | None = None
    priority: Level | None = None
    needs: list[Need] | None = None
    category: str | None = None
    retweet_of: str | None = None  # so that the label goes with a deleted original
    edition: str | None = None  # of TREC-IS; the 2018 one had no Location type


class Example(Struct, frozen=True):
    """A row of the few-shot experiment."""

    text: str
    label: str | None = None
    split: Literal["train", "dev", "test"] | None = None
