"""Turning loosely typed payload fields into a valid post."""

import hashlib
import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from ..schemas.records import MAX_TEXT_CHARACTERS, Location, Post
from ..schemas.text import well_formed
from .errors import Reason, Rejected

Json = dict[str, Any]

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_WEB_LINK = re.compile(r"https?://[^\s\ud800-\udfff]{1,2000}")
_LANGUAGE = re.compile(r"[A-Za-z0-9_-]{2,35}")


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path of keys and indices, or None."""
    try:
        for step in path:
            value = value[step]
    except (KeyError, IndexError, TypeError):
        return None
    return value


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def make_post(
    *,
    id: Any,
    text: Any,
    source: Any,
    event: Any = None,
    created_at: Any = None,
    url: Any = None,
    lang: Any = None,
    location: Location | None = None,
) -> Post:
    """A time, link or language that can't be read becomes null: it must not cost a plea."""
    if not isinstance(text, str):
        raise Rejected(Reason.INVALID_POST, "`text` is missing or is not a string")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise Rejected(Reason.TOO_LARGE, f"the text is over {MAX_TEXT_CHARACTERS:,} characters")
    text, time = well_formed(text), parse_time(created_at)
    event = str(event) if isinstance(event, int) else event
    fields = {
        "id": _content_id(text, time) if id in (None, "") else read_id(id),
        "text": text,
        "source": source.strip().lower() if isinstance(source, str) else source,
        "event": well_formed(event) if isinstance(event, str) else event,
        "created_at": time,
        "url": _matching(_WEB_LINK, url),
        "lang": _matching(_LANGUAGE, lang),
        "location": location,
    }
    try:
        return msgspec.convert(fields, Post)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Rejected(Reason.INVALID_POST, str(error)) from error


def read_id(value: Any) -> str:
    if isinstance(value, float) or (isinstance(value, str) and _ROUNDED_ID.fullmatch(value)):
        raise Rejected(Reason.INVALID_POST, f"the id {value} was rounded; export ids as text")
    if isinstance(value, bool) or not isinstance(value, int | str):
        raise Rejected(Reason.INVALID_POST, "`id` must be a string or a whole number")
    return well_formed(str(value)).strip()


def parse_time(value: Any) -> datetime | None:
    """ISO 8601, or X's `Wed May 24 19:51:35 +0000 2017`. A time with no zone is in UTC."""
    if isinstance(value, str):
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError, OverflowError):
                time = parse(value.strip())
                return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def point(lat: Any, lon: Any) -> Location | None:
    if lat is None or lon is None:
        return None
    try:
        return msgspec.convert({"lat": lat, "lon": lon}, Location, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        return None


def _matching(pattern: re.Pattern[str], value: Any) -> str | None:
    return value if isinstance(value, str) and pattern.fullmatch(value) else None


def _content_id(text: str, time: datetime | None) -> str:
    """The same for the same post, so that producing a file twice repeats the keys."""
    return "text-" + hashlib.sha256(f"{time}\n{text}".encode()).hexdigest()[:20]
