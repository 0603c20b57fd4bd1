"""Giving scored records their places, for the agents, `score` and the Python API."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from msgspec.structs import replace

from ..models.scores import Score
from ..places.finder import PlaceFinder, Text
from ..places.gazetteer import Gazetteer
from ..places.tagger import Tagger
from ..schemas.events import Area
from ..schemas.records import Place, Post, ScoredPost
from ..schemas.settings import Settings
from ..support.text import retweeted

log = logging.getLogger(__name__)
_FIRST_BUILD_SECONDS = 30


def load_finder(settings: Settings, gazetteer: Gazetteer) -> PlaceFinder:
    """For a command: whatever can't be loaded is an error.

    Open the gazetteer before loading a model, so that a first build runs beside that."""
    return PlaceFinder(Tagger.load().mentions, gazetteer.wait(), settings.cache_size)


def load_stream_finder(settings: Settings, gazetteer: Gazetteer) -> PlaceFinder:
    """For an agent, whose posts must go on even with no places. Call its gazetteer's `refresh`."""
    try:
        tag = Tagger.load().mentions
    except Exception as error:  # whatever ONNX Runtime may raise
        log.error("Posts will have no places, since the tagger can't be loaded: %s", error)
        tag = None
    return PlaceFinder(tag, gazetteer.wait(_FIRST_BUILD_SECONDS), settings.cache_size)


def named_places(finder: PlaceFinder, asked: list[tuple[Post, Area]]) -> list[bool]:
    """For `EventMatcher.events_of`."""
    return finder.are_in_area([Text(post.text, area, post.location) for post, area in asked])


def with_places(
    finder: PlaceFinder, records: Sequence[ScoredPost], areas: Mapping[str, Area]
) -> list[ScoredPost]:
    """`areas` are by event."""
    texts = [Text(record.text, areas.get(record.event), record.location) for record in records]
    pairs = zip(records, places_of(finder, texts, records), strict=True)
    return [r if places == r.places else replace(r, places=places) for r, places in pairs]


def places_of(
    finder: PlaceFinder, texts: Sequence[Text], scores: Sequence[Score | ScoredPost]
) -> list[list[Place]]:
    """An Irrelevant post gets none."""
    wanted = ["Irrelevant" not in score.types for score in scores]
    found = _shared_by_retweets(finder, [*compress(texts, wanted)])
    return [next(found) if is_wanted else [] for is_wanted in wanted]


def _shared_by_retweets(finder: PlaceFinder, texts: list[Text]) -> Iterator[list[Place]]:
    """The finder remembers a text's places, and a retweet's only lie further along."""
    originals = [Text(retweeted(text), area, location) for text, area, location in texts]
    for text, original, places in zip(texts, originals, finder.places(originals), strict=True):
        shift = len(text.text) - len(original.text)
        yield [replace(p, start=p.start + shift, end=p.end + shift) for p in places]
