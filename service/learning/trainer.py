"""Updating each event's model, and its suggestions, as its labels and posts arrive."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as with_fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ...adaptation.evidence import Evidence, digest
from ...adaptation.history import labels_to_resume, lessons, withdrawn
from ...adaptation.proposer import MIN_STREAM_POSTS, Proposal, UpdateProposer
from ...adaptation.sample import Sample
from ...adaptation.schedule import UpdateSchedule
from ...adaptation.store import ModelStore
from ...adaptation.suggest import SUGGESTIONS, suggest
from ...broker.control import ControlTable
from ...broker.publisher import DeliveryError, Publisher
from ...models.bundle.update import Update
from ...models.scorer import Scorer
from ...schemas.deleted import DeletedKeys
from ...schemas.learning import (
    Decision,
    EventModels,
    EventSuggestions,
    Promotion,
    Suggestion,
    UpdateKind,
)
from ...schemas.parts import without_deleted_quote
from ...schemas.settings import Settings
from ...schemas.topics import UNASSIGNED
from ...support.errors import TriageError
from .models import ModelHistory, Promoter
from .training_data import TrainingData

log = logging.getLogger(__name__)
_UNLEARNED = "analysts withdrew or changed labels that taught"
Owns = Callable[[str], bool]
OnDecision = Callable[[Decision, float], None]  # hears of each update, and of its seconds
_POSTS_A_STEP = 100


@dataclass
class _Reading:
    """A sample that is read a few posts at a time, so that no label or deletion waits for it."""

    event: str
    texts: list[str]
    start: float
    done: int = 0


@dataclass
class Trainer:
    """Does the work that is due. One CrisisMatch update runs at a time, beside the quick fits."""

    settings: Settings
    proposer: UpdateProposer
    data: TrainingData
    promoter: Promoter
    suggested: ControlTable[EventSuggestions]
    publisher: Publisher
    on_decision: OnDecision
    clock: Callable[[], float] = time.time

    @classmethod
    def from_settings(
        cls,
        settings: Settings,
        scorer: Scorer,
        folder: Path,
        deleted: DeletedKeys,
        on_decision: OnDecision,
    ) -> Self:
        topics, publisher = settings.topics, Publisher(settings)
        sample = Sample(folder / f"{settings.prefix}.sample.sqlite", settings.sample_size)
        data = TrainingData(topics, sample, deleted, publisher)
        proposer = UpdateProposer(scorer, settings.min_labels)
        history, store = ModelHistory.from_settings(settings), ModelStore(settings.store_url)
        promoter = Promoter(topics, history, store, proposer.base, publisher)
        suggested = ControlTable(settings, topics.suggestions)
        return cls(settings, proposer, data, promoter, suggested, publisher, on_decision)

    def __post_init__(self) -> None:
        self._history = self.promoter.history
        self._schedule = UpdateSchedule(self.settings, self.data.sample.count)
        self._reading: _Reading | None = None

    def update_models(self, owns: Owns) -> None:
        self._history.refresh()
        for event in self.promoter.withdraw_outdated(owns, self._now()):
            self._schedule.fit_again(event)
        for event in filter(owns, self._history.events()):
            self._unlearn_if_due(event)
        changed_at, now = self.data.labels.changed_at, self.clock()
        for event in list(filter(owns, changed_at)):
            if not self._is_paused(event) and self._schedule.take_fit(
                event, changed_at[event], now
            ):
                self._decide(event, "quick", self.data.evidence(event), time.monotonic())
        if self._reading:
            self._read_on(self._reading, owns)

    def start_crisis_match(self, sizes: Mapping[str, int]) -> None:
        """If one is due, with or without labels. `sizes` are those of our own events' samples."""
        if self._reading:
            return
        ready = (e for e, size in sizes.items() if size >= MIN_STREAM_POSTS and e != UNASSIGNED)
        for event in self._schedule.in_turn(ready):
            if not self._is_paused(event) and self._schedule.is_due_training(event, self.clock()):
                self._schedule.note_training(event, self.clock())
                texts = [post.text for post in self.data.sample.posts(event)]
                self._reading = _Reading(event, texts, time.monotonic())
                return

    def update_suggestions(self, owns: Owns, events: Collection[str]) -> None:
        """`events` are those of our own that have a sample."""
        self.suggested.refresh()
        for event in set(filter(owns, self.suggested.rows)).difference(events):
            self._publish_suggestions(event, [])
        due = filter(self._is_due_suggestions, events)
        if event := self._schedule.take_suggestions(due, self.clock()):
            self._publish_suggestions(event, self._suggest(event))

    def _read_on(self, reading: _Reading, owns: Owns) -> None:
        if texts := reading.texts[reading.done : reading.done + _POSTS_A_STEP]:
            reading.done += len(texts)
            with suppress(Exception):  # the update will meet it again, and record its failure
                self.proposer.read(texts)
            return
        self._reading = None
        if owns(reading.event):
            evidence, read = self.data.evidence(reading.event), set(reading.texts)
            # Posts may have been deleted meanwhile, and in a surge replaced.
            kept = [text for text in evidence.sample if text in read]
            if len(kept) >= MIN_STREAM_POSTS:
                evidence = with_fields(evidence, sample=kept)
            self._decide(reading.event, "crisismatch", evidence, reading.start)

    def _decide(self, event: str, kind: UpdateKind, evidence: Evidence, start: float) -> None:
        propose = self.proposer.quick if kind == "quick" else self.proposer.crisis_match
        self._history.refresh(to_end=True)
        if self._is_paused(event):
            return
        try:
            with self.promoter.current(seen := self._history.models(event)) as current:
                proposal = propose(evidence, current)
                decision = proposal.decision(kind, len(evidence.texts), self._now())
                if proposal.update:
                    decision = self._promote(proposal.update, seen, decision)
        except DeliveryError:
            raise
        except Exception as error:
            decision = self._failure(event, kind, evidence, error)
        self._record(event, decision, time.monotonic() - start)

    def _promote(
        self, update: Update, seen: EventModels, decision: Decision, replaces: bool = False
    ) -> Decision:
        learned = lessons(self.data.labels.of_event(seen.event), update.learned)
        return self.promoter.promote(update, seen, decision, learned, replaces)

    def _unlearn_if_due(self, event: str) -> None:
        """A model stops serving as soon as a label that taught it is withdrawn or changed. That
        holds in a pause too, and for the model that a rollback has brought back."""
        seen, changed_at = self._history.models(event), self.data.labels.changed_at.get(event, 0)
        state = seen.current and (seen.current.model, changed_at)
        if not (seen.current and self._schedule.take_check(event, state, self.clock())):
            return
        labels = self.data.labels.of_event(event)
        standing, learned = lessons(labels), self._lessons(event, seen.current)
        if learned <= standing:
            return
        if self._is_paused(event):  # the labels that were rolled back must not come in this way
            labels = [label for label in labels if digest(label.text) in learned]
        self._schedule.fit_again(event, after_change=changed_at)
        if not self._fit_afresh(seen, self.data.evidence(event, labels=labels)):
            self._withdraw_taught(seen, standing)

    def _fit_afresh(self, seen: EventModels, evidence: Evidence) -> bool:
        """Returns whether that made a model."""
        start = time.monotonic()
        try:
            proposal = self.proposer.quick(evidence, None)
            if not proposal.update:
                return False
            decision = proposal.decision("quick", len(evidence.texts), self._now())
            reason = f"it is fitted afresh, since {_UNLEARNED} {seen.promotions[-1].model}"
            decision = self._promote(proposal.update, seen, replace(decision, reason=reason), True)
        except DeliveryError:
            raise
        except Exception as error:
            decision = self._failure(seen.event, "quick", evidence, error)
        self._record(seen.event, decision, time.monotonic() - start)
        return decision.outcome != "failed"

    def _withdraw_taught(self, seen: EventModels, standing: frozenset[str]) -> None:
        """Back to the latest model whose labels all stand."""
        *left, current = seen.promotions
        while left and not self._lessons(seen.event, left[-1]) <= standing:
            left.pop()
        successor = left[-1].model if left else "the base model"
        reason = f"{_UNLEARNED} it, and the rest bring no gain; {successor} serves now"
        self._history.refresh(to_end=True)
        if self._history.models(seen.event) == seen:
            decision = withdrawn(current, reason, self._now())
            self.promoter.withdraw(replace(seen, promotions=left), decision)

    def _lessons(self, event: str, model: Promotion) -> frozenset[str]:
        try:
            return self.promoter.store.lessons(event, model)
        except Exception as error:  # whatever the store's driver may raise
            log.warning("Can't tell which labels taught %s: %s", model.model, error)
            self._schedule.note_failed_check(event, self.clock())
            return frozenset()

    def _failure(
        self, event: str, kind: UpdateKind, evidence: Evidence, error: Exception
    ) -> Decision:
        """Whatever goes wrong costs only this update."""
        if not isinstance(error, TriageError | OSError):
            log.error("The %s update of %s failed", kind, event, exc_info=error)
        if kind == "quick":
            self._schedule.note_failed_fit(event, self.clock())
        decision = Proposal(None, str(error)).decision(kind, len(evidence.texts), self._now())
        return replace(decision, outcome="failed")

    def _record(self, event: str, decision: Decision, took: float) -> None:
        self.promoter.record(event, decision)
        self.on_decision(decision, took)
        log.info("%s: %s update %s: %s", event, decision.kind, decision.outcome, decision.reason)

    def _is_paused(self, event: str) -> bool:
        models = self._history.models(event)
        return bool(
            labels_to_resume(models, self.data.labels.count_since, self.settings.min_labels)
        )

    def _is_due_suggestions(self, event: str) -> bool:
        listed = row.posts if (row := self.suggested.rows.get(event)) else []
        deleted = self.data.deleted
        if any(p.key in deleted or without_deleted_quote(p, deleted) != p for p in listed):
            return True
        changed_at, is_full = self.data.labels.changed_at.get(event, 0), len(listed) >= SUGGESTIONS
        return self._schedule.is_due_suggestions(event, changed_at, is_full, self.clock())

    def _suggest(self, event: str) -> list[Suggestion]:
        sample, labels = self.data.sample.posts(event), self.data.labels.of_event(event)
        try:
            with self.promoter.current(self._history.models(event)) as update:
                return suggest(self.proposer, update, sample, labels)
        except Exception as error:  # whatever the store's driver may raise
            log.warning("No suggestions for %s for now: %s", event, error)
            return []

    def _publish_suggestions(self, event: str, posts: list[Suggestion]) -> None:
        topic, row = self.settings.topics.suggestions, EventSuggestions(event=event, posts=posts)
        self.publisher.publish([topic.message(row) if posts else topic.tombstone(event)])

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)
