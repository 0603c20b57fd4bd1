"""The records of learning during an event, on `triage.models` and `triage.suggestions`."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from .ontology import Level
from .records import Identified, Slug

UpdateKind = Literal["quick", "crisismatch"]


class Promotion(Struct, frozen=True, kw_only=True):
    """An update that was put into use."""

    model: Slug  # also its folder's name in the store
    checksum: str
    base: str
    kind: UpdateKind
    labels: int
    promoted_at: datetime


class Rollback(Struct, frozen=True, kw_only=True):
    """A model that was taken back, and the one that then served: null for the base model."""

    at: datetime
    by: str | None = None
    undone: Promotion
    restored: Promotion | None


class EventModels(Struct, frozen=True, kw_only=True):
    """Keyed by the event. The last promotion is in use; with none, the base model is."""

    schema_version: Literal[1] = 1
    event: Slug
    promotions: list[Promotion] = []
    rolled_back_at: datetime | None = None  # until the next promotion
    rollbacks: list[Rollback] = []

    @property
    def current(self) -> Promotion | None:
        return self.promotions[-1] if self.promotions else None


class Decision(Struct, frozen=True, kw_only=True):
    """How an update ended, and why."""

    decided_at: datetime
    kind: UpdateKind
    outcome: Literal["promoted", "refused", "failed"]
    reason: str
    labels: int
    model: str | None = None
    figures: dict[str, float] = {}


class EventDecisions(Struct, frozen=True, kw_only=True):
    """Keyed `<event>/decisions`, so that recording a refusal can never overwrite a rollback."""

    schema_version: Literal[1] = 1
    event: Slug
    decisions: list[Decision] = []


class RescoringRequest(Struct, frozen=True, kw_only=True):
    """Keyed `<event>/rescore`. It asks for the posts of these last hours to be scored again."""

    schema_version: Literal[1] = 1
    event: Slug
    id: str
    hours: Annotated[float, Meta(gt=0)]


class Move(Struct, frozen=True, kw_only=True):
    """A post that rose or fell. It holds no text, which a deletion could not reach here."""

    key: str
    words: str  # a hash, since an edit keeps the key
    before: Level
    after: Level
    change: float  # of its priority


class RescoringResult(Struct, frozen=True, kw_only=True):
    """How many posts were scored again, and what came of it."""

    posts: int = 0
    rose: int = 0  # these two count changes of level
    fell: int = 0
    became_alerts: int = 0
    ceased_alerts: int = 0
    taken_in: int = 0  # from `unassigned`
    taken_in_alerts: int = 0
    left: int = 0  # in `unassigned`, where analysts have handled them
    risen: list[Move] = []  # the largest moves
    fallen: list[Move] = []


class Rescoring(Struct, frozen=True, kw_only=True):
    """Keyed `<event>/rescoring`: the latest pass. It is under way until it has a result or an
    error."""

    schema_version: Literal[1] = 1
    event: Slug
    model: str
    rolled_back_at: datetime | None  # as it was when the pass began
    request: str | None  # the id of the last that was answered
    started_at: datetime
    result: RescoringResult | None = None
    error: str | None = None


class Suggestion(Identified, frozen=True, kw_only=True):
    """With `types` or `priority` filled in, it is a labelled row."""

    event: str
    text: str
    predicted_types: list[str]
    predicted_level: Level


class EventSuggestions(Struct, frozen=True, kw_only=True):
    """An event's posts that are most worth labelling next."""

    schema_version: Literal[1] = 1
    event: Slug
    posts: list[Suggestion]
