"""The posts that their authors deleted, as `triage.deletions` holds them."""

from collections.abc import Iterable

from confluent_kafka import Message

from ..schemas.deleted import DeletedKeys
from ..schemas.settings import Settings
from .control import ControlTopic
from .records import key_of


class Deletions(DeletedKeys):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._topic = ControlTopic(settings, settings.topics.deletions)

    def close(self) -> None:
        self._topic.close()

    def read_all(self) -> Iterable[list[str]]:
        """Every key so far, in batches: more than are remembered, after a long stop."""
        return map(self._take, self._topic.batches_to_end())

    def refresh(self, to_end: bool = False) -> list[str]:
        """The keys that have arrived since."""
        if to_end:
            return [key for keys in self.read_all() for key in keys]
        return self._take(self._topic.poll())

    def _take(self, messages: list[Message]) -> list[str]:
        keys = [key_of(m) for m in messages if m.value() is not None]
        self.add(keys)
        return keys
