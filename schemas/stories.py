"""The records on `triage.alerts` and `triage.status`."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from .ontology import Level
from .records import Location, ScoredPost, Slug

Time = Annotated[datetime, Meta(tz=True)]
State = Literal["open", "claimed", "done", "false_alarm"]


class Story(Struct, frozen=True, kw_only=True):
    """A High or Critical post, with its retweets and near-copies. A tombstone retracts it."""

    schema_version: Literal[1] = 1
    story: Slug
    event: Slug
    level: Level
    alert: bool  # this record began the story or raised its level; others are quiet updates
    alerted_at: Time
    count: int
    first_seen: Time
    last_seen: Time
    types: list[str]
    location: Location | None = None  # of its first post that had one
    post: ScoredPost  # the best
    # The alert agent's own state, from which it is rebuilt.
    runners_up: list[ScoredPost] = []
    members: list[str] = []


class Status(Struct, frozen=True, kw_only=True):
    """What an analyst has done about a story."""

    schema_version: Literal[1] = 1
    story: Slug
    state: State
    by: Annotated[str, Meta(max_length=60)]
    at: Time
    level: Level  # of the story then; if it rises, the story is open again
