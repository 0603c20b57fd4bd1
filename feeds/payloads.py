"""A message's bytes into posts, whichever provider sent it."""

import json
from typing import Any

from ..schemas.records import Post
from . import x
from .errors import Reason, Rejected
from .fields import Json, dig, make_post, point

MAX_PAYLOAD_BYTES = 4_000_000


def decode(value: bytes | None) -> list[Post]:
    return read_payload(parse_json(value))


def parse_json(value: bytes | None) -> Any:
    if not value or value.isspace():
        raise Rejected(Reason.EMPTY, "the message has no value")
    if len(value) > MAX_PAYLOAD_BYTES:
        raise Rejected(Reason.TOO_LARGE, f"the message is over {MAX_PAYLOAD_BYTES:,} bytes")
    try:
        # Not msgspec, which would refuse a whole post for half an emoji.
        return json.loads(value, strict=False)
    except RecursionError as error:
        raise Rejected(Reason.TOO_LARGE, "the JSON is nested too deeply") from error
    except ValueError as error:
        raise Rejected(Reason.NOT_JSON, f"not JSON in UTF-8: {error}") from error


def read_payload(payload: Any) -> list[Post]:
    if isinstance(payload, dict):
        if x.is_v1(payload):
            return x.read_v1(payload)
        if x.is_v2(payload):
            return x.read_v2(payload)
        if "text" in payload:
            return [read_plain(payload)]
    raise Rejected(Reason.UNKNOWN_PAYLOAD, "expected a tweet, or an object with `id` and `text`")


def read_plain(record: Json) -> Post:
    return make_post(
        id=record.get("id"),
        text=record.get("text"),
        source=record.get("source") or "plain",
        event=record.get("event"),
        created_at=record.get("created_at"),
        url=record.get("url"),
        lang=record.get("lang"),
        location=point(dig(record, "location", "lat"), dig(record, "location", "lon")),
    )
