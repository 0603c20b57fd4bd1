"""The rows of an export, which stories and posts share, and writing them in each format."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, astuple

from ..alerts.corrections import corrected_post, merged, uncorrected_post
from ..alerts.handling import not_undone
from ..alerts.position import Basis, Position, position
from ..schemas.actions import Action
from ..schemas.ontology import TYPES, Level, Need
from ..schemas.records import Correction, LabelledPost, Location, Place, ScoredPost
from ..schemas.stories import State, Story
from .casework import Casework

# The fields that a row takes as they are.
_OF_A_POST = ("event", "level", "priority", "types", "type_scores", "needs", "category", "text")
_OF_A_POST += ("author", "url", "lang", "created_at", "edited_at", "places")
_OF_A_STORY = ("story", "level", "types", "needs", "state", "by", "verified", "watched", "count")
_OF_A_STORY += ("first_seen", "alerted_at", "last_seen", "incident")
_ROWS_AT_ONCE = 500
_WORD_CHARACTERS = 100
_CELL_CHARACTERS = 32_000  # Excel holds 32,767, and spills the rest into cells of its own
# Nor may a formula follow a semicolon, where some locales would begin a new cell.
_BEFORE_A_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@＝＋－＠])""")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f]")


class Entry(Struct, frozen=True):
    """Who wrote or did what, and when."""

    at: datetime
    by: str
    text: str

    def __str__(self) -> str:
        return f"{_time(self.at)} {self.by}: {self.text}"


class Row(Struct, frozen=True, kw_only=True):
    """A story, a post, or a label whose post is gone. The fields are the CSV's columns, in order.
    People's spreadsheets count on their places, so add new ones only at the end."""

    story: str  # for a post in no story, its key
    event: str
    level: Level | None
    state: State = "open"
    by: str | None = None
    count: int = 1
    first_seen: datetime | None = None
    types: list[str]
    post: str
    author: str | None = None
    text: str
    url: str | None = None
    lat: float | None = None
    lon: float | None = None
    schema_version: Literal[1] = 1
    kind: Literal["story", "post", "label"]
    needs: list[Need]
    category: str | None
    priority: float | None = None
    verified: bool = False
    watched: list[str] = []
    lang: str | None = None
    created_at: datetime | None = None
    edited_at: datetime | None = None
    alerted_at: datetime | None = None
    last_seen: datetime | None = None
    handled_at: datetime | None = None
    notes: list[Entry] = []
    history: list[Entry] = []
    label_priority: Level | None
    label_types: list[str] | None
    label_needs: list[Need] | None
    label_category: str | None
    model: str | None = None
    model_level: Level | None = None
    model_priority: float | None = None
    model_types: list[str] = []
    model_needs: list[Need] = []
    type_scores: dict[str, float] = {}  # in the CSV, a column for each type
    places: list[Place] = []  # in the CSV, their texts
    pin_lat: float | None = None  # where the map shows it; `lat` and `lon` are the post's own
    pin_lon: float | None = None
    pin_basis: Basis | None = None
    pin_name: str | None = None
    incident: str | None = None


_SCORES = Row.__struct_fields__.index("type_scores")


def story_row(story: Story, casework: Casework) -> Row:
    story = casework.story(story)
    model, status = story.assessed or story, casework.actions.handling(story.story).status
    own = {name: getattr(story, name) for name in _OF_A_STORY}
    own |= {"model_level": model.level, "model_types": model.types, "model_needs": model.needs}
    own |= _placed(story.location) | _pinned(position(story))
    own |= _done(casework.actions.history(story))
    own |= {"kind": "story", "handled_at": status.at if status and story.by else None}
    return Row(**_of_post(story.post) | _of_label(story.label or Correction()) | own)


def post_row(post: ScoredPost, casework: Casework, story: Story | None = None) -> Row:
    """A post in a story shares its label, its state and an analyst's pin. `story` is as analysts
    have corrected it."""
    label = (story.label or Correction()) if story else merged(casework.labels_of(post))
    post, handling = corrected_post(post, label), casework.actions.handling(post.key, post.event)
    own = {"kind": "post", "watched": casework.watched(post)} | _done(handling.history)
    own |= _pinned(position(story if story and story.pin else post))
    if story:
        shared = ("story", "incident", "state", "by", "verified")
        own |= {name: getattr(story, name) for name in shared}
    else:
        own["verified"] = bool(handling.verification)
        if (status := handling.status) and status.state_of(post.level, None) != "open":
            own |= {"state": status.state, "by": status.by, "handled_at": status.at}
    return Row(**_of_post(post) | _of_label(label) | own)


def label_row(label: LabelledPost) -> Row:
    return Row(
        kind="label",
        story=label.key,
        post=label.key,
        event=label.event,
        text=label.text,
        level=label.priority,
        types=label.types or [],
        needs=label.needs or [],
        category=label.category,
        **_of_label(merged([label])),
    )


def _of_post(post: ScoredPost) -> dict[str, Any]:
    model = uncorrected_post(post)
    fields = {name: getattr(post, name) for name in _OF_A_POST} | _placed(post.location)
    fields |= {f"model_{n}": getattr(model, n) for n in ("level", "priority", "types", "needs")}
    return fields | {
        "story": post.key,
        "post": post.key,
        "first_seen": post.scored_at,
        "model": model.model,
    }


def _placed(location: Location | None) -> dict[str, Any]:
    return {"lat": location.lat, "lon": location.lon} if location else {}


def _pinned(pin: Position | None) -> dict[str, Any]:
    if not pin:
        return {}
    point = {"pin_lat": pin.location.lat, "pin_lon": pin.location.lon}
    return point | {"pin_basis": pin.basis, "pin_name": pin.name}


def _of_label(label: Correction) -> dict[str, Any]:
    return {f"label_{name}": getattr(label, name) for name in label.__struct_fields__}


def _done(history: list[Action]) -> dict[str, Any]:
    """The text of a note that was taken back is left out."""
    kinds = {a.id: a.kind for a in history}
    notes = [Entry(a.at, a.by, a.note) for a in not_undone(history) if a.kind == "note"]
    return {"notes": notes, "history": [Entry(a.at, a.by, _what(a, kinds)) for a in history]}


def _what(action: Action, kinds: dict[str, Any]) -> str:
    if action.kind == "undo":
        return f"undo {kinds[action.undoes or '']}"
    if action.kind == "pin":
        return f"pin {action.location or 'removed'}"
    if action.kind != "label":
        return action.kind
    said = (_cell(value) for value in astuple(action.label_after or Correction()) if value)
    return f"label {' '.join(map(str, said)) or 'withdrawn'}"


def jsonl_chunks(rows: Iterable[Row]) -> Iterator[bytes]:
    return map(msgspec.json.Encoder().encode_lines, _in_chunks(iter(rows)))


def csv_chunks(rows: Iterable[Row]) -> Iterator[bytes]:
    """Safe to open in a spreadsheet."""
    yield "\ufeff".encode()  # Excel needs the mark to read UTF-8
    header = [*Row.__struct_fields__]
    header[_SCORES : _SCORES + 1] = (f"score_{name}" for name in TYPES)
    for chunk in _in_chunks(chain([header], map(_line, rows))):
        csv.writer(output := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(chunk)
        yield output.getvalue().encode()


def _line(row: Row) -> list[object]:
    cells = [*map(_cell, astuple(row))]
    cells[_SCORES : _SCORES + 1] = map(row.type_scores.get, TYPES)
    return cells


def geojson_chunks(rows: Iterable[Row]) -> Iterator[bytes]:
    """A row with no pin is there too, with no geometry."""
    yield b'{"type":"FeatureCollection","features":['
    for number, chunk in enumerate(_in_chunks(map(_feature, rows))):
        yield b",\n"[not number :] + b",\n".join(map(msgspec.json.encode, chunk))
    yield b"\n]}\n"


def _feature(row: Row) -> dict[str, Any]:
    """Lists become text, which every GIS program can show and filter."""
    fields = {n: _joined(v) if isinstance(v, list) else v for n, v in asdict(row).items()}
    del fields["type_scores"]
    point = row.pin_basis and {"type": "Point", "coordinates": [row.pin_lon, row.pin_lat]}
    return {"type": "Feature", "geometry": point, "properties": fields}


WRITERS = {"csv": csv_chunks, "geojson": geojson_chunks, "jsonl": jsonl_chunks}


def _in_chunks(items: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(items, _ROWS_AT_ONCE)), [])


def _cell(value: object) -> object:
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, list) and not value:
        return ""
    if isinstance(value, str):
        return _inert(value)
    if isinstance(value, list):
        return _inert(_joined(value))
    if isinstance(value, datetime):
        return _time(value)
    return str(value).lower() if isinstance(value, bool) else value


def _joined(items: list[Any]) -> str:
    is_words = all(isinstance(item, str) and " " not in item for item in items)
    texts = (item.text if isinstance(item, Place) else str(item) for item in items)
    return (" " if is_words else " | ").join(texts)


def _inert(text: str) -> str:
    if len(text) < _WORD_CHARACTERS and text.isalnum():  # most cells are one of our own words
        return text
    text = " ".join((text if text.isprintable() else _CONTROLS.sub(" ", text)).split())
    if ";" in text or not text[:1].isalnum():
        text = _BEFORE_A_FORMULA.sub(r"\1'", text)
    return text if len(text) <= _CELL_CHARACTERS // 2 else _cut(text)


def _cut(text: str) -> str:
    """An emoji counts twice."""
    kept = text.encode("utf-16-le")[: 2 * _CELL_CHARACTERS].decode("utf-16-le", errors="ignore")
    return text if kept == text else f"{kept}…"


def _time(time: datetime) -> str:
    return (time.astimezone(UTC) if time.tzinfo else time).isoformat(timespec="seconds")
