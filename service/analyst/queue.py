"""Every event's stories and recent posts, in memory, kept as analysts have corrected them."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import msgspec

from ...alerts.position import BASES
from ...places.gazetteer import Gazetteer
from ...schemas.deleted import on_covered, original_key
from ...schemas.events import Area
from ...schemas.learning import Suggestion
from ...schemas.ontology import Level
from ...schemas.parts import post_of_part, story_without_deleted_parts, without_deleted_parts
from ...schemas.records import ANALYST, LabelledPost, ScoredPost
from ...schemas.stories import Story
from ...schemas.topics import UNASSIGNED
from ..casework import Casework, Changes
from ..map.area import lies_outside
from .filters import in_incident, tag_bits
from .rows import UNSCORED, Row, Subject, stand_in
from .search import indexed_words, phrase_query
from .volume import Volume

MAX_POSTS, MAX_POST_BYTES = 50_000, 100_000_000  # stories are not counted
# A story that alerted just before a console stopped may not have reached its pages.
_RESTART_SECONDS = 10
_IN_USE_SECONDS = 600
_DECODERS = [msgspec.json.Decoder(ScoredPost), msgspec.json.Decoder(Story)]
# `rows` is narrow, so that filters can scan it. A post is not listed while a story stands for it.
# Posts of two events may share an id. `known_to` is the analyst whose own action made a row new.
# A story that rescoring brings back or moves is noticed in its list again, but not announced again.
# `is_grouped` is false for most stories that stand alone, which listings then need not look up.
_SCHEMA = """
    CREATE TABLE rows (
        number INTEGER PRIMARY KEY, id TEXT, event TEXT, key TEXT, original TEXT, is_story,
        incident TEXT, repeats, is_grouped,
        is_listed, is_queued, is_plea, is_verified, is_watched, is_labelled, may_be_listed, rank,
        urgency REAL, state, holder, tags, category, alerted_at REAL, noticed_at REAL, known_to,
        changed_at REAL, words_hash, bytes, is_outside, lat REAL, lon REAL, basis,
        announced_at REAL, moved_from TEXT,
        UNIQUE (id, event)
    );
    CREATE TABLE subjects (number INTEGER PRIMARY KEY, encoded BLOB);
    CREATE TABLE stands_for (number, key TEXT, PRIMARY KEY (number, key)) WITHOUT ROWID;
    CREATE TABLE removed_stories (
        id TEXT PRIMARY KEY, alerted_at, noticed_at, announced_at, known_to, is_plea, is_queued
    );
    CREATE TABLE in_use (id TEXT PRIMARY KEY, at REAL);
    CREATE VIRTUAL TABLE words USING fts5(text, author, tokenize = ascii, columnsize = 0);
    CREATE INDEX queued ON rows (event, urgency, id, is_queued, rank, tags, is_grouped)
        WHERE is_queued = 1;
    CREATE INDEX by_incident
        ON rows (incident, urgency, id, event, is_queued, rank, tags, is_grouped)
        WHERE is_grouped = 1;
    CREATE INDEX by_notice ON rows (noticed_at);
    CREATE INDEX by_key ON rows (key);
    CREATE INDEX by_original ON rows (original) WHERE original IS NOT NULL;
    CREATE INDEX by_category ON rows (category, event) WHERE category IS NOT NULL;
    CREATE INDEX stories_by_key ON stands_for (key);
    CREATE TRIGGER remove_row AFTER DELETE ON rows BEGIN
        DELETE FROM subjects WHERE number = old.number;
        DELETE FROM words WHERE rowid = old.number;
        DELETE FROM stands_for WHERE number = old.number;
        REPLACE INTO removed_stories
        SELECT old.id, old.alerted_at, old.noticed_at, old.announced_at, old.known_to, old.is_plea,
            old.is_queued WHERE old.is_story;
    END;
    CREATE TRIGGER mark_grouped AFTER INSERT ON rows WHEN new.is_story BEGIN
        UPDATE rows SET is_grouped = 1
        WHERE id = new.incident AND event = new.event AND NOT is_grouped
        AND EXISTS (SELECT 1 FROM rows WHERE is_grouped = 1 AND incident = new.incident);
    END;
    CREATE TRIGGER hide_post AFTER INSERT ON stands_for BEGIN
        UPDATE rows SET is_listed = 0
        WHERE id = new.key AND event = (SELECT event FROM rows WHERE number = new.number);
    END;
    CREATE TRIGGER show_post AFTER DELETE ON stands_for BEGIN
        UPDATE rows SET is_listed = may_be_listed
        WHERE id = old.key AND NOT EXISTS (
            SELECT 1 FROM stands_for JOIN rows AS story USING (number)
            WHERE stands_for.key = old.key AND story.event = rows.event
        );
    END;
"""
_STORIES_FOR_KEY = "FROM stands_for JOIN rows USING (number) WHERE stands_for.key = ?"
_MAY_GO = "NOT is_story AND NOT is_labelled"


class _Held(NamedTuple):
    """What is remembered of a row's last version."""

    alerted_at: float | None = None
    noticed_at: float = 0
    announced_at: float = 0
    known_to: str | None = None
    is_plea: bool = False
    is_queued: bool = False
    number: int | None = None
    words_hash: int | None = None


_HELD = f"SELECT {', '.join(_Held._fields)} FROM rows WHERE id = ? AND event = ?"
_REMOVED = f"SELECT {', '.join(_Held._fields[:-2])} FROM removed_stories WHERE id = ?"


class Queue:
    """Holds the rows. `listing.py` asks its questions of `db`. It is for one thread at a time."""

    def __init__(
        self,
        casework: Casework,
        clock: Callable[[], float] = time.time,
        gazetteer: Gazetteer | None = None,
    ) -> None:
        self.casework = casework
        self.volume = Volume()
        self.events: set[str] = set()
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.executescript(_SCHEMA)
        self.clock, self._now = clock, 0.0
        self._watchlists = {event: rule.watchlist for event, rule in casework.rules.items()}
        self._gazetteer = gazetteer or Gazetteer([])  # it knows how far a region reaches
        self._areas = self._current_areas()
        self._unindexed: dict[int, tuple[str, str]] = {}
        self._bytes_since_trim = 0

    def now(self) -> float:
        """It always advances, so whatever a page was not shown was noticed after it asked."""
        self._now = max(self.clock(), self._now + 1e-5)
        return self._now

    def put_stories(
        self, stories: Iterable[tuple[str, Story | None]], is_start: bool = False
    ) -> None:
        with self._batch():
            for id, story in stories:
                if not story:
                    self.db.execute("DELETE FROM rows WHERE id = ?", [id])
                    continue
                alerted_at, now = story.alerted_at.timestamp(), self.now()
                self._put(story, min(now, alerted_at + _RESTART_SECONDS) if is_start else now)

    def put_posts(self, posts: Iterable[ScoredPost]) -> None:
        with self._batch():
            for post in posts:
                held = self._held(post.key, post.event)
                if post.rescored and self._is_edited_since(post, held):
                    continue
                if post.has_left:
                    self.db.execute("DELETE FROM rows WHERE number = ?", [held.number])
                    continue
                if held.alerted_at != post.scored_at.timestamp():
                    self.volume.add(post)
                if not (held.number and post.model == ANALYST):  # the label says all that is new
                    self._put(post, self.now(), held)
        if self._bytes_since_trim > MAX_POST_BYTES // 10:
            self._trim()

    def _is_edited_since(self, post: ScoredPost, held: _Held) -> bool:
        is_later = (held.alerted_at or 0) > post.scored_at.timestamp()
        return (
            is_later and bool(row := self.row(post.key, post.event)) and row.post.text != post.text
        )

    def put_stand_ins(self, posts: Iterable[Suggestion | LabelledPost]) -> None:
        """For those that are not among the recent posts, so that they can be labelled."""
        with self._batch():
            for post in posts:
                if not self._held(post.key, post.event).number:
                    now = self.now()
                    self._put(stand_in(post, datetime.fromtimestamp(now, UTC)), now)

    def apply(self, changes: Changes) -> None:
        """Makes again the rows that new actions, labels and watchlists bear on."""
        keys = changes.subjects | changes.labels
        ids = keys | {id for key in keys for id in self._stories_for(key)}
        for event in changes.events:
            rule = self.casework.rules.get(event)
            ids.update(self._watch(event, rule.watchlist if rule else []))
        self._follow_areas()
        with self._batch():
            for id in ids:
                for subject in self._subjects(id):
                    self._put(subject, self.now())

    def delete(self, keys: Iterable[str]) -> None:
        """A story comes back when the alert agent has found it another post to show."""
        with self._batch():
            on_covered(self.db, "DELETE FROM rows", keys := list(keys))
            on_covered(self.db, "DELETE FROM rows", keys, column="original")
            for key in keys:
                whole = post_of_part(key) or ""
                ids = self.db.execute("SELECT DISTINCT id FROM rows WHERE key = ?", [whole])
                for one in [one for (id,) in ids.fetchall() for one in self._subjects(id)]:
                    if isinstance(one, Story):
                        self._put(story_without_deleted_parts(one, {key}), self.now())
                    else:
                        self._put(without_deleted_parts(one, {key}), self.now())

    def tidy(self, retention_seconds: float) -> None:
        """Stories stay until the alert agent ends them, and labels until they are withdrawn."""
        before = self.now() - retention_seconds
        self.db.execute(f"DELETE FROM rows WHERE {_MAY_GO} AND alerted_at < ?", [before])
        self.db.execute("DELETE FROM removed_stories WHERE noticed_at < ?", [before])
        self.db.execute("DELETE FROM in_use WHERE at < ?", [self.now() - _IN_USE_SECONDS])
        self._trim()
        self.volume.tidy(self.now())
        self._gazetteer.refresh()
        self._follow_areas()

    def keep(self, ids: Iterable[str]) -> None:
        """For a while, no surge pushes out these posts: they are on a screen, or suggested."""
        with self.db:
            self.db.executemany("REPLACE INTO in_use VALUES (?, ?)", [(i, self._now) for i in ids])

    def subject(self, id: str, event: str) -> Subject | None:
        """As analysts have corrected it."""
        return next((one for one in self._subjects(id) if one.event == event), None)

    def row(self, id: str, event: str) -> Row | None:
        subject = self.subject(id, event)
        return subject and Row.of(subject, self.casework, self._held(id, event).noticed_at)

    def find(self, id: str, event: str) -> Row | None:
        """Given the key of a post that a story stands for, it finds the story."""
        query = f"SELECT id {_STORIES_FOR_KEY} AND event = ?"
        return self.row(next(self.db.execute(query, [id, event]), [id])[0], event)

    def incident(self, id: str) -> list[Story]:
        """Its stories, oldest first."""
        query = f"SELECT encoded FROM subjects WHERE number IN ({in_incident('?1')})"
        stories = (_DECODERS[True].decode(json) for (json,) in self.db.execute(query, [id]))
        return sorted(stories, key=lambda story: (story.first_seen, story.story))

    def _stories_for(self, key: str) -> list[str]:
        return [id for (id,) in self.db.execute(f"SELECT id {_STORIES_FOR_KEY}", [key])]

    def _subjects(self, id: str) -> list[Subject]:
        query = "SELECT is_story, encoded FROM rows JOIN subjects USING (number) WHERE id = ?"
        return [_DECODERS[is_story].decode(json) for is_story, json in self.db.execute(query, [id])]

    def _held(self, id: str, event: str) -> _Held:
        return _Held(*self.db.execute(_HELD, [id, event]).fetchone() or ())

    def _held_story(self, story: Story) -> _Held:
        """A plea that was taken in from `unassigned` goes on from its story there."""
        held = self._last_held(story.story, story.event)
        if held.noticed_at or not story.moved_from or story.revised_at:
            return held
        if not (old := self._last_held(story.moved_from, UNASSIGNED)).is_plea:
            return held
        times = story.alerted_at.timestamp(), old.noticed_at, old.announced_at
        return _Held(*times, is_plea=True)

    def _last_held(self, story: str, event: str) -> _Held:
        """It may be back, after the deletion of the post that it showed."""
        held = self._held(story, event)
        return held if held.number else _Held(*self.db.execute(_REMOVED, [story]).fetchone() or ())

    def _watch(self, event: str, terms: list[str]) -> list[str]:
        """The posts whose mark the watchlist may change. The alert agent marks the stories."""
        changed = set(terms) ^ set(self._watchlists.get(event, []))
        self._watchlists[event] = terms
        query = """SELECT id FROM rows WHERE event = ? AND NOT is_story
                   AND number IN (SELECT rowid FROM words WHERE words MATCH ?)"""
        found = (self.db.execute(query, [event, phrase_query(term)]) for term in changed)
        return [id for ids in found for (id,) in ids]

    def _current_areas(self) -> dict[str, tuple[Area, int]]:
        rules, generation = self.casework.rules.items(), self._gazetteer.generation
        return {event: (rule.area, generation) for event, rule in rules if rule.area}

    def _follow_areas(self) -> None:
        """Marks an event's rows again when its area, or what the gazetteer knows, has changed."""
        before, self._areas = self._areas, self._current_areas()
        query = "SELECT number, is_story, encoded FROM rows JOIN subjects USING (number)"
        for event in {event for event, _ in before.items() ^ self._areas.items()}:
            rows = self.db.execute(f"{query} WHERE event = ?", [event])
            marks = [(self._is_outside(_DECODERS[kind].decode(json)), n) for n, kind, json in rows]
            with self.db:
                self.db.executemany("UPDATE rows SET is_outside = ? WHERE number = ?", marks)

    def _is_outside(self, subject: Subject) -> bool:
        if subject.event not in self._areas:
            return False
        area, _ = self._areas[subject.event]
        return lies_outside(area, subject, self._gazetteer)

    @contextmanager
    def _batch(self) -> Iterator[None]:
        """The full-text index is many times quicker when it is given its texts together."""
        with self.db:
            yield
            texts, self._unindexed = self._unindexed, {}
            self.db.executemany(
                "REPLACE INTO words (rowid, text, author) SELECT number, ?2, ?3 FROM rows "
                "WHERE number = ?1",
                [(number, *words) for number, words in sorted(texts.items())],
            )

    def _put(self, subject: Subject, now: float, held: _Held | None = None) -> None:
        row = Row.of(subject, self.casework, now)
        columns, encoded = _columns(row), msgspec.json.encode(row.subject)
        if held is None:
            held = self._held_story(row.story) if row.story else self._held(row.id, subject.event)
        noticed_at, announced_at, known_to = _notice(row, held, now)
        is_hidden = not row.story and self._is_in_a_story(row.post)
        texts = [row.post.text, *(note.note for note in row.notes)]
        is_searched = columns["may_be_listed"]
        columns |= {
            "number": held.number,
            "noticed_at": noticed_at,
            "announced_at": announced_at,
            "known_to": known_to,
            "is_outside": self._is_outside(row.subject),
            "is_listed": columns["may_be_listed"] and not is_hidden,
            "words_hash": hash((is_searched, row.post.author, *texts)),
            "bytes": len(encoded) + 2 * len(row.post.text.encode()),  # with its index
        }
        # REPLACE fires no trigger here, so the row's words stay.
        number = self.db.execute(_replacing(*columns), [*columns.values()]).lastrowid or 0
        self.db.execute("REPLACE INTO subjects VALUES (?, ?)", [number, encoded])
        if is_searched and held.words_hash != columns["words_hash"]:
            self._unindexed[number] = indexed_words(*texts), indexed_words(row.post.author or "")
        if row.story:
            if held.number:
                self.db.execute("DELETE FROM stands_for WHERE number = ?", [number])
            keys = {row.post.key, *row.story.labelled}
            self.db.executemany("INSERT INTO stands_for VALUES (?, ?)", [(number, k) for k in keys])
        else:
            self._bytes_since_trim += columns["bytes"]
        self.events.add(row.subject.event)

    def _is_in_a_story(self, post: ScoredPost) -> bool:
        query = f"SELECT 1 {_STORIES_FOR_KEY} AND event = ?"
        return bool(self.db.execute(query, [post.key, post.event]).fetchone())

    def _trim(self) -> None:
        """Keeps the latest posts that fit both limits."""
        self._bytes_since_trim = 0
        with self.db:
            self.db.execute(
                f"""DELETE FROM rows WHERE number IN (SELECT number FROM (
                        SELECT number, COUNT(*) OVER later AS posts, SUM(bytes) OVER later AS bytes
                        FROM rows WHERE {_MAY_GO} AND id NOT IN (SELECT id FROM in_use)
                        WINDOW later AS (ORDER BY noticed_at DESC ROWS UNBOUNDED PRECEDING)
                    ) WHERE posts > ? OR bytes > ?)""",
                [MAX_POSTS, MAX_POST_BYTES],
            )


@cache
def _replacing(*columns: str) -> str:
    return f"REPLACE INTO rows ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _notice(row: Row, held: _Held, now: float) -> tuple[float, float, str | None]:
    """When the row was last new in its list, when it last called for an announcement, and to which
    analyst that was no news."""
    if not held.noticed_at or (row.story and held.alerted_at != row.alerted_at.timestamp()):
        return now, now, row.raised_by
    by = row.just_changed_by(now)
    is_by_model = row.post.rescored and not by
    if row.is_plea and not held.is_plea and not is_by_model:  # released, opened or raised again
        return now, now, by
    is_back = is_by_model and row.is_queued and not held.is_queued
    return now if is_back else held.noticed_at, held.announced_at, held.known_to or row.raised_by


def _columns(row: Row) -> dict[str, Any]:
    subject, post, story = row.subject, row.post, row.story
    # Any other post is in a story, and is held only so that Teach can raise it.
    is_minor = row.model_level.rank < Level.HIGH.rank and row.model_post.model != UNSCORED
    rank, pin = subject.level.rank, row.position
    place = max(rank, Level.HIGH.rank) if story and story.reaches(Level.HIGH) else rank
    return {
        "id": row.id,
        "key": post.key,
        "original": None if story else original_key(post),  # the alert agent sees to stories
        "event": subject.event,
        "is_story": bool(story),
        "incident": story.incident if story else row.id,
        "moved_from": story and story.moved_from,
        "repeats": bool(story and story.repeats),
        "is_grouped": bool(story and story.incident != story.story),
        "may_be_listed": bool(story or row.label or is_minor),
        "is_queued": row.is_queued,
        "is_plea": row.is_plea,
        "is_verified": row.is_verified,
        "is_watched": bool(row.watched),
        "is_labelled": bool(row.label),
        "rank": rank,
        # A watched story goes ahead of the High ones, or it would never come to the top.
        "urgency": -round(4 * place + 2 * (place == 2 and bool(row.watched)) + post.priority, 6),
        "state": row.state,
        "holder": story and story.by,
        "tags": tag_bits([*subject.types, *subject.needs]),
        "category": post.category,
        "lat": pin and pin.location.lat,
        "lon": pin and pin.location.lon,
        "basis": pin and BASES.index(pin.basis),
        "alerted_at": row.alerted_at.timestamp(),
        "changed_at": row.history[-1].at.timestamp() if row.history else 0,
    }
