"""The time and memory that `export` takes on a large event.

python benchmarks/export.py [POSTS]   (invented; a fifth are stories, and half of those handled)
"""

import os
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import typer
from rig import EVENT, Rig, kafka
from stories import Agent

from crisis_triage.alerts.handling import new_action
from crisis_triage.broker.publisher import Publisher
from crisis_triage.cli.common import OWN_COMMAND
from crisis_triage.schemas.ontology import TYPES, Level
from crisis_triage.schemas.records import ScoredPost
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Outgoing


def invented(number: int, type: str) -> ScoredPost:
    return ScoredPost(
        id=str(number),
        event=EVENT,
        text=f"The water has reached number {number} on the river road, and people upstairs are "
        "asking when a boat will come for them",
        author=f"user{number}",
        created_at=(now := datetime.now(UTC)),
        scored_at=now,
        url=f"https://example.org/{number}",
        lang="en",
        location=None,
        types=[type],
        type_scores=dict.fromkeys(TYPES, 0.1234),
        actionable=True,
        priority=0.1 if number % 5 else 0.7,
        level=Level.LOW if number % 5 else Level.HIGH,
        model="invented",
    )


def fill(settings: Settings, count: int, type: str = "EmergingThreats") -> None:
    topics, publisher, agent = settings.topics, Publisher(settings), Agent()
    posts = [invented(number, type) for number in range(count)]
    publisher.publish(topics.priority(EVENT, post.level).message(post) for post in posts)
    agent.fold(posts)
    logs = {str(topic).rpartition(".")[2]: log for topic, log in agent.logs.items()}
    for name in ("members", "alerts"):
        publisher.publish(Outgoing(getattr(topics, name), m.key, m.value) for m in logs[name])
    publisher.publish(
        topics.actions.message(new_action(kind, story, "Ann", story.last_seen, note=note))
        for story in topics.alerts.records(logs["alerts"][::2])
        for kind, note in (("claimed", ""), ("note", "Boat sent"), ("done", ""))
    )


def measure(command: list[str], out: Path) -> None:
    start = time.monotonic()
    process = subprocess.Popen([*OWN_COMMAND, *command, "--out", out])
    peak = 0
    with suppress(psutil.Error):
        while memory := psutil.Process(process.pid).memory_info().rss:
            peak = max(peak, memory)
            time.sleep(0.1)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, data = time.monotonic() - start, out.read_bytes()
    print(
        f"{out.name}: {data.count(10):,} lines, {len(data) / 1e6:.0f} MB, {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{peak / 1e6:.0f} MB of memory"
    )


def main(posts: int = typer.Argument(100_000)) -> None:
    with kafka() as folder, Rig() as rig:
        fill(rig.settings, posts)
        for out in (folder / "event.csv", folder / "event.jsonl"):
            measure(["export", EVENT], out)


if __name__ == "__main__":
    typer.run(main)
