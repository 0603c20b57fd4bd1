"""What the tagger hands to the gazetteer."""

from typing import NamedTuple

from ..schemas.records import PlaceKind


class Mention(NamedTuple):
    """A stretch of text that names a place. Offsets count code points in the raw text."""

    start: int
    end: int
    kind: PlaceKind  # the tagger's guess
