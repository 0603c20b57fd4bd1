"""Every topic's declaration: its name, key, record, codec and configuration."""

import hashlib
import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import uuid4

import msgspec

from .actions import Action
from .events import EventRule
from .learning import EventDecisions, EventModels, EventSuggestions, Rescoring, RescoringRequest
from .ontology import LEVELS, Level
from .records import Deletion, LabelledPost, Post, ScoredPost
from .stories import Member, Status, Story

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_MESSAGE_BYTES = 8 * 2**20  # the most that Confluent Cloud and MSK Serverless allow
NUDGE = "~compaction-"  # begins the key of a tombstone that only makes Kafka compact
UNASSIGNED = "unassigned"
LANES = 3  # of parked posts, by urgency; each has its share of the partitions
SCHEMA_ID_HEADER = "__value_schema_id"
_SLUG = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")


def event_slug(name: str) -> str:
    """Case and outer spaces aren't part of a name. Any other change adds a hash of the name,
    so that `a.b` and `a_b` stay apart with no registry to consult."""
    name = unicodedata.normalize("NFC", name).strip().lower()
    if not name:
        return UNASSIGNED
    if _SLUG.fullmatch(name):
        return name
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    stem = "-".join(re.findall(r"[a-z0-9]+", unaccented))[:48] or "event"
    return f"{stem}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


class Incoming(NamedTuple):
    """A message that was read, free of any Kafka client's types."""

    topic: str
    partition: int
    offset: int
    timestamp: float
    key: bytes | None
    value: bytes | None
    headers: Mapping[str, bytes | None]

    @property
    def place(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"

    @property
    def key_text(self) -> str:
        return (self.key or b"").decode(errors="replace")

    @property
    def framed_value(self) -> bytes | None:
        """Its value behind its schema's id, which a producer may have put in a header instead."""
        id, value = self.headers.get(SCHEMA_ID_HEADER), self.value
        return id + value if id and value else value

    @property
    def is_nudge(self) -> bool:
        return self.value is None and self.key_text.startswith(NUDGE)

    def header(self, name: str) -> str:
        return (self.headers.get(name) or b"").decode(errors="replace")


class Outgoing(NamedTuple):
    """A message to publish."""

    topic: "Topic[Any]"
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()
    partition: int = -1  # by its key


@dataclass(frozen=True)
class Topic(Generic[T]):
    """A topic that we write as JSON. Unless it is a `RecordTopic`, others write to it too, in forms
    of their own, and so it has no strict decoder that could skip a good message."""

    name: str
    config: Mapping[str, str] = field(compare=False)
    key: Callable[[T], str] = field(default=attrgetter("key"), compare=False)  # `source:id`
    partitions: int = 1
    is_ordered: bool = False  # so we write only to its first partition, however many it has

    def __str__(self) -> str:
        return self.name

    def message(self, record: T, headers: tuple[tuple[str, bytes], ...] = ()) -> Outgoing:
        return Outgoing(self, self.key(record).encode(), msgspec.json.encode(record), headers)

    def tombstone(self, key: str) -> Outgoing:
        """Removes the key from a compacted topic."""
        return Outgoing(self, key.encode(), None)


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordTopic(Topic[T]):
    """A topic of our own records, which are read back exactly as they were written."""

    record: type[T]
    holds: Callable[[str], bool] = lambda _: True  # its keys, where two records share a topic

    def read(self, messages: Iterable[Incoming]) -> Iterator[tuple[str, T | None]]:
        """Keys and records, with None for a tombstone. What another producer left here by mistake
        is logged and skipped."""
        decode = msgspec.json.Decoder(self.record).decode
        for message in messages:
            if not self.holds(key := message.key_text) or message.is_nudge:
                continue
            try:
                record = None if message.value is None else decode(_unframed(message.value))
            except (msgspec.DecodeError, UnicodeDecodeError):
                place, kind = (message.offset, message.topic), self.record.__name__
                log.warning("Skipped offset %s of %s: it is no %s", *place, kind)
            else:
                yield key, record

    def records(self, messages: Iterable[Incoming]) -> Iterator[T]:
        return (record for _, record in self.read(messages) if record)


def _unframed(value: bytes) -> bytes:
    """Under `TRIAGE_FRAME_RECORDS`, a zero and a schema's id come before the JSON."""
    return value[5:] if value[:1] == b"\0" else value


class Topics:
    """The topics of one deployment. `Settings.topics` makes it."""

    def __init__(self, prefix: str, raw: Iterable[str], partitions: int, hours: float) -> None:
        retention = round(hours * 3_600_000)
        stream = {
            "cleanup.policy": "delete",
            "retention.ms": str(retention),
            # Kafka deletes only whole segments, and would keep a quiet topic's open for a week.
            "segment.ms": str(max(retention // 8, 60_000)),
        }
        # By default a replaced or deleted record, and so its text, could stay for ever.
        table = stream | {"cleanup.policy": "compact", "max.compaction.lag.ms": "3600000"}
        expiring_table = table | {"cleanup.policy": "compact,delete"}
        large = {"max.message.bytes": str(MAX_MESSAGE_BYTES)}
        event, story = attrgetter("event"), attrgetter("story")
        self.prefix, self._stream = prefix, stream
        self._priority: dict[tuple[str, Level], RecordTopic[ScoredPost]] = {}

        # Read by `feeds.payloads.decode`. Our own producers write to the first.
        # Retention counts from a message's timestamp, which a producer may set to the post's own.
        arrivals = stream | large | {"message.timestamp.type": "LogAppendTime"}
        self.raw = [Topic[Post | Deletion](name, arrivals, partitions=partitions) for name in raw]
        # Raw messages again, read back by the scoring agent that has time for them.
        self.deferred = Topic[Post](
            f"{prefix}.deferred", stream | large, partitions=LANES * partitions
        )
        # Read by `feeds.files.labels.decode_label`.
        self.labels = Topic[LabelledPost](f"{prefix}.labels", table)
        # Keys and values as they were received.
        self.dead_letter = Topic[bytes](f"{prefix}.dead-letter", stream | large)

        self.scored = RecordTopic(f"{prefix}.scored", stream, event, partitions, record=ScoredPost)
        # An open story must not expire, so the alert agent ends stories, and Kafka does not.
        stories = table | {"delete.retention.ms": str(retention)}  # a late reader gets retractions
        self.alerts = RecordTopic(f"{prefix}.alerts", stories | large, story, record=Story)
        self.status = RecordTopic(f"{prefix}.status", table, story, record=Status)
        # A key is never used twice, even for an action that is sent again, so compaction keeps all.
        self.actions = RecordTopic(
            f"{prefix}.actions", table, lambda _: uuid4().hex, is_ordered=True, record=Action
        )
        self.members = RecordTopic(
            f"{prefix}.members", table | large, attrgetter("member"), record=Member
        )
        self.deletions = RecordTopic(f"{prefix}.deletions", expiring_table, record=Deletion)
        self.events = RecordTopic(f"{prefix}.events", table, event, record=EventRule)
        self.suggestions = RecordTopic(
            f"{prefix}.suggestions", table | large, event, record=EventSuggestions
        )
        self.models = RecordTopic(
            f"{prefix}.models", table, event, record=EventModels, holds=lambda key: "/" not in key
        )
        self.decisions = self._beside_models("decisions", EventDecisions)
        self.rescoring_requests = self._beside_models("rescore", RescoringRequest)
        self.rescorings = self._beside_models("rescoring", Rescoring)

    def _beside_models(self, name: str, record: type[T]) -> RecordTopic[T]:
        """Records under keys of their own, `<event>/<name>`, so that none overwrites another."""
        event, ending = attrgetter("event"), f"/{name}"
        return RecordTopic(
            self.models.name,
            self.models.config,
            lambda row: event(row) + ending,
            record=record,
            holds=lambda key: key.endswith(ending),
        )

    def priority(self, event: str, level: Level) -> RecordTopic[ScoredPost]:
        if not (topic := self._priority.get((event, level))):
            topic = RecordTopic(f"{self.prefix}.{event}.{level}", self._stream, record=ScoredPost)
            self._priority[event, level] = topic
        return topic

    def route(self, post: ScoredPost) -> list[Outgoing]:
        """A scored post goes to its event's topic for its level, and to the scored topic."""
        own = self.priority(post.event, post.level).message(post)
        return [own, Outgoing(self.scored, self.scored.key(post).encode(), own.value)]

    def of_event(self, event: str) -> list[Topic[Any]]:
        return [self.priority(event, level) for level in LEVELS]

    @property
    def fixed(self) -> list[Topic[Any]]:
        """All but those of named events."""
        tables = [self.labels, self.events, self.models, self.suggestions]
        tables += [self.alerts, self.status, self.actions, self.members, self.deletions]
        streams = [*self.raw, self.deferred, self.scored, self.dead_letter]
        return [*streams, *tables, *self.of_event(UNASSIGNED)]

    def priority_pattern(self, event: str | None = None, min_level: Level = Level.LOW) -> str:
        """A regular expression that Python and librdkafka read alike. Group 1 is the event."""
        prefix = self.prefix.replace(".", r"\.")
        levels = "|".join(LEVELS[min_level.rank :])
        return rf"^{prefix}\.({event or '[a-z0-9-]+'})\.({levels})$"

    def event_of(self, topic: str) -> str | None:
        match = re.match(self.priority_pattern(), topic)
        return match[1] if match else None
