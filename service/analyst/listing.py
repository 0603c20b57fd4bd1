"""What is asked of the queue: a page of rows, what is new, and the events."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from .filters import QueueFilter, in_incident
from .queue import Queue

PAGE = 50
# A story that repeats one in the queue, at its level or higher, is no news.
_IS_NEWS = """NOT (repeats AND EXISTS (
    SELECT 1 FROM rows AS told WHERE is_grouped = 1 AND incident = rows.incident
    AND is_queued AND NOT repeats AND rank >= rows.rank))"""


class Page(Struct, frozen=True):
    """A page begins at a place in the order, not at a number, so finished rows shift nothing."""

    order: list[str]
    before: int  # how many rows precede it
    start: str
    previous: str
    next: str  # empty on the last page
    counts: dict[str, int]
    folded: int  # how many more stories the rows stand for


class Plea(NamedTuple):
    """A new Critical story."""

    id: str
    event: str
    announced_at: float
    moved_from: str | None


class Grouped(NamedTuple):
    """A story of an incident."""

    id: str
    alerted_at: float
    repeats: bool
    is_queued: bool


class EventSummary(Struct, frozen=True):
    """A closed event is offered again while it has stories that came after its closing."""

    name: str
    open: int
    is_closed: bool
    is_offered: bool


class Listing:
    """The rows that match a filter. In a folded list, an incident's first story stands for it."""

    def __init__(self, queue: Queue, wanted: QueueFilter) -> None:
        self._db, self._wanted, self._key = queue.db, wanted, wanted.sort_key
        self._where, self._values = wanted.condition()
        # In the inner query, a column with no table's name is the other story's.
        own_key = re.sub(r"\w+", r"rows.\g<0>", self._key)
        self._is_shown = (
            f"""AND NOT (is_grouped AND EXISTS (
                SELECT 1 FROM rows AS other INDEXED BY by_incident
                WHERE is_grouped = 1 AND incident = rows.incident AND {self._where}
                AND ({self._key}, id) < ({own_key}, rows.id)))"""
            if wanted.is_folded
            else ""
        )

    def ids(self) -> list[str]:
        """Those of every story, folded or not."""
        return [id for (id,) in self._select("id", f"ORDER BY {self._key}, id")]

    def page(self, holding: str = "") -> Page:
        """The one that the filter starts at, unless the row with the id `holding` is elsewhere."""
        start = self._wanted.start
        places, holding = self._from(start), holding and self._row_for(holding)
        is_elsewhere = holding and holding not in [id for _, id in places[:PAGE]]
        if is_elsewhere and (found := self._places("AND id = :id", id=holding)):
            start = _start(found[0]) if found[0] not in self._from("")[:PAGE] else ""
            places = self._from(start)
        (*counts, before), (folded, folded_before) = self._counts(start), self._folded(start)
        counts[0], before = counts[0] - folded, before - folded_before
        earlier = self._before(start) if before else []
        if before and not places:  # all that was on this page has been dealt with
            start, places = _start(earlier[-1]), earlier[::-1]
            before -= len(places)
            earlier = self._before(start) if before else []
        return Page(
            order=[id for _, id in places[:PAGE]],
            before=before,
            start=start if before else "",
            previous=_start(earlier[-1]) if before > PAGE else "",
            next=_start(places[PAGE - 1]) + "!" if len(places) > PAGE else "",
            counts=dict(zip(("all", "new", "open", "claimed"), counts, strict=True)),
            folded=folded,
        )

    def arrivals(self, since: float) -> tuple[int, str | None]:
        """How many rows came or alerted again after that time, and the first in the order."""
        rows, news = ("DISTINCT incident", _IS_NEWS) if self._wanted.is_folded else ("*", "1")
        query = f"""SELECT COUNT({rows}), id, MIN({self._key}) FROM rows INDEXED BY by_notice
                    WHERE noticed_at > :after AND known_to IS NOT :by AND {self._where}
                    AND {news}"""
        return self._db.execute(query, self._values | {"after": since}).fetchone()[:2]

    def _row_for(self, id: str) -> str:
        """That of the story's incident, if the story has none of its own."""
        its = "AND is_grouped = 1 AND incident = (SELECT incident FROM rows WHERE id = :id)"
        places = self._places(its, id=id) if self._wanted.is_folded else []
        return places[0][1] if places else id

    def _from(self, start: str) -> list[tuple[float, str]]:
        order = f"ORDER BY {self._key}, id LIMIT {PAGE + 1}"
        return self._places(f"AND ({self._key}, id) >= (:key, :id) {order}", **_place(start))

    def _before(self, start: str) -> list[tuple[float, str]]:
        order = f"ORDER BY {self._key} DESC, id DESC LIMIT {PAGE}"
        return self._places(f"AND ({self._key}, id) < (:key, :id) {order}", **_place(start))

    def _counts(self, start: str) -> list[int]:
        """Only the handover shows more than the total, which an index alone can often give."""
        parts = ["alerted_at >= :since", "is_queued", "state = 'claimed'"]
        totals = [f"TOTAL({part})" if self._wanted.show == "handover" else "0" for part in parts]
        before = f"TOTAL(({self._key}, id) < (:key, :id))" if start else "0"
        [counts] = self._select(", ".join(["COUNT(*)", *totals, before]), "", **_place(start))
        return [int(count) for count in counts]

    def _folded(self, start: str) -> tuple[int, int]:
        """How many stories have no row of their own, in all and before that place."""
        if not self._wanted.is_folded:
            return 0, 0
        before = f"SUM(({self._key}, id) < (:key, :id))" if start else "0"
        query = f"""SELECT TOTAL(stories - 1), TOTAL(MAX(earlier - 1, 0)) FROM (
                    SELECT COUNT(*) AS stories, {before} AS earlier FROM rows INDEXED BY by_incident
                    WHERE is_grouped = 1 AND {self._where} GROUP BY incident)"""
        total, earlier = self._db.execute(query, self._values | _place(start)).fetchone()
        return int(total), int(earlier)

    def _places(self, rest: str, **values: Any) -> list[tuple[float, str]]:
        return self._select(f"{self._key}, id", f"{self._is_shown} {rest}", **values)

    def _select(self, columns: str, rest: str, **values: Any) -> list[Any]:
        query = f"SELECT {columns} FROM rows WHERE {self._where} {rest}"
        return self._db.execute(query, self._values | values).fetchall()


def _start(place: tuple[float, str]) -> str:
    return f"{place[0]!r}~{place[1]}"


def _place(start: str) -> dict[str, Any]:
    key, _, id = start.partition("~")
    return {"key": float(key or "-inf"), "id": id}


def new_pleas(queue: Queue, by: str, since: float, seen: Mapping[str, float]) -> list[Plea]:
    """Of every event, oldest first. `seen` has the time at which the analyst last visited each."""
    query = f"""SELECT {", ".join(Plea._fields)} FROM rows INDEXED BY by_notice
                WHERE noticed_at > ?1 AND announced_at > ?1 AND is_plea AND known_to IS NOT ?2
                AND {_IS_NEWS} ORDER BY announced_at"""
    pleas = map(Plea._make, queue.db.execute(query, [since, by]))
    return [p for p in pleas if p.announced_at > seen.get(p.id, seen.get(p.moved_from or "", 0))]


def incident(queue: Queue, id: str) -> list[Grouped]:
    """In the order of their alerts. It reads none of their posts."""
    query = f"SELECT {', '.join(Grouped._fields)} FROM rows WHERE number IN ({in_incident('?1')})"
    return [*map(Grouped._make, queue.db.execute(f"{query} ORDER BY alerted_at, number", [id]))]


def events(queue: Queue) -> list[EventSummary]:
    rules, summaries = queue.casework.rules, []
    query = "SELECT COUNT(*) FROM rows WHERE is_queued = 1 AND event = ?"
    for name in sorted({*queue.events, *rules}):
        closed_at = rules[name].closed_at if name in rules and rules[name].closed else None
        if closed_at:
            found = queue.db.execute(f"{query} AND alerted_at > ?", [name, closed_at.timestamp()])
        else:
            found = queue.db.execute(query, [name])
        [count] = found.fetchone()
        summaries.append(EventSummary(name, count, bool(closed_at), not closed_at or count > 0))
    return summaries


def categories(queue: Queue, event: str) -> list[str]:
    """Those that the event defines, and those that its labels and its model have given."""
    rule = queue.casework.rules.get(event)
    query = "SELECT DISTINCT category FROM rows WHERE category IS NOT NULL AND event = ?"
    given = [name for (name,) in queue.db.execute(query, [event])]
    return list(dict.fromkeys([*(rule.categories if rule else ()), *given]))


def latest_watched_posts(queue: Queue, event: str) -> list[str]:
    """Those with a term of the watchlist that no story stands for, newest first."""
    query = """SELECT id FROM rows WHERE event = ? AND is_watched AND is_listed AND NOT is_story
               ORDER BY alerted_at DESC"""
    return [id for (id,) in queue.db.execute(query, [event])]
