"""A bounded sample of each event's distinct posts, favouring recent ones, in SQLite."""

import math
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..schemas.deleted import on_covered
from ..schemas.parts import QUOTE
from ..schemas.records import Post, ScoredPost
from ..support.database import open_database
from ..support.text import RETWEET
from .evidence import digest

FORMAT_VERSION = 1
_HALF_LIFE_SECONDS = 3 * 3600
_SCHEMA = """
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS posts (
        event TEXT, key TEXT, digest TEXT, text TEXT, scored_at REAL, rank REAL,
        PRIMARY KEY (key, event), UNIQUE (event, digest)
    );
    CREATE INDEX IF NOT EXISTS by_rank ON posts (event, rank);
    CREATE INDEX IF NOT EXISTS by_time ON posts (scored_at, event);
    CREATE TABLE IF NOT EXISTS positions (name TEXT PRIMARY KEY, next_offset INTEGER);
"""
# Replacing on either key folds an edit into its post, and a copy into its text.
_ADD = "INSERT OR REPLACE INTO posts VALUES (?, ?, ?, ?, ?, ?)"
# A retweet leaves the original's key in place, so that deleting the original removes the text.
_ADD_RETWEET = f"""{_ADD} ON CONFLICT (event, digest)
    DO UPDATE SET rank = MAX(rank, excluded.rank), scored_at = MAX(scored_at, excluded.scored_at)"""
_DROP_EDITED = "DELETE FROM posts WHERE event = ? AND key = ? AND digest != ?"
_TRIM = """
    DELETE FROM posts WHERE event = ?1 AND rank <= (
        SELECT rank FROM posts WHERE event = ?1 ORDER BY rank DESC LIMIT 1 OFFSET ?2
    )
"""


class Sample:
    """The unlabelled posts that are kept of each event.

    A post's rank is its time plus noise drawn from its text, and the highest ranks stay. That is
    weighted sampling in which a post's weight halves every three hours. It depends on neither
    order nor repeats, so replaying Kafka rebuilds the same sample."""

    def __init__(self, path: Path, size: int) -> None:
        self._size = size
        self._lock = threading.Lock()
        self._db = open_database(path, FORMAT_VERSION, _SCHEMA)

    def add(self, posts: Collection[ScoredPost], positions: Mapping[str, int]) -> None:
        """`positions` says how far each partition has been read, and is saved with the posts."""
        with self._transaction() as db:
            floors = {event: self._floor(event) for event in {post.event for post in posts}}
            for post, row in zip(posts, map(_row, posts), strict=True):
                if post.has_left:
                    db.execute("DELETE FROM posts WHERE event = ? AND key = ?", row[:2])
                elif row[-1] >= floors[post.event]:
                    db.execute(_ADD_RETWEET if RETWEET.match(post.text) else _ADD, row)
                else:  # most of a surge; if it is an edit, the earlier text must still go
                    db.execute(_DROP_EDITED, row[:3])
            db.executemany(_TRIM, [(event, self._size) for event in floors])
            db.executemany("INSERT OR REPLACE INTO positions VALUES (?, ?)", positions.items())

    def position(self, name: str) -> int:
        with self._transaction() as db:
            row = db.execute("SELECT next_offset FROM positions WHERE name = ?", [name]).fetchone()
        return row[0] if row else 0

    def posts(self, event: str) -> list[Post]:
        """Highest rank first, so that any prefix is such a sample too."""
        with self._transaction() as db:
            query = "SELECT key, text FROM posts WHERE event = ? ORDER BY rank DESC"
            rows = [(*key.split(":", 1), text) for key, text in db.execute(query, [event])]
        return [Post(source=source, id=id, text=text, event=event) for source, id, text in rows]

    def counts(self) -> dict[str, int]:
        with self._transaction() as db:
            return dict(db.execute("SELECT event, COUNT(*) FROM posts GROUP BY event"))

    def count(self, event: str, since: float) -> int:
        with self._transaction() as db:
            query = "SELECT COUNT(*) FROM posts WHERE event = ? AND scored_at > ?"
            return db.execute(query, [event, since]).fetchone()[0]

    def delete(self, keys: Iterable[str]) -> None:
        """A post that quotes a deleted one goes too."""
        with self._transaction() as db:
            on_covered(db, "DELETE FROM posts", (key.removesuffix(QUOTE) for key in keys))

    def expire(self, before: float) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM posts WHERE scored_at < ?", [before])

    def _floor(self, event: str) -> float:
        """The rank that a post needs to enter."""
        query = "SELECT rank FROM posts WHERE event = ? ORDER BY rank DESC LIMIT 1 OFFSET ?"
        row = self._db.execute(query, [event, self._size - 1]).fetchone()
        return row[0] if row else -math.inf

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._db:
            yield self._db


def _row(post: ScoredPost) -> tuple[str, str, str, str, float, float]:
    text_digest, time = digest(post.text), post.scored_at.timestamp()
    uniform = (int(text_digest[:12], 16) + 0.5) / 16**12
    rank = time / _HALF_LIFE_SECONDS * math.log(2) - math.log(-math.log(uniform))
    return post.event, post.key, text_digest, post.text, time, rank
