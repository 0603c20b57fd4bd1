"""A batch of raw messages, sorted into what each thing in it needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from ..feeds.errors import Rejected
from ..feeds.items import Notice
from ..feeds.matching import EventMatcher
from ..feeds.payloads import decode
from ..schemas.records import Deletion, Post
from ..schemas.topics import event_slug
from .incoming import Incoming


@dataclass
class Arrivals:
    posts: list[Post] = field(default_factory=list)  # each with its event's slug
    deletions: list[Deletion] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    rejects: list[tuple[Incoming, Rejected]] = field(default_factory=list)

    @classmethod
    def from_batch(
        cls, batch: list[Incoming], topic_events: Mapping[str, str | None], matcher: EventMatcher
    ) -> "Arrivals":
        arrivals = cls()
        for message in batch:
            items = decode(message.value)
            header = (message.headers.get("event") or b"").decode(errors="replace")
            for post in (item for item in items if isinstance(item, Post)):
                names = (header, post.event, topic_events[message.topic])
                name = next((n for n in names if n and n.strip()), None) or matcher.event_of(post)
                arrivals.posts.append(replace(post, event=event_slug(name or "")))
            arrivals.deletions += [item for item in items if isinstance(item, Deletion)]
            arrivals.notices += [item for item in items if isinstance(item, Notice)]
            if errors := [item for item in items if isinstance(item, Rejected)]:
                arrivals.rejects.append((message, errors[0]))
        return arrivals
