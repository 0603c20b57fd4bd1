"""One alert an incident, for a webhook or a subscriber that asks for that."""

import sqlite3
from functools import reduce
from operator import or_
from pathlib import Path

import msgspec

from ...schemas.stories import Story
from ...support.database import open_database
from .news import News

FORMAT_VERSION = 1
# A story that was let through has its `news`; one that was held back has none.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS stories (story TEXT PRIMARY KEY, incident TEXT, news BLOB);
    CREATE INDEX IF NOT EXISTS let_through ON stories (incident) WHERE news IS NOT NULL;
    PRAGMA secure_delete = ON;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL
"""


class OneAlertAnIncident:
    """Lets a story through if it adds to what this reader has had of its incident.

    It can't go by a story's `repeats`: the reader's filters may have kept the earlier one out."""

    def __init__(self, path: Path | None = None) -> None:
        """With no path, it remembers only until the process ends."""
        self._db = open_database(path, FORMAT_VERSION, _SCHEMA) if path else _temporary()

    def lets_through(self, id: str, story: Story | None) -> bool:
        """Give it every record, with None for a story that has ended or that the reader's filters
        don't want. Such a story no longer stands for any other."""
        if not story:
            with self._db as db:
                db.execute("DELETE FROM stories WHERE story = ?", [id])
            return False
        news, query = News.of(story), "SELECT news FROM stories WHERE story = ?"
        if (own := self._db.execute(query, [id]).fetchone()) and own[0]:
            is_through = True
        elif own and story.is_put_away:  # it was dealt with while another stood for it
            is_through = False
        else:
            is_through = not self._told(story.incident).covers(news)
        with self._db as db:
            row = [id, story.incident, msgspec.json.encode(news) if is_through else None]
            db.execute("REPLACE INTO stories VALUES (?, ?, ?)", row)
        return is_through

    def _told(self, incident: str) -> News:
        query = "SELECT news FROM stories WHERE incident = ? AND news IS NOT NULL"
        rows = self._db.execute(query, [incident])
        return reduce(or_, (msgspec.json.decode(news, type=News) for (news,) in rows), News())


def _temporary() -> sqlite3.Connection:
    db = sqlite3.connect("")
    db.executescript(_SCHEMA)
    return db
