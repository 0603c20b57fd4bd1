"""How far a consumer group is behind, as the brokers see it."""

import time
from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from confluent_kafka import Consumer, TopicPartition

from ..schemas.settings import Settings
from .client import REQUEST_SECONDS, client_config

_GLANCE_SECONDS = 3
_PROBE = {
    "enable.auto.commit": False,  # the offsets are the workers' own
    "max.partition.fetch.bytes": 1000,  # a larger batch still comes
    "fetch.wait.max.ms": 100,
    "queued.min.messages": 1,
    "fetch.queue.backoff.ms": 10,
}


class Offsets(NamedTuple):
    """Where a partition begins and ends, and a group's commit, which is negative if it has none."""

    start: int
    committed: int
    end: int

    @property
    def lag(self) -> int:
        return max(0, self.end - max(self.start, self.committed))


class LagProbe:
    """Reads a group's offsets without joining it."""

    def __init__(self, settings: Settings, group: str) -> None:
        self._consumer = Consumer(client_config(settings) | _PROBE | {"group.id": group})

    def close(self) -> None:
        self._consumer.close()

    def by_topic(self, partitions: Collection[tuple[str, int]]) -> Counter[str]:
        lag: Counter[str] = Counter()
        for (topic, _), offsets in self.offsets(partitions).items():
            lag[topic] += offsets.lag
        return lag

    def offsets(self, partitions: Collection[tuple[str, int]]) -> dict[tuple[str, int], Offsets]:
        offsets = {}
        for place in self.committed(partitions):
            start, end = self._consumer.get_watermark_offsets(place, REQUEST_SECONDS)
            offsets[place.topic, place.partition] = Offsets(start, place.offset, end)
        return offsets

    def first_waiting(self, partitions: Collection[tuple[str, int]]) -> float | None:
        """The timestamp of the oldest uncommitted message, if there is one."""
        waiting = {
            partition: TopicPartition(*partition, max(offsets.start, offsets.committed))
            for partition, offsets in self.offsets(partitions).items()
            if offsets.lag
        }
        self._consumer.assign([*waiting.values()])
        times, deadline = [], time.monotonic() + _GLANCE_SECONDS
        while waiting and time.monotonic() < deadline:
            message: Any = self._consumer.poll(0.1)
            if message is None or message.error():
                continue
            if read := waiting.pop((message.topic(), message.partition()), None):
                times.append(message.timestamp()[1] / 1000)
                self._consumer.incremental_unassign([read])
        self._consumer.unassign()
        return min(times, default=None)

    def committed(self, partitions: Collection[tuple[str, int]]) -> list[TopicPartition]:
        asked = [TopicPartition(*partition) for partition in partitions]
        return self._consumer.committed(asked, REQUEST_SECONDS) if asked else []
