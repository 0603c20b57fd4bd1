"""The log of what analysts did, on `triage.actions`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from .ontology import Level
from .records import Correction, Location, Slug
from .stories import Name, State, Time

MAX_NOTE_CHARACTERS = 2000

Kind = Literal[State, "note", "verified", "label", "pin", "merge", "split", "undo"]


class Action(Struct, frozen=True, kw_only=True):
    """One thing that an analyst did, or tried to do. The log's order says which of two prevails."""

    schema_version: Literal[1] = 1
    id: Annotated[str, Meta(min_length=1, max_length=64)]  # an action sent twice counts once
    event: Slug
    subject: Annotated[str, Meta(min_length=1, max_length=600)]  # a story's id, or a post's key
    kind: Kind
    by: Name
    at: Time
    level: Level  # of the subject, as the analyst saw it
    revised_at: Time | None = None  # likewise
    takes_over_from: Name | None = None  # the colleague whose claim or verdict it means to replace
    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS)] = ""
    location: Location | None = None  # of a pin; a pin with none takes the story off the map
    undoes: str | None = None  # an action's id
    label_before: Correction | None = None  # these two are set if it changed the label
    label_after: Correction | None = None
    incident: Slug | None = None  # where a merge, a split or the undo of either puts the story
    incident_before: Slug | None = None
    follows: str | None = None  # the action on another story of the incident that it goes with
    is_imported: bool = False  # from a record that another program wrote to `triage.status`
