"""`crisis-triage demo`"""

import os
import random
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

from ...broker.control import ControlTable
from ...broker.reader import Follower
from ...feeds.files.labels import read_label
from ...feeds.files.reader import read_file
from ...feeds.payloads import read_payload
from ...schemas.learning import Decision, EventDecisions
from ...schemas.ontology import Level
from ...schemas.records import Post, ScoredPost
from ...schemas.settings import Settings
from ...schemas.topics import Topics
from ...support.errors import TriageError
from ...support.processes import free_port, running
from ..commands import events
from ..commands.produce import send
from ..common import OWN_COMMAND, PortOption
from ..terminal import print_post, say, terminal

SCENARIO = Path(__file__).parent / "scenario.jsonl"
LABELS = SCENARIO.with_name("scenario-labels.jsonl")
PLACES = SCENARIO.with_name("scenario-places.csv")  # what a team would add to the gazetteer
AREAS = {"alder-river-flood": "Exeter, England, 35", "cerro-alto-fire": "Cazorla, Spain"}
_SURGE = "invented-surge"  # the source of its posts
_PLEA = Post(
    id="plea",
    source="invented",
    event="alder-river-flood",
    text="Please help, we are trapped on the roof at 9 Tanner's Row, Topsham. Send a boat",
)


def demo(
    port: PortOption = None,
    rate: Annotated[float, typer.Option(min=0.001, help="Posts a second.")] = 5,
    surge: Annotated[
        int, typer.Option(min=0, help="Then send this many posts at once, and a plea behind them.")
    ] = 0,
    exit_when_done: Annotated[
        bool, typer.Option("--exit-when-done", help="Stop once the scenario is scored.")
    ] = False,
) -> None:
    """Start Kafka, a worker and the console, replay an invented disaster, and show the alerts."""
    from ...broker.embedded import HOST, embedded_kafka, is_free

    port = port or Settings().broker_port
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crisis-triage-")))
        os.environ.update(
            TRIAGE_BROKERS=f"{HOST}:{port}", TRIAGE_DATA_DIR=str(folder), TRIAGE_CONSOLE_HOST=HOST
        )
        os.environ["TRIAGE_GAZETTEER"] = str(PLACES)
        # Invented alerts and models must reach no real person or store; this Kafka has no login.
        real = (
            "TRIAGE_WEBHOOK_",
            "TRIAGE_MODEL_STORE",
            "TRIAGE_SECURITY",
            "TRIAGE_SASL",
            "TRIAGE_SSL",
        )
        for name in [name for name in os.environ if name.startswith(real)]:
            del os.environ[name]
        settings = Settings()
        say("Starting Kafka")
        children = {"Kafka": stack.enter_context(embedded_kafka(folder / "kafka", port))}
        for event, area in AREAS.items():  # it waits for the gazetteer, so no post goes unpinned
            events.add(event, area=area)
        for name in ("console_port", "metrics_port"):  # only now, as Kafka's start takes a while
            if not (wanted := getattr(settings, name)) or not is_free(wanted):
                os.environ[f"TRIAGE_{name.upper()}"] = str(free_port())
        children["the worker"] = stack.enter_context(running([*OWN_COMMAND, "worker"]))
        console_address = f"http://{HOST}:{Settings().console_port}/"
        children["the console"] = stack.enter_context(running([*OWN_COMMAND, "console"]))
        follower = stack.enter_context(Follower(settings, settings.topics.priority_pattern(), True))
        say("Replaying a flood and a wildfire. The towns are real; all else is INVENTED.")
        produce = [*OWN_COMMAND, "produce", str(SCENARIO), "--rate", str(rate)]
        # A progress bar would be drawn over the alerts.
        stack.enter_context(running(produce, env=os.environ | {"TERM": "dumb"}))

        decisions = stack.enter_context(ControlTable(settings, settings.topics.decisions))
        posts = {post.key for post in read_file(SCENARIO, read_payload)}
        labelled = {label.key for label in read_file(LABELS, read_label)}
        replay = _Replay(settings.topics, follower, decisions, children)
        replay.show_until(lambda: replay.scored >= labelled)
        say("An analyst would now label a few posts. Sending 30 invented, model-labelled ones.")
        stack.enter_context(running([*OWN_COMMAND, "label", str(LABELS)]))
        replay.show_until(lambda: replay.scored >= posts and replay.has_fitted(len(labelled)))
        say(f"{len(posts)} posts scored, {replay.alerts} of them High or Critical.")
        if surge:
            _show_surge(settings, replay, surge)
        if not exit_when_done:
            say(f"Kafka stays up on {settings.brokers} for your own posts, and the console on")
            say(f"{console_address}. Try its Map and its Report. Ctrl-C stops it all.")
            replay.show_until(lambda: False)


@dataclass
class _Replay:
    topics: Topics
    follower: Follower
    decisions: ControlTable[EventDecisions]
    children: dict[str, subprocess.Popen[Any]]
    scored: set[str] = field(default_factory=set)
    alerts: int = 0
    promoted: set[str] = field(default_factory=set)
    calm: list[ScoredPost] = field(default_factory=list)  # the scenario's, below High

    def show_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            for name, process in self.children.items():
                if process.poll() is not None:
                    raise TriageError(f"{name} stopped with status {process.returncode}")
            for post in self.topics.scored.records(self.follower.poll()):
                self.scored.add(post.key)
                if post.source == _SURGE:
                    continue
                if post.level.rank >= Level.HIGH.rank:
                    self.alerts += 1
                    print_post(post)
                elif post.source == _PLEA.source:
                    self.calm.append(post)
            self.decisions.refresh()
            for one in self._decided():
                if one.model and one.model not in self.promoted:
                    self.promoted.add(one.model)
                    source = f"{one.labels} labels" if one.kind == "quick" else "the event's posts"
                    said = f"PROMOTED {one.model}, from {source}, with no restart"
                    terminal.print(said, style="bold green")

    def has_fitted(self, labels: int) -> bool:
        """An update from the stream may come first, and says nothing of the labels."""
        return any(one.kind == "quick" and one.labels >= labels for one in self._decided())

    def _decided(self) -> list[Decision]:
        return [one for row in self.decisions.rows.values() for one in row.decisions]


def _show_surge(settings: Settings, replay: _Replay, size: int) -> None:
    """Each post joins two of the scenario's calmer ones, so that few are repeats."""
    pairs = ((random.choice(replay.calm), random.choice(replay.calm)) for _ in range(size))
    posts = [
        Post(id=str(n), source=_SURGE, event=one.event, text=f"{one.text} {other.text}")
        for n, (one, other) in enumerate(pairs)
    ]
    say(f"A surge: {size:,} posts at once, and a plea behind them all.")
    started = time.monotonic()
    send(settings, [*posts, _PLEA])
    replay.show_until(lambda: _PLEA.key in replay.scored)
    waiting = [post.key for post in posts if post.key not in replay.scored]
    say(f"The plea is out after {time.monotonic() - started:.1f} s; {len(waiting):,} posts wait.")
    replay.show_until(lambda: replay.scored.issuperset(waiting))
    say(f"All {size:,} are scored after {time.monotonic() - started:.0f} s.")
