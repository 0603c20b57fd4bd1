"""All that analysts have said and done, as Kafka holds it, and the messages that change a label."""

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple, Self

from msgspec import UNSET
from msgspec.structs import asdict, replace

from ..alerts.corrections import corrected, corrected_post, merged
from ..alerts.handling import ActionLog
from ..broker.control import ControlTopic
from ..schemas.events import EventRule
from ..schemas.learning import Suggestion
from ..schemas.ontology import Level
from ..schemas.records import Correction, LabelledPost, ScoredPost
from ..schemas.settings import Settings
from ..schemas.stories import Story
from ..schemas.topics import Incoming, Outgoing, Topic, Topics
from ..support.terms import Terms
from .events import read_rules
from .labels import LabelTable


class Changes(NamedTuple):
    """What a refresh brought."""

    subjects: set[str]  # stories and posts with new actions
    labels: set[str]  # the keys of posts whose label changed or was withdrawn
    events: set[str]


class Casework:
    """Labels, the log of actions, and events' settings. It is not safe to share between threads."""

    def __init__(self, topics: Topics, open_topic: Callable[[Topic[Any]], ControlTopic]) -> None:
        self.labels = LabelTable()
        self.actions = ActionLog(topics)
        self.rules: dict[str, EventRule] = {}
        self.replaced_rules: dict[str, EventRule | None] = {}  # the one before each of those
        self._topics = topics
        self._watchlists: dict[str, Terms] = {}
        self._readers = [
            open_topic(topic)
            for topic in (topics.status, topics.actions, topics.labels, topics.events)
        ]
        self.refresh(to_end=True)

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        return cls(settings.topics, partial(ControlTopic, settings))

    def close(self) -> None:
        for reader in self._readers:
            reader.close()

    def refresh(self, to_end: bool = False) -> Changes:
        return self.apply(self.fetch(to_end))

    def fetch(self, to_end: bool = False) -> list[list[Incoming]]:
        """The half of `refresh` that may wait for Kafka. It changes nothing that others read."""
        return [list(reader.read(to_end)) for reader in self._readers]

    def apply(self, fetched: list[list[Incoming]]) -> Changes:
        statuses, actions, labels, events = fetched
        keys, _ = self.labels.read(labels, time.time())
        return Changes(self.actions.read(actions, statuses), set(keys), self._take_rules(events))

    def _take_rules(self, messages: Iterable[Incoming]) -> set[str]:
        changed = set()
        for event, rule in read_rules(self._topics, messages):
            changed.add(event)
            self.replaced_rules[event] = self.rules.pop(event, None)
            self._watchlists.pop(event, None)
            if rule:
                self.rules[event], self._watchlists[event] = rule, Terms(rule.watchlist)
        return changed

    def story(self, story: Story) -> Story:
        """As everyone is to see it now."""
        return corrected(story, self.labels_of(story), self.actions.handling(story.story))

    def post(self, post: ScoredPost) -> ScoredPost:
        return corrected_post(post, merged(self.labels_of(post)))

    def label(self, key: str) -> LabelledPost | None:
        return self.labels.get(key)

    def label_erasure(self, key: str) -> list[Outgoing]:
        return [self._topics.labels.tombstone(held) for held in self.labels.held_as(key)]

    def watched(self, post: ScoredPost) -> list[str]:
        """The terms of its event's watchlist that it has."""
        watchlist = self._watchlists.get(post.event)
        return watchlist.found_in(post.text) if watchlist else []

    def labels_of(self, subject: Story | ScoredPost | Suggestion) -> list[LabelledPost]:
        """Oldest first."""
        if not isinstance(subject, Story):
            return self.labels.of_post(subject)
        own = (label.key for label in self.labels.of_post(subject.post))
        return self.labels.oldest_first([*subject.labelled, *own])

    def relabel(
        self, subject: Story | ScoredPost | Suggestion, label: Correction, now: datetime
    ) -> list[Outgoing]:
        """Makes this the whole of what analysts say of it. An empty one withdraws its label."""
        post = subject.post if isinstance(subject, Story) else subject
        earlier = self.labels_of(subject)
        # A story keeps one label, or its posts would teach different things.
        gone = [old.key for old in earlier if old.key != post.key or not label]
        messages = [message for key in gone for message in self.label_erasure(key)]
        if label:
            said: dict[str, Any] = {
                "id": post.id,
                "source": post.source,
                "text": post.text,
                "event": post.event,
            }
            said["retweet_of"] = None if isinstance(post, Suggestion) else post.retweet_of
            messages.insert(0, self._topics.labels.message(LabelledPost(**said, **asdict(label))))
        if not isinstance(subject, Suggestion):
            messages += self._raise(subject, label, now)
        return messages

    def _raise(
        self, subject: Story | ScoredPost, label: Correction, now: datetime
    ) -> list[Outgoing]:
        """A raised post goes to its new priority topic, and to the alert agent. Back up to a level
        that it had before, it is no news to either."""
        if isinstance(subject, Story):
            post, had = subject.post, [subject.alerted_level, self.story(subject).level]
        else:
            post, had = subject, [self.post(subject).level]
        had += [(subject.assessed or subject).level, Level.MEDIUM]
        if not label.priority or any(level and level.rank >= label.priority.rank for level in had):
            return []
        raised = replace(corrected_post(post, label), scored_at=now, rescored=UNSET)
        return self._topics.route(raised)
