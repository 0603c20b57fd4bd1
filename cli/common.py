"""Options and small steps that several commands share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from ..schemas.topics import event_slug
from ..support.errors import TriageError

T = TypeVar("T")

OWN_COMMAND = (sys.executable, "-m", "crisis_triage.cli")

ModelOption = Annotated[
    Path | None,
    typer.Option(envvar="TRIAGE_MODEL", help="A bundle's folder. The shipped model by default."),
]
PortOption = Annotated[
    int | None,
    typer.Option(min=1, max=65535, help="Kafka's port. That of TRIAGE_BROKERS by default: 9092."),
]
AreaOption = Annotated[
    str | None,
    typer.Option(
        metavar="PLACE",
        help='Where the event is: a name such as "Puerto Rico", NAME,KM or LAT,LON,KM.',
    ),
]
OutOption = Annotated[
    Path | None, typer.Option(dir_okay=False, help="The file to write. Stdout by default.")
]
EventArgument = Annotated[str, typer.Argument(callback=event_slug, help="The event's name.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TriageError(
            f"this needs {error.name}; in a checkout, run: pip install '.[{extra}]'"
        ) from error
