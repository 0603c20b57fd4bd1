"""Posts with their mentions marked: reading IDRISI, its split by event, and the score."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from ...places.mentions import Mention
from ...schemas.records import PlaceKind
from ...support.errors import TriageError
from ..data.research import read_rows

DEV_EVENTS = frozenset(
    {
        "canada_wildfires_2016",
        "maryland_floods_2018",
        "pakistan_earthquake_2019",
        "dragon_storms_2020",
    }
)
TEST_EVENTS = frozenset(
    {
        "cyclone_idai_2019",
        "greece_wildfires_2018",
        "hurricane_irma_2017",
        "kaikoura_earthquake_2016",
        "beirut_explosion_2020",
        "jordan_floods_2018",
    }
)
_TYPES: dict[PlaceKind, str] = {
    "address": "Road/street, ST",
    "site": "Human-made Point-of-Interest, Natural Point-of-Interest, Other locations, "
    "HPOI, NPOI, OTHR",
    "town": "City/town, Neighborhood, CITY, DIST, NBHD",
    "region": "State, County, District, Island, Continent, PROV",
    "country": "Country, CTRY",
}
KIND_OF_TYPE: dict[str, PlaceKind] = {
    name: kind for kind, names in _TYPES.items() for name in names.split(", ")
}
KIND_OF_TYPE |= {kind: kind for kind in _TYPES}


class Example(NamedTuple):
    """A text and all of its mentions."""

    text: str
    mentions: Sequence[Mention]
    tagged_towns: Sequence[Mention] | None = None  # within longer hashtags, if they are known


class Span(Struct, frozen=True):
    """A mention in a file."""

    start: int
    end: int
    type: str


class MarkedPost(Struct, frozen=True):
    """A row of IDRISI, or of a file like it."""

    event: str
    lang: str
    text: str
    spans: list[Span]

    def example(self) -> Example:
        spans = {Mention(span.start, span.end, KIND_OF_TYPE[span.type]) for span in self.spans}
        return Example(self.text, sorted(spans, key=lambda span: (span.start, -span.end)))


def read_marked(path: Path) -> list[MarkedPost]:
    posts = read_rows(path, MarkedPost)
    for number, post in enumerate(posts, 1):
        for span in post.spans:
            if span.type not in KIND_OF_TYPE:
                raise TriageError(
                    f"{path}, post {number}: the type {span.type!r} is not one of IDRISI's, nor "
                    f"one of {', '.join(_TYPES)}"
                )
            if not 0 <= span.start < span.end <= len(post.text):
                raise TriageError(f"{path}, post {number}: a span lies outside the text")
    return posts


class Agreement(NamedTuple):
    """Of found mentions with marked ones. Only the exact span counts, of whatever kind."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, found: Iterable[Sequence[Mention]], examples: Iterable[Example]) -> "Agreement":
        ours = {(post, m.start, m.end) for post, own in enumerate(found) for m in own}
        marked = {(post, m.start, m.end) for post, e in enumerate(examples) for m in e.mentions}
        both = len(ours & marked)
        sizes = len(ours), len(marked), (len(ours) + len(marked)) / 2
        return cls(*(both / size if size else 0.0 for size in sizes))
