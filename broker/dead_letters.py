"""Reading the dead-letter topic, and remembering how much of it has been replayed."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, Message, TopicPartition

from ..schemas.settings import Settings
from .admin import Admin
from .client import REQUEST_SECONDS, reader_config, retrying
from .reader import PartitionReader


class DeadLetters:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._topic = settings.topics.dead_letter
        self._partitions = Admin(settings).partition_counts().get(self._topic, 0)
        self._group = Consumer(reader_config(settings) | {"group.id": f"{settings.prefix}.replay"})

    def close(self) -> None:
        self._group.close()

    def batches(self, replayed_too: bool = False) -> Iterator[list[Message]]:
        """Only letters that are there now: a replayed one may come straight back."""
        for index in range(self._partitions):
            asked = [TopicPartition(self._topic, index)]
            [place] = retrying(lambda asked=asked: self._group.committed(asked, REQUEST_SECONDS))
            with closing(PartitionReader(self._settings, self._topic, index)) as reader:
                end = reader.end()
                reader.seek(0 if replayed_too else max(0, place.offset))
                for messages in reader.batches_to(end):
                    if earlier := [m for m in messages if (m.offset() or 0) < end]:
                        yield earlier

    def mark_replayed(self, last: Message) -> None:
        retrying(lambda: self._group.commit(message=last, asynchronous=False))
