"""Files of JSON lines, gzipped or not, or standard input."""

import gzip
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

from ..schemas.errors import TriageError
from .errors import Rejected
from .payloads import parse_json

T = TypeVar("T")


def refuse(problem: str) -> None:
    raise TriageError(problem)


def read_file(
    path: Path, read: Callable[[Any], Iterable[T]], on_bad_row: Callable[[str], None] = refuse
) -> Iterator[T]:
    """What `read` makes of each row. A bad row goes to `on_bad_row`, named by file and line."""
    for number, line in enumerate(_lines(path), start=1):
        if line.strip():
            try:
                yield from read(parse_json(line))
            except Rejected as error:
                on_bad_row(f"{path}, line {number}: {error}")


def _lines(path: Path) -> Iterator[bytes]:
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else opener(path, "rb") as file:
            yield from file
    except (OSError, EOFError, zlib.error) as error:
        raise TriageError(
            f"can't read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
