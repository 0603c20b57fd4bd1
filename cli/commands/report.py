"""`crisis-triage report`"""

import shutil
import sys
from enum import StrEnum
from typing import Annotated

import typer

from ...schemas.settings import Settings
from ...support.errors import TriageError
from ..common import EventArgument, OutOption

_WIDEST = 100


class Format(StrEnum):
    """Of a report."""

    TEXT = "text"
    MARKDOWN = "markdown"
    HTML = "html"


_BY_SUFFIX = {".md": Format.MARKDOWN, ".html": Format.HTML, ".htm": Format.HTML}


def report(
    event: EventArgument,
    since: Annotated[
        str | None,
        typer.Option(
            help="What is new from: 6h, 08:00, 'yesterday 18:00' or a date. The event's beginning "
            "by default. Older pleas that are still open stay in."
        ),
    ] = None,
    zone: Annotated[
        str | None,
        typer.Option(help="The time zone, as Asia/Manila or +08:00. This machine's by default."),
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="By default text, unless --out ends .md or .html."),
    ] = None,
    out: OutOption = None,
) -> None:
    """Write an event's situation report: open pleas, needs by place, incidents and work done."""
    from ...service.report.formats import as_html, as_markdown, as_text
    from ...service.report.gather import situation_report

    suffix = out.suffix.lower() if out else ""
    if suffix in (".pdf", ".docx"):
        raise TriageError(
            f"there is no {suffix} format; write a .html file, and open or print that"
        )
    document = situation_report(Settings(), event, since, zone)
    match format or _BY_SUFFIX.get(suffix):
        case Format.HTML:
            text = as_html(document)
        case Format.MARKDOWN:
            text = as_markdown(document)
        case _ if not out and sys.stdout.isatty():
            print(as_text(document, min(shutil.get_terminal_size().columns, _WIDEST)), end="")
            return
        case _:
            text = as_text(document, _WIDEST)
    (out.write_bytes if out else sys.stdout.buffer.write)(text.encode())
