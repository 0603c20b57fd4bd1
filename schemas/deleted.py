"""Which posts a deletion covers."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, Protocol

_BLUESKY = "bluesky:at://"


class Deletable(Protocol):
    """A post in any of its forms."""

    @property
    def key(self) -> str: ...
    @property
    def source(self) -> str: ...
    @property
    def retweet_of(self) -> str | None: ...


def is_account(key: str) -> bool:
    """A deleted Bluesky account's key covers every key that continues it with a slash."""
    return key.startswith(_BLUESKY) and "/" not in key.removeprefix(_BLUESKY)


def account_of(key: str) -> str | None:
    return "/".join(key.split("/")[:3]) if key.startswith(_BLUESKY) else None


def on_covered(
    db: sqlite3.Connection, statement: str, keys: Iterable[str], column: str = "key"
) -> list[Any]:
    """Runs a SELECT or a DELETE on the rows that these deletions cover."""
    query = f"{statement} WHERE {column} BETWEEN ? AND ?"
    return [row for key in keys for row in db.execute(query, covered_range(key))]


def covered_range(key: str) -> tuple[str, str]:
    """The first and last key that a deletion covers, for SQL's BETWEEN."""
    return (f"{key}/", f"{key}/\U0010ffff") if is_account(key) else (key, key)


class DeletedKeys:
    """Deletions, so that a post that arrives after its own deletion is known too. However many
    there are, each is remembered for `hours`. They are kept on disk, so memory stays flat."""

    def __init__(self, hours: float = math.inf, clock: Callable[[], float] = time.time) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # a file that goes with the process
        self._db.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE deleted (key TEXT PRIMARY KEY, at INTEGER) WITHOUT ROWID"
        )
        self._seconds, self._clock = 3600 * hours, clock
        self._tidied_at = clock()
        self._lock = threading.Lock()

    def __contains__(self, key: object) -> bool:
        query = "SELECT 1 FROM deleted WHERE key = ?"
        with self._lock:
            if self._db.execute(query, [key]).fetchone():
                return True
        return (account := account_of(str(key))) not in (None, key) and account in self

    def starting_with(self, prefix: str) -> list[str]:
        query = "SELECT key FROM deleted WHERE key BETWEEN ? AND ?"
        with self._lock:
            return [key for (key,) in self._db.execute(query, [prefix, f"{prefix}\U0010ffff"])]

    def covers(self, post: Deletable) -> bool:
        """Whether the post was deleted, or the post that it retweets."""
        original = original_key(post)
        return post.key in self or (original is not None and original in self)

    def add(self, keys: Iterable[str]) -> None:
        now = self._clock()
        with self._lock, self._db as db:
            db.executemany("REPLACE INTO deleted VALUES (?, ?)", [(key, int(now)) for key in keys])
            if now > self._tidied_at + self._seconds / 8:
                self._tidied_at = now
                db.execute("DELETE FROM deleted WHERE at < ?", [now - self._seconds])


def original_key(post: Deletable) -> str | None:
    return f"{post.source}:{post.retweet_of}" if post.retweet_of else None
