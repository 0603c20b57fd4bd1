"""Watching a role's input from the brokers' side."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Collection

from confluent_kafka import KafkaError, KafkaException
from faust.types import TP

from ..broker.admin import Admin
from ..broker.lag import LagProbe
from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from . import metrics

log = logging.getLogger(__name__)


class Backlog:
    def __init__(self, settings: Settings, group: str, topics: Collection[str]) -> None:
        self._probe = LagProbe(settings, group)
        self._admin = Admin(settings)
        self.topic_ids = {topic: self._admin.topic_id(topic) for topic in topics}

    async def is_empty(
        self, partitions: Collection[TP], is_done_to: Callable[[TP, int], Awaitable[bool]]
    ) -> bool:
        """False if unknown. `is_done_to` excuses offsets that hold no message for us, such as a
        transaction's last marker."""
        lag: Counter[str] = Counter()
        try:
            await asyncio.to_thread(self._check_topics)
            uncommitted = await asyncio.to_thread(self._probe.uncommitted, partitions)
        except KafkaException as error:
            log.warning("Can't measure the lag: %s", error.args[0].str())
            return False
        for partition, offsets in uncommitted.items():
            if offsets and not await is_done_to(TP(*partition), offsets.stop):
                lag[partition[0]] += len(offsets)
        for topic in self.topic_ids:
            metrics.LAG.labels(topic).set(lag[topic])
        return not lag

    def _check_topics(self) -> None:
        """Our offsets would skip the first messages of a topic that was made again."""
        for topic, known in self.topic_ids.items():
            try:
                current = self._admin.current_topic_id(topic)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
                current = None
            if current != known:
                raise TriageError(f"{topic} was deleted")
