"""`crisis-triage score`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ...evaluation.run_file import RunFormatter
from ...feeds.payloads import read_payload
from ...schemas.deleted import DeletedKeys
from ...schemas.settings import Settings
from ...support.progress import with_progress
from ..common import AreaOption, ModelOption, chunks
from ..reading import ColumnOption, EncodingOption, reading
from ..terminal import print_json


class Format(StrEnum):
    """What `score` prints."""

    RECORDS = "records"
    TRECIS = "trecis"


def score(
    file: Annotated[Path, typer.Argument(help="A file of posts; - is standard input.")],
    model: ModelOption = None,
    format: Annotated[Format, typer.Option(help="Or a TREC-IS run's lines.")] = Format.RECORDS,
    topics: Annotated[
        Path | None, typer.Option(help="The track's topics file, to number a run's events by.")
    ] = None,
    area: AreaOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Score a file without Kafka, and print JSON lines."""
    from ...places.areas import read_area
    from ...places.gazetteer import Gazetteer
    from ...service.places import load_finder, with_places
    from ...service.scoring import Intake, load_scorer, score_posts

    if topics and format != Format.TRECIS:
        raise typer.BadParameter("--topics is for --format trecis")
    formatter = RunFormatter(topics) if format == Format.TRECIS else None
    settings, intake = Settings(), Intake(DeletedKeys())
    gazetteer = None if formatter else Gazetteer.open(settings)  # a run's lines hold no places
    given = area and gazetteer and read_area(area, gazetteer.wait)
    with reading(column, encoding) as reader:
        scorer = load_scorer(settings, model)
        finder = gazetteer and load_finder(settings, gazetteer)
        items = with_progress(reader.read(file, read_payload), "Scoring")
        for chunk in chunks(items, settings.batch_size):
            posts, notices = intake.admit(chunk)
            scored, unscorable = score_posts(scorer, posts)
            for notice in notices:
                reader.listener.notice(str(file), notice)
            for key, error in unscorable.items():
                reader.listener.bad_row(f"{file}, post {key}", error)
            records = [row.record for row in scored]
            if finder:
                areas = {record.event: given for record in records} if given else {}
                records = with_places(finder, records, areas)
            for (post, _, _), record in zip(scored, records, strict=True):
                if not formatter:
                    print_json(record)
                elif line := formatter.line(record, post.event or record.event):
                    print_json(line)
