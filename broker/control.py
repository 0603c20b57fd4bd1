"""Control topics: compacted, and read whole, outside any group."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Generic, TypeVar

from cachetools import LRUCache
from confluent_kafka import OFFSET_BEGINNING, KafkaException, TopicPartition

from ..schemas.deleted import DeletedKeys
from ..schemas.settings import Settings
from ..schemas.topics import Incoming, RecordTopic, Topic
from .admin import Admin
from .client import REQUEST_SECONDS, retrying
from .reader import TopicReader

T = TypeVar("T")
_DISCOVERY_SECONDS, _GLANCE_SECONDS = 10, 0.5
_ORDERED_KEYS = 200_000


class ControlTopic(TopicReader):
    """A control topic's messages, from its beginning. We declare one partition, but a topic that
    another client made has several, and an operator can add more."""

    def __init__(self, settings: Settings, topic: Topic[Any]) -> None:
        Admin(settings).ensure([topic])
        super().__init__(settings, topic)
        self._latest: LRUCache[bytes, tuple[int, float]] = LRUCache(_ORDERED_KEYS)
        self._unassigned: list[TopicPartition] = []
        retrying(self._discover, REQUEST_SECONDS)

    def batches_to_end(self) -> Iterator[list[Incoming]]:
        """All that was written before this call, and was not read yet."""
        partitions = retrying(self._discover, REQUEST_SECONDS)
        ends = {p: self._end_of(TopicPartition(self._name, p)) for p in partitions}
        return self._batches_to(ends)

    def poll(self, seconds: float) -> list[Incoming]:
        if time.monotonic() > self._discovered_at + _DISCOVERY_SECONDS:
            with suppress(KafkaException):
                self._discover(_GLANCE_SECONDS)
        if self._unassigned:  # only now, or asking for the ends would wait behind a fetch
            self._consumer.incremental_assign(self._unassigned)
            self._unassigned = []
        messages = super().poll(seconds)
        return list(filter(self._is_latest, messages)) if len(self._next) > 1 else messages

    def _discover(self, seconds: float) -> list[int]:
        self._discovered_at = time.monotonic()
        topic = self._consumer.list_topics(self._name, seconds).topics[self._name]
        if topic.error:  # it comes with no partitions, and so would be read as empty
            raise KafkaException(topic.error)
        new = topic.partitions.keys() - self._next.keys()
        self._unassigned += [TopicPartition(self._name, p, OFFSET_BEGINNING) for p in new]
        self._next |= dict.fromkeys(new, 0)
        return list(topic.partitions)

    def _is_latest(self, message: Incoming) -> bool:
        """Clients differ in where they put a key, and partitions are read in any order. So
        between partitions, the timestamp says which record of a key is the later."""
        if message.key is None:
            return True
        partition, timestamp = self._latest.get(message.key, (message.partition, 0))
        if partition != message.partition and timestamp > message.timestamp:
            return False
        self._latest[message.key] = message.partition, message.timestamp
        return True

    def read(self, to_end: bool = False) -> Iterator[Incoming]:
        """What has arrived, without waiting; or all that was written before this call."""
        return chain.from_iterable(self.batches_to_end() if to_end else [self.poll(0)])


def replay(settings: Settings, topic: Topic[Any]) -> Iterator[list[Incoming]]:
    """All that a control topic holds now, in batches."""
    with ControlTopic(settings, topic) as reader:
        yield from reader.batches_to_end()


class ControlTable(ControlTopic, Generic[T]):
    """The latest record of each key."""

    def __init__(self, settings: Settings, topic: RecordTopic[T]) -> None:
        super().__init__(settings, topic)
        self.rows: dict[str, T] = {}
        self._topic = topic
        self.refresh(to_end=True)

    def refresh(self, to_end: bool = False) -> set[str]:
        """Returns the keys that changed."""
        changed = set()
        for key, record in self._topic.read(self.read(to_end)):
            if record is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = record
            changed.add(key)
        return changed


class Deletions(DeletedKeys):
    """The posts that their authors deleted, as `triage.deletions` holds them."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.retention_hours)
        self._settings = settings
        self._topic = ControlTopic(settings, settings.topics.deletions)
        for messages in self._topic.batches_to_end():
            self.add(_deleted_keys(messages))

    def refresh(self, to_end: bool = False) -> list[str]:
        """Returns the keys that have arrived since."""
        self.add(keys := _deleted_keys(self._topic.read(to_end)))
        return keys

    def close(self) -> None:
        self._topic.close()

    def replay(self) -> Iterator[list[str]]:
        """Every key so far, in batches, for state that may hold posts from long ago: there can be
        more deletions than are remembered."""
        return map(_deleted_keys, replay(self._settings, self._settings.topics.deletions))


def _deleted_keys(messages: Iterable[Incoming]) -> list[str]:
    return [message.key_text for message in messages if message.value is not None]
