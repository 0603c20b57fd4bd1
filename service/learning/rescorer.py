"""When the training agent rescores an event, and how an operator asks it to."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from math import inf
from uuid import uuid4

from cachetools import LRUCache
from msgspec.structs import replace

from ...adaptation.schedule import RescoringSchedule
from ...broker.admin import Admin
from ...broker.control import ControlTable
from ...broker.publisher import DeliveryError, Publisher
from ...feeds.matching import EventMatcher
from ...models.readings import EventModel
from ...models.scorer import Scorer
from ...places.finder import PlaceFinder
from ...schemas.events import EventRule
from ...schemas.learning import Rescoring, RescoringRequest, RescoringResult
from ...schemas.records import Post, ScoredPost
from ...schemas.settings import Settings
from ...support.errors import TriageError
from ..places import with_places
from ..scoring import score_posts
from .models import ModelHistory, Promoter
from .rescoring import RescoringPass, Scope, Steps
from .streams import Streams
from .training_data import TrainingData

log = logging.getLogger(__name__)
_RECENT_HOURS, _MOST_POSTS = 24, 50_000  # outside stories, of a pass that nobody asked for
_AT_ONCE = 3  # events
_SECONDS_WHEN_BEHIND = 5  # between steps
_FITTING_SECONDS = 60  # a label this close before a pass may not have been in its model
_ABSENT_SECONDS = 30  # a training agent may be starting again


@dataclass
class _Running:
    row: Rescoring
    request: RescoringRequest | None
    work: RescoringPass
    steps: Steps
    seconds: float = 0


@dataclass
class Rescorer:
    """Runs the passes that are due, one step at a time. `triage.models` says how far each event
    has followed its model, so a pass that a crash or a rebalance cuts short is run again."""

    settings: Settings
    scorer: Scorer
    data: TrainingData
    promoter: Promoter
    rules: ControlTable[EventRule]
    streams: Streams
    finder: PlaceFinder
    on_pass: Callable[[RescoringResult | None, float], None]  # None if it failed; and its seconds
    clock: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        self._history = self.promoter.history
        self._schedule = RescoringSchedule()
        self._running: deque[_Running] = deque()
        self._models: LRUCache[str, EventModel] = LRUCache(_AT_ONCE)
        self._stepped_at = -inf

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def start_due(self, owns: Callable[[str], bool]) -> None:
        self.rules.refresh()
        self.finder.gazetteer.refresh()
        for running in list(self._running):
            event = running.row.event
            if running.row.model != self._model_id(event):
                self._schedule.want(event, self.clock())
            if not owns(event) or (not running.request and self._is_called_for(running.row)):
                self._running.remove(running)
                running.steps.close()
        busy = {running.row.event for running in self._running}
        for event in self._schedule.in_turn(filter(owns, self._history.events())):
            if event not in busy and len(self._running) < _AT_ONCE and self._is_due(event):
                self._start(event)

    def step(self, deleted: Collection[str] = ()) -> None:
        """Call it with the deletions just read. Live posts go first, but can't stop it."""
        for running in self._running:
            running.work.note_deleted(deleted)
        is_soon = self.clock() < self._stepped_at + _SECONDS_WHEN_BEHIND
        if not self._running or (is_soon and self.streams.is_scoring_behind()):
            return
        running, started = self._running.popleft(), time.monotonic()
        try:
            next(running.steps)
            self._running.append(running)
        except StopIteration:
            self._finish(running)
        except DeliveryError:
            raise
        except Exception as error:  # whatever Kafka, the store's driver or a full disk may raise
            log.error("Rescoring %s failed: %s", running.row.event, error)
            self._finish(running, str(error) or type(error).__name__)
        running.seconds += time.monotonic() - started
        self._stepped_at = self.clock()

    def _is_due(self, event: str) -> bool:
        models, last = self._history.models(event), self._history.rescoring(event)
        if self._request(event, last):
            return True
        if (rule := self.rules.rows.get(event)) and rule.closed:
            return False
        followed = (last.result and last.model) if last else self.scorer.default.id
        is_called_for = self._is_called_for(last) if last else bool(models.rolled_back_at)
        if is_called_for or followed != self._model_id(event):
            self._schedule.want(event, self.clock())
        return self._schedule.is_due(event, self.clock(), may_rest=not is_called_for)

    def _is_called_for(self, row: Rescoring) -> bool:
        """Whether somebody has rolled back, or asked, since that pass began."""
        rolled_back_at = self._history.models(row.event).rolled_back_at
        return rolled_back_at not in (None, row.rolled_back_at) or bool(
            self._request(row.event, row)
        )

    def _request(self, event: str, last: Rescoring | None) -> RescoringRequest | None:
        """One that has not been answered."""
        request = self._history.request(event)
        return request if request and request.id != (last and last.request) else None

    def _start(self, event: str) -> None:
        last, data = self._history.rescoring(event), self.data
        row = Rescoring(
            event=event,
            model=self._model_id(event),
            rolled_back_at=self._history.models(event).rolled_back_at,
            request=last and last.request,
            started_at=datetime.fromtimestamp(self.clock(), UTC),
        )
        request = self._request(event, last)
        hours = min(request.hours if request else _RECENT_HOURS, self.settings.retention_hours)
        since, keeps_alerts = self.clock() - 3600 * hours, self._follows_stream_alone(event, last)
        scope = Scope(since, _MOST_POSTS, skips_model=row.model, keeps_alerts=keeps_alerts)
        if request:
            self.rules.refresh(to_end=True)
            scope = Scope(scope.since, matcher=EventMatcher(self.rules.rows.values()))
        parts = self.settings.topics, self.streams, self.promoter.publisher, data.deleted
        score = partial(self._score, event)
        work = RescoringPass(event, *parts, data.labels, score, self.clock, self.finder)
        self._record(row)
        self._schedule.note_start(event)
        self._running.append(_Running(row, request, work, work.steps(scope)))

    def _follows_stream_alone(self, event: str, last: Rescoring | None) -> bool:
        """Each CrisisMatch update starts afresh, so it may not raise what the last one did. That
        alone must not take a plea out of the queue before anybody has read it."""
        models = self._history.models(event)
        if models.rolled_back_at or not (models.current and models.current.kind == "crisismatch"):
            return False
        followed_at = last.started_at.timestamp() - _FITTING_SECONDS if last and last.result else 0
        return self.data.labels.changed_at.get(event, 0) <= followed_at

    def _finish(self, running: _Running, error: str | None = None) -> None:
        row, request = running.row, running.request
        result = None if error else running.work.result
        self._record(
            replace(row, request=request.id if request else row.request, result=result, error=error)
        )
        if error or not request:
            self._schedule.note_pass(row.event, self.clock(), running.seconds, bool(error))
        self.on_pass(result, running.seconds)
        if result:
            counts = result.posts, result.rose, result.fell
            log.info("%s: %d posts rescored; %d rose and %d fell", row.event, *counts)

    def _record(self, row: Rescoring) -> None:
        self.promoter.publisher.publish([self.settings.topics.rescorings.message(row)])
        self._history.refresh(to_end=True)

    def _model_id(self, event: str) -> str:
        current = self._history.models(event).current
        return current.model if current else self.scorer.default.id

    def _score(self, event: str, posts: Sequence[Post]) -> list[ScoredPost]:
        """By the model that serves the event now, even if the pass began with another."""
        models = {}
        if current := self._history.models(event).current:
            if current.checksum not in self._models:
                with self.promoter.store.opened(event, current) as bundle:
                    self._models[current.checksum] = self.scorer.event_model(bundle)
            models[event] = self._models[current.checksum]
        scored, _ = score_posts(self.scorer, posts, models) if posts else ([], {})
        rule = self.rules.rows.get(event)
        areas = {event: rule.area} if rule and rule.area else {}
        return with_places(self.finder, [row.record for row in scored], areas)


def rescore(settings: Settings, event: str, hours: float, say: Callable[[str], None]) -> Rescoring:
    """Asks the event's training agent for a pass, and waits for it. Being the only one to rescore
    the event, that agent can't race itself into a second alert."""
    topics, admin = settings.topics, Admin(settings)
    with ControlTable(settings, topics.events) as rules:
        if event not in rules.rows and event not in map(topics.event_of, admin.partition_counts()):
            raise TriageError(f"there is no event {event}; `events add` defines one")
    if not admin.has_members(group := f"{settings.prefix}.train"):
        raise TriageError("no training agent is running; start `crisis-triage worker`")
    admin.ensure(topics.of_event(event))
    request = RescoringRequest(event=event, id=uuid4().hex, hours=hours)
    Publisher(settings).publish([topics.rescoring_requests.message(request)])
    say(f"The training agent is rescoring {event}. It goes on if you stop waiting.")
    history, present_at = ModelHistory.from_settings(settings), time.monotonic()
    while True:
        row, latest = history.rescoring(event), history.request(event)  # a colleague's does as well
        if row and row.request in (request.id, latest and latest.id) and (row.result or row.error):
            if row.error:
                raise TriageError(f"rescoring {event} failed: {row.error}")
            return row
        if admin.has_members(group):
            present_at = time.monotonic()
        elif time.monotonic() > present_at + _ABSENT_SECONDS:
            raise TriageError(
                f"the training agent has stopped; it will rescore {event} at its start"
            )
        time.sleep(0.5)
        history.refresh()
