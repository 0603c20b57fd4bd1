"""`crisis-triage subscribe`"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Annotated

import typer
from cachetools import LRUCache
from confluent_kafka import KafkaException
from msgspec.structs import replace

from ...alerts.corrections import corrected_post, merged
from ...alerts.incidents.one_alert import OneAlertAnIncident
from ...alerts.messages import retraction_line, update_line
from ...alerts.reading import StoryReader, holds_deleted
from ...alerts.wording import digest
from ...broker.control import ControlTopic, Deletions, replay
from ...broker.reader import Follower
from ...schemas.ontology import Level, Need
from ...schemas.parts import without_deleted_parts
from ...schemas.records import ScoredPost
from ...schemas.settings import Settings
from ...schemas.stories import Story
from ...schemas.topics import Incoming, event_slug
from ...service.labels import LabelTable
from ...support.errors import TriageError
from ..common import JsonOption
from ..terminal import print_json, print_post, print_story, printable, say

_REMEMBERED = 100_000
IsWanted = Callable[[Story | ScoredPost], bool]


def subscribe(
    event: Annotated[str | None, typer.Option(help="Only this event. All by default.")] = None,
    min_level: Annotated[Level, typer.Option(case_sensitive=False)] = Level.HIGH,
    need: Annotated[
        list[Need] | None,
        typer.Option(case_sensitive=False, help="Only posts with this need. May be repeated."),
    ] = None,
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start with what the topics already hold.")
    ] = False,
    alerts: Annotated[
        bool, typer.Option("--alerts", help="Follow stories, not every retweet of them.")
    ] = False,
    incidents: Annotated[
        bool,
        typer.Option("--incidents", help="As --alerts, less stories that only repeat an incident."),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Follow the priority topics, those of events created later included."""
    settings, slug = Settings(), event_slug(event) if event else None
    topics, alerts = settings.topics, alerts or incidents
    pattern = (
        re.escape(topics.alerts.name) + "$" if alerts else topics.priority_pattern(slug, min_level)
    )

    def is_wanted(record: Story | ScoredPost) -> bool:
        return (
            slug in (None, record.event)
            and record.reaches(min_level)
            and record.has_any(need or ())
        )

    with suppress(KeyboardInterrupt), Follower(settings, pattern, from_beginning) as follower:
        deletions = Deletions(settings)
        if alerts:
            held = chain.from_iterable(replay(settings, topics.alerts) if from_beginning else ())
            reader, once = (
                StoryReader(topics.alerts, held),
                OneAlertAnIncident() if incidents else None,
            )
            screen = _StoryScreen(reader, is_wanted, deletions, as_json, once)
        else:
            screen = _PostScreen(settings, is_wanted, deletions, as_json)
        say(f"Following {slug or 'every event'} at {min_level} and above. Ctrl-C stops.")
        while True:
            messages = follower.poll()
            deletions.refresh()
            screen.show(messages)
            sys.stdout.flush()


@dataclass
class _PostScreen:
    """Shows posts as analysts have labelled them by then."""

    settings: Settings
    is_wanted: IsWanted
    deletions: Deletions
    as_json: bool

    def __post_init__(self) -> None:
        self._labels = LabelTable()
        self._shown: LRUCache[tuple[str, str, Level], None] = LRUCache(_REMEMBERED)
        self._reader = None
        try:
            self._reader = ControlTopic(self.settings, self.settings.topics.labels)
        except (TriageError, KafkaException):  # a subscriber's user may have few rights
            say(f"{self.settings.topics.labels} can't be read, so no label is applied.")
        self._read_labels(to_end=True)

    def show(self, messages: list[Incoming]) -> None:
        # The priority topics have the scored topic's records.
        posts = list(self.settings.topics.scored.records(messages))
        self._read_labels(to_end=any(post.assessed for post in posts))  # a raise follows its label
        for post in map(self._as_labelled, posts):
            if post and self.is_wanted(post) and not self.deletions.covers(post):
                show = print_json if self.as_json else print_post
                show(without_deleted_parts(post, self.deletions))

    def _read_labels(self, to_end: bool) -> None:
        self._labels.read(self._reader.read(to_end) if self._reader else (), 0)

    def _as_labelled(self, post: ScoredPost) -> ScoredPost | None:
        """None the second time: a post that was raised, or taken in, is on two topics."""
        post = corrected_post(post, merged(self._labels.of_post(post))) if self._reader else post
        shown = post.key, digest(post.text), post.level
        if (post.assessed or post.rescored) and shown in self._shown:
            return None
        self._shown[shown] = None
        return post


@dataclass
class _StoryScreen:
    """Programs get all of a story's records. People see it again only if it alerts again, and get
    a line when analysts change it. One that was shown is followed even if it no longer fits."""

    reader: StoryReader
    is_wanted: IsWanted
    deletions: Deletions
    as_json: bool
    incidents: OneAlertAnIncident | None = None

    def __post_init__(self) -> None:
        self._shown: LRUCache[str, tuple[datetime, object]] = LRUCache(_REMEMBERED)

    def show(self, messages: list[Incoming]) -> None:
        for id, story, has_expired in self.reader.read(messages):
            is_wanted = bool(story and self.is_wanted(story))
            if self.incidents:
                is_wanted = self.incidents.lets_through(id, story if is_wanted else None)
            if story:
                self._show_story(story, is_wanted)
                continue
            was_shown = not has_expired and self._shown.pop(id, None)  # it may only have moved
            if self.as_json and not has_expired:
                print_json({"story": id, "retracted": True})
            elif was_shown:
                print(retraction_line(id))

    def _show_story(self, story: Story, is_wanted: bool) -> None:
        if story.story not in self._shown and story.moved_from in self._shown and not story.alert:
            self._shown[story.story] = story.alerted_at, story.casework
        alerted_at, casework = self._shown.get(story.story, (None, story.casework))
        has_changed = casework != story.casework
        if not (is_wanted or has_changed) or holds_deleted(story, self.deletions):
            return
        if self.as_json:
            print_json(story if is_wanted else replace(story, alert=False))
        elif is_wanted and alerted_at != story.alerted_at:
            print_story(story)
        elif has_changed:
            print(update_line(story, printable))
        self._shown[story.story] = story.alerted_at, story.casework
