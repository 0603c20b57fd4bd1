"""`crisis-triage worker`"""

from enum import StrEnum
from typing import Annotated

import typer

from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from .terminal import say


class Role(StrEnum):
    SCORE = "score"


def worker(role: Annotated[Role, typer.Option(help="The agent to run.")] = Role.SCORE) -> None:
    """Run the agents. Start more workers to score more posts a second."""
    from prometheus_client import start_http_server

    from ..agents import score

    settings = Settings()
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host)
    except OSError as error:
        raise TriageError(
            f"can't serve metrics on port {settings.metrics_port} ({error.strerror}); "
            "set TRIAGE_METRICS_PORT to another, or to 0 for any free one"
        ) from error
    say(f"Metrics: http://{settings.metrics_host}:{server.server_port}/metrics")
    {Role.SCORE: score.run}[role](settings)
