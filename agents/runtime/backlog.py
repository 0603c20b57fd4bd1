"""Watching a role's input from the brokers' side."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Collection
from typing import TYPE_CHECKING

from confluent_kafka import KafkaError, KafkaException

from ...broker.admin import Admin
from ...broker.lag import LagProbe, Offsets
from ...schemas.settings import Settings
from ...support.errors import TriageError
from . import metrics
from .loop import CommitLoop, Partition

if TYPE_CHECKING:
    from .faust_app import BatchConsumer

log = logging.getLogger(__name__)
_LAG_SECONDS, _REJOIN_SECONDS = 2.0, 20.0


class Backlog:
    """Measures the lag and what was erased unread, notes an idle worker as well, and finds
    partitions that nobody reads."""

    def __init__(
        self,
        settings: Settings,
        group: str,
        topics: Collection[str],
        loop: CommitLoop,
        consumer: "BatchConsumer",
    ) -> None:
        self._group = group
        self._loop = loop
        self._consumer = consumer
        self._probe = LagProbe(settings, group)
        self._admin = Admin(settings)
        self.topic_ids = {topic: self._admin.topic_id(topic) for topic in topics}
        for topic in topics:
            metrics.SKIPPED.labels(topic)

    async def watch(self) -> None:
        health, rejoin_at = self._loop.health, 0.0
        while True:
            await asyncio.sleep(_LAG_SECONDS)
            try:
                unowned, is_empty = await asyncio.to_thread(self._unowned), await self._is_empty()
            except KafkaException as error:
                log.warning("Can't measure the lag: %s", error.args[0].str())
                continue
            if health.unready:
                continue
            if unowned and time.monotonic() > rejoin_at:
                rejoin_at = time.monotonic() + _REJOIN_SECONDS
                log.warning("%d partitions have no reader; asking for a rebalance", len(unowned))
                await self._consumer.rejoin()
            elif is_empty:
                health.note_well()

    def _unowned(self) -> set[Partition]:
        """Kafka hands a worker that comes back its old share, though the topic may have grown
        since, or have been missing then."""
        partitions = {(topic, p) for topic in self.topic_ids for p in self._partitions(topic)}
        owned = self._admin.owned_partitions(self._group)
        return set() if owned is None else partitions - owned

    async def _is_empty(self) -> bool:
        lag: Counter[str] = Counter()
        found = await asyncio.to_thread(self._probe.offsets, self._loop.assigned)
        for partition, offsets in found.items():
            await self._count_skipped(partition, offsets)
            if offsets.lag and await self._is_done_to(partition, offsets.end):
                self._consumer.skips.excuse(partition, offsets.end)
            else:
                lag[partition[0]] += offsets.lag
        for topic in self.topic_ids:
            metrics.LAG.labels(topic).set(lag[topic])
        return not lag.total()

    async def _count_skipped(self, partition: Partition, offsets: Offsets) -> None:
        if self._loop.health.unready:
            return
        if lost := self._consumer.skips.count(partition, offsets.start):
            log.error(
                "Kafka erased %d messages of %s, partition %d, before they were read",
                *(lost, *partition),
            )
            metrics.SKIPPED.labels(partition[0]).inc(lost)
        if max(0, offsets.committed) < offsets.start:
            await self._loop.commit_past_erased(partition, offsets.start)

    async def _is_done_to(self, partition: Partition, end: int) -> bool:
        """Excuses offsets that hold no message for us, such as a transaction's last marker."""
        is_in_hand = self._consumer.fetched.get(partition) != self._loop.confirmed.get(partition)
        if is_in_hand or self._loop.health.unready:
            return False
        return await self._consumer.has_reached(partition, end)

    def _partitions(self, topic: str) -> range:
        """Raises if it is gone: our offsets would skip the first messages of one made again."""
        try:
            described = self._admin.describe(topic)
            if str(described.topic_id) == self.topic_ids[topic]:
                return range(len(described.partitions))
        except KafkaException as error:
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
        raise TriageError(f"{topic} was deleted")
