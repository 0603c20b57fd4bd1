"""The records on `triage.alerts` and `triage.status`, and the alert agent's own."""

from collections.abc import Collection
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from .ontology import Level, Need
from .records import Assessment, Correction, Deletion, Location, Place, ScoredPost, Slug

Time = Annotated[datetime, Meta(tz=True)]
Name = Annotated[str, Meta(max_length=60)]
State = Literal["open", "claimed", "done", "false_alarm"]

EXPIRED = "expired"  # the header of a tombstone that retracts nothing
WORDS = "#words"  # ends the key of a `DeletedWords`


class Pin(Struct, frozen=True, kw_only=True):
    """Where an analyst says that a story is. With no location, it is not where its post seems to
    say, and stays off the map."""

    location: Location | None
    by: Name


class Story(Struct, frozen=True, kw_only=True):
    """A post that needs attention, with its retweets and near-copies, as analysts have corrected
    and handled it. A tombstone retracts it."""

    schema_version: Literal[1] = 1
    story: Slug
    incident: str = ""  # shared by stories that tell the same news; its own id if it stands alone
    repeats: bool = False  # it adds nothing to the earlier stories of its incident
    regrouped: str | None = None  # the id of the last action that merged or split it, or undid that
    event: Slug
    level: Level
    alert: bool  # this record began the story, raised its level or revised it; others are quiet
    alerted_at: Time
    alerted_level: Level | None = None  # the highest that it has had, if it is lower now
    revised_at: Time | None = None  # when it last came to say something else
    count: int
    first_seen: Time
    last_seen: Time
    types: list[str]  # of any of its posts
    needs: list[Need] = []  # likewise
    location: Location | None = None  # of its first post that has one
    post: ScoredPost  # the best
    shown_before: list[str] = []  # the keys of earlier best posts
    moved_from: Slug | None = None  # the story that it was in `unassigned`
    watched: list[str] = []  # the terms of the event's watchlist that it has
    state: State = "open"
    by: Name | None = None  # who claimed it or put it away
    verified: bool = False
    pin: Pin | None = None
    label: Correction | None = None  # what analysts say of it
    labelled: list[str] = []  # the keys of the posts whose labels say so
    assessed: Assessment | None = None  # what the model says, if there is a label

    def __post_init__(self) -> None:
        if not self.incident:  # as in what release 0.1.0 stored
            force_setattr(self, "incident", self.story)

    @property
    def places(self) -> list[Place]:
        return self.post.places

    def reaches(self, level: Level) -> bool:
        """A watched story counts as High at least, until an analyst has given it a level."""
        is_lifted = self.watched and not (self.label and self.label.priority)
        return max(self.level.rank, Level.HIGH.rank if is_lifted else 0) >= level.rank

    @property
    def is_put_away(self) -> bool:
        """Done, a false alarm, or lowered out of the queue."""
        return not self.reaches(Level.HIGH) if self.state == "open" else self.state != "claimed"

    @property
    def casework(self) -> tuple[object, ...]:
        """All that analysts can change of it. Whoever was alerted is told when this changes."""
        is_untouched = self.state == "open" and not (self.verified or self.label)
        handling = () if is_untouched else (self.state, self.by, self.verified, self.label)
        return (*handling, self.pin) if self.pin else handling

    def has_any(self, needs: Collection[Need]) -> bool:
        """As a filter, an empty list lets every story through."""
        return not needs or any(need in needs for need in self.needs)


class Status(Struct, frozen=True, kw_only=True):
    """What an analyst has done about a story."""

    schema_version: Literal[1] = 1
    story: Slug
    state: State
    by: Name
    at: Time
    level: Level  # of the story then
    action: str | None = None  # the id of the action behind it, unless another program wrote it

    def state_of(self, level: Level, revised_at: datetime | None) -> State:
        """A claim holds. A story that was put away is open again once it rises or is revised."""
        has_changed = level.rank > self.level.rank or (revised_at and revised_at > self.at)
        return "open" if has_changed and self.state != "claimed" else self.state


class Fingerprint(Struct, frozen=True, kw_only=True):
    """Hashes by which a post and its retweets are recognised once its text is gone."""

    text: str
    words: str
    links: str
    lead: str  # of its first words, which even a cut retweet has
    beginnings: str  # a short hash for each length that a cut retweet may have
    handle: str | None  # of its author, if a retweet would name them so
    source: str


class DeletedWords(Deletion, frozen=True, kw_only=True):
    """On `triage.deletions`: what a deleted post said, so that its retweets are deleted too."""

    fingerprint: Fingerprint

    @classmethod
    def of(cls, fingerprint: Fingerprint) -> "DeletedWords":
        id = f"{fingerprint.text}{fingerprint.handle or ''}{WORDS}"
        return cls(id=id, source=fingerprint.source, fingerprint=fingerprint)


class Tally(Struct, frozen=True, kw_only=True):
    """What posts add to their story, apart from a text to show."""

    count: int = 1
    types: list[str] = []
    needs: list[Need] = []
    location: Location | None = None


class Member(Struct, frozen=True, kw_only=True):
    """A post's place in a story, on `triage.members`. Stories are summaries of these."""

    schema_version: Literal[1] = 1
    member: str
    story: Slug
    event: Slug
    key: str  # of its post; different posts may have been given the same one
    joined_at: Time
    post: ScoredPost | None
    tally: Tally | None = None  # in place of a post whose text has aged out
    earlier: list[Fingerprint] = []  # of the versions that edits replaced
    is_withdrawn: bool = False  # an edit took its urgency away; another may bring it back
    is_minor: bool = False  # the model does not put it at High: it was raised, watched or lowered
    is_lowered: bool = False  # it was urgent, and a later model has given it a lower level
