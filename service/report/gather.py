"""Making a report from what Kafka holds now. The command and the console both come here."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain

from ...broker.admin import Admin
from ...broker.control import Deletions, replay
from ...broker.lag import LagProbe
from ...places.gazetteer import Gazetteer
from ...schemas.settings import Settings
from ...schemas.topics import RecordTopic
from ..casework import Casework
from ..event_record import EventRecord, topic_messages
from .document import Document
from .layout import laid_out
from .period import Period
from .situation import Backlog, Situation
from .volume import PostCounter, Sighting

_BEHIND_SECONDS = 10


def situation_report(
    settings: Settings, event: str, since: str | None = None, zone: str | None = None
) -> Document:
    """Deletions and casework are read last, so that they are as fresh as they can be."""
    period = Period.parse(since, zone, datetime.now(UTC))
    topics, counts = settings.topics, Admin(settings).partition_counts()
    backlogs = [*_backlogs(settings, counts)]
    record = EventRecord(topics, event)
    with closing(Deletions(settings)) as deleted:
        posts = PostCounter(deleted)
        for topic in topics.of_event(event):
            sightings = RecordTopic(topic.name, {}, record=Sighting)
            posts.add(sightings.records(topic_messages(settings, topic, counts)))
        record.add_stories(chain.from_iterable(replay(settings, topics.alerts)))
        with closing(Casework.from_settings(settings)) as casework:
            record.check_exists(casework, counts)
            deleted.refresh(to_end=True)
            volume = posts.volume(period)
            situation = Situation.of(
                event,
                record,
                period,
                casework,
                deleted,
                volume,
                backlogs,
                lambda: Gazetteer.open(settings).wait(),
            )
    return laid_out(situation)


def _backlogs(settings: Settings, counts: Mapping[str, int]) -> Iterator[Backlog]:
    """While a worker is down or behind, a report with no pleas must not pass for good news."""
    topics = settings.topics
    inputs = {"score": [*topics.raw, topics.deferred], "alert": [topics.scored]}
    for role, own in inputs.items():
        partitions = [(one.name, n) for one in own for n in range(counts.get(one.name, 0))]
        with closing(LagProbe(settings, f"{settings.prefix}.{role}")) as probe:
            since = probe.first_waiting(partitions)
            if since and since < time.time() - _BEHIND_SECONDS:
                waiting = probe.by_topic(partitions).total()
                yield Backlog(role, waiting, datetime.fromtimestamp(since, UTC))
