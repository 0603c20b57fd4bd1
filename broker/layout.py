"""Which topics the product needs, and how each is configured."""

from confluent_kafka.cimpl import NewTopic

from ..schemas.ontology import LEVELS
from ..schemas.settings import Settings
from ..schemas.topics import UNASSIGNED
from .client import MAX_MESSAGE_BYTES

_COMPACT_WITHIN_MS = 3_600_000


def fixed_topics(settings: Settings) -> list[str]:
    """All but those of named events."""
    topics = settings.topics
    shared = [*settings.raw_topics, topics.scored, topics.dead_letter, *topics.compacted]
    return shared + event_topics(settings, UNASSIGNED)


def event_topics(settings: Settings, event: str) -> list[str]:
    return [settings.topics.priority(event, level) for level in LEVELS]


def partitions(settings: Settings, name: str) -> int:
    shared_by_workers = name in settings.raw_topics or name == settings.topics.scored
    return settings.partitions if shared_by_workers else 1


def config(settings: Settings, name: str) -> dict[str, str]:
    topics, retention = settings.topics, round(settings.retention_hours * 3_600_000)
    # Kafka deletes only whole segments, and would keep a quiet topic's open for a week.
    values = {"retention.ms": retention, "segment.ms": max(retention // 8, 60_000)}
    policy = "delete"
    if name in topics.compacted:
        policy = "compact,delete" if name in topics.expiring else "compact"
        # By default a replaced or deleted record, and so its text, could stay for ever.
        values["max.compaction.lag.ms"] = _COMPACT_WITHIN_MS
    if name in (topics.dead_letter, topics.suggestions, topics.alerts):
        values["max.message.bytes"] = MAX_MESSAGE_BYTES
    return {"cleanup.policy": policy} | {key: str(value) for key, value in values.items()}


def new_topic(settings: Settings, name: str) -> NewTopic:
    """With the cluster's default replication."""
    return NewTopic(name, partitions(settings, name), config=config(settings, name))
