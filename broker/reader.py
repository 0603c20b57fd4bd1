"""Reading topics outside any consumer group."""

import logging
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from ..schemas.settings import Settings
from ..schemas.topics import Incoming, Topic
from ..support.errors import TriageError
from .admin import Admin
from .client import REQUEST_SECONDS, client_config, retrying

log = logging.getLogger(__name__)
_SILENT_SECONDS, _DISCOVERY_SECONDS = 60, 1.0


class Reader:
    """A consumer that is assigned its partitions, and commits nothing by itself."""

    def __init__(self, settings: Settings, options: Mapping[str, object] | None = None) -> None:
        config = client_config(settings) | {
            "group.id": f"{settings.prefix}.reader",  # required, but never joined
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 200,
            "queued.max.messages.kbytes": 8192,
            "fetch.queue.backoff.ms": 10,
        }
        self._consumer = Consumer({**config, **(options or {})})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._consumer.close()

    def _end_of(self, partition: TopicPartition) -> int:
        return retrying(self._consumer.get_watermark_offsets, partition, REQUEST_SECONDS)[1]


class TopicReader(Reader):
    """Reads some partitions of one topic, and knows how far it has come in each."""

    def __init__(self, settings: Settings, topic: Topic[Any]) -> None:
        super().__init__(settings, {"enable.partition.eof": True})
        self._name = topic.name
        self._next: dict[int, int] = {}

    def poll(self, seconds: float) -> list[Incoming]:
        messages = []
        for message in self._consumer.consume(1000, seconds):
            error, partition = message.error(), message.partition() or 0
            if not error:
                messages.append(_incoming(message))
                self._next[partition] = messages[-1].offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                # Past the gaps that compaction and transactions leave.
                self._next[partition] = message.offset() or 0
        return [message for message in messages if not message.is_nudge]

    def _batches_to(self, ends: Mapping[int, int]) -> Iterator[list[Incoming]]:
        """May run a little past the ends."""
        silent = 0.0
        while any(self._next[partition] < end for partition, end in ends.items()):
            before = dict(self._next)
            if messages := self.poll(0.02):
                yield messages
            silent = silent + 0.02 if self._next == before else 0
            if silent > _SILENT_SECONDS:
                raise TriageError(f"Kafka stopped answering while {self._name} was read")


class PartitionReader(TopicReader):
    """Reads one partition, from its beginning unless told to `seek`."""

    def __init__(self, settings: Settings, topic: Topic[Any], partition: int) -> None:
        super().__init__(settings, topic)
        self._partition = partition
        self.seek(0)

    def seek(self, offset: int) -> None:
        self._next[self._partition] = offset
        place = TopicPartition(self._name, self._partition, offset or OFFSET_BEGINNING)
        self._consumer.assign([place])

    def end(self) -> int:
        return self._end_of(TopicPartition(self._name, self._partition))

    def offset_at(self, time: float) -> int:
        """Of its first message from that time on."""
        asked = TopicPartition(self._name, self._partition, max(0, round(1000 * time)))
        [found] = retrying(self._consumer.offsets_for_times, [asked], REQUEST_SECONDS)
        return found.offset if found.offset >= 0 else self.end()

    def batches_to(self, end: int) -> Iterator[list[Incoming]]:
        return self._batches_to({self._partition: end})


class Follower(Reader):
    """Reads every topic that matches a pattern.

    A topic that appears later is read from its beginning, whatever `from_beginning` says:
    a new event's first alerts are published before anyone can have subscribed to them."""

    def __init__(self, settings: Settings, pattern: str, from_beginning: bool) -> None:
        super().__init__(settings)
        self._pattern = re.compile(pattern)
        self._admin = Admin(settings)
        self._assigned: set[tuple[str, int]] = set()
        self._discover(from_beginning)

    def poll(self, seconds: float = 0.1) -> list[Incoming]:
        if time.monotonic() - self._discovered_at > _DISCOVERY_SECONDS:
            try:
                self._discover(from_beginning=True)
            except TriageError as error:
                log.warning("%s (still trying)", error)
        messages = []
        for message in self._consumer.consume(1000, seconds):
            if error := message.error():
                log.warning("%s", error.str())
            else:
                messages.append(_incoming(message))
        return [message for message in messages if not message.is_nudge]

    def _discover(self, from_beginning: bool) -> None:
        new = [
            TopicPartition(topic, index, OFFSET_BEGINNING)
            for topic, count in self._admin.partition_counts().items()
            if self._pattern.match(topic)
            for index in range(count)
            if (topic, index) not in self._assigned
        ]
        if not from_beginning:
            for partition in new:
                partition.offset = self._end_of(partition)
        if new:
            self._consumer.incremental_assign(new)
        self._assigned.update((partition.topic, partition.partition) for partition in new)
        self._discovered_at = time.monotonic()


def _incoming(message: Any) -> Incoming:
    time, headers = message.timestamp()[1] / 1000, dict(message.headers() or ())
    place = message.topic(), message.partition(), message.offset()
    return Incoming(*place, time, message.key(), message.value(), headers)
