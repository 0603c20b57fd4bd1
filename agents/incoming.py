"""A consumed message, free of any Kafka client's types."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class Incoming(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None
    headers: Mapping[str, bytes | None]


# Returns only once the batch's output is confirmed. An exception ends the process.
Handler = Callable[[list[Incoming]], None]
