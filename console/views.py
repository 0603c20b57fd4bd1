"""What the page is shown."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from ..schemas.actions import Action
from ..schemas.records import Correction
from ..schemas.stories import Story
from ..service.analyst import listing
from ..service.analyst.actions import can_undo
from ..service.analyst.commands import UNQUOTED
from ..service.analyst.filters import QueueFilter
from ..service.analyst.live_state import LiveState
from ..service.analyst.queue import Queue
from ..service.analyst.rows import UNSCORED, Row
from ..service.map.clusters import overview
from ..service.map.window import Window

Json = dict[str, Any]
_PREVIEW_CHARACTERS = 200
_ADDITIONS_SHOWN = 3
_DID = {
    "open": "released it",
    "claimed": "claimed it",
    "done": "marked it done",
    "false_alarm": "marked it a false alarm",
    "verified": "verified it",
    "merge": "merged it into another incident",
    "split": "split it from its incident",
}


class Question(Struct, frozen=True):
    """What a page asks for, once a second."""

    view: Literal["queue", "map", "teach", "handover", "model", "event"] = "queue"
    filter: QueueFilter = field(default_factory=QueueFilter)
    story: str = ""  # the row to go to, on whichever page it is
    held: list[str] = []  # the rows on screen, which stay even if they no longer fit the filter
    opened: list[str] = []  # those whose history is shown
    laid_at: float | None = None  # when they were put in order
    since: float = 0  # these two say which Critical stories the analyst has seen
    seen: dict[str, float] = {}
    window: Window | None = None  # what its map shows


def page_view(state: LiveState, question: Question) -> Json:
    queue, events = state.queue, listing.events(state.queue)
    busiest = max(events, key=lambda event: (event.is_offered, event.open), default=None)
    event = question.filter.event or (busiest.name if busiest else "")
    question = replace(question, filter=replace(question.filter, event=event))
    now, rule = queue.now(), queue.casework.rules.get(event)
    since = min(question.since, now) or now
    pleas = listing.new_pleas(queue, question.filter.by, since, question.seen)
    view = {
        "name": question.view,
        "now": now,
        "event": event,
        "events": events,
        "settings": {
            "watchlist": rule.watchlist if rule else [],
            "categories": rule.categories if rule else [],
            "area": str(rule.area) if rule and rule.area else None,
            "is_closed": bool(rule and rule.closed),
        },
        "categories": listing.categories(queue, event),
        "pleas": _pleas(queue, pleas, now),
        "volume": queue.volume.by_minute(event, now),
        "last_post_at": queue.volume.last_post_at.get(event),
    } | _PARTS[question.view](state, question)
    if listed := view.get("list"):
        listed["rows"] = _rows(queue, question, listed["order"], {plea.id for plea in pleas})
    return view


def _pleas(queue: Queue, pleas: list[listing.Plea], now: float) -> Json:
    row = queue.row(pleas[0].id, pleas[0].event) if pleas else None
    text = row and row.post.text[:_PREVIEW_CHARACTERS]
    return {
        "count": len(pleas),
        "events": dict(Counter(plea.event for plea in pleas)),
        "first": row and {"id": row.id, "event": row.subject.event, "text": text},
        "since": pleas[0].announced_at - 1e-6 if pleas else now,  # all before it has been seen
    }


def _queue(state: LiveState, question: Question) -> Json:
    rows = listing.Listing(state.queue, question.filter)
    count, first = rows.arrivals(question.laid_at) if question.laid_at else (0, None)
    target = state.queue.find(question.story, question.filter.event)
    page = rows.page(target.id if target else "")
    shown = {"is_folded": question.filter.is_folded, "incident": question.filter.incident}
    return {"list": asdict(page) | shown | {"arrivals": {"count": count, "first": first}}}


def _map(state: LiveState, question: Question) -> Json:
    rule = state.queue.casework.rules.get(question.filter.event)
    pins = asdict(overview(state.queue, question.filter, question.window))
    shown = {"area": rule and rule.area, "zoom": question.window and question.window.zoom}
    return _queue(state, question) | {"map": pins | shown}


def _teach(state: LiveState, question: Question) -> Json:
    event = question.filter.event
    rows = {post.key: state.queue.find(post.key, event) for post in state.suggested(event)}
    order = [key for key, row in rows.items() if row and not row.label]
    return {"list": {"order": order, "arrivals": {"count": 0, "first": None}}}


def _model(state: LiveState, question: Question) -> Json:
    return {"model": state.model_status(question.filter.event)}


# What each view adds to the part that all share.
_PARTS: dict[str, Callable[[LiveState, Question], Json]] = {
    "queue": _queue,
    "map": _map,
    "handover": _queue,
    "teach": _teach,
    "model": _model,
    "event": lambda *_: {},
}


def _rows(queue: Queue, question: Question, order: list[str], pleas: set[str]) -> Json:
    """A page that has rows on screen needs only those. One that is gone is null."""
    rows = {id: queue.find(id, question.filter.event) for id in question.held or order}
    queue.keep(rows)
    is_folded = question.filter.is_folded and question.view != "teach"
    return {
        id: row and _row(row, id in question.opened) | _incident(queue, row, is_folded, pleas)
        for id, row in rows.items()
    }


def _incident(queue: Queue, row: Row, is_folded: bool, pleas: set[str]) -> Json:
    """What a row shows of the other stories of its incident."""
    stories = listing.incident(queue, row.story.incident) if row.story else []
    if len(stories) < 2:
        return {"incident": None, "is_plea": row.id in pleas}
    others = [story for story in stories if story.id != row.id] if is_folded else []
    adding = [s for s in others[::-1] if not s.repeats and (s.is_queued or not row.is_queued)]
    texts = ((s, queue.subject(s.id, row.subject.event)) for s in adding[:_ADDITIONS_SHOWN])
    unquoted = {story.id: UNQUOTED for story in adding[_ADDITIONS_SHOWN:]}
    log = queue.casework.actions
    notes = [note for story in others if story.id in log for note in log.handling(story.id).notes]
    return {
        "incident": {
            "stories": {story.id: story.alerted_at for story in stories} | unquoted,
            "additions": [
                {"id": s.id, "level": story.level, "text": story.post.text}
                for s, story in texts
                if isinstance(story, Story)
            ],
            "more_additions": len(unquoted),
        },
        "is_plea": not pleas.isdisjoint([row.id, *(story.id for story in others)]),
        "notes": _notes(sorted([*row.notes, *notes], key=lambda note: note.at)),
    }


def _notes(notes: list[Action]) -> list[Json]:
    return [{"by": note.by, "at": note.at.timestamp(), "text": note.note} for note in notes]


def _row(row: Row, is_opened: bool) -> Json:
    post, story, status = row.post, row.story, row.handling.status
    verification = row.handling.verification
    return {
        **{n: getattr(post, n) for n in ("key", "text", "lang", "author", "url", "category")},
        **{n: getattr(row.subject, n) for n in ("event", "level", "types", "needs")},
        **{n: getattr(row, n) for n in ("id", "state", "is_verified", "watched", "noticed_at")},
        "places": [{"text": place.text, "kind": place.kind} for place in post.places],
        "position": (pin := row.position) and pin._asdict() | {"is_coarse": pin.is_coarse},
        "location": row.subject.location,
        "pinned_by": story and story.pin and story.pin.by,
        "is_story": bool(story),
        "count": story.count if story else 1,
        "by": story and story.by,
        "label": row.label or None,
        "model_level": None if row.model_post.model == UNSCORED else row.model_level,
        "score": None if row.is_stand_in else row.model_post.priority,
        "written_at": post.created_at and post.created_at.timestamp(),
        "first_seen": None if row.is_stand_in else row.first_seen.timestamp(),
        "alerted_at": row.alerted_at.timestamp(),
        "revised_at": story and story.revised_at,
        "state_action": status and status.action,
        "verified_action": verification and verification.id,
        "notes": _notes(row.notes),
        "history": _history(row) if is_opened else None,
    }


def _history(row: Row) -> list[Json]:
    undone = {action.undoes: action for action in row.history}
    return [
        {
            "id": action.id,
            "by": action.by,
            "at": action.at.timestamp(),
            "what": _what(action),
            "can_undo": can_undo(action, row),
            "undone": (undo := undone.get(action.id))
            and {"by": undo.by, "at": undo.at.timestamp()},
        }
        for action in row.history
        if action.kind != "undo"
    ]


def _what(action: Action) -> str:
    if action.kind == "note":
        return f"noted: {action.note}"
    if action.kind == "pin":
        did = f"pinned it at {action.location}" if action.location else "removed the pin"
        return did + ", with its incident" * bool(action.follows)
    if action.follows and action.kind == "split":
        return "split another story from its incident"
    if action.kind != "label":
        taken = action.takes_over_from and f", taking over from {action.takes_over_from}"
        return _DID[action.kind] + (taken or "") + ", with its incident" * bool(action.follows)
    if not action.label_after:
        return "withdrew the label"
    before, after = asdict(action.label_before or Correction()), asdict(action.label_after)
    changes = [
        f"the {name} to {(', '.join(value) if isinstance(value, list) else value) or 'none'}"
        for name, value in after.items()
        if value != before[name]
    ]
    return f"set {'; '.join(changes)}" if changes else "confirmed the label"
