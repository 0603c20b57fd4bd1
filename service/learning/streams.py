"""What rescoring reads from Kafka."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import inf
from typing import Any

from confluent_kafka import KafkaException

from ...broker.admin import Admin
from ...broker.control import replay
from ...broker.lag import LagProbe
from ...broker.partitions import partition_of
from ...broker.reader import PartitionReader
from ...schemas.settings import Settings
from ...schemas.topics import Incoming, Topic
from ...support.errors import TriageError
from ..event_record import is_rescored

_MOST_POSTS, _MOST_RECORDS, _BLOCK = 300_000, 2_000_000, 50_000
_LAG_SECONDS = 2
_BATCHES_BEHIND = 10  # commits trail the work, so a few batches always seem to wait


class ScoredRecords:
    """One event's messages on `triage.scored`, from a time on."""

    def __init__(self, reader: PartitionReader, event: str, since: float) -> None:
        self._reader, self._key = reader, event.encode()
        self._first = reader.offset_at(since)
        reader.seek(self._first)

    def skip_oldest(self, most: int = _MOST_POSTS, block: int = _BLOCK) -> Iterator[list[Incoming]]:
        """Counts back to where the event's latest posts begin, and yields the batches that it
        counts. Other events' records and earlier passes' must not use up that limit."""
        reader, start = self._reader, self._reader.end()
        if start - self._first <= most:
            return
        first = max(self._first, start - _MOST_RECORDS)
        while start > first and most > 0:
            start, end = max(first, start - block), start
            reader.seek(start)
            for messages in reader.batches_to(end):
                own = (m for m in messages if m.key == self._key and m.offset < end)
                most -= sum(not is_rescored(message) for message in own)
                yield messages
        reader.seek(start)

    def batches(self) -> Iterator[list[Incoming]]:
        """All that was written before this call, and was not read yet."""
        for messages in self._reader.batches_to(self._reader.end()):
            yield [message for message in messages if message.key == self._key]

    def close(self) -> None:
        self._reader.close()


class Streams:
    """Opens topics for a pass, and knows whether live posts are waiting."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, settings.topics
        self._admin = Admin(settings)
        self._is_behind, self._measured_at = False, -inf

    def table(self, topic: Topic[Any]) -> Iterator[list[Incoming]]:
        return replay(self._settings, topic)

    def scored(self, event: str, since: float) -> ScoredRecords:
        topic = self._topics.scored
        partition = partition_of(event, self._admin.partition_count(topic))
        return ScoredRecords(PartitionReader(self._settings, topic, partition), event, since)

    def is_scoring_behind(self) -> bool:
        if time.monotonic() > self._measured_at + _LAG_SECONDS:
            with suppress(KafkaException, TriageError):
                self._is_behind = self._has_backlog()
            self._measured_at = time.monotonic()
        return self._is_behind

    def _has_backlog(self) -> bool:
        counts, parking = self._admin.partition_counts(), self._topics.deferred.name
        inputs = [*self._settings.raw_topics, parking]
        lag = self._probe.by_topic([(t, p) for t in inputs for p in range(counts.get(t, 0))])
        batch = self._settings.batch_size
        return lag[parking] > batch or lag.total() > _BATCHES_BEHIND * batch

    @cached_property
    def _probe(self) -> LagProbe:
        return LagProbe(self._settings, f"{self._settings.prefix}.score")
