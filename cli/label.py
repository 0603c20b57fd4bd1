"""`crisis-triage label` and `crisis-triage suggest`"""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ..broker.admin import Admin
from ..broker.control import record_message
from ..broker.publisher import Publisher
from ..broker.tables import suggestions_table
from ..feeds.files import read_file
from ..feeds.labels import read_complete_label
from ..schemas.errors import TriageError
from ..schemas.records import LabelledPost
from ..schemas.settings import Settings
from ..schemas.topics import event_slug
from .common import BadRows
from .terminal import print_json, say

EventArgument = Annotated[str, typer.Argument(callback=event_slug, help="The event's name.")]


def label(
    file: Annotated[Path, typer.Argument(help="Labelled posts; - is standard input.")],
    event: Annotated[str | None, typer.Option(help="The event of every label.")] = None,
) -> None:
    """Send analysts' labels to the training agent."""
    settings, bad_rows = Settings(), BadRows()
    topic = settings.topics.labels
    Admin(settings).ensure([topic])
    labels = read_file(file, label_reader(event), bad_rows)
    sent = Publisher.from_settings(settings).publish(
        record_message(topic, label.key, label) for label in labels
    )
    say(f"Kafka confirmed {sent:,} labels on {topic}. `models list` shows what they lead to.")
    bad_rows.fail_if_any()


def label_reader(
    event: str | None, default_event: str | None = None
) -> Callable[[Any], list[LabelledPost]]:
    return lambda row: read_complete_label(row, event, default_event)


def suggest(event: EventArgument) -> None:
    """Print the posts most worth labelling next. Add your labels, and pass them to `label`."""
    with suggestions_table(Settings()) as table:
        if event not in table.rows:
            raise TriageError(
                f"no suggestions for {event}; a training agent must see its posts first"
            )
        for post in table.rows[event].posts:
            print_json(post)
