"""Updating each event's model, and its suggestions, as its labels and posts arrive."""

import logging
import shutil
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ...adaptation.evidence import Evidence, digest
from ...adaptation.history import labels_to_resume, lessons, withdrawn
from ...adaptation.proposer import Proposal, UpdateProposer
from ...adaptation.sample import Sample
from ...adaptation.schedule import UpdateSchedule
from ...adaptation.store import ModelStore
from ...adaptation.suggest import SUGGESTIONS, suggest
from ...adaptation.top_training import TopTraining, why_no_training
from ...broker.control import ControlTable
from ...broker.publisher import DeliveryError, Publisher
from ...models.bundle.top_job import TopResult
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
from ...support.errors import TriageError
from .models import ModelHistory, Promoter
from .training_data import TrainingData

log = logging.getLogger(__name__)
_UNLEARNED = "analysts withdrew or changed labels that taught"
Owns = Callable[[str], bool]
# Hears of each update: its decision, its seconds and its pseudo-labels.
OnDecision = Callable[[Decision, float, TopResult | None], None]


@dataclass
class Trainer:
    """Does the work that is due. One CrisisMatch update runs at a time, beside the quick fits."""

    settings: Settings
    proposer: UpdateProposer
    data: TrainingData
    promoter: Promoter
    suggested: ControlTable[EventSuggestions]
    publisher: Publisher
    scratch: Path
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
        scratch, suggested = folder / "scratch", ControlTable(settings, topics.suggestions)
        shutil.rmtree(scratch, ignore_errors=True)  # a killed trainer leaves posts' text here
        scratch.mkdir()
        return cls(settings, proposer, data, promoter, suggested, publisher, scratch, on_decision)

    def __post_init__(self) -> None:
        self._history = self.promoter.history
        self._schedule = UpdateSchedule(self.settings, self.data.sample.count)
        self._training: tuple[str, TopTraining] | None = None
        self._obstacle = why_no_training(self.proposer)
        if self._obstacle:
            log.warning("Periodic CrisisMatch updates are off: %s", self._obstacle)

    def update_models(self, owns: Owns) -> None:
        self._history.refresh()
        for event in self.promoter.withdraw_outdated(owns, self._now()):
            self._schedule.fit_again(event)
        for event in filter(owns, self._history.events()):
            self._unlearn_if_due(event)
        if self._training and self._training[1].is_over():
            (event, training), self._training = self._training, None
            with closing(training):
                if owns(event):
                    self._decide(event, training)
        changed_at, now = self.data.labels.changed_at, self.clock()
        for event in self._schedule.in_turn(filter(owns, changed_at)):
            if self._is_paused(event):
                continue
            if self._schedule.take_fit(event, changed_at[event], now):
                self._decide(event, None)
            elif not (self._obstacle or self._training):
                self._train_if_due(event, now)

    def update_suggestions(self, owns: Owns, events: Collection[str]) -> None:
        """`events` are those of our own that have a sample."""
        self.suggested.refresh()
        for event in set(filter(owns, self.suggested.rows)).difference(events):
            self._publish_suggestions(event, [])
        due = filter(self._is_due_suggestions, events)
        if event := self._schedule.take_suggestions(due, self.clock()):
            self._publish_suggestions(event, self._suggest(event))

    def _train_if_due(self, event: str, now: float) -> None:
        if not self._schedule.is_due_training(event, now):
            return
        if not self.proposer.can_train_top(self.data.evidence(event, with_sample=False)):
            return
        self._schedule.note_training(event, now)
        evidence = self.data.evidence(event)
        try:
            training = TopTraining(self.proposer, evidence, self.settings, self.scratch)
            self._training = event, training
        except Exception as error:
            self._record(event, self._failure(event, "crisismatch", evidence, error), 0, None)

    def _decide(self, event: str, training: TopTraining | None) -> None:
        """On the top that was trained, or else on a quick fit."""
        kind: UpdateKind = "crisismatch" if training else "quick"
        propose = training.propose if training else self.proposer.refit
        start = training.start if training else time.monotonic()
        evidence = self.data.evidence(event)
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
        self._record(event, decision, time.monotonic() - start, training and training.result)

    def _promote(
        self, update: Update, seen: EventModels, decision: Decision, replaces: bool = False
    ) -> Decision:
        learned = lessons(self.data.labels.of_event(seen.event), update.held_out)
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
        self._record(seen.event, decision, time.monotonic() - start, None)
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

    def _record(self, event: str, decision: Decision, took: float, top: TopResult | None) -> None:
        self.promoter.record(event, decision)
        self.on_decision(decision, took, top)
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
