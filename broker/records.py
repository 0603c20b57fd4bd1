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
    """None for a tombstone. What another producer left there by mistake is logged and skipped."""
    for message in messages:
        try:
            value = message.value()
            yield (
                key_of(message),
                None if value is None else msgspec.json.decode(value, type=record),
            )
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("Skipped offset %s of %s: %s", message.offset(), message.topic(), error)
