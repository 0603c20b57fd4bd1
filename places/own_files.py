"""A team's own places: a GeoNames country file, a CSV file or GeoJSON, told apart by content."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, cast

import msgspec

from ..support.errors import TriageError
from .index import Named
from .names import name_key
from .own_rows import BadRow, Feature, feature_row, geonames_row, is_header, row_name, table_row

_HEADER_WITHIN = 30  # lines; a title or notes may come first
_MAX_GEOJSON_CHARACTERS = 200_000_000  # it is held in memory
_MAX_PROBLEMS = 20
_GEONAMES_ROW = re.compile(r"\d+(\t[^\t]*){5}\t[A-Z]\t[A-Z\d]+\t[A-Z]{2}(\t[^\t]*){10}")


def own_places(path: Path, problems: list[str]) -> Iterator[Named]:
    """Rows that can't be used are left out, and `problems` is told. A file with no other fails."""
    used = left_out = 0
    try:
        with ExitStack() as stack:
            for where, place in _places(_open(path, stack)):
                if isinstance(place, Named):
                    used += 1
                    yield place
                elif place and (left_out := left_out + 1) <= _MAX_PROBLEMS:
                    problems.append(f"{where} is left out: {place}")
    except UnicodeError as error:
        raise TriageError('it is not UTF-8 text; save it as "CSV UTF-8"') from error
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, csv.Error) as error:
        raise TriageError(getattr(error, "strerror", None) or str(error)) from error
    if not used:
        raise TriageError("; ".join(["it has no place with a name and coordinates", *problems[:1]]))
    if left_out > _MAX_PROBLEMS:
        problems.append(f"{left_out - _MAX_PROBLEMS:,} more rows are left out")


def _open(path: Path, stack: ExitStack) -> IO[str]:
    raw = stack.enter_context(path.open("rb"))
    start, content = raw.peek(4), cast(IO[bytes], raw)
    if start.startswith(b"\x1f\x8b"):
        content = cast(IO[bytes], gzip.GzipFile(fileobj=raw))
    elif start.startswith(b"PK\3\4"):  # as GeoNames serves it
        archive = zipfile.ZipFile(raw)
        wanted = re.compile(r"(?!readme|__macosx).*\.(txt|[ct]sv|(geo)?json)", re.IGNORECASE)
        if len(names := [*filter(wanted.fullmatch, archive.namelist())]) != 1:
            raise TriageError("it is a workbook, or an archive of other files; save it as CSV")
        content = archive.open(names[0])
    return io.TextIOWrapper(content, "utf-8-sig")


def _places(file: IO[str]) -> Iterator[tuple[str, Named | BadRow | None]]:
    start = list(islice(iter(lambda: file.readline(1 << 20), ""), _HEADER_WITHIN))
    first = next(filter(str.strip, start), "")
    if "\0" in first:
        raise UnicodeError
    if first.lstrip().startswith(("{", "[")):
        rows, read = _features("".join(start) + file.read(_MAX_GEOJSON_CHARACTERS)), feature_row
    elif any(map(_GEONAMES_ROW.match, start)):
        lines = enumerate(chain(start, file), 1)
        rows, read = ((f"line {n}", line) for n, line in lines if line.strip()), geonames_row
    else:
        rows, read = _table(start, file), table_row
    for where, row in rows:
        try:
            yield where, read(cast(Any, row))
        except BadRow as problem:
            yield where, problem


def _table(start: list[str], file: IO[str]) -> Iterator[tuple[str, dict[str, str] | None]]:
    """The header is the first line that, under some delimiter, names a name and coordinates."""
    for at, line in enumerate(start):
        for delimiter in ",;\t|":
            options: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True}
            if is_header(header := [*map(name_key, next(csv.reader([line], **options), []))]):
                rows = csv.reader(chain(start[at + 1 :], file), strict=True, **options)
                yield from _rows(rows, header, at + 1)
                return
    raise TriageError(
        "no header names the columns name, lat and lon; "
        f"the file begins {''.join(start).strip()[:100]!r}"
    )


def _rows(rows: Any, header: list[str], above: int) -> Iterator[tuple[str, dict[str, str] | None]]:
    """None for a row with too many cells, since its coordinates may be in the wrong columns."""
    number = above + 1
    try:
        for cells in rows:
            cells = [cell.strip() for cell in cells]
            is_tags = all(
                cell.startswith("#") for cell in cells if cell
            )  # HXL's, or no cell at all
            if not is_tags and [*map(name_key, cells)] != header:
                row = dict(zip(header, cells, strict=False))
                yield f"line {number}", None if any(cells[len(header) :]) else row
            number = above + rows.line_num + 1
    except csv.Error as error:
        raise TriageError(f"a quote in line {number} is not closed, or not doubled") from error


def _features(text: str) -> Iterator[tuple[str, Feature]]:
    streets = defaultdict(list)
    for number, given in enumerate(_decoded(text), 1):
        feature = _feature(number, given if isinstance(given, dict) else {})
        if feature.is_line:
            streets[row_name(feature.properties)[1] or number].append(feature)
        else:
            yield f"feature {number}", feature
    for pieces in streets.values():
        yield from ((f"feature {street.number}", street) for street in _joined(pieces))


def _feature(number: int, given: dict[str, Any]) -> Feature:
    properties, geometry = given.get("properties"), given.get("geometry")
    cells = {
        name_key(key): ";".join(map(str, value)) if isinstance(value, list) else str(value)
        for key, value in (properties.items() if isinstance(properties, dict) else ())
        if value is not None
    }
    is_line = isinstance(geometry, dict) and "LineString" in str(geometry.get("type"))
    return Feature(number, cells, list(_positions(geometry)), is_line)


def _decoded(text: str) -> list[Any]:
    if len(text) > _MAX_GEOJSON_CHARACTERS:
        raise TriageError("it is over 200 MB; save it as CSV, or cut it to the event's area")
    try:
        document = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        try:
            document = msgspec.json.Decoder().decode_lines(text)
        except (msgspec.DecodeError, RecursionError):
            raise TriageError(f"it is not valid GeoJSON: {error}") from error
    features = document.get("features", [document]) if isinstance(document, dict) else document
    return features if isinstance(features, list) else []


def _positions(value: Any) -> Iterator[tuple[str, str]]:
    """Latitudes and longitudes, from a geometry of any type."""
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            waiting.append(value.get("coordinates") or value.get("geometries"))
        elif isinstance(value, list) and len(value) > 1 and not isinstance(value[0], list | dict):
            yield str(value[1]), str(value[0])
        elif isinstance(value, list):
            waiting += reversed(value)


def _joined(pieces: Sequence[Feature]) -> Iterable[Feature]:
    """Lines of one name that share a point are one street. Others are namesakes."""
    leader, owner = list(range(len(pieces))), {}

    def root(piece: int) -> int:
        while leader[piece] != piece:
            leader[piece] = leader[leader[piece]]
            piece = leader[piece]
        return piece

    for piece, feature in enumerate(pieces):
        for point in feature.points:
            leader[root(piece)] = root(owner.setdefault(point, piece))
    streets: dict[int, Feature] = {}
    for piece, feature in enumerate(pieces):
        streets.setdefault(root(piece), feature._replace(points=[])).points.extend(feature.points)
    return streets.values()
