"""Keeping the board up to date from Kafka."""

import threading
import time
from collections.abc import Iterable

from confluent_kafka import Message

from ..broker.admin import Admin
from ..broker.control import ControlTable, ControlTopic
from ..broker.deletions import Deletions
from ..broker.reader import PartitionReader
from ..broker.records import keyed_records
from ..broker.tables import decisions_table, promotions_table, suggestions_table
from ..schemas.records import LabelledPost, ScoredPost
from ..schemas.settings import Settings
from ..schemas.stories import Status, Story
from .board import MAX_POSTS, Board

_TIDY_SECONDS = 10


class Feed:
    """Hold `lock` to read the board or the tables."""

    def __init__(self, settings: Settings) -> None:
        topics, admin = settings.topics, Admin(settings)
        admin.ensure([topics.scored])
        self.lock = threading.Lock()
        self.board = Board()
        self.promotions = promotions_table(settings)
        self.decisions = decisions_table(settings)
        self.suggestions = suggestions_table(settings)
        self.labels = ControlTable(settings, topics.labels, LabelledPost)
        self.deletions = Deletions(settings)
        self.deletions.refresh(to_end=True)
        self._retention = 3600 * settings.retention_hours
        self._tidied_at = 0.0
        self._statuses = ControlTopic(settings, topics.status)
        self._stories = ControlTopic(settings, topics.alerts)
        self._posts = [
            PartitionReader(settings, topics.scored, index)
            for index in range(admin.partition_counts()[topics.scored])
        ]
        for reader in self._posts:
            reader.seek(max(0, reader.end() - MAX_POSTS))
        self._take_statuses(self._statuses.read_to_end())
        self._take_stories(self._stories.read_to_end())

    def refresh(self) -> bool:
        """Returns whether anything had arrived."""
        with self.lock:
            stories, statuses = self._stories.poll(), self._statuses.poll()
            self.board.delete(self.deletions.refresh())
            self._take_stories(stories)
            self._take_statuses(statuses)
            for table in (self.promotions, self.decisions, self.suggestions, self.labels):
                table.refresh()
            if (now := time.time()) > self._tidied_at + _TIDY_SECONDS:
                self._tidied_at = now
                self.board.tidy(now, self._retention)
        batches = [reader.poll(0) for reader in self._posts]
        for messages in batches:
            with self.lock:
                for _, post in keyed_records(messages, ScoredPost):
                    if post and post.key not in self.deletions:
                        self.board.put_post(post)
        return bool(stories or statuses or any(batches))

    def catch_up(self) -> None:
        """After an action, so that the next one, a keystroke later, builds on it."""
        with self.lock:
            self._take_statuses(self._statuses.read_to_end())
            self.labels.refresh(to_end=True)

    def _take_stories(self, messages: Iterable[Message]) -> None:
        for id, story in keyed_records(messages, Story):
            self.board.put_story(
                id, story if story and story.post.key not in self.deletions else None
            )

    def _take_statuses(self, messages: Iterable[Message]) -> None:
        for id, status in keyed_records(messages, Status):
            self.board.put_status(id, status)
