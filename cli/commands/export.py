"""`crisis-triage export`"""

import sys
from contextlib import nullcontext
from enum import StrEnum
from typing import Annotated

import typer

from ...schemas.settings import Settings
from ..common import EventArgument, OutOption


class Format(StrEnum):
    """Of an export."""

    CSV = "csv"
    GEOJSON = "geojson"
    JSONL = "jsonl"


def export(
    event: EventArgument,
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="By default as --out ends, or else csv."),
    ] = None,
    out: OutOption = None,
    stories: Annotated[bool, typer.Option("--stories", help="Only the stories.")] = False,
) -> None:
    """Write an event's stories and posts, with their places, scores, labels, notes and handling."""
    from ...service.event_record import event_rows
    from ...service.export import WRITERS

    name = format or (out.suffix[1:].lower() if out else "")
    chunks = WRITERS.get(name, WRITERS[Format.CSV])(event_rows(Settings(), event, stories))
    with out.open("wb") if out else nullcontext(sys.stdout.buffer) as file:
        file.writelines(chunks)
