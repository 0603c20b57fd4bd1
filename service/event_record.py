"""Gathering all that Kafka holds of one event. Posts and stories wait in a temporary file; only
labels and actions are held in memory."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from ..alerts.corrections import uncorrected_post
from ..alerts.versions import latest_versions
from ..alerts.wording import is_retweet
from ..broker.admin import Admin
from ..broker.control import Deletions, replay
from ..broker.partitions import partition_of
from ..broker.reader import PartitionReader
from ..schemas.deleted import DeletedKeys
from ..schemas.ontology import Level
from ..schemas.parts import (
    story_without_deleted_parts,
    without_deleted_parts,
    without_deleted_quote,
)
from ..schemas.records import ScoredPost
from ..schemas.settings import Settings
from ..schemas.stories import Story
from ..schemas.topics import Incoming, Topic, Topics
from ..support.errors import TriageError
from .casework import Casework
from .export import Row, label_row, post_row, story_row

_SCHEMA = """
    PRAGMA secure_delete = ON;
    PRAGMA journal_mode = OFF;
    CREATE TABLE stories (id TEXT PRIMARY KEY, at REAL, json BLOB);
    CREATE TABLE members (id TEXT PRIMARY KEY, key TEXT, story TEXT, json BLOB);
    CREATE INDEX members_by_key ON members (key);
    CREATE TABLE posts (key TEXT, at REAL, priority REAL, json BLOB);
    CREATE INDEX posts_by_key ON posts (key, at);
"""
_POST, _STORY = msgspec.json.Decoder(ScoredPost), msgspec.json.Decoder(Story)


def event_rows(settings: Settings, event: str, stories_only: bool = False) -> Iterator[Row]:
    """Reads Kafka before it returns, so that a failure leaves no half-written file."""
    topics, counts = settings.topics, Admin(settings).partition_counts()
    record = EventRecord(topics, event)
    record.add_stories(chain.from_iterable(replay(settings, topics.alerts)))
    if not stories_only:
        record.add_members(chain.from_iterable(replay(settings, topics.members)))
        for topic in topics.of_event(event):
            record.add_posts(topic_messages(settings, topic, counts))
        record.add_posts(_rescored_messages(settings, event, counts))
    with closing(Casework.from_settings(settings)) as casework:
        record.check_exists(casework, counts)
    deleted = Deletions(settings)
    return (record.story_rows if stories_only else record.rows)(casework, deleted)


def topic_messages(
    settings: Settings, topic: Topic[Any], partition_counts: Mapping[str, int]
) -> Iterator[Incoming]:
    for partition in range(partition_counts.get(topic.name, 0)):
        with PartitionReader(settings, topic, partition) as reader:
            yield from chain.from_iterable(reader.batches_to(reader.end()))


def _rescored_messages(
    settings: Settings, event: str, partition_counts: Mapping[str, int]
) -> Iterator[Incoming]:
    """Most of them are on no priority topic."""
    topic, key = settings.topics.scored, event.encode()
    if count := partition_counts.get(topic.name):
        with PartitionReader(settings, topic, partition_of(event, count)) as reader:
            messages = chain.from_iterable(reader.batches_to(reader.end()))
            yield from (m for m in messages if m.key == key and is_rescored(m))


def is_rescored(message: Incoming) -> bool:
    """Without decoding it. Within a text, JSON escapes the quotes."""
    return b'"rescored":' in (message.value or b"")


class HeldPost(NamedTuple):
    """A post's latest version, as the model last scored it."""

    post: ScoredPost
    story: Story | None
    highest: Level  # that it or its story has had in this event


class EventRecord:
    """One event's stories and posts."""

    def __init__(self, topics: Topics, event: str) -> None:
        self._topics = topics
        self._event = event
        self._db = sqlite3.connect("", check_same_thread=False)  # a file that goes with it
        self._db.executescript(_SCHEMA)

    def check_exists(self, casework: Casework, topic_names: Iterable[str]) -> None:
        event, has_stories = self._event, self._db.execute("SELECT 1 FROM stories").fetchone()
        is_known = event in casework.rules or event in map(self._topics.event_of, topic_names)
        if not (is_known or has_stories or casework.labels.of_event(event)):
            raise TriageError(f"there is no event {event}")

    def add_stories(self, messages: Iterable[Incoming]) -> None:
        for id, story in self._topics.alerts.read(messages):
            if not story:
                self._db.execute("DELETE FROM stories WHERE id = ?", [id])
            elif story.event == self._event:
                row = [id, story.first_seen.timestamp(), msgspec.json.encode(story)]
                self._db.execute("REPLACE INTO stories VALUES (?, ?, ?)", row)

    def add_members(self, messages: Iterable[Incoming]) -> None:
        """They say which story a post is in. An open story's posts outlive the priority topics."""
        for id, member in self._topics.members.read(messages):
            if not (member and member.post) or member.is_withdrawn:
                self._db.execute("DELETE FROM members WHERE id = ?", [id])
            elif member.event == self._event:
                row = [id, member.key, member.story, msgspec.json.encode(member.post)]
                self._db.execute("REPLACE INTO members VALUES (?, ?, ?, ?)", row)

    def add_posts(self, messages: Iterable[Incoming]) -> None:
        self.add_records(self._topics.scored.records(messages))

    def add_records(self, posts: Iterable[ScoredPost]) -> None:
        rows = ((p.key, _written_at(p), p.priority, msgspec.json.encode(p)) for p in posts)
        self._db.executemany("INSERT INTO posts VALUES (?, ?, ?, ?)", rows)

    def _add_members_posts(self) -> None:
        only_members = "SELECT json FROM members WHERE key NOT IN (SELECT key FROM posts)"
        self.add_records(
            _POST.decode(json) for (json,) in self._db.execute(only_members).fetchall()
        )

    def keys_by_urgency(self, most: int | None = None) -> list[str]:
        """All posts in stories, and then `most` of the rest."""
        self._add_members_posts()
        query = """SELECT key FROM posts GROUP BY key HAVING key IN (SELECT key FROM members) = ?
                   ORDER BY MAX(priority) DESC, MIN(at) DESC LIMIT ?"""
        parts = [True, -1], [False, most or -1]
        return [key for values in parts for (key,) in self._db.execute(query, values)]

    def post_keys(self) -> Iterator[str]:
        return (key for (key,) in self._db.execute("SELECT DISTINCT key FROM posts"))

    def original_texts(self, keys: Iterable[str]) -> Iterator[str]:
        """All that the posts under these keys have said, unless they are retweets."""
        for key in keys:
            for (json,) in self._db.execute("SELECT json FROM posts WHERE key = ?", [key]):
                if not is_retweet(post := _POST.decode(json)):
                    yield post.text

    def current(self, key: str, deleted: DeletedKeys) -> list[HeldPost]:
        """What deletions leave of the distinct posts under a key. One that was delivered again,
        edited, raised or rescored has several records."""
        found = self._db.execute("SELECT json FROM posts WHERE key = ? ORDER BY at, rowid", [key])
        records = [without_deleted_parts(_POST.decode(json), deleted) for (json,) in found]
        levels: dict[str, list[Level]] = defaultdict(list)
        for record in records:
            levels[record.text].append(record.level)
            if record.rescored and not record.rescored.is_taken_in:
                levels[record.text].append(record.rescored.highest)
        held = []
        for post in latest_versions(records):
            if not deleted.covers(post):
                story, had = self._story_of(post, deleted), levels[post.text]
                had += [story.alerted_level or story.level] if story else []
                held.append(HeldPost(uncorrected_post(post), story, max(had, key=lambda x: x.rank)))
        return held

    def rows(self, casework: Casework, deleted: DeletedKeys) -> Iterator[Row]:
        """Stories, then posts, each oldest first; then the labels of posts that are gone."""
        yield from self.story_rows(casework, deleted)
        self._add_members_posts()
        keys = "SELECT key, MIN(at) AS first FROM posts GROUP BY key ORDER BY first, key"
        for key, _ in self._db.execute(keys):
            for post, story, _ in self.current(key, deleted):
                yield post_row(post, casework, story and casework.story(story))
        for label in casework.labels.of_event(self._event):
            has_post = self._db.execute("SELECT 1 FROM posts WHERE key = ?", [label.key]).fetchone()
            if not has_post and not deleted.covers(label):
                yield label_row(without_deleted_quote(label, deleted))

    def story_rows(self, casework: Casework, deleted: DeletedKeys) -> Iterator[Row]:
        return (story_row(story, casework) for story in self.stories(deleted))

    def stories(
        self, deleted: DeletedKeys, left_out: Callable[[Story], object] = lambda _: None
    ) -> Iterator[Story]:
        """Oldest first, with nothing that was deleted. A story that shows a deleted post is
        `left_out`, until the alert agent retracts it or finds it another."""
        for (json,) in self._db.execute("SELECT json FROM stories ORDER BY at, id"):
            if deleted.covers((story := _STORY.decode(json)).post):
                left_out(story)
            else:
                yield story_without_deleted_parts(story, deleted)

    def _story_of(self, post: ScoredPost, deleted: DeletedKeys) -> Story | None:
        query = (
            "SELECT members.json, stories.json FROM members "
            "JOIN stories ON stories.id = members.story WHERE key = ?"
        )
        found = self._db.execute(query, [post.key])
        texts = ((without_deleted_quote(_POST.decode(one), deleted).text, s) for one, s in found)
        stories = (story for text, story in texts if text == post.text)
        return next(map(_STORY.decode, stories), None)


def _written_at(post: ScoredPost) -> float:
    return max(post.scored_at, post.rescored.at if post.rescored else post.scored_at).timestamp()
