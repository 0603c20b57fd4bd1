"""Keeping a parked post from undoing a later version that overtook it.

Any worker may come to score a parked post. So the worker that meets an edit says so on
`triage.deletions`, which all of them follow, in a key that holds no text:
`<post's key>#edited:<arrived>:<edited>:<created>:<author's hash>:<event>`, with times in
milliseconds.

Without `edited_at`, a post under a parked post's key may be an edit or another post altogether.
Neither may be lost, so it is scored in its turn, and once more after the parked one."""

import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..alerts.wording import digest
from ..feeds.items import Item
from ..schemas.deleted import DeletedKeys
from ..schemas.edits import Stamps, edit_time, plain_name, same_author
from ..schemas.records import Deletion, Post
from ..support.database import open_database

FORMAT_VERSION = 1
_SCHEMA = """
    PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS parked (
        key TEXT, lane INTEGER, text TEXT, seen REAL, PRIMARY KEY (key, lane)) WITHOUT ROWID
"""
_ADD = """
    INSERT INTO parked VALUES (?, ?, ?, ?) ON CONFLICT (key, lane) DO UPDATE
    SET seen = excluded.seen, text = CASE text WHEN excluded.text THEN text ELSE '' END
"""
_EDITED = "#edited:"
_TIDY_SECONDS = 3600


class Version(NamedTuple):
    """What tells the versions of a post apart. A time that is not known is 0."""

    arrived: int
    edited: int
    created: int
    author: str
    event: str

    @classmethod
    def of(cls, post: Post, arrived: float) -> "Version":
        edited = edit_time(post.edited_at, datetime.now(UTC))
        times = (arrived, edited, post.created_at and post.created_at.timestamp())
        arrived, edited, created = (round(1000 * (seconds or 0)) for seconds in times)
        return cls(arrived, edited, created, _hashed(plain_name(post.author)), post.event or "")

    def outdates(self, other: "Version") -> bool:
        """Only on evidence, as the alert agent judges an edit."""
        if self.event != other.event:
            return False
        ours, theirs = (Stamps(one.author, one.created, one.edited) for one in (self, other))
        if (verdict := ours.outdates(theirs)) is not None:
            return verdict
        if self.edited:
            return other.arrived <= self.arrived
        return bool(same_author(self.author, other.author)) and other.arrived < self.arrived


def _hashed(name: str | None) -> str:
    """A number stays a number, since `same_author` can't compare one with a name."""
    if not name:
        return ""
    return str(int(digest(name), 16)) if name.isdecimal() else f"a{digest(name)}"


def edit_notice(post: Post, arrived: float) -> Deletion:
    version = ":".join(map(str, Version.of(post, arrived)))
    return Deletion(id=f"{post.id}{_EDITED}{version}", source=post.source)


def is_overtaken(post: Item, arrived: float, deleted: DeletedKeys) -> bool:
    """A deleted post is not: it is dropped as deleted, which takes its retweets too."""
    if not isinstance(post, Post) or post.key in deleted:
        return False
    for key in deleted.starting_with(prefix := post.key + _EDITED):
        with suppress(msgspec.ValidationError):  # some post's own id may look like this
            later = msgspec.convert(key.removeprefix(prefix).split(":"), Version, strict=False)
            if later.outdates(Version.of(post, arrived)):
                return True
    return False


class ParkedKeys:
    """The keys that this worker has parked, or found parked. A full disk only turns this off."""

    def __init__(self, path: Path, hours: float) -> None:
        self._db = open_database(path, FORMAT_VERSION, _SCHEMA)
        self._seconds = 3600 * hours
        self._tidied_at = 0.0

    def add(self, posts: Iterable[tuple[str, int, str]]) -> None:
        """Each one's key, lane and digest of its text. A second text leaves a blank, which differs
        from every text: Kafka may never get the second, and then it must still overtake the first
        when it comes again."""
        now = time.time()
        rows = [(*post, now) for post in posts]
        with suppress(sqlite3.OperationalError), self._db as db:
            db.executemany(_ADD, rows)
            if now > self._tidied_at + _TIDY_SECONDS:
                self._tidied_at = now
                db.execute("DELETE FROM parked WHERE seen < ?", [now - self._seconds])

    def overtaken_lanes(self, posts: Sequence[Post]) -> Mapping[str, list[int]]:
        """By key, the lanes in which another text under that key may still wait."""
        latest, lanes = {post.key: post for post in posts}, {}
        query = f"SELECT key, lane, text FROM parked WHERE key IN ({', '.join('?' * len(latest))})"
        with suppress(sqlite3.OperationalError):
            for key, lane, text in self._db.execute(query, [*latest]):
                if text != digest(latest[key].text):
                    lanes.setdefault(key, []).append(lane)
        return lanes
