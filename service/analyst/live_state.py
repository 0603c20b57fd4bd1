"""What an analyst sees, kept up to date from Kafka."""

import threading
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from confluent_kafka import TopicPartition

from ...broker.admin import Admin
from ...broker.control import ControlTable, ControlTopic, Deletions
from ...broker.reader import PartitionReader
from ...places.gazetteer import Gazetteer
from ...schemas.learning import EventSuggestions, Suggestion
from ...schemas.parts import (
    story_without_deleted_parts,
    without_deleted_parts,
    without_deleted_quote,
)
from ...schemas.records import ScoredPost
from ...schemas.settings import Settings
from ...schemas.stories import Story
from ...schemas.topics import Incoming, Topics
from .. import export
from ..casework import Casework
from ..learning.models import ModelHistory
from ..learning.status import ModelStatus, model_status
from .filters import QueueFilter
from .listing import Listing
from .queue import MAX_POSTS, Queue
from .volume import MINUTES

_TIDY_SECONDS = 10
_MOST_COUNTED = 500_000  # records of a partition, at the start


class PostReader(PartitionReader):
    """A partition of the scored posts."""

    def lag(self) -> int:
        """As of the last fetch, so it never waits for Kafka."""
        partition = TopicPartition(self._name, self._partition)
        _, end = self._consumer.get_watermark_offsets(partition, cached=True)
        return end - self._next[self._partition]


def first_offset(reader: PartitionReader, now: float) -> int:
    """Far enough back to fill the lists, and the volume chart, to which rescoring adds nothing."""
    end, charted = reader.end(), reader.offset_at(now - 60 * MINUTES)
    return max(0, end - _MOST_COUNTED, min(charted, end - MAX_POSTS))


class Sources(NamedTuple):
    """The topics that a console follows, apart from those of the casework."""

    stories: ControlTopic
    posts: list[PostReader]
    deletions: Deletions
    suggestions: ControlTable[EventSuggestions]
    models: ModelHistory


class LiveState:
    """The queue, models and suggestions of every event. Hold `lock` to read the queue.

    Nothing waits for Kafka while it holds that lock, so pages are served even if Kafka is away."""

    def __init__(
        self, topics: Topics, sources: Sources, queue: Queue, retention: float, min_labels: int
    ) -> None:
        self.topics = topics
        self.lock = threading.Lock()
        self.queue = queue
        self._stories, self._posts, self._deletions, self._suggestions, self.models = sources
        self._retention, self._min_labels = retention, min_labels
        self._tidied_at = 0.0
        self._reading_casework = threading.Lock()
        for messages in self._stories.batches_to_end():
            self._take_stories(messages, is_start=True)
        labels = self.queue.casework.labels
        self._take_labels(one.key for event in labels.changed_at for one in labels.of_event(event))
        self._take_suggestions(self._suggestions.rows)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        topics, admin, gazetteer = settings.topics, Admin(settings), Gazetteer.open(settings)
        admin.ensure([topics.scored])
        partitions = range(admin.partition_count(topics.scored))
        posts = [PostReader(settings, topics.scored, index) for index in partitions]
        for reader in posts:
            reader.seek(first_offset(reader, time.time()))
        sources = Sources(
            ControlTopic(settings, topics.alerts),
            posts,
            Deletions(settings),
            ControlTable(settings, topics.suggestions),
            ModelHistory.from_settings(settings),
        )
        queue = Queue(Casework.from_settings(settings), gazetteer=gazetteer.wait(0))
        return cls(topics, sources, queue, 3600 * settings.retention_hours, settings.min_labels)

    def refresh(self) -> bool:
        """Returns whether there may be more to read."""
        stories, batches = self._stories.poll(0), {one: one.poll(0) for one in self._posts}
        deleted, suggested = self._deletions.refresh(), self._suggestions.refresh()
        self.models.refresh()
        self.refresh_casework()
        with self.lock:
            self.queue.delete(deleted)
            self._take_stories(stories)
        for reader, messages in batches.items():
            if messages:
                self._take_posts(list(self.topics.scored.records(messages)), reader.lag())
        with self.lock:
            self._take_suggestions(suggested)
            if time.monotonic() > self._tidied_at + _TIDY_SECONDS:
                self._tidied_at = time.monotonic()
                self._take_suggestions(self._suggestions.rows)
                self.queue.tidy(self._retention)
        return bool(stories or deleted or any(batches.values()))

    def refresh_casework(self) -> None:
        with self._reading_casework:
            fetched = self.queue.casework.fetch()
            with self.lock:
                changes = self.queue.casework.apply(fetched)
                self.queue.apply(changes)
                self._take_labels(changes.labels)

    def suggested(self, event: str) -> list[Suggestion]:
        row = self._suggestions.rows.get(event)
        kept = (post for post in row.posts if post.key not in self._deletions) if row else ()
        return [without_deleted_quote(post, self._deletions) for post in kept]

    def model_status(self, event: str) -> ModelStatus:
        def texts(key: str) -> list[str]:
            rows = self.queue.row(key, event), self.queue.find(key, event)
            return [row.post.text for row in rows if row and key not in self._deletions]

        return model_status(event, self.models, self.queue.casework.labels, self._min_labels, texts)

    def export(self, wanted: QueueFilter) -> Iterator[export.Row]:
        """Every row of the list, in its order. It takes `lock` for one row at a time."""
        casework = self.queue.casework
        with self.lock:
            ids = Listing(self.queue, wanted).ids()
        for id in ids:
            with self.lock:
                row = self.queue.row(id, wanted.event)
                exported = row and row.exported(casework)
            if exported:
                yield exported

    def _take_posts(self, posts: list[ScoredPost], lag: int) -> None:
        """Posts that later ones would push out anyway are only counted, so no surge outruns us."""
        if lag > MAX_POSTS:
            with self.lock:
                self.queue.volume.add(*posts)
            return
        deleted = self._deletions
        kept = [without_deleted_parts(post, deleted) for post in posts if not deleted.covers(post)]
        with self.lock:
            self.queue.put_posts(kept)

    def _take_stories(self, messages: Iterable[Incoming], is_start: bool = False) -> None:
        def kept(story: Story | None) -> Story | None:
            if story and not self._deletions.covers(story.post):
                return story_without_deleted_parts(story, self._deletions)
            return None

        latest = dict(self.topics.alerts.read(messages))
        self.queue.put_stories(((id, kept(story)) for id, story in latest.items()), is_start)

    def _take_labels(self, keys: Iterable[str]) -> None:
        labels = (self.queue.casework.labels.get(key) for key in keys)
        kept = (one for one in labels if one and not self._deletions.covers(one))
        self.queue.put_stand_ins(without_deleted_quote(one, self._deletions) for one in kept)

    def _take_suggestions(self, events: Iterable[str]) -> None:
        self.queue.put_stand_ins(posts := [p for event in events for p in self.suggested(event)])
        self.queue.keep(post.key for post in posts)
