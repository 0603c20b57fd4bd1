"""The alert agent's memory: a copy of its topics that can be searched."""

import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime

import msgspec

from ..schemas.deleted import on_covered, original_key
from ..schemas.ontology import Level
from ..schemas.records import ScoredPost
from ..schemas.stories import Fingerprint, Member, Story, Tally
from .wording import Wording, digest, handle, is_retweet, origin

# Each question below is answered from an index, so a post costs the same in a story of any size.
_SCHEMA = """
    PRAGMA secure_delete = ON;
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE members (
        member TEXT PRIMARY KEY, story TEXT, event TEXT, key TEXT, joined REAL, seen REAL,
        is_placed INTEGER, merit TEXT, original TEXT, lead TEXT, handle TEXT, text TEXT, json BLOB
    );
    CREATE INDEX by_merit ON members (story, merit);
    CREATE INDEX by_seen ON members (story, seen);
    CREATE INDEX by_place ON members (story, joined) WHERE is_placed;
    CREATE INDEX by_key ON members (key, event, joined);
    CREATE INDEX by_original ON members (original) WHERE original IS NOT NULL;
    CREATE INDEX by_lead ON members (lead, handle, text, original) WHERE lead IS NOT NULL;
    CREATE TABLE versions (member TEXT, lead TEXT, handle TEXT);
    CREATE INDEX versions_by_member ON versions (member);
    CREATE INDEX versions_by_lead ON versions (lead, handle);
    CREATE TABLE totals (story TEXT, name TEXT, total INTEGER, PRIMARY KEY (story, name))
        WITHOUT ROWID;
    CREATE TABLE best (
        story TEXT PRIMARY KEY, event TEXT, words TEXT, is_cut INTEGER, origin TEXT, seen REAL
    );
    CREATE INDEX by_words ON best (event, words, seen);
    CREATE INDEX by_cut_words ON best (event, words) WHERE is_cut;
    CREATE TABLE deleted (key TEXT PRIMARY KEY, lead TEXT, handle TEXT, at REAL, json BLOB);
    CREATE INDEX deleted_by_lead ON deleted (lead, handle);
    CREATE TABLE published (
        story TEXT PRIMARY KEY, event TEXT, incident TEXT, first_seen REAL, is_put_away INTEGER,
        json BLOB
    );
    CREATE INDEX by_incident ON published (incident) WHERE incident != story;
"""
COUNT, LOWERED = "count", "lowered"  # among a story's totals, beside its types, needs and levels
_CANDIDATES = 20
_JUST_BEGUN = 2000
_INDEXED_CHARACTERS = 200
_MEMBER, _STORY = msgspec.json.Decoder(Member), msgspec.json.Decoder(Story)
_MAY_BE_ITS_AUTHOR = "lead = ?1 AND (handle = ?2 OR handle IS NULL OR ?2 IS NULL)"


class StoryIndex:
    """Members, the stories as they were last published, and the words of deleted posts."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)  # a file that goes with the process
        self._db.executescript(_SCHEMA)
        # The only member of each story that has just begun. Most stories never get another, and
        # summarising one would otherwise take ten queries.
        self._just_begun: dict[str, Member] = {}
        self._has_textless = False  # whether any member ever had no post

    def set_member(self, id: str, member: Member | None) -> Member | None:
        """Returns what it replaced."""
        if old := self.member(id):
            self._just_begun.pop(old.story, None)
            self._db.execute("DELETE FROM members WHERE member = ?", [id])
            self._db.execute("DELETE FROM versions WHERE member = ?", [id])
            self._account_for(old, -1)
        if member:
            self._note_beginning(member)
            self._has_textless |= not member.post
            self._db.execute(f"INSERT INTO members VALUES (?{', ?' * 12})", _row(member))
            self._db.executemany("INSERT INTO versions VALUES (?, ?, ?)", _versions(member))
            self._account_for(member, +1)
        return old

    def _note_beginning(self, member: Member) -> None:
        is_first = member.member == member.story and not self.last_seen(member.story)
        self._just_begun.pop(member.story, None)
        if is_first and member.post and not member.is_withdrawn:
            if len(self._just_begun) >= _JUST_BEGUN:
                self._just_begun.clear()
            self._just_begun[member.story] = member

    def _account_for(self, member: Member, sign: int) -> None:
        story = member.story
        if not member.is_withdrawn:
            self._db.executemany(
                "INSERT INTO totals VALUES (?1, ?2, ?3) "
                "ON CONFLICT (story, name) DO UPDATE SET total = total + ?3",
                [(story, name, sign * total) for name, total in _totals(member).items()],
            )
            if sign < 0:
                self._db.execute("DELETE FROM totals WHERE story = ? AND total = 0", [story])
        if not (best := self.best(story)):
            self._db.execute("DELETE FROM best WHERE story = ?", [story])
            return
        wording = Wording.of(best)
        row = [story, best.event, wording.words[:_INDEXED_CHARACTERS], wording.is_cut, origin(best)]
        self._db.execute(
            "REPLACE INTO best VALUES (?, ?, ?, ?, ?, ?)", [*row, self.last_seen(story)]
        )

    def member(self, id: str) -> Member | None:
        return next(self._members("member = ?", id), None)

    def members(self, story: str) -> list[Member]:
        """The best first, and last those with no text to show."""
        if only := self._just_begun.get(story):
            return [only]
        return list(self._members("story = ? ORDER BY merit NULLS LAST", story))

    def best(self, story: str, retweet: bool = False) -> ScoredPost | None:
        """The best post, or the best retweet."""
        if not retweet and (only := self._just_begun.get(story)):
            return only.post
        where = "story = ? AND merit >= ? ORDER BY merit LIMIT 1"
        member = next(self._members(where, story, str(int(retweet))), None)
        return member and member.post

    def first_placed(self, story: str) -> Tally:
        if (only := self._just_begun.get(story)) and only.post and not only.post.location:
            return Tally()
        member = next(self._members("story = ? AND is_placed ORDER BY joined LIMIT 1", story), None)
        return tally_of(member) if member else Tally()

    def last_seen(self, story: str) -> float:
        if (only := self._just_begun.get(story)) and only.post:
            return only.post.scored_at.timestamp()
        return self._column("SELECT MAX(seen) FROM members WHERE story = ?", story)[0] or 0

    def totals(self, story: str) -> dict[str, int]:
        if only := self._just_begun.get(story):
            return _totals(only)
        return dict(self._db.execute("SELECT name, total FROM totals WHERE story = ?", [story]))

    def with_key(self, key: str, event: str) -> list[Member]:
        """The latest few, since a whole file may have one id."""
        where = "key = ? AND event = ? ORDER BY joined DESC LIMIT ?"
        return list(self._members(where, key, event, _CANDIDATES))

    def counted_as(self, keys: Iterable[str], event: str) -> list[Member]:
        """Those with any of these keys whose text is gone."""
        found = (self.with_key(key, event) for key in keys) if self._has_textless else ()
        return [member for members in found for member in members if not member.post]

    def covered_by(self, key: str) -> list[Member]:
        """Those that a deletion names, and their retweets where the provider said which."""
        rows = on_covered(self._db, "SELECT json FROM members", [key])
        return [*(_MEMBER.decode(json) for (json,) in rows), *self._members("original = ?", key)]

    def stories_like(self, post: ScoredPost) -> list[str]:
        """Those whose best post has these words, or is or has their beginning."""
        wording = Wording.of(post)
        words = wording.words[:_INDEXED_CHARACTERS]
        ranges = {
            "words BETWEEN ?2 AND ?3": (words, words + "\U0010ffff" * wording.is_cut),
            "is_cut AND words BETWEEN ?2 AND ?3 AND instr(?3, words) = 1": (words[:20], words),
        }
        query = (
            "SELECT story FROM best WHERE event = ?1 AND {} ORDER BY origin IS ?4 DESC, seen DESC"
        )
        found = (
            self._column(
                f"{query.format(where)} LIMIT ?5", post.event, *ends, origin(post), _CANDIDATES
            )
            for where, ends in ranges.items()
        )
        return list(dict.fromkeys(story for stories in found for story in stories))

    def possible_originals(self, retweet: ScoredPost) -> list[Member]:
        query = f"SELECT member FROM versions WHERE {_MAY_BE_ITS_AUTHOR} ORDER BY handle DESC"
        where, lead = f"member IN ({query} LIMIT ?3)", Wording.of(retweet).lead
        return list(self._members(where, lead, handle(retweet), _CANDIDATES))

    def possible_retweets(self, original: Fingerprint) -> list[Member]:
        """One of each text. `copies` gives the rest."""
        query = f"SELECT MIN(rowid) FROM members WHERE {_MAY_BE_ITS_AUTHOR} GROUP BY text, original"
        return list(self._members(f"rowid IN ({query})", original.lead, original.handle))

    def copies(self, retweet: ScoredPost) -> list[Member]:
        values = Wording.of(retweet).lead, handle(retweet), digest(retweet.text)
        where = "lead = ? AND handle IS ? AND text = ? AND original IS ?"
        return list(self._members(where, *values, original_key(retweet)))

    def add_deleted(self, key: str, original: Fingerprint, at: float) -> bool:
        """False if it was known."""
        row = [key, original.lead, original.handle, at, msgspec.json.encode(original)]
        query = "INSERT OR IGNORE INTO deleted VALUES (?, ?, ?, ?, ?)"
        return self._db.execute(query, row).rowcount > 0

    def deleted_like(self, retweet: ScoredPost) -> list[Fingerprint]:
        query = f"SELECT json FROM deleted WHERE {_MAY_BE_ITS_AUTHOR}"
        found = self._column(query, Wording.of(retweet).lead, handle(retweet))
        return [msgspec.json.decode(json, type=Fingerprint) for json in found]

    def forget_deleted(self, before: datetime) -> None:
        self._db.execute("DELETE FROM deleted WHERE at < ?", [before.timestamp()])

    def set_published(self, id: str, story: Story | None) -> None:
        if not story:
            self._db.execute("DELETE FROM published WHERE story = ?", [id])
        else:
            row = [id, story.event, story.incident, story.first_seen.timestamp()]
            row += [story.is_put_away, msgspec.json.encode(story)]
            self._db.execute("REPLACE INTO published VALUES (?, ?, ?, ?, ?, ?)", row)

    def published(self, story: str) -> bytes | None:
        return next(iter(self._column("SELECT json FROM published WHERE story = ?", story)), None)

    def incident(self, id: str) -> list[Story]:
        """Its published stories: the one that it is named for, and then the oldest first."""
        first = "SELECT json FROM published WHERE story = ?1 AND incident = ?1"
        rest = "SELECT json FROM published WHERE incident = ? AND incident != story"
        found = self._column(first, id) + self._column(f"{rest} ORDER BY first_seen, story", id)
        return [_STORY.decode(json) for json in found]

    def latest_incidents(self, stories: int) -> list[str]:
        """Those of that many of the latest stories, ending with the last that was joined."""
        query = "SELECT incident FROM published ORDER BY first_seen DESC LIMIT ?"
        return list(dict.fromkeys(self._column(query, stories)))[::-1]

    def incidents_without_their_first(self) -> list[str]:
        named = "SELECT story FROM published WHERE incident = story"
        return self._column(f"SELECT incident FROM published EXCEPT {named}")

    def stories(self, event: str | None = None) -> list[str]:
        query = "SELECT story FROM {} WHERE ?1 IS NULL OR event = ?1"
        return self._column(f"{query.format('published')} UNION {query.format('members')}", event)

    def put_away(self) -> list[str]:
        """With those whose members make no story for now, as after a raise that was undone."""
        in_a_queue = "SELECT story FROM published WHERE NOT is_put_away"
        return self._column(f"SELECT story FROM members EXCEPT {in_a_queue}")

    def stories_seen(self, start: float, end: float) -> list[str]:
        """Those with a post that was last seen in this time."""
        query = "SELECT DISTINCT story FROM members WHERE seen BETWEEN ? AND ?"
        return self._column(query, start, end)

    def _members(self, where: str, *values: object) -> Iterator[Member]:
        return map(_MEMBER.decode, self._column(f"SELECT json FROM members WHERE {where}", *values))

    def _column(self, query: str, *values: object) -> list:
        return [value for (value,) in self._db.execute(query, values)]


def tally_of(member: Member) -> Tally:
    if post := member.post:
        return Tally(types=post.types, needs=post.needs, location=post.location)
    return member.tally or Tally()


def _totals(member: Member) -> dict[str, int]:
    tally = tally_of(member)
    names = [*tally.types, *tally.needs, *([member.post.level] if member.post else [])]
    names += [] if member.is_minor else [Level.HIGH]  # even if an edit tipped it lower
    return dict.fromkeys(names + [LOWERED] * member.is_lowered, 1) | {COUNT: tally.count}


def _row(member: Member) -> list[object]:
    post, joined = member.post, member.joined_at.timestamp()
    is_placed = not member.is_withdrawn and bool(tally_of(member).location)
    row = [member.member, member.story, member.event, member.key, joined]
    row += [post.scored_at.timestamp() if post else joined, is_placed]
    row += [_merit(post, joined) if post and not member.is_withdrawn else None]
    if post and is_retweet(post):
        row += [original_key(post), Wording.of(post).lead, handle(post), digest(post.text)]
    else:
        row += [None] * 4
    return [*row, msgspec.json.encode(member)]


def _versions(member: Member) -> Iterable[tuple[str, str, str | None]]:
    if not (post := member.post) or is_retweet(post):
        return ()
    leads = {(version.lead, version.handle) for version in member.earlier}
    return [(member.member, *lead) for lead in leads | {(Wording.of(post).lead, handle(post))}]


def _merit(post: ScoredPost, joined: float) -> str:
    """Sorts the best first: an original before retweets, and a whole text before a cut one. Then
    the most urgent, one with coordinates, and the earliest."""
    wording = Wording.of(post)
    lost = 999_999 - len(wording.words) if wording.is_cut else 0
    return f"{is_retweet(post):d}{lost:06}{9 - post.level.rank}{not post.location:d}{joined:018.6f}"
