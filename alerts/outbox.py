"""Which alerts, updates and retractions a webhook is owed, and when to send them."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from cachetools import LRUCache

from ..schemas.ontology import Level
from ..schemas.stories import Story
from ..support.database import open_database
from ..support.errors import TriageError
from .messages import Notice, Request
from .wording import digest

FORMAT_VERSION = 1
# A row of `sent` says that the receiver has, or may have, a story's alert of this level and time.
# One of `told` has a hash of the casework that it was last sent, and counts the changes to that.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS sent (story TEXT PRIMARY KEY, rank INTEGER, at REAL);
    CREATE TABLE IF NOT EXISTS told (
        story TEXT PRIMARY KEY, casework TEXT, changes INTEGER, is_confirmed INTEGER
    )
"""
_DOWN = {401, 404, 408, 410, 429, 502, 503, 504}  # answers that say nothing about the body
_UPDATES_SHARE = 0.2  # of the cap, at most
_UNCONFIRMED = -1
_WINDOW_SECONDS = 60
_SINGLY_WITHIN_SECONDS = 3  # if the endpoint is too slow for that, alerts go together
_LONGEST_PAUSE_SECONDS = 15
_LONGEST_RETRY_SECONDS = 60
_MAX_TOGETHER = 2000
_REMEMBERED_ENDS = 20_000


class Undelivered(TriageError):
    """A request failed. Its message names the status or the cause, and never the URL."""

    def __init__(
        self,
        cause: str,
        *,
        is_down: bool = False,  # so the next request would fail too
        may_be_the_body: bool = False,
        may_have_arrived: bool = False,
        retry_after: float = 0,
    ) -> None:
        super().__init__(cause)
        self.is_down = is_down
        self.may_be_the_body = may_be_the_body
        self.may_have_arrived = may_have_arrived
        self.retry_after = retry_after

    @classmethod
    def of_status(cls, status: int, retry_after: float = 0) -> Self:
        is_down = status in _DOWN or status < 400
        return cls(
            f"status {status}",
            is_down=is_down,
            may_be_the_body=not is_down,
            may_have_arrived=status in (500, 502, 504),
            retry_after=retry_after,
        )


class Endpoint(Protocol):
    """Whatever receives alerts."""

    def pack(self, notices: Sequence[Notice]) -> Request:
        """Takes as many as fit, from the front, and at least one. They are all alerts, the Critical
        ones first, or all updates, or all retractions."""
        ...

    def send(self, request: Request) -> None:
        """Raises `Undelivered`."""


@dataclass
class _Owed:
    notice: Notice
    most_together: int = _MAX_TOGETHER  # halved by each refusal, until the story at fault is alone
    refusals: int = 0  # while alone
    retry_at: float = 0

    @property
    def lane(self) -> str:
        if self.notice.update:
            return "update"
        if self.most_together < _MAX_TOGETHER:
            return "refused" if self.refusals else "halved"
        return "begun" if self.notice.part else "new"

    @property
    def group(self) -> tuple[str, int]:
        """Those that may share a request."""
        return self.notice.kind, self.most_together

    def turn(self, smallest_first: bool) -> tuple[object, ...]:
        """Within its lane: Critical alerts, retractions, then High alerts."""
        story = self.notice.story
        rank = 1 if not story else 0 if story.level == Level.CRITICAL else 2
        size = self.most_together if smallest_first else -self.most_together
        return rank, size, self.notice.alerted_at


class _Told(NamedTuple):
    casework: str = digest()
    changes: int = 0
    is_confirmed: bool = True

    def attempt(self, story: Story) -> "_Told":
        casework = digest(*story.casework)
        return _Told(casework, self.changes + (casework != self.casework), is_confirmed=False)


class Outbox:
    """It goes by the alert last sent and not by a record's `alert`, because during a long outage
    compaction may leave only a story's later, quiet record."""

    def __init__(
        self, path: Path, per_minute: int, clock: Callable[[], float], updates: bool = True
    ) -> None:
        self._db = open_database(path, FORMAT_VERSION, _SCHEMA)
        self._pace = _Pace(per_minute)
        self._clock = clock
        self._lock = threading.Lock()
        self._owed: dict[str, _Owed] = {}
        self._ended: LRUCache[str, tuple[int, float] | None] = LRUCache(_REMEMBERED_ENDS)
        # They take turns, so none starves.
        self._lanes = ["new", "begun", "halved", "refused", "update"]
        self._sends_updates = updates
        self._seconds_between_updates = _WINDOW_SECONDS / (_UPDATES_SHARE * per_minute)
        self._updates_at = 0.0
        self._refusals_in_a_row = 0

    def __len__(self) -> int:
        return len(self._owed)

    def holds_offsets(self) -> bool:
        """Whether anything waits, other than refused updates: a receiver that was written for
        release 0.1.0 may refuse those for ever."""
        with self._lock:
            return any(not (owed.notice.update and owed.refusals) for owed in self._owed.values())

    def offer(self, story: Story, is_wanted: bool = True) -> None:
        """A story that is not wanted doesn't alert. But if it did before, its updates are owed."""
        id, at = story.story, story.alerted_at.timestamp()
        with self._lock:
            sent, owed = self._sent(id) or self._sent_before_moving(story), self._owed.get(id)
            if not is_wanted or (sent and story.level.rank <= sent[0] and at <= sent[1]):
                self._owe_update(story)
            elif owed and owed.notice.kind == "alert" and owed.notice.alerted_at == at:
                owed.notice.story = story  # a quiet record keeps its place
            else:
                self._owed[id] = _Owed(Notice(id, story, at))

    def _sent_before_moving(self, story: Story) -> tuple[int, float] | None:
        """A story that an event took in counts as sent if it was sent from `unassigned`."""
        old = story.moved_from
        if not (old and not story.revised_at and (sent := self._sent(old) or self._ended.get(old))):
            return None
        with self._db as db:
            row = [story.story, sent[0], story.alerted_at.timestamp()]
            db.execute("INSERT INTO sent VALUES (?, ?, ?)", row)
        return self._sent(story.story)

    def _owe_update(self, story: Story) -> None:
        """In place of whatever else it was owed."""
        self._owed.pop(id := story.story, None)
        if self._sends_updates and (sent := self._sent(id)):
            told = self._told(id)
            changes = told.attempt(story).changes
            if changes and (changes != told.changes or not told.is_confirmed):
                self._owed[id] = _Owed(Notice(id, story, sent[1], update=changes))

    def retract(self, id: str) -> None:
        with self._lock:
            self._owed.pop(id, None)
            if sent := self._sent(id):
                self._owed[id] = _Owed(Notice(id, None, sent[1]))

    def forget(self, id: str) -> None:
        """For a story that expired."""
        with self._lock, self._db:
            self._owed.pop(id, None)
            self._ended[id] = self._sent(id) or self._ended.get(id)  # it may only have moved
            self._erase(id)

    def clear(self) -> None:
        with self._lock:
            self._owed.clear()

    def deliver(self, endpoint: Endpoint, holds_deleted: Callable[[Story], bool]) -> Request | None:
        """Sends at most one request, and returns it. Raises `Undelivered`."""
        started = self._clock()
        with self._lock:
            due = self._due(started)
            unfit = [o.notice.id for o in due if o.notice.story and holds_deleted(o.notice.story)]
            for id in unfit:
                del self._owed[id]  # if the story lives on, it will be offered again
            if unfit or not due:
                return None
            self._lanes.sort(key=due[0].lane.__eq__)  # it goes to the back
            # Copies, since a story may change while its request is on the way.
            request = endpoint.pack([replace(owed.notice) for owed in due])
            if request.kind == "update":
                self._updates_at = started + self._seconds_between_updates
            due, first_tried = due[: len(request.notices)], self._note_attempt(request)
        try:
            endpoint.send(request)
        except Undelivered as error:
            if request.kind == "update" and error.may_be_the_body:
                error.is_down = False  # a receiver that hangs up on updates may well take alerts
            self._pace.note(started, self._clock(), error)
            self._note_failure(due, first_tried, error)
            raise
        self._pace.note(started, self._clock(), None)
        self._note_success(due, request)
        return request

    def _due(self, now: float) -> list[_Owed]:
        if not self._pace.allows(now):
            return []
        ready = [owed for owed in self._owed.values() if owed.retry_at <= now]
        ready = [owed for owed in ready if not owed.notice.update or now >= self._updates_at]
        # While all fails, get one story alone: its success will show that the endpoint is mended.
        is_failing = self._refusals_in_a_row > 2
        ready.sort(key=lambda owed: (self._lanes.index(owed.lane), owed.turn(is_failing)))
        count = sum(owed.lane != "update" for owed in ready)
        if not ready or (ready[0].lane != "update" and self._pace.allows_singly(count)):
            return ready[:1]
        return [owed for owed in ready if owed.group == ready[0].group][: ready[0].most_together]

    def _sent(self, id: str) -> tuple[int, float] | None:
        return self._db.execute("SELECT rank, at FROM sent WHERE story = ?", [id]).fetchone()

    def _told(self, id: str) -> _Told:
        row = self._db.execute("SELECT * FROM told WHERE story = ?", [id]).fetchone()
        return _Told(*row[1:]) if row else _Told()

    def _erase(self, id: str) -> None:
        for table in ("sent", "told"):
            self._db.execute(f"DELETE FROM {table} WHERE story = ?", [id])

    def _note_attempt(self, request: Request) -> list[Notice]:
        """Before sending, so that a story that is retracted meanwhile, or in a crash, is known."""
        new = [n for n in request.notices if n.story and not self._sent(n.id)]
        with self._db as db:
            rows = [(notice.id, _UNCONFIRMED, notice.alerted_at) for notice in new]
            db.executemany("INSERT INTO sent VALUES (?, ?, ?)", rows)
            rows = [(n.id, *self._told(n.id).attempt(n.story)) for n in request.notices if n.story]
            db.executemany("REPLACE INTO told VALUES (?, ?, ?, ?)", rows)
        return new

    def _note_failure(
        self, due: list[_Owed], first_tried: list[Notice], error: Undelivered
    ) -> None:
        with self._lock, self._db:
            for notice in () if error.may_have_arrived else first_tried:
                self._erase(notice.id)
            if due[0].notice.update:  # they are small, so none is more at fault than another
                for owed in due if error.may_be_the_body else ():
                    owed.refusals += 1
                self._updates_at += _LONGEST_RETRY_SECONDS * (due[0].refusals > 1)
                return
            self._refusals_in_a_row += error.may_be_the_body
            for owed in due if error.may_be_the_body else ():
                owed.most_together = (len(due) + 1) // 2
                if len(due) == 1:
                    owed.retry_at = self._clock() + _backoff(owed.refusals, _LONGEST_RETRY_SECONDS)
                    owed.refusals += 1

    def _note_success(self, due: list[_Owed], request: Request) -> None:
        with self._lock, self._db as db:
            self._refusals_in_a_row = 0
            if due[0].lane == "refused":  # so the fault was the endpoint's, and is mended
                for owed in (owed for owed in self._owed.values() if not owed.notice.update):
                    owed.most_together, owed.refusals, owed.retry_at = _MAX_TOGETHER, 0, 0
            if request.has_more:
                due[0].notice.part += 1
                return
            for owed, notice in zip(due, request.notices, strict=True):
                if not notice.story:
                    self._erase(notice.id)
                elif not notice.update:
                    rank = max(notice.story.level.rank, Level.MEDIUM.rank)  # Medium is no rise
                    row = [notice.id, rank, notice.alerted_at]
                    db.execute("REPLACE INTO sent VALUES (?, ?, ?)", row)
                db.execute("UPDATE told SET is_confirmed = 1 WHERE story = ?", [notice.id])
                if self._owed.get(notice.id) is owed:
                    del self._owed[notice.id]
                    if owed.notice.story:
                        self._owe_update(owed.notice.story)


class _Pace:
    """Half of a minute's requests may go at once. The rest are spread evenly, so that in a surge
    no alert waits long for the next one."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._at_once = per_minute // 2
        self._sent_at: deque[float] = deque()
        self._next_at = self._seconds = 0.0
        self._failures = 0

    def allows(self, now: float) -> bool:
        while self._sent_at and self._sent_at[0] <= now - _WINDOW_SECONDS:
            self._sent_at.popleft()
        return now >= self._next_at and len(self._sent_at) < self._per_minute

    def allows_singly(self, count: int) -> bool:
        is_quick = count * self._seconds <= _SINGLY_WITHIN_SECONDS
        return is_quick and len(self._sent_at) + count <= self._at_once

    def note(self, started: float, ended: float, error: Undelivered | None) -> None:
        self._sent_at.append(started)
        self._seconds = 0 if error else ended - started
        if len(self._sent_at) >= self._at_once:
            self._next_at = started + _WINDOW_SECONDS / (self._per_minute - self._at_once)
        if error:
            pause = _backoff(self._failures, _LONGEST_PAUSE_SECONDS) * error.is_down
            self._next_at = max(self._next_at, ended + max(pause, error.retry_after))
        self._failures = self._failures + 1 if error and error.is_down else 0


def _backoff(failures: int, longest: float) -> float:
    return min(2 ** min(failures, 10), longest)
