"""Listing and creating topics."""

from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from .client import REQUEST_SECONDS, client_config, retrying
from .publisher import MAX_MESSAGE_BYTES

_COMPACT_WITHIN_MS = 3_600_000


class Admin:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client = AdminClient(client_config(settings))

    def partition_counts(self) -> dict[str, int]:
        try:
            topics = self._client.list_topics(timeout=REQUEST_SECONDS).topics
        except KafkaException as error:
            raise TriageError(
                f"no Kafka answers at {self._settings.brokers}; "
                "start one with `crisis-triage broker`, or set TRIAGE_BROKERS"
            ) from error
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def topic_id(self, name: str) -> str:
        def describe() -> str:
            [described] = self._client.describe_topics(TopicCollection([name])).values()
            return str(described.result().topic_id)

        return retrying(describe)

    def has_members(self, group: str) -> bool:
        [described] = self._client.describe_consumer_groups(
            [group], request_timeout=REQUEST_SECONDS
        ).values()
        try:
            return bool(described.result().members)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            return False

    def ensure(self, topics: Iterable[str]) -> None:
        """Create those of the product's topics that are missing. Others are left as they are."""
        missing = sorted(set(topics) - set(self.partition_counts()))
        if not missing:
            return
        new_topics = [self._describe(name) for name in missing]
        for name, created in self._client.create_topics(new_topics).items():
            try:
                created.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise TriageError(
                        f"can't create {name} ({error.args[0].str()}); "
                        f"have these topics created: {', '.join(missing)}"
                    ) from error

    def _describe(self, name: str) -> NewTopic:
        settings = self._settings
        retention = round(settings.retention_hours * 3_600_000)
        # Kafka deletes only whole segments, and would keep a quiet topic's open for a week.
        config = {"retention.ms": str(retention), "segment.ms": str(max(retention // 8, 60_000))}
        if name in settings.topics.compacted:
            expires = name in settings.topics.expiring
            config["cleanup.policy"] = "compact,delete" if expires else "compact"
            # By default a replaced or deleted record, and so its text, could stay for ever.
            config["max.compaction.lag.ms"] = str(_COMPACT_WITHIN_MS)
        if name in (
            settings.topics.dead_letter,
            settings.topics.suggestions,
            settings.topics.alerts,
        ):
            config["max.message.bytes"] = str(MAX_MESSAGE_BYTES)
        shared_by_workers = name in settings.raw_topics or name == settings.topics.scored
        return NewTopic(name, settings.partitions if shared_by_workers else 1, config=config)
