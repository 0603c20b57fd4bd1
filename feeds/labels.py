"""Labelled rows."""

from typing import Any, Literal

from msgspec.structs import replace

from ..schemas.ontology import LEVELS, TYPES, Level
from ..schemas.records import Example, LabelledPost
from ..schemas.text import well_formed
from ..schemas.topics import UNASSIGNED, event_slug
from .errors import Reason, Rejected
from .fields import dig
from .payloads import read_plain

_MAX_NAME_CHARACTERS = 200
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


def read_label(row: Any, *, ignore_unknown_types: bool = False) -> list[LabelledPost]:
    if not isinstance(row, dict):
        raise Rejected(Reason.UNKNOWN_PAYLOAD, "expected an object with `id`, `text` and labels")
    post = read_plain({"text": ""} | row)
    return [
        LabelledPost(
            id=post.id,
            source=post.source,
            text=post.text,
            event=post.event or UNASSIGNED,
            types=_types(row.get("types"), ignore_unknown_types),
            priority=_level(row.get("priority")),
            category=_optional_text(row.get("category")),
            edition=_optional_text(row.get("edition")),
        )
    ]


def read_complete_label(
    row: Any, event: str | None = None, default_event: str | None = None
) -> list[LabelledPost]:
    """A label that can be learned from: it has text, an event, and at least one judgement."""
    [label] = read_label(row)
    if not label.text.strip():
        raise Rejected(Reason.INVALID_POST, "a label needs the post's `text`")
    if (label.types, label.priority, label.category) == (None, None, None):
        raise Rejected(Reason.INVALID_POST, "a label needs `types`, `priority` or `category`")
    if not (name := event or (label.event if row.get("event") else default_event)):
        raise Rejected(Reason.INVALID_POST, "a label needs an `event`; --event gives one to all")
    return [replace(label, event=event_slug(name))]


def read_example(row: Any) -> list[Example]:
    [post] = read_label({"text": dig(row, "text")})
    labels = (_optional_text(row.get(name)) for name in ("label", "class_label", "category"))
    split = _optional_text(row.get("split"))
    if split and split.lower() not in _SPLITS:
        raise Rejected(Reason.INVALID_POST, f"split {split!r} is not train, dev or test")
    return [
        Example(post.text, next(filter(None, labels), None), _SPLITS.get((split or "").lower()))
    ]


def _types(names: Any, ignore_unknown: bool) -> list[str] | None:
    if names is None:
        return None
    if not isinstance(names, list):
        raise Rejected(Reason.INVALID_POST, "`types` must be a list of names")
    types = []
    for name in names:
        # The track also writes names with their group, as in Request-SearchAndRescue.
        if known := _TYPE_BY_NAME.get(str(name).rpartition("-")[2].strip().lower()):
            types.append(known)
        elif not ignore_unknown:
            raise Rejected(Reason.INVALID_POST, f"{name!r} is not one of the 25 TREC-IS types")
    return types


def _level(name: Any) -> Level | None:
    if (text := _optional_text(name)) is None:
        return None
    if text.lower() not in LEVELS:
        raise Rejected(Reason.INVALID_POST, f"priority {name!r} is not one of {', '.join(LEVELS)}")
    return Level(text.lower())


def _optional_text(value: Any) -> str | None:
    return None if value is None else well_formed(str(value)).strip()[:_MAX_NAME_CHARACTERS] or None
