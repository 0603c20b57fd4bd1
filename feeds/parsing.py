"""JSON, within limits."""

import json
import re
from typing import Any

import msgspec

from .errors import Reason, Rejected
from .items import Kind, Notice

MAX_PAYLOAD_BYTES = 4_000_000
MAX_NESTING = 64
_CONTAINERS = frozenset({dict, list})
TOO_LARGE = f"it is over {MAX_PAYLOAD_BYTES:,} bytes"
TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"
ENCODING_ADVICE = "save it as UTF-8, or name a file's encoding, as in --encoding cp1252 or utf-16"
# For what msgspec refuses, such as a whole post for half an emoji.
DECODER = json.JSONDecoder(strict=False)
# Bytes are decoded with `surrogateescape`, which turns each bad one into one of these.
STRAY_BYTE = re.compile("[\udc80-\udcff]")


def is_framed(value: bytes) -> bool:
    """A zero and a schema's id of four bytes, or a one and its id of sixteen. JSON in UTF-16 may
    begin with a zero too."""
    start = value[:1]
    if start == b"\0":
        return len(value) > 5 and value[1] not in b"{["
    return start == b"\1" and len(value) > 17


def as_text(value: bytes | str | None) -> str:
    if value is None:
        raise Rejected(Reason.EMPTY, "the message has no value")
    if len(value) > MAX_PAYLOAD_BYTES:
        raise Rejected(Reason.TOO_LARGE, TOO_LARGE)
    if isinstance(value, bytes) and is_framed(value):
        problem = "it is Avro, JSON Schema or Protobuf, framed for Confluent's Schema Registry"
        raise Rejected(Reason.FRAMED, f"{problem}; for posts, set TRIAGE_SCHEMA_REGISTRY_URL")
    try:
        if isinstance(value, bytes):
            encoding = "utf-8" if value.startswith(b'{"') else json.detect_encoding(value)
            return value.decode(encoding, "surrogateescape")
    except UnicodeError as error:
        raise Rejected(Reason.NOT_JSON, "not JSON: it is binary data") from error
    return value


def parse_json(value: bytes | str | None) -> Any:
    text = as_text(value)
    try:
        payload = _decoded(text)
        may_be_deep = text.count("{") + text.count("[") > MAX_NESTING
        return check_nesting(payload) if may_be_deep else payload
    except RecursionError as error:
        raise Rejected(Reason.TOO_LARGE, TOO_DEEP) from error
    except json.JSONDecodeError as error:
        raise Rejected(Reason.NOT_JSON, f"not JSON: {error.msg} (column {error.colno})") from error
    except ValueError as error:
        raise Rejected(Reason.NOT_JSON, f"not JSON: {error}") from error


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)  # several times as fast
    except (msgspec.DecodeError, UnicodeError):
        return DECODER.decode(text)


def check_nesting(value: Any) -> Any:
    level = [[value]]
    for _ in range(MAX_NESTING + 1):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if type(child) in _CONTAINERS]
        if not level:
            return value
    raise Rejected(Reason.TOO_LARGE, TOO_DEEP)


def stray_bytes(text: str) -> list[Notice]:
    if text.isascii() or not STRAY_BYTE.search(text):
        return []
    warning = f"some bytes are not UTF-8, and are read as \ufffd; {ENCODING_ADVICE}"
    return [Notice(Kind.STRAY_BYTES, warning)]
