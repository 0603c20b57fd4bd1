"""Topics and their settings. Every command starts here, so this is where a bad login shows."""

import socket
import time
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

from confluent_kafka import (
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient
from confluent_kafka.admin._config import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
)
from confluent_kafka.admin._group import ConsumerGroupDescription
from confluent_kafka.admin._listoffsets import LatestSpec, OffsetSpec
from confluent_kafka.admin._resource import ResourceType
from confluent_kafka.admin._topic import TopicDescription
from confluent_kafka.cimpl import NewTopic
from tenacity import RetryError, stop_after_delay

from ..schemas.settings import Settings
from ..schemas.topics import Topic
from ..support.errors import TriageError
from .client import REQUEST_SECONDS, client_config, retrying, ssl_context

# Managed clusters refuse other settings, or our values for them.
_PORTABLE = {"cleanup.policy", "retention.ms", "max.message.bytes", "message.timestamp.type"}
_BAD_CONFIG = {KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG}
# Any other error is an answer, and services that imitate Kafka refuse in many ways.
_OUTAGES = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NOT_CONTROLLER,
}
_retrying_briefly = retrying.copy(
    stop=stop_after_delay(REQUEST_SECONDS - 1), retry_error_callback=None
)


class Unreachable(TriageError):
    """Unlike a refused login, this may pass."""


class Found(NamedTuple):
    """A setting of an existing topic."""

    value: str
    is_own: bool  # set on the topic, and not the cluster's default


class Admin:
    """Asks the cluster about topics and groups, and creates topics as they are declared."""

    def __init__(self, settings: Settings) -> None:
        ssl_context(settings)  # names a bad certificate file better than librdkafka does
        self._settings = settings
        self._errors: dict[int, str] = {}  # the latest of each code
        errors = self._errors
        config = client_config(settings)
        config["error_cb"] = lambda error: errors.update({error.code(): error.str()})
        self._client = AdminClient(config)

    def partition_counts(self) -> dict[str, int]:
        self._client.poll(0)
        self._errors.clear()
        deadline = time.monotonic() + REQUEST_SECONDS
        # The first try is short, so that a refused login shows at once.
        timeouts = (min(3**n, deadline - time.monotonic()) for n in count())
        try:
            return _retrying_briefly(self._count_partitions, timeouts)
        except RetryError as error:
            raise Unreachable(self._why_unreachable()) from error

    def partition_count(self, topic: Topic[Any]) -> int:
        """If it was just deleted, that with which it will be created again."""
        return self.partition_counts().get(topic.name, topic.partitions)

    def _count_partitions(self, timeouts: Iterator[float]) -> dict[str, int]:
        try:
            topics = self._client.list_topics(timeout=next(timeouts)).topics
        except KafkaException:
            self._client.poll(0)
            self._raise_if_refused()
            raise
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def topic_id(self, name: str) -> str:
        return str(retrying(self.describe, name).topic_id)

    def describe(self, topic: str) -> TopicDescription:
        asked = TopicCollection([topic])
        [described] = self._client.describe_topics(asked, request_timeout=REQUEST_SECONDS).values()
        return described.result()

    def has_members(self, group: str) -> bool:
        described = self._describe_group(group)
        return bool(described and described.members)

    def owned_partitions(self, group: str) -> set[tuple[str, int]] | None:
        """None unless the group is settled."""
        described = self._describe_group(group)
        if not described or described.state != ConsumerGroupState.STABLE:
            return None
        shares = (member.assignment.topic_partitions for member in described.members)
        return {(owned.topic, owned.partition) for share in shares for owned in share}

    def _describe_group(self, group: str) -> ConsumerGroupDescription | None:
        [described] = self._client.describe_consumer_groups(
            [group], request_timeout=REQUEST_SECONDS
        ).values()
        try:
            return described.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            return None

    def ensure(self, topics: Iterable[Topic[Any]]) -> list[str]:
        """Creates those that are missing, and returns their names. Others are left as they are."""
        existing = self.partition_counts()
        missing = {topic.name: topic for topic in topics if topic.name not in existing}
        if not missing:
            return []
        failed = self._create({topic: dict(topic.config) for topic in missing.values()})
        plainer = {
            topic: {key: value for key, value in topic.config.items() if key in _PORTABLE}
            for topic, error in failed.items()
            if error.code() in _BAD_CONFIG
        }
        failed = {t: error for t, error in failed.items() if t not in plainer}
        failed |= self._create(plainer)
        if failed:
            cause = next(iter(failed.values())).str()
            raise TriageError(
                f"can't create {', '.join(map(str, failed))} ({cause}); have them created as "
                "`crisis-triage topics` describes, and allow this user to see them"
            )
        retrying(self._ask_leaders, missing)
        return sorted(missing)

    def _create(self, configs: dict[Topic[Any], dict[str, str]]) -> dict[Topic[Any], KafkaError]:
        """With the cluster's default replication. Returns the failures."""
        if not configs:
            return {}
        wanted = [NewTopic(t.name, t.partitions, config=config) for t, config in configs.items()]
        requests = self._client.create_topics(wanted, request_timeout=3 * REQUEST_SECONDS)
        errors = {t: e.args[0] for t in configs if (e := requests[t.name].exception())}
        return {t: e for t, e in errors.items() if e.code() != KafkaError.TOPIC_ALREADY_EXISTS}

    def configs(self, topics: Collection[str]) -> dict[str, dict[str, Found]]:
        """The settings of those topics that this user may see."""
        asked = [ConfigResource(ResourceType.TOPIC, name) for name in topics]
        own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
        return {
            topic: {e.name: Found(e.value, e.source == own) for e in entries.values() if e.value}
            for topic, entries in self._granted(self._client.describe_configs, asked).items()
        }

    def configure(self, topics: Collection[str], setting: str, value: str) -> list[str]:
        """Returns the topics for which the cluster refused."""
        entry = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType.SET)
        asked = [ConfigResource(ResourceType.TOPIC, t, incremental_configs=[entry]) for t in topics]
        done = self._granted(self._client.incremental_alter_configs, asked)
        return [topic for topic in topics if topic not in done]

    def _granted(self, request: Any, resources: list[ConfigResource]) -> dict[str, Any]:
        """Each topic's answer, less those that were refused."""
        answers = request(resources, request_timeout=3 * REQUEST_SECONDS) if resources else {}
        for answer in answers.values():
            if (error := answer.exception()) and error.args[0].code() in _OUTAGES:
                raise Unreachable(f"Kafka does not answer: {error.args[0].str()}") from error
        return {r.name: answer.result() for r, answer in answers.items() if not answer.exception()}

    def _ask_leaders(self, topics: Iterable[str]) -> None:
        """Raises until each partition's leader is ready; before that, a write can go astray."""
        asked: dict[TopicPartition, OffsetSpec] = {
            TopicPartition(topic, partition.id): LatestSpec()
            for topic in topics
            for partition in self.describe(topic).partitions
        }
        for answer in self._client.list_offsets(asked, request_timeout=REQUEST_SECONDS).values():
            answer.result()

    def _raise_if_refused(self) -> None:
        brokers = self._settings.brokers
        if cause := self._errors.get(KafkaError._AUTHENTICATION):
            raise TriageError(
                f"Kafka at {brokers} refused the login; check TRIAGE_SASL_USERNAME, "
                f"TRIAGE_SASL_PASSWORD and TRIAGE_SASL_MECHANISM ({cause})"
            )
        # A broker that is restarting breaks off a handshake too, but blames no certificate.
        for cause in self._errors.values():
            if "certificate" in cause:
                raise TriageError(
                    f"TLS with Kafka at {brokers} failed; check TRIAGE_SSL_CA_FILE, the broker's "
                    f"name in its certificate, and any TRIAGE_SSL_CERT_FILE ({cause})"
                )

    def _why_unreachable(self) -> str:
        settings = self._settings
        if any(map(_accepts_connections, settings.brokers.split(","))):
            return (
                f"{settings.brokers} accepts a connection but does not answer in "
                f"{settings.protocol}; check TRIAGE_SECURITY_PROTOCOL, and that Kafka is well"
            )
        return (
            f"no Kafka answers at {settings.brokers}; "
            "start one with `crisis-triage broker`, or set TRIAGE_BROKERS"
        )


def _accepts_connections(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=1).close()
    except (OSError, OverflowError):
        return False
    return True
