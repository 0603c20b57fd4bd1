"""Control topics: compacted, one partition each, read whole and outside any group."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Generic, Self, TypeVar

import msgspec
from confluent_kafka import Message

from ..schemas.settings import Settings
from .admin import Admin
from .publisher import Outgoing
from .reader import PartitionReader
from .records import key_of, keyed_records

T = TypeVar("T")


class ControlTopic:
    def __init__(self, settings: Settings, name: str) -> None:
        Admin(settings).ensure([name])
        self._reader = PartitionReader(settings, name, 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()

    def batches_to_end(self) -> Iterator[list[Message]]:
        """All that was written before this call, and was not read yet."""
        return self._reader.batches_to(self._reader.end())

    def read_to_end(self) -> Iterator[Message]:
        return chain.from_iterable(self.batches_to_end())

    def poll(self) -> list[Message]:
        """What has arrived, without waiting."""
        return self._reader.poll(0)


class ControlTable(ControlTopic, Generic[T]):
    """The latest record of each key."""

    def __init__(
        self,
        settings: Settings,
        name: str,
        record: type[T],
        wanted: Callable[[str], bool] = lambda _: True,
    ) -> None:
        super().__init__(settings, name)
        self.rows: dict[str, T] = {}
        self._record = record
        self._wanted = wanted
        self.refresh(to_end=True)

    def refresh(self, to_end: bool = False) -> set[str]:
        """Returns the keys that changed."""
        changed = set()
        messages = self.read_to_end() if to_end else self.poll()
        for key, record in keyed_records(
            (m for m in messages if self._wanted(key_of(m))), self._record
        ):
            if record is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = record
            changed.add(key)
        return changed


def record_message(topic: str, key: str, record: object | None) -> Outgoing:
    """None removes the key from a compacted topic."""
    return Outgoing(topic, key.encode(), None if record is None else msgspec.json.encode(record))
