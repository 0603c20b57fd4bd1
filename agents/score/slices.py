"""Scoring a batch a slice at a time, since one message can hold minutes of work.

Each slice is published as soon as it is scored. So a plea does not wait for the long posts that
came with it, and only a few slices' records are in memory at once."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...broker.publisher import Delivery, Publisher
from ...feeds.errors import Reason, Rejected
from ...feeds.items import Item
from ...schemas.records import Identified, Post, ScoredPost
from ...schemas.topics import Incoming, Outgoing
from ...support.text import spans
from . import metrics

_POSTS, _CHARACTERS = 512, 100_000  # in a slice
_LONG_POST = 2000  # characters
_UNCONFIRMED_BYTES = 4_000_000


def slices(posts: Sequence[Post]) -> Iterator[list[Post]]:
    """Long posts come last. Versions of one post stay in their order."""
    long = {post.key for post in posts if len(post.text) > _LONG_POST}
    for is_long in (False, True):
        group = [post for post in posts if (post.key in long) == is_long]
        yield from (group[s] for s in spans([post.text for post in group], _POSTS, _CHARACTERS))


class Arrivals:
    """The message that each post of a batch came in; for a repeated key, the last."""

    def __init__(self) -> None:
        self.changed: set[str] = set()  # keys that came again with another post, or version
        self._posts: dict[str, Post] = {}
        self._messages: dict[str, Incoming] = {}
        self._items: Counter[int] = Counter()  # of each message

    def add(self, contents: Sequence[tuple[Incoming, Item]]) -> None:
        self._items.update(id(message) for message, _ in contents)
        for message, item in contents:
            if isinstance(item, Post):
                if self._posts.setdefault(key := item.key, item) != item:
                    self.changed.add(key)
                self._messages[key] = message

    def message(self, post: Identified) -> Incoming:
        return self._messages[post.key]

    def time(self, post: Identified) -> float:
        return self._messages[post.key].timestamp

    def is_alone(self, post: Post) -> bool:
        """Whether its message holds just this post."""
        return post.key not in self.changed and self._items[id(self.message(post))] == 1


class _Sent(NamedTuple):
    delivery: Delivery
    messages: list[tuple[Outgoing, str]]
    records: Sequence[ScoredPost]
    size: int


class BatchOutput:
    """Sends messages as soon as they are made, and notes the posts that failed."""

    def __init__(self, publisher: Publisher) -> None:
        self.arrivals = Arrivals()
        self.failed: dict[str, Rejected] = {}  # by key
        self._publisher = publisher
        self._unconfirmed: deque[_Sent] = deque()

    def send(
        self, messages: list[tuple[Outgoing, str]], records: Sequence[ScoredPost] = ()
    ) -> None:
        """Each message comes with the key of its post or deletion."""
        if messages:
            delivery = self._publisher.send(message for message, _ in messages)
            size = sum(len(message.value or b"") for message, _ in messages)
            self._unconfirmed.append(_Sent(delivery, messages, records, size))
        while self._unconfirmed and (
            self._unconfirmed[0].delivery.is_reported()
            or sum(sent.size for sent in self._unconfirmed) > _UNCONFIRMED_BYTES
        ):
            self._confirm_first()

    def confirm(self) -> None:
        while self._unconfirmed:
            self._confirm_first()

    def _confirm_first(self) -> None:
        delivery, messages, records, _ = self._unconfirmed.popleft()
        failures = self._publisher.confirm(delivery)
        key_of = dict(messages) if failures else {}
        refused = {key_of[f.message]: Rejected(Reason.REFUSED, str(f)) for f in failures}
        self.failed |= refused
        records = [record for record in records if record.key not in refused]
        metrics.count_posts(records, map(self.arrivals.time, records))
