"""A consumed message, free of any Kafka client's types."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from ..schemas.records import ScoredPost

log = logging.getLogger(__name__)
_SCORED_POST = msgspec.json.Decoder(ScoredPost)


class Incoming(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None
    headers: Mapping[str, bytes | None]

    @classmethod
    def from_message(cls, m: Any) -> "Incoming":
        """From one of confluent-kafka's."""
        time, headers = m.timestamp()[1] / 1000, dict(m.headers() or ())
        return cls(m.topic(), m.partition(), m.offset(), time, m.key(), m.value(), headers)


def scored_posts(messages: Iterable[Incoming]) -> Iterator[ScoredPost]:
    """Only scoring workers write to `triage.scored`, so anything else there is a stray."""
    for message in messages:
        try:
            yield _SCORED_POST.decode(message.value or b"")
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("Skipped offset %d of %s: %s", message.offset, message.topic, error)
