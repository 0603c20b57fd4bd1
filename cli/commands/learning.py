"""`crisis-triage label`, `suggest`, `models`, `rescore` and `adapt`: learning during an event."""

from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from ...broker.admin import Admin
from ...broker.control import ControlTable
from ...broker.publisher import Publisher
from ...feeds.files.labels import read_complete_label
from ...feeds.payloads import read_payload
from ...schemas.learning import Decision
from ...schemas.settings import Settings
from ...schemas.topics import UNASSIGNED, event_slug
from ...support.errors import TriageError
from ..common import EventArgument, JsonOption, ModelOption
from ..reading import ColumnOption, EncodingOption, reading
from ..terminal import print_json, printable, say

models_app = typer.Typer(help="Each event's models: history and rollback.", no_args_is_help=True)
_SHOWN_ENTRIES = 10


def label(
    file: Annotated[Path, typer.Argument(help="Labelled posts; - is standard input.")],
    event: Annotated[str | None, typer.Option(help="The event of every label.")] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Send analysts' labels to the training agent."""
    settings = Settings()
    topic = settings.topics.labels
    Admin(settings).ensure([topic])
    with reading(column, encoding) as reader:
        labels = reader.read(file, lambda row: read_complete_label(row, event))
        sent = Publisher(settings).publish(map(topic.message, labels))
        say(f"Kafka confirmed {sent:,} labels on {topic}. `models list` shows what they lead to.")


def suggest(event: EventArgument) -> None:
    """Print the posts most worth labelling next. Add your labels, and pass them to `label`."""
    settings = Settings()
    with ControlTable(settings, settings.topics.suggestions) as table:
        if event not in table.rows:
            raise TriageError(
                f"no suggestions for {event}; a training agent must see its posts first"
            )
        for post in table.rows[event].posts:
            print_json(post)


@models_app.command("list")
def list_models(
    event: Annotated[str | None, typer.Argument(help="Only this event.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the model that serves each event, what it changed, and the history of its updates."""
    from ...service.learning.status import read_statuses

    statuses = read_statuses(Settings(), event_slug(event) if event else None)
    if not statuses:
        say("No event has learned anything yet; the base model serves them all.")
    for status, records in statuses:
        if as_json:
            print_json(records)
            continue
        name = f"{status.event}: {status.model or 'the base model'}"
        print(name + " (rolled back)" * status.is_rolled_back)
        sentences = [status.serving, status.learning, status.changes]
        sentences += [status.rollback_to and f"A rollback would go back to {status.rollback_to}."]
        for sentence in filter(None, sentences):
            print(f"  {printable(sentence)}")
        for example in (*status.risen, *status.fallen):
            print(f"    {example.move}: {printable(example.text)}")
        for entry in reversed(status.history[:_SHOWN_ENTRIES]):
            line = f"{entry.headline}: {entry.text} ({entry.facts})"
            print(f"  {entry.at.astimezone():%Y-%m-%d %H:%M:%S}  {printable(line)}")


@models_app.command()
def rollback(
    event: EventArgument,
    to: Annotated[
        str | None, typer.Option(help="An earlier model's name, or base. One step by default.")
    ] = None,
) -> None:
    """Go back ten labels or ten minutes at least. Learning pauses until new labels arrive."""
    from ...service.learning.models import ModelHistory
    from ...service.learning.status import described

    settings = Settings()
    after = ModelHistory.from_settings(settings).rolled_back(event, datetime.now(UTC), to=to)
    Publisher(settings).publish([settings.topics.models.message(after)])
    say(f"{event} goes back to {described(after.current)}.")
    say(f"Learning resumes after {settings.min_labels} new labels.")


def rescore(
    event: EventArgument,
    hours: Annotated[float, typer.Option(help="How far back to go.")] = 24,
    as_json: JsonOption = False,
) -> None:
    """Run recent posts through today's rules and model again. Nothing alerts twice."""
    from ...service.learning import rescorer
    from ...service.learning.status import changes

    if not 0 < hours < inf:
        raise typer.BadParameter("it must be a number above 0", param_hint="--hours")
    row = rescorer.rescore(Settings(), event, hours, say)
    if as_json:
        print_json(row.result)
    else:
        print(changes(row))


def adapt(
    out: Annotated[Path, typer.Option(help="The new bundle's folder.")],
    labels: Annotated[
        Path | None, typer.Argument(help="One event's labelled posts, if there are any.")
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="The event's posts, for a CrisisMatch update.")
    ] = None,
    event: Annotated[str | None, typer.Option(help="Treat every label as this event's.")] = None,
    model: ModelOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Update a model for one event from files, as the training agent would."""
    from ...models.bundle.base import new_folder
    from ...service.learning.adapt import evidence_from, write_update
    from ...service.scoring import load_scorer

    if not (labels or unlabelled):
        raise typer.BadParameter("give labels, --unlabelled, or both", param_hint="LABELS")
    settings, read = Settings(), lambda row: read_complete_label(row, event, UNASSIGNED)
    with reading(column, encoding) as reader, new_folder(out) as folder:
        rows = {row.key: row for row in (reader.read(labels, read) if labels else ())}.values()
        events = sorted({row.event for row in rows}) or [event_slug(event or "")]
        if len(events) > 1:
            raise TriageError(f"the labels are of {len(events)} events; --event treats them as one")
        posts = reader.read(unlabelled, read_payload) if unlabelled else ()
        evidence = evidence_from(rows, posts, settings.sample_size)
        scorer = load_scorer(settings, model)
        has_learned = write_update(scorer, events[0], evidence, folder, settings, _show)
        say(f"Writing {out}" if has_learned else f"{out} scores as its parent does")


def _show(decision: Decision) -> None:
    print_json({name: getattr(decision, name) for name in ("kind", "outcome", "reason", "figures")})
