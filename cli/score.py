"""`crisis-triage score`"""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from ..evaluation.run_file import RunLine
from ..feeds.files import read_file
from ..feeds.payloads import read_payload
from ..schemas.progress import with_progress
from ..schemas.settings import Settings
from ..schemas.topics import event_slug
from .common import BadRows, ModelOption, chunks
from .terminal import print_json


class Format(StrEnum):
    RECORDS = "records"
    TRECIS = "trecis"


def score(
    file: Annotated[Path, typer.Argument(help="A file of posts; - is standard input.")],
    model: ModelOption = None,
    format: Annotated[Format, typer.Option(help="Or a TREC-IS run's lines.")] = Format.RECORDS,
) -> None:
    """Score a file without Kafka, and print JSON lines."""
    from ..models.scorer import Scorer

    settings, bad_rows = Settings(), BadRows()
    scorer = Scorer.from_folder(model, settings.threads)
    posts = with_progress(read_file(file, read_payload, bad_rows), "Scoring")
    for chunk in chunks(posts, settings.batch_size):
        routed = [replace(post, event=event_slug(post.event or "")) for post in chunk]
        for post, record in zip(chunk, scorer.score(routed, datetime.now(UTC)), strict=True):
            as_run = format == Format.TRECIS
            print_json(
                RunLine.from_scored(record, post.event or record.event) if as_run else record
            )
    bad_rows.fail_if_any()
