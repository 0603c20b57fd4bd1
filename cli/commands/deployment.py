"""`crisis-triage worker`, `broker`, `console` and `topics`: the parts of a deployment."""

import asyncio
import logging
from contextlib import suppress
from enum import StrEnum
from importlib import import_module
from typing import Annotated

import typer
from tenacity import Retrying, retry_if_exception

from ...broker.admin import Admin, Unreachable
from ...broker.topic_check import check_topics
from ...schemas.settings import Settings
from ...schemas.topics import event_slug
from ...support.errors import TriageError
from ...support.processes import end_with_parent
from ..common import OWN_COMMAND, JsonOption, PortOption
from ..terminal import print_json, say

log = logging.getLogger(__name__)


class Role(StrEnum):
    """A job that a worker can do. Its module has an `async def run(settings, health)`."""

    SCORE = "score"
    ALERT = "alert"
    TRAIN = "train"
    WEBHOOK = "webhook"


_MODULES = {"score": "score.agent", "alert": "alert", "train": "train.agent", "webhook": "webhook"}


def worker(
    role: Annotated[
        list[Role] | None, typer.Option(help="An agent to run; repeat for more. All by default.")
    ] = None,
) -> None:
    """Run the agents. Start more workers to score more posts a second."""
    from ...agents.process.exposition import Endpoints, serve
    from ...agents.process.health import Health, fail_when_stuck
    from ...agents.process.supervisor import announce_ready, supervise
    from ...alerts.webhook import open_endpoint

    settings = Settings()
    configured = [r for r in Role if r != Role.WEBHOOK or settings.webhook_url]
    roles = list(dict.fromkeys(role or configured))
    if Role.WEBHOOK in roles:
        # A wrong setting fails here, and not in a child that is restarted for ever.
        open_endpoint(settings)
    if settings.supervised:
        end_with_parent()
    with suppress(KeyboardInterrupt):
        if len(roles) > 1:
            _reach_kafka(settings)
            supervise(settings, [*OWN_COMMAND, "worker"], roles)
        health = Health(settings.stall_seconds)
        serve(settings, Endpoints.of_role(roles[0], health))
        _reach_kafka(settings)
        if settings.supervised:
            health.on_first_ready = announce_ready
        health.note_well()
        fail_when_stuck(health)
        module = import_module(f"...agents.{_MODULES[roles[0]]}", __package__)
        health.note_well()  # on a busy machine, importing takes as long as loading the model
        asyncio.run(module.run(settings, health))


def _reach_kafka(settings: Settings) -> None:
    """A new worker fails with a remedy. One that is being restarted sits out the outage."""
    Retrying(
        retry=retry_if_exception(lambda e: settings.supervised and isinstance(e, Unreachable)),
        before_sleep=lambda _: log.warning("Waiting for Kafka at %s", settings.brokers),
    )(_prepare_topics, Admin(settings), settings)


def _prepare_topics(admin: Admin, settings: Settings) -> None:
    admin.ensure(settings.topics.fixed)
    check_topics(admin, settings)


def broker(port: PortOption = None) -> None:
    """Run the embedded Apache Kafka on loopback, with its data in TRIAGE_DATA_DIR."""
    from ...broker.embedded import HOST, embedded_kafka

    settings = Settings()
    folder, port = settings.data_dir / "kafka", port or settings.broker_port
    with suppress(KeyboardInterrupt), embedded_kafka(folder, port) as kafka:
        say(f"Kafka is ready on {HOST}:{port}, with its data in {folder}. Ctrl-C stops it.")
        kafka.wait()
        raise TriageError(f"Kafka stopped by itself; see {folder / 'kafka.log'}")


def console(
    host: Annotated[
        str | None, typer.Option(help="Any but loopback needs TRIAGE_CONSOLE_PASSWORD.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="8478 by default.")] = None,
) -> None:
    """Serve the analyst's web page."""
    from ...console.server import ConsoleServer

    chosen = {"console_host": host, "console_port": port}
    settings = Settings().model_copy(update={k: v for k, v in chosen.items() if v is not None})
    if settings.supervised:
        end_with_parent()
    with suppress(KeyboardInterrupt):
        asyncio.run(ConsoleServer(settings).run())


def topics(
    event: Annotated[
        list[str] | None, typer.Option(help="Add this event's four topics; repeat for more.")
    ] = None,
    create: Annotated[
        bool, typer.Option("--create", help="Create the missing ones, and mend the others.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the topics that workers need, for a cluster where they may not create them."""
    settings = Settings()
    of_events = (t for name in event or () for t in settings.topics.of_event(event_slug(name)))
    needed = list(dict.fromkeys([*settings.topics.fixed, *of_events]))
    for topic in needed:
        if as_json:
            print_json(
                {"topic": topic.name, "partitions": topic.partitions, "config": topic.config}
            )
        else:  # as kafka-topics.sh takes them
            options = " ".join(f"--config {key}={value}" for key, value in topic.config.items())
            print(f"--topic {topic} --partitions {topic.partitions} {options}")
    if create:
        admin = Admin(settings)
        say(f"Created {len(admin.ensure(needed))} of these {len(needed)}")
        check_topics(admin, settings)
