"""The posts that their authors deleted, as `triage.deletions` holds them."""

from collections import OrderedDict
from collections.abc import Iterable

from confluent_kafka import Message

from ..schemas.settings import Settings
from .control import ControlTopic

_REMEMBERED = 200_000


class Deletions:
    """Remembers the latest, so that a post that arrives after its own deletion is known too."""

    def __init__(self, settings: Settings) -> None:
        self._keys: OrderedDict[str, None] = OrderedDict()
        self._topic = ControlTopic(settings, settings.topics.deletions)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def read_all(self) -> Iterable[list[str]]:
        """Every key so far, in batches: more than are remembered, after a long stop."""
        return map(self._take, self._topic.batches_to_end())

    def refresh(self) -> list[str]:
        """The keys that have arrived since."""
        return self._take(self._topic.poll())

    def add(self, keys: Iterable[str]) -> None:
        self._keys.update(dict.fromkeys(keys))
        while len(self._keys) > _REMEMBERED:
            self._keys.popitem(last=False)

    def _take(self, messages: list[Message]) -> list[str]:
        keys = [
            (m.key() or b"").decode(errors="replace") for m in messages if m.value() is not None
        ]
        self.add(keys)
        return keys
