"""JSON, within limits."""

import json
from typing import Any

from .errors import Reason, Rejected

MAX_PAYLOAD_BYTES = 4_000_000
MAX_NESTING = 64
TOO_LARGE = f"it is over {MAX_PAYLOAD_BYTES:,} bytes"
TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} deep"


def parse_json(value: bytes | str | None) -> Any:
    if value is None:
        raise Rejected(Reason.EMPTY, "the message has no value")
    if len(value) > MAX_PAYLOAD_BYTES:
        raise Rejected(Reason.TOO_LARGE, TOO_LARGE)
    try:
        # Not msgspec, which would refuse a whole post for half an emoji.
        return check_nesting(json.loads(value, strict=False))
    except RecursionError as error:
        raise Rejected(Reason.TOO_LARGE, TOO_DEEP) from error
    except json.JSONDecodeError as error:
        raise Rejected(Reason.NOT_JSON, f"not JSON: {error.msg} (column {error.colno})") from error
    except ValueError as error:
        raise Rejected(Reason.NOT_JSON, f"not JSON in UTF-8: {error}") from error


def check_nesting(value: Any) -> Any:
    level = [[value]]
    for _ in range(MAX_NESTING + 1):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
        if not level:
            return value
    raise Rejected(Reason.TOO_LARGE, TOO_DEEP)
