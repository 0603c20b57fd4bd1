"""A connector's way into Kafka: keep what matches an event, confirm it, then save the cursor."""

import logging
import time
from collections import Counter

from msgspec.structs import replace

from ..broker.admin import Admin
from ..broker.publisher import Publisher
from ..feeds.errors import Rejected
from ..feeds.items import Notice
from ..feeds.live.progress import Progress
from ..feeds.live.stream import Frame
from ..places.finder import PlaceFinder
from ..places.gazetteer import Gazetteer
from ..schemas.deleted import DeletedKeys
from ..schemas.events import Area
from ..schemas.records import Deletion, Post
from ..schemas.settings import Settings
from ..schemas.topics import Outgoing
from .runtime.dead_letters import letter
from .runtime.live_rules import LiveRules

log = logging.getLogger(__name__)
_REPORT_SECONDS = 60


class Forwarder:
    """Publishes a connector's frames to the raw topic."""

    def __init__(self, settings: Settings, progress: Progress, keep_all: bool) -> None:
        Admin(settings).ensure([settings.topics.raw[0], settings.topics.dead_letter])
        self._settings = settings
        self._topics = settings.topics
        self._finder: PlaceFinder | None = None
        self._progress = progress
        self._keep_all = keep_all
        self._publisher = Publisher(settings)
        self._rules = LiveRules(settings)
        self._deleted = DeletedKeys(settings.retention_hours)
        self._counts: Counter[str] = Counter()
        self._reported_at = time.monotonic()
        if not keep_all and not self._rules.matcher:
            log.warning("No event is open, so nothing is kept: use `events add`, or pass --all")

    def __call__(self, frames: list[Frame], cursor: int | None) -> None:
        self._rules.refresh()
        posts = [item for frame in frames for item in frame.items if isinstance(item, Post)]
        events = [] if self._keep_all else self._rules.matcher.events_of(posts, self._named_places)
        matched = dict(zip(map(id, posts), events, strict=False))
        messages = []
        for frame in frames:
            for item in frame.items:
                if isinstance(item, Notice):
                    self._counts[item.kind] += 1
                elif isinstance(item, Rejected):
                    self._counts["dead letters"] += 1
                    messages.append(self._dead_letter(frame, item))
                elif kept := self._wanted(item, matched.get(id(item))):
                    self._counts["kept"] += 1
                    messages.append(self._topics.raw[0].message(kept))
                else:
                    self._counts["of no event"] += 1
        self._publisher.publish(messages)
        if cursor:
            self._progress.save(cursor)
        self._report()

    def hashtags(self) -> list[str]:
        return self._rules.matcher.hashtags()

    def _named_places(self, asked: list[tuple[Post, Area]]) -> list[bool]:
        """The tagger is loaded only once an event's area needs it."""
        from ..service.places import load_stream_finder, named_places

        if not self._finder:
            self._finder = load_stream_finder(self._settings, Gazetteer.open(self._settings))
        self._finder.gazetteer.refresh()
        return named_places(self._finder, asked)

    def _wanted(self, item: Post | Deletion, matched: str | None) -> Post | Deletion | None:
        if self._keep_all:
            return item
        event = self._progress.event_of(item.key)
        if isinstance(item, Deletion):
            self._deleted.add([item.key])  # its post may be yet to come
            # X's may name an account, an edit or a quoted post, which only the workers can trace.
            return item if event or item.source == "x" else None
        if item.key in self._deleted:
            return None
        if not event and (event := matched):
            self._progress.keep([(item.key, event)])
        return replace(item, event=event) if event else None

    def _dead_letter(self, frame: Frame, error: Rejected) -> Outgoing:
        return letter(self._topics.dead_letter, None, frame.raw, error, "connector")

    def _report(self) -> None:
        if time.monotonic() - self._reported_at > _REPORT_SECONDS:
            log.info(
                "In the last minute: %s", ", ".join(f"{n:,} {k}" for k, n in self._counts.items())
            )
            self._counts.clear()
            self._reported_at = time.monotonic()
