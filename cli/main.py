"""The `crisis-triage` command."""

import io
import logging
import os
import sys

import typer
from pydantic import ValidationError

from ..broker.processes import interrupt_on_stop_signals
from ..schemas.errors import TriageError
from . import (
    adapt,
    broker,
    connect,
    console,
    dead_letters,
    demo,
    evaluate,
    events,
    few_shot,
    label,
    models,
    produce,
    score,
    subscribe,
    train,
    worker,
)
from .terminal import say

app = typer.Typer(
    help="Rank social-media posts in a disaster. Settings are TRIAGE_* environment variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    broker.broker,
    worker.worker,
    produce.produce,
    subscribe.subscribe,
    console.console,
    score.score,
    evaluate.evaluate,
    label.label,
    label.suggest,
    adapt.adapt,
    train.train,
    few_shot.few_shot,
):
    app.command()(command)
app.add_typer(connect.app, name="connect")
app.add_typer(events.app, name="events")
app.add_typer(dead_letters.app, name="dead-letters")
app.add_typer(models.app, name="models")


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("crisis_triage").setLevel(logging.INFO)
    # It logs every failed attempt to connect; what we need of that arrives as an error.
    logging.getLogger("librdkafka").setLevel(logging.CRITICAL)
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a post's script
    interrupt_on_stop_signals()
    try:
        app()
    except (TriageError, OSError) as error:
        say(f"error: {error}")
        sys.exit(1)
    except ValidationError as error:
        for problem in error.errors():
            setting = "".join(f"TRIAGE_{str(name).upper()}: " for name in problem["loc"][:1])
            say(f"error: {setting}{problem['msg']}")
        sys.exit(1)
