"""`crisis-triage worker`"""

from contextlib import suppress
from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer

from ..broker.admin import Admin
from ..schemas.errors import TriageError
from ..schemas.lifetime import end_with_parent
from ..schemas.settings import Settings
from .common import OWN_COMMAND
from .terminal import say


class Role(StrEnum):
    """Each is a module of `agents` with a `run(settings)`."""

    SCORE = "score"
    ALERT = "alert"
    TRAIN = "train"
    WEBHOOK = "webhook"


def worker(
    role: Annotated[
        list[Role] | None, typer.Option(help="An agent to run; repeat for more. All by default.")
    ] = None,
) -> None:
    """Run the agents. Start more workers to score more posts a second."""
    from ..agents.exposition import own_metrics, serve_metrics
    from ..agents.supervisor import supervise
    from ..alerts.webhook import Webhook

    settings = Settings()
    configured = [r for r in Role if r != Role.WEBHOOK or settings.webhook_url]
    roles = list(dict.fromkeys(role or configured))
    if Role.WEBHOOK in roles:
        Webhook(
            settings
        )  # a wrong setting fails here, and not in a child that is restarted for ever
    if settings.supervised:
        end_with_parent()
    with suppress(KeyboardInterrupt):
        _reach_kafka(settings)
        if len(roles) > 1:
            supervise(settings, [*OWN_COMMAND, "worker"], roles)
        serve_metrics(settings, lambda: own_metrics(roles[0]))
        import_module(f"..agents.{roles[0]}", __package__).run(settings)


def _reach_kafka(settings: Settings) -> None:
    """A new worker fails with a remedy. One that is being restarted sits out the outage."""
    while True:
        try:
            Admin(settings).partition_counts()
            return
        except TriageError:
            if not settings.supervised:
                raise
            say(f"Waiting for Kafka at {settings.brokers}")
