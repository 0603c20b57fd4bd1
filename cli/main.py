"""The `crisis-triage` command."""

import gc
import io
import logging
import os
import sys
from collections.abc import Iterable
from importlib import import_module

import typer
from pydantic import ValidationError

from ..schemas.settings import Settings
from ..support.errors import TriageError
from ..support.processes import interrupt_on_stop_signals
from .logs import configure_logs, redacted
from .terminal import say

log = logging.getLogger(__name__)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, a single batch sets off dozens

# Each command's function or group, by its module. Only the one that is run is imported.
COMMANDS = {
    "demo": "demo.command:demo",
    "broker": "commands.deployment:broker",
    "worker": "commands.deployment:worker",
    "produce": "commands.produce:produce",
    "subscribe": "commands.subscribe:subscribe",
    "console": "commands.deployment:console",
    "report": "commands.report:report",
    "export": "commands.export:export",
    "topics": "commands.deployment:topics",
    "score": "commands.score:score",
    "places": "commands.places:places",
    "evaluate": "commands.evaluate:evaluate",
    "label": "commands.learning:label",
    "suggest": "commands.learning:suggest",
    "rescore": "commands.learning:rescore",
    "adapt": "commands.learning:adapt",
    "train": "commands.train:train",
    "train-tagger": "commands.train:train_tagger",
    "few-shot": "commands.few_shot:few_shot",
    "connect": "commands.connect:app",
    "events": "commands.events:app",
    "dead-letters": "commands.dead_letters:app",
    "models": "commands.learning:models_app",
}


def _app(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        help="Rank social-media posts in a disaster. Settings are TRIAGE_* environment variables.",
        callback=_before_any_command,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name in names:
        module, _, member = COMMANDS[name].partition(":")
        command = getattr(import_module(f".{module}", __package__), member)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _before_any_command(context: typer.Context) -> None:
    configure_logs(Settings(), context.invoked_subcommand in ("worker", "console", "connect"))


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack a post's script
    interrupt_on_stop_signals()
    try:
        _app(COMMANDS.keys() & sys.argv[1:2] or COMMANDS)()
    except (TriageError, OSError) as error:
        if (settings := Settings()).log_format == "json":
            log.critical("%s", error)
        else:
            say(redacted(f"error: {error}", settings.secrets))
        sys.exit(1)
    except ValidationError as error:
        for problem in error.errors():
            setting = "".join(f"TRIAGE_{str(name).upper()}: " for name in problem["loc"][:1])
            say(f"error: {setting}{problem['msg']}")
        sys.exit(1)
