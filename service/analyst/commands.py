"""What an analyst can ask for."""

from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct

from ...schemas.actions import MAX_NOTE_CHARACTERS
from ...schemas.ontology import Level, Need
from ...schemas.records import Location, Slug
from ...schemas.stories import Name, State, Time

T = TypeVar("T")
Term = Annotated[str, Meta(max_length=200)]

UNQUOTED = -1.0  # for a story with news that its row only counted


class Edit(Struct, Generic[T], frozen=True):
    """A change to a list, so that what a colleague changed meanwhile stays."""

    add: list[T] = []
    remove: list[T] = []

    def of(self, items: list[T]) -> list[T]:
        return [item for item in dict.fromkeys([*items, *self.add]) if item not in self.remove]


class Command(Struct, frozen=True, kw_only=True, tag_field="action"):
    """Whoever sends one chooses its id. Sent again with the same id, it counts once."""

    id: Annotated[str, Meta(min_length=1, max_length=64)]
    by: Annotated[str, Meta(max_length=60, pattern=r"\S")]
    event: Slug


class RowCommand(Command, frozen=True, kw_only=True):
    """It is about a story or a post."""

    row: str  # a story's id, or a post's key
    key: str = ""  # of the post shown, which remains when a raised post's story is taken back
    revised_at: Time | None = None  # these two are as the analyst saw them
    level: Level = Level.CRITICAL
    # Set if the row stood for its whole incident: when each story that it showed had last alerted,
    # or UNQUOTED.
    incident: dict[str, float] | None = None


class SetState(RowCommand, frozen=True, kw_only=True, tag="handle"):
    """Claim a story, release it or put it away. A false alarm is also labelled Low."""

    state: State
    takes_over_from: Name | None = None


class Verify(RowCommand, frozen=True, kw_only=True, tag="verify"):
    """Say that it was checked, and is true."""


class AddNote(RowCommand, frozen=True, kw_only=True, tag="note"):
    """Write something down for colleagues."""

    note: Annotated[str, Meta(max_length=MAX_NOTE_CHARACTERS, pattern=r"\S")]


class SetLabel(RowCommand, frozen=True, kw_only=True, tag="label"):
    """Correct the model. What is absent stays as it is, and an empty category is none."""

    priority: Level | None = None
    types: Edit[str] | None = None
    needs: Edit[Need] | None = None
    category: Term | None = None


class WithdrawLabel(RowCommand, frozen=True, kw_only=True, tag="withdraw"):
    """Leave it to the model again."""


class SetPin(RowCommand, frozen=True, kw_only=True, tag="pin"):
    """Say where a story is. With no location, take it off the map."""

    location: Location | None


class Merge(RowCommand, frozen=True, kw_only=True, tag="merge"):
    """Put it in the incident of another story."""

    into: str


class Split(RowCommand, frozen=True, kw_only=True, tag="split"):
    """Take a story out of its incident."""


class Undo(RowCommand, frozen=True, kw_only=True, tag="undo"):
    """Take back an action, and put back what it replaced."""

    undoes: str


class ChangeEvent(Command, frozen=True, kw_only=True, tag="event"):
    """Change an event's watchlist or categories, or close it."""

    watchlist: Edit[Term] | None = None
    categories: Edit[Term] | None = None
    closed: bool | None = None


class RollBack(Command, frozen=True, kw_only=True, tag="rollback"):
    """Take back the model that the analyst sees serving an event."""

    model: str


AnyCommand = (
    SetState
    | Verify
    | AddNote
    | SetLabel
    | WithdrawLabel
    | SetPin
    | Merge
    | Split
    | Undo
    | ChangeEvent
    | RollBack
)
