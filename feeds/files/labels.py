"""Labelled rows."""

import re
from itertools import islice
from typing import Any, Literal

from msgspec.structs import replace

from ...schemas.ontology import LEVELS, NEEDS, TYPES, Level, Need
from ...schemas.records import Example, LabelledPost, Post
from ...schemas.topics import UNASSIGNED, event_slug
from ...support.text import well_formed
from ..envelopes import unwrap
from ..errors import Reason, Rejected
from ..items import Kind, Notice
from ..parsing import parse_json
from ..payloads import read_provider
from ..providers.columns import plain_name
from ..providers.fields import Json
from ..providers.flat import Fields, flat_row, read_flat

_MAX_NAME_CHARACTERS = 200
_ADVICE = "in a file, --column text=NAME names another field"
# The track also writes names with their group, as in Request-SearchAndRescue.
_GROUP = re.compile(r"^\s*(CallToAction|Other|Report|Request)-")
_NAMES_IN_2018 = {
    "PastNews": "ContextualInformation",
    "ContinuingNews": "News",
    "SignificantEventChange": "NewSubEvent",
    "KnownAlready": "OriginalEvent",
}
_SPLITS: dict[str, Literal["train", "dev", "test"]] = {
    "train": "train",
    "dev": "dev",
    "val": "dev",
    "validation": "dev",
    "test": "test",
}
_TYPE_BY_NAME = {name.lower(): name for name in TYPES} | {
    old.lower(): new for old, new in _NAMES_IN_2018.items()
}


def read_label(
    row: Any, *, default_event: str = UNASSIGNED, ignore_unknown_types: bool = False
) -> list[LabelledPost]:
    if not isinstance(row, dict):
        raise Rejected(Reason.UNKNOWN_PAYLOAD, "expected an object with `id`, `text` and labels")
    if row.get("schema_version", 1) != 1:
        raise Rejected(Reason.INVALID_POST, "a later release wrote this row; upgrade crisis-triage")
    fields = flat_row(row)
    post = _post_of(row, fields)
    return [
        LabelledPost(
            id=post.id,
            source=post.source,
            text=post.text,
            event=post.event or default_event,
            types=_types(fields.get("types"), ignore_unknown_types),
            priority=_level(fields.get("priority")),
            needs=_needs(row.get("needs")),
            category=_optional_text(fields.get("category")),
            retweet_of=post.retweet_of,
            edition=_optional_text(fields.get("edition")),
        )
    ]


def _post_of(row: Json, fields: Json) -> Post:
    items = read_provider(row)
    if not items and not fields.get("text") and fields.get("id") in (None, ""):
        raise Rejected(Reason.INVALID_POST, f"a labelled row needs `id` or `text`; {_ADVICE}")
    post, *notices = items or read_flat(Fields(fields | {"text": fields.get("text") or ""}))
    if isinstance(post, Rejected):
        raise post
    if not isinstance(post, Post):
        raise Rejected(Reason.INVALID_POST, "it is not a public post")
    for notice in notices:
        if isinstance(notice, Notice) and notice.kind == Kind.ROUNDED_ID:
            raise Rejected(Reason.INVALID_POST, "its id was rounded; export ids as text")
    return post


def read_complete_label(
    row: Any, event: str | None = None, default_event: str | None = None
) -> list[LabelledPost]:
    """A label that can be learned from: it has text, an event, and at least one judgement."""
    [label] = read_label(row, default_event=default_event or "")
    if not label.text.strip():
        raise Rejected(Reason.INVALID_POST, f"a label needs the post's `text`; {_ADVICE}")
    if (label.types, label.priority, label.needs, label.category) == (None,) * 4:
        raise Rejected(Reason.INVALID_POST, "a label needs `types`, `priority` or `category`")
    if not (name := event or label.event):
        raise Rejected(Reason.INVALID_POST, "a label needs an `event`; --event gives one to all")
    return [replace(label, event=event_slug(name))]


def decode_label(value: bytes) -> LabelledPost:
    """A message on the labels topic, for every reader of it. Raises `Rejected`."""
    rows = list(islice(unwrap(parse_json(value)), 2))
    return read_complete_label(rows[0] if len(rows) == 1 else None)[0]


def read_example(row: Any) -> list[Example]:
    fields = flat_row(row) if isinstance(row, dict) else {}
    needed = Fields({name: fields.get(name) for name in ("text", "category", "visibility")})
    [post] = read_label(row if fields and read_provider(row) else needed)
    split = (_optional_text(fields.get("split")) or "").lower()
    if not post.text:
        raise Rejected(Reason.INVALID_POST, "a row needs `text`")
    if split and split not in _SPLITS:
        raise Rejected(Reason.INVALID_POST, f"split {split!r} is not train, dev or test")
    return [Example(post.text, post.category, _SPLITS.get(split))]


def _types(names: Any, ignore_unknown: bool) -> list[str] | None:
    if names is None:
        return None
    if isinstance(names, str):  # a table's cell
        names = [name for name in re.split(r"[][,;|'\"\n]", names) if name.strip()]
    if not isinstance(names, list):
        raise Rejected(Reason.INVALID_POST, "`types` must be a list of names")
    types = []
    for name in names:
        if known := _TYPE_BY_NAME.get(plain_name(_GROUP.sub("", str(name)))):
            types.append(known)
        elif not ignore_unknown:
            raise Rejected(Reason.INVALID_POST, f"{name!r} is not one of the 25 TREC-IS types")
    return types


def _needs(names: Any) -> list[Need] | None:
    """A file may well have a column of this name that means something else."""
    is_ours = isinstance(names, list) and all(name in NEEDS for name in names)
    return [Need(name) for name in names] if is_ours else None


def _level(name: Any) -> Level | None:
    if (text := _optional_text(name)) is None:
        return None
    if text.lower() not in LEVELS:
        raise Rejected(Reason.INVALID_POST, f"priority {name!r} is not one of {', '.join(LEVELS)}")
    return Level(text.lower())


def _optional_text(value: Any) -> str | None:
    text = "" if value is None else well_formed(str(value)).strip()[:_MAX_NAME_CHARACTERS]
    return None if text in ("", "Not labeled") else text  # as CrisisLex writes it
