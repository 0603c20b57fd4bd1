"""Decoding our own records from a topic."""

import logging
from collections.abc import Iterable, Iterator
from typing import TypeVar

import msgspec
from confluent_kafka import Message

log = logging.getLogger(__name__)
T = TypeVar("T")


def key_of(message: Message) -> str:
    return (message.key() or b"").decode(errors="replace")


def keyed_records(messages: Iterable[Message], record: type[T]) -> Iterator[tuple[str, T | None]]:
    return decode_records(((m.topic(), m.offset(), m.key(), m.value()) for m in messages), record)


def decode_records(
    messages: Iterable[tuple[str | None, int | None, bytes | None, bytes | None]], record: type[T]
) -> Iterator[tuple[str, T | None]]:
    """None for a tombstone. What another producer left there by mistake is logged and skipped."""
    for topic, offset, key, value in messages:
        try:
            decoded = None if value is None else msgspec.json.decode(value, type=record)
        except (msgspec.DecodeError, UnicodeDecodeError):
            log.warning("Skipped offset %s of %s: it is no %s", offset, topic, record.__name__)
        else:
            yield (key or b"").decode(errors="replace"), decoded
