"""`crisis-triage demo`"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from ..broker.follower import Follower
from ..broker.processes import running
from ..feeds.files import read_file
from ..feeds.payloads import read_payload
from ..schemas.errors import TriageError
from ..schemas.ontology import Level
from ..schemas.settings import Settings
from .common import PortOption
from .subscribe import next_posts
from .terminal import print_post, say

SCENARIO = Path(__file__).parent / "scenario.jsonl"
_COMMAND = (sys.executable, "-m", "crisis_triage.cli")


def demo(
    port: PortOption = None,
    rate: Annotated[float, typer.Option(min=0.001, help="Posts a second.")] = 5,
    exit_when_done: Annotated[
        bool, typer.Option("--exit-when-done", help="Stop once the scenario is scored.")
    ] = False,
) -> None:
    """Start Kafka and a worker, replay an invented disaster, and show the alerts."""
    from ..broker.embedded import HOST, embedded_kafka

    port = port or Settings().broker_port
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crisis-triage-")))
        os.environ.update(TRIAGE_BROKERS=f"{HOST}:{port}", TRIAGE_DATA_DIR=str(folder))
        settings = Settings()
        say("Starting Kafka")
        children = {"Kafka": stack.enter_context(embedded_kafka(folder / "kafka", port))}
        children["the worker"] = stack.enter_context(running([*_COMMAND, "worker"]))
        follower = stack.enter_context(Follower(settings, settings.topics.priority_pattern(), True))
        say("Replaying a flood and a wildfire. Every post, person and place is INVENTED.")
        stack.enter_context(running([*_COMMAND, "produce", str(SCENARIO), "--rate", str(rate)]))

        waiting = {post.key for post in read_file(SCENARIO, read_payload)}
        total, alerts, start = len(waiting), 0, time.monotonic()
        while waiting:
            alerts += _show_alerts(follower, children, waiting)
        say(f"{total} posts in {time.monotonic() - start:.0f} s, {alerts} of them High or Critical")
        if not exit_when_done:
            say(
                f"Kafka stays up on {settings.brokers} for your own posts. Ctrl-C stops everything."
            )
        while not exit_when_done:
            _show_alerts(follower, children, waiting)


def _show_alerts(
    follower: Follower, children: dict[str, subprocess.Popen[bytes]], waiting: set[str]
) -> int:
    for name, process in children.items():
        if process.poll() is not None:
            raise TriageError(f"{name} stopped with status {process.returncode}")
    posts = list(next_posts(follower))
    waiting -= {post.key for post in posts}
    alerts = [post for post in posts if post.level.rank >= Level.HIGH.rank]
    for post in alerts:
        print_post(post)
    return len(alerts)
