"""How many posts an event had, and when they were written."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Literal

from dateutil import tz
from msgspec import Struct

from ...schemas.deleted import DeletedKeys
from ...schemas.ontology import LEVELS, Level
from ...schemas.records import ANALYST, Identified
from .period import Period

_MOST_STEPS = 12
_MINUTES = (1, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440)
_STEPS = [timedelta(minutes=n) for n in _MINUTES] + [timedelta(days=2**n) for n in range(1, 14)]
_TAIL = 0.05
_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE posts (id INTEGER PRIMARY KEY, received REAL, written REAL, scored REAL, rank);
"""
# A post that was delivered again, edited or rescored counts once, at its latest level.
_ADD = """
    INSERT INTO posts VALUES (?1, ?2, ?3, ?2, ?4) ON CONFLICT (id) DO UPDATE SET
        received = MIN(received, ?2), written = MIN(written, ?3), scored = MAX(scored, ?2),
        rank = IIF(?2 >= scored, ?4, rank)
"""


class Sighting(Identified, frozen=True, kw_only=True):
    """The fields of a scored record that counting needs, which are quick to read."""

    schema_version: Literal[1] = 1
    author: str | None = None
    retweet_of: str | None = None
    created_at: datetime | None
    scored_at: datetime
    level: Level
    model: str


class Step(Struct, frozen=True):
    """The posts that were written from `start` until the next step."""

    start: datetime
    posts: dict[Level, int]


class Volume(Struct, frozen=True):
    """The steps hold the posts that arrived in the period, but for those of far-off dates."""

    in_all: int
    in_period: int
    last_received: datetime | None
    steps: list[Step]


class PostCounter:
    """One event's posts. They wait in a temporary file, so memory stays flat."""

    def __init__(self, deleted: DeletedKeys) -> None:
        self._deleted = deleted
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def add(self, posts: Iterable[Sighting]) -> None:
        kept = (post for post in posts if post.model != ANALYST and not self._deleted.covers(post))
        self._db.executemany(_ADD, map(_row, kept))

    def volume(self, period: Period) -> Volume:
        query = "SELECT COUNT(*), MIN(received), MAX(received) FROM posts"
        in_all, first, last = self._db.execute(query).fetchone()
        since = period.since.timestamp() if period.since else 0
        self._db.execute("DELETE FROM posts WHERE received < ?", [since])
        [count] = self._db.execute("SELECT COUNT(*) FROM posts").fetchone()
        span = self._span(count, max(since, first), period.now.timestamp()) if count else None
        steps = self._steps(_edges(span, period.zone)) if span else []
        return Volume(in_all, count, last and datetime.fromtimestamp(last, UTC), steps)

    def _span(self, count: int, start: float, now: float) -> tuple[float, float]:
        """A live feed's chart runs until now, so that a silence shows. An archive's covers the days
        on which it was written. A few stray dates stretch neither."""
        query = "SELECT written FROM posts ORDER BY written LIMIT 1 OFFSET ?"
        places = (tail := int(count * _TAIL), count - 1 - tail)
        early, late = (self._db.execute(query, [place]).fetchone()[0] for place in places)
        reach = max(late - early, now - start)
        query = """SELECT MIN(written), MAX(written) FROM (SELECT written FROM posts UNION ALL
                   VALUES (?), (?)) WHERE written BETWEEN ? AND ?"""
        return self._db.execute(query, [start, now, early - reach, late + reach]).fetchone()

    def _steps(self, edges: list[datetime]) -> list[Step]:
        times = [edge.timestamp() for edge in edges]
        steps = [Step(edge, dict.fromkeys(LEVELS, 0)) for edge in edges[:-1]]
        query = "SELECT written, rank FROM posts WHERE written >= ? AND written < ?"
        for written, rank in self._db.execute(query, [times[0], times[-1]]):
            steps[bisect_right(times, written) - 1].posts[LEVELS[rank]] += 1
        return steps


def _row(post: Sighting) -> tuple[int, float, float, int]:
    """Two files may give different posts one id. A post can't have been written after it came."""
    received = post.scored_at.timestamp()
    written = max(0, min(post.created_at.timestamp(), received)) if post.created_at else received
    return hash((post.key, post.author, post.created_at)), received, written, post.level.rank


def _edges(span: tuple[float, float], zone: tzinfo) -> list[datetime]:
    """Round times on the local clock, from one at or before the span to one after it."""
    first, last = span
    step = next(one for one in _STEPS if last - first <= _MOST_STEPS * one.total_seconds())
    start = datetime.fromtimestamp(first, zone)
    clock = start - (start - start.replace(hour=0, minute=0, second=0, microsecond=0)) % step
    if step <= timedelta(hours=1):  # so that an hour that the clocks repeat has steps of its own
        clock = clock.astimezone(UTC)
    edges: list[datetime] = []
    while not edges or edges[-1].timestamp() <= last:
        edges.append(tz.resolve_imaginary(clock).astimezone(UTC))
        clock += step
    return edges
