"""Each event's models: reading their history, rolling back, and promoting."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from msgspec.structs import replace

from ...adaptation.history import (
    bundles_to_keep,
    rollback_target,
    with_decision,
    with_promotion,
    with_replacement,
    with_rollback,
    withdrawal,
)
from ...adaptation.store import ModelStore
from ...broker.control import ControlTopic
from ...broker.publisher import Publisher
from ...models.bundle.base import Bundle
from ...models.bundle.update import Update
from ...schemas.learning import (
    Decision,
    EventDecisions,
    EventModels,
    Promotion,
    Rescoring,
    RescoringRequest,
)
from ...schemas.settings import Settings
from ...schemas.topics import RecordTopic, Topics
from ...support.errors import TriageError

log = logging.getLogger(__name__)
BASE = "base"  # names the base model as a rollback's target


class ModelHistory:
    """Each event's promotions, decisions and rescoring, as `triage.models` holds them."""

    def __init__(self, topics: Topics, reader: ControlTopic) -> None:
        self._reader = reader
        self._models: dict[str, EventModels] = {}
        self._decisions: dict[str, EventDecisions] = {}
        self._rescorings: dict[str, Rescoring] = {}
        self._requests: dict[str, RescoringRequest] = {}
        self._tables: list[tuple[RecordTopic[Any], dict[str, Any]]] = [
            (topics.models, self._models),
            (topics.decisions, self._decisions),
            (topics.rescorings, self._rescorings),
            (topics.rescoring_requests, self._requests),
        ]
        self.refresh(to_end=True)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.topics, ControlTopic(settings, settings.topics.models))

    def refresh(self, to_end: bool = False) -> None:
        messages = list(self._reader.read(to_end))
        for topic, rows in self._tables:
            for key, record in topic.read(messages):
                if record:
                    rows[key.partition("/")[0]] = record
                else:
                    rows.pop(key.partition("/")[0], None)

    def events(self) -> list[str]:
        return sorted({event for _, rows in self._tables for event in rows})

    def models(self, event: str) -> EventModels:
        return self._models.get(event) or EventModels(event=event)

    def decisions(self, event: str) -> EventDecisions:
        return self._decisions.get(event) or EventDecisions(event=event)

    def rescoring(self, event: str) -> Rescoring | None:
        return self._rescorings.get(event)

    def request(self, event: str) -> RescoringRequest | None:
        return self._requests.get(event)

    def rolled_back(
        self,
        event: str,
        now: datetime,
        seen: str | None = None,
        by: str | None = None,
        to: str | None = None,
    ) -> EventModels:
        """The record that rolls back, one step or `to` a model. `seen` is the model that the
        analyst was looking at."""
        models = self.models(event)
        if seen is not None and seen != (models.current and models.current.model):
            raise TriageError("That is no longer the event's model.")
        if not models.current:
            raise TriageError(f"{event} is served by the base model; there is nothing to roll back")
        earlier = {one.model: one for one in reversed(models.promotions[:-1])} | {BASE: None}
        if to is not None and to not in earlier:
            raise TriageError(f"{event} can go back to {', '.join(earlier)}, and not to {to}")
        return with_rollback(models, earlier[to] if to else rollback_target(models), now, by)


@dataclass(frozen=True)
class Promoter:
    """Carries out decisions: stores an update, announces it, and records why."""

    topics: Topics
    history: ModelHistory
    store: ModelStore
    base: Bundle
    publisher: Publisher

    @contextmanager
    def current(self, models: EventModels) -> Iterator[Update | None]:
        """None if the base model serves, or if the event must be fitted afresh."""
        with ExitStack() as stack:
            update = None
            if models.current and models.current.base == self.base.checksum:
                try:
                    update = stack.enter_context(
                        self.store.opened(models.event, models.current)
                    ).update
                except (TriageError, FileNotFoundError) as error:
                    log.warning("Fitting %s afresh, as its bundle is lost: %s", models.event, error)
            yield update

    def promote(
        self,
        update: Update,
        seen: EventModels,
        decision: Decision,
        lessons: Collection[str],
        replaces: bool = False,
    ) -> Decision:
        """Returns the decision as it turned out. `seen` is what the update was judged against.
        No rollback leads to a model that it `replaces`."""
        event, bundle = seen.event, self.store.put(seen.event, update, self.base.checksum, lessons)
        self.history.refresh(to_end=True)
        if self.history.models(event) != seen:
            return replace(
                decision, outcome="refused", reason="the event's model changed meanwhile"
            )
        promotion = Promotion(
            model=bundle.id,
            checksum=bundle.checksum,
            base=bundle.base,
            kind=decision.kind,
            labels=decision.labels,
            promoted_at=decision.decided_at,
        )
        models = (with_replacement if replaces else with_promotion)(seen, promotion)
        self.publisher.publish([self.topics.models.message(models)])
        self.store.prune(event, bundles_to_keep(models, self.history.decisions(event)))
        return replace(decision, model=bundle.id)

    def record(self, event: str, decision: Decision) -> None:
        self.history.refresh(to_end=True)
        decisions = with_decision(self.history.decisions(event), decision)
        self.publisher.publish([self.topics.decisions.message(decisions)])

    def withdraw_outdated(self, owns: Callable[[str], bool], now: datetime) -> Iterator[str]:
        """Yields the events whose updates were of another base model."""
        for event in filter(owns, self.history.events()):
            if change := withdrawal(self.history.models(event), self.base, now):
                self.withdraw(*change)
                yield event

    def withdraw(self, left: EventModels, decision: Decision) -> None:
        log.warning("%s: %s is withdrawn: %s", left.event, decision.model, decision.reason)
        self.record(left.event, decision)  # first, so that a crash can't hide it
        self.publisher.publish([self.topics.models.message(left)])
        self.history.refresh(to_end=True)
