"""The alert agent: scored posts and analysts' casework in, stories out."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, NoReturn

from faust import StreamT
from prometheus_client import Counter

from ..alerts.stories import Stories
from ..broker.admin import Admin
from ..broker.control import ControlTopic
from ..broker.partitions import partition_of
from ..broker.publisher import Publisher
from ..schemas.settings import Settings
from ..schemas.topics import Incoming, Outgoing, Topic
from ..service.casework import Casework
from .process.health import Health
from .process.identity import Slot
from .runtime.faust_app import BatchApp
from .runtime.loop import Agent

CHANGES = Counter(
    "triage_story_changes_total",
    "Records on the alerts topic: an `alert`, a `quiet` update, a `retraction` or an `expiry`",
    ["kind"],
)
CLASHES = Counter("triage_id_clashes_total", "Posts that came under the id of another in a story")
_EXPIRE_EVERY = timedelta(hours=1)
# A batch is what came while the last was handled. If all are this large for so long, alerts are
# waiting, and must not also wait for incidents.
_LARGE_BATCH, _BEHIND_SECONDS = 400, 2.0


async def run(settings: Settings, health: Health) -> NoReturn:
    for kind in ("alert", "quiet", "retraction", "expiry"):
        CHANGES.labels(kind)
    open_topic = partial(ControlTopic, settings)
    agent = AlertAgent(settings, health, Admin(settings), Publisher(settings), open_topic)
    topics, slot = settings.topics, Slot(settings.data_dir, "alert")
    app = BatchApp(settings, slot, reads=[topics.scored], linger=0.02)
    loop = app.commit_loop(agent, health)

    @app.agent(app.input)
    async def alert(stream: StreamT) -> None:
        async for fetch in app.fetches(stream):
            await loop.put(fetch)

    await app.serve(loop, compacts=[topics.alerts, topics.members, topics.actions])


class AlertAgent(Agent):
    """The owner of an event's partition keeps its stories. All its state is in Kafka."""

    def __init__(
        self,
        settings: Settings,
        health: Health,
        admin: Admin,
        publisher: Publisher,
        open_topic: Callable[[Topic[Any]], ControlTopic],
    ) -> None:
        self.ticks = [self.tick]
        self._topics = settings.topics
        self._retention = timedelta(hours=settings.retention_hours)
        self._health = health
        self._admin = admin
        self._publisher = publisher
        self._open_topic = open_topic
        self._deletions = open_topic(self._topics.deletions)
        self._casework = Casework(self._topics, open_topic)
        self._stories: Stories | None = None  # while it has partitions
        self._lock = threading.Lock()
        self._expire_at = datetime.now(UTC)
        self._large_batch = min(_LARGE_BATCH, settings.batch_size)
        self._behind_since: float | None = None
        self._handled_at = 0.0

    def take_over(self, partitions: Collection[int]) -> None:
        topics = self._topics
        count = self._admin.partition_count(topics.scored)
        with self._lock:
            self._stories = None
            if not partitions:
                return
            self._casework.refresh(to_end=True)
            self._stories = stories = Stories(topics, self._retention, self, self._casework)
            self._deletions.close()
            self._deletions = self._open_topic(topics.deletions)
            for messages in self._deletions.batches_to_end():
                stories.delete(messages, datetime.now(UTC))
                self._health.note_well()
            stories.restore(
                self._replay(topics.members),
                self._replay(topics.alerts),
                lambda event: partition_of(event, count) in partitions,
                datetime.now(UTC),
            )

    def handle(self, batch: list[Incoming]) -> None:
        with self._lock:
            assert self._stories
            self._catch_up(self._stories)
            now, is_large = time.monotonic(), len(batch) >= self._large_batch
            self._behind_since = (self._behind_since or now) if is_large else None
            may_group = now - (self._behind_since or now) < _BEHIND_SECONDS
            self._stories.add(self._topics.scored.records(batch), datetime.now(UTC), may_group)
            self._handled_at = time.monotonic()

    def tick(self) -> None:
        with self._lock:
            if self._stories:
                self._catch_up(self._stories)
                if time.monotonic() > self._handled_at + _BEHIND_SECONDS:
                    self._behind_since = None
                if not self._behind_since:
                    self._stories.group_later()
                if (now := datetime.now(UTC)) > self._expire_at:
                    self._expire_at = now + min(_EXPIRE_EVERY, self._retention / 8)
                    self._stories.expire(now)

    def _catch_up(self, stories: Stories) -> None:
        while messages := list(self._deletions.read()):
            stories.delete(messages, datetime.now(UTC))
        stories.reconsider(*self._casework.refresh(), datetime.now(UTC))

    def _replay(self, topic: Topic[Any]) -> Iterator[Incoming]:
        with self._open_topic(topic) as reader:
            for messages in reader.batches_to_end():
                self._health.note_well()
                yield from messages

    def publish(self, messages: Sequence[Outgoing]) -> None:
        self._publisher.publish(messages)

    def refused(self, messages: Sequence[Outgoing]) -> list[Outgoing]:
        return [f.message for f in self._publisher.confirm(self._publisher.send(messages))]

    def count(self, kind: str, number: int) -> None:
        self._health.note_well()  # restoring many stories takes a while
        (CLASHES if kind == "clash" else CHANGES.labels(kind)).inc(number)
