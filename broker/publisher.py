"""Publishing that returns only when Kafka has confirmed every message."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Producer

from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from .client import client_config

MAX_MESSAGE_BYTES = 10_000_000


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()


class DeliveryError(TriageError):
    """Kafka did not take a message, and the client's own retries are spent."""


class Publisher:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer

    @classmethod
    def from_settings(cls, settings: Settings) -> "Publisher":
        config = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # agrees with Java's and aiokafka's
            "compression.type": "lz4",
            "message.max.bytes": MAX_MESSAGE_BYTES,
            "batch.size": 500_000,
            "delivery.timeout.ms": 120_000,
        }
        return cls(Producer(client_config(settings) | config))

    def publish(self, messages: Iterable[Outgoing]) -> int:
        """Returns how many messages there were."""
        failures: list[str] = []

        def on_delivery(error: KafkaError | None, message: Any) -> None:
            if error:
                failures.append(f"{message.topic()}: {error.str()}")

        count = 0
        try:
            for message in messages:
                self._queue(message, on_delivery)
                count += 1
        except TriageError:
            self._flush()  # what a file held before it broke off still goes out
            raise
        self._flush()
        if failures:
            raise DeliveryError(f"Kafka did not take {len(failures)} messages ({failures[0]})")
        return count

    def _flush(self) -> None:
        while self._producer.flush(0.5):  # in slices, so that signals are handled
            pass

    def _queue(self, message: Outgoing, on_delivery: Any) -> None:
        topic, key, value, headers = message
        while True:
            try:
                return self._producer.produce(
                    topic, value, key, headers=list(headers), on_delivery=on_delivery
                )
            except BufferError:
                self._producer.poll(0.1)
            except KafkaException as error:
                raise DeliveryError(f"can't send to {topic}: {error.args[0].str()}") from error
