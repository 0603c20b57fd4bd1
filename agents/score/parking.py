"""Posts on `triage.deferred`, which wait there for the full model.

The topic's partitions are split into lanes by urgency, so that each can be read in order and the
likeliest pleas still go first. A parked post is a raw message, with headers that say where it
came from."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from ...alerts.wording import digest
from ...broker.admin import Admin
from ...broker.lag import LagProbe
from ...broker.reader import PartitionReader
from ...models.scores import LIKELY_ALERT, LIKELY_CRITICAL
from ...schemas.edits import edit_time
from ...schemas.records import Post
from ...schemas.settings import Settings
from ...schemas.topics import LANES, SCHEMA_ID_HEADER, UNASSIGNED, Incoming, Outgoing, Topics
from ...service.overtaking import ParkedKeys, edit_notice
from ...service.scoring import Waiting
from . import metrics
from .slices import BatchOutput

_LANE_NAMES = {str(lane).encode(): lane for lane in range(LANES)}
_MOST_READ = 100_000  # parked posts at a rebalance, for which new posts wait a second or two


def lane_of(urgency: float) -> int:
    """0 is the most urgent."""
    return (urgency <= LIKELY_CRITICAL) + (urgency <= LIKELY_ALERT)


def parked_lane(message: Incoming) -> int:
    return _LANE_NAMES.get(message.headers.get("lane") or b"", LANES - 1)


def unparked(message: Incoming) -> Incoming:
    """With the place and time that it had on its raw topic."""
    with suppress(ValueError):  # or another producer left it here
        topic, partition, offset = message.header("origin").split(":")
        arrived = int(message.header("arrived")) / 1000
        return Incoming(topic, int(partition), int(offset), arrived, *message[4:])
    return message


def read_waiting(settings: Settings, probe: LagProbe, partitions: int) -> Iterator[list[Incoming]]:
    """The latest parked posts that no worker has finished."""
    topic = settings.topics.deferred
    found = probe.offsets([(topic.name, index) for index in range(partitions)])
    waiting = {index: offsets for (_, index), offsets in found.items() if offsets.lag}
    for index, offsets in waiting.items():
        with PartitionReader(settings, topic, index) as reader:
            reader.seek(offsets.end - min(offsets.lag, _MOST_READ // len(waiting)))
            yield from reader.batches_to(offsets.end)


class Parking:
    """Makes the messages that park posts, and keeps a parked post from undoing a later version."""

    def __init__(
        self,
        topics: Topics,
        admin: Admin,
        keys: ParkedKeys,
        read_waiting: Callable[[int], Iterable[list[Incoming]]],
    ) -> None:
        """`read_waiting` is given the number of partitions, and reads the posts that wait."""
        self._read_waiting = read_waiting
        self._topics = topics
        self._admin = admin
        self._keys = keys
        self._partitions = topics.deferred.partitions

    def take_over(self) -> None:
        """An operator may have made the topic, or added to it. And edits now come to this worker
        whose posts another one parked."""
        found = self._admin.partition_counts().get(self._topics.deferred.name)
        self._partitions = found or self._partitions
        for messages in self._read_waiting(found or 0):
            self._keys.add((m.key_text, parked_lane(m), m.header("text")) for m in messages)

    def park(self, waiting: Sequence[Waiting], output: BatchOutput) -> None:
        self._send([(post, lane_of(t.urgency)) for t in waiting for post in t.posts], output)

    def note_overtaking(self, posts: Sequence[Post], output: BatchOutput) -> list[str]:
        """Takes new posts, before any of them is scored or parked. Returns its notices' keys."""
        lanes = self._keys.overtaken_lanes(posts)
        edits = (post for post in posts if post.edited_at or (post.author and post.key in lanes))
        notices = [edit_notice(post, output.arrivals.time(post)) for post in edits]
        output.send([(self._topics.deletions.message(n), n.key) for n in notices])
        now = datetime.now(UTC)
        undated = (p for p in posts if p.key in lanes and not edit_time(p.edited_at, now))
        self._send([(post, lane) for post in undated for lane in lanes[post.key]], output)
        return [notice.key for notice in notices]

    def _send(self, posts: list[tuple[Post, int]], output: BatchOutput) -> None:
        if posts:
            output.send([(self._message(*pair, output), pair[0].key) for pair in posts])
            self._keys.add((post.key, lane, digest(post.text)) for post, lane in posts)
            metrics.PARKED.inc(len(posts))

    def _message(self, post: Post, lane: int, output: BatchOutput) -> Outgoing:
        """A post that was alone in its message keeps those bytes, for a dead letter's sake.
        Within a lane, the versions of one post share a partition, and so stay in order."""
        origin, key = output.arrivals.message(post), post.key.encode()
        headers = (
            ("lane", b"%d" % lane),
            ("event", (post.event or UNASSIGNED).encode()),
            ("text", digest(post.text).encode()),
            ("origin", origin.place.encode()),
            ("arrived", b"%d" % round(origin.timestamp * 1000)),
        )
        topic = self._topics.deferred
        is_whole = output.arrivals.is_alone(post) and SCHEMA_ID_HEADER not in origin.headers
        value = origin.value if is_whole else topic.message(post).value
        first, last = (self._partitions * n // LANES for n in (lane, lane + 1))
        return Outgoing(topic, key, value, headers, first + zlib.crc32(key) % max(1, last - first))
