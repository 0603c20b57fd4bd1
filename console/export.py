"""The queue as CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime

from .board import Item

_HEADER = "story event level state by count first_seen types post author text url lat lon"


def to_csv(items: Iterable[Item]) -> bytes:
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_HEADER.split())
    for item in items:
        post, first_seen = (
            item.post,
            datetime.fromtimestamp(round(item.first_seen), UTC).isoformat(),
        )
        cells = [item.id, post.event, item.level, item.state, item.by, item.count, first_seen]
        cells += [" ".join(item.types), post.key, post.author, post.text, post.url]
        cells += [post.location.lat, post.location.lon] if post.location else [None, None]
        writer.writerow(_inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return output.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def _inert(text: str) -> str:
    """Nor may a formula follow a semicolon, where some locales would begin a new cell."""
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@＝＋－＠])""", r"\1'", " ".join(text.split()))
