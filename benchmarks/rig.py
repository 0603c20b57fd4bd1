"""The product's processes on an embedded Kafka, with their CPU time and memory in view."""

import os
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil
import requests
from msgspec.structs import replace

from crisis_triage.broker.admin import Admin
from crisis_triage.broker.embedded import HOST, embedded_kafka
from crisis_triage.broker.lag import LagProbe
from crisis_triage.broker.publisher import Publisher
from crisis_triage.broker.reader import Follower
from crisis_triage.cli.common import OWN_COMMAND
from crisis_triage.feeds.files.replay import at_rate, when_due
from crisis_triage.schemas.records import Post, ScoredPost
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Outgoing
from crisis_triage.support.processes import free_port, running

EVENT = "surge"
_PATIENCE_SECONDS = 300


@dataclass(frozen=True)
class Run:
    posts: int
    cpu_seconds: float  # of every thread of the processes under test
    seconds: float
    megabytes: float  # the largest process's peak

    @property
    def rate(self) -> float:
        return self.posts / self.cpu_seconds


class Out(NamedTuple):
    """When a post reached a subscriber, and at which level."""

    seconds: float
    level: str


@contextmanager
def kafka() -> Iterator[Path]:
    """Yields a scratch folder."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, embedded_kafka(Path(folder, "kafka"), port):
        os.environ.update(TRIAGE_BROKERS=f"{HOST}:{port}", TRIAGE_DATA_DIR=folder)
        yield Path(folder)


def running_checkout(checkout: Path, scratch: Path) -> dict[str, str]:
    """An environment in which our command is that of another checkout, such as a release."""
    (scratch / "other").mkdir()
    (scratch / "other/crisis_triage").symlink_to(checkout.resolve())
    return {"PYTHONPATH": str(scratch / "other")}


def table(title: str, columns: str, rows: Iterable[Iterable[object]]) -> None:
    print(f"\n| {title} | {columns} |\n|---|" + "--:|" * (columns.count("|") + 1))
    for row in rows:
        cells = (f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)


class Rig(ExitStack):
    """New topics, and so new consumer groups and empty caches."""

    def __init__(self, events: Iterable[str] = (EVENT,), env: Mapping[str, str] = {}) -> None:
        super().__init__()
        self._env = env
        prefix = f"b{uuid.uuid4().hex[:8]}"
        os.environ.update(TRIAGE_PREFIX=prefix, TRIAGE_RAW_TOPICS=f"{prefix}.raw")
        self.settings = settings = Settings()
        own = (topic for event in events for topic in settings.topics.of_event(event))
        Admin(settings).ensure([*settings.topics.fixed, *own])
        self.follower = self.enter_context(
            Follower(settings, settings.topics.priority_pattern(), from_beginning=True)
        )
        self.publisher = Publisher(settings)
        self.processes: list[psutil.Process] = []
        self.out: dict[str, Out] = {}  # by key

    def start(self, *arguments: str) -> str:
        """Runs one of our commands until it is ready, and returns its address."""
        port = str(free_port())
        env = {**os.environ, **self._env, "TRIAGE_METRICS_PORT": port, "TRIAGE_CONSOLE_PORT": port}
        self.spawn([*OWN_COMMAND, *arguments], env)
        address, path = f"http://{HOST}:{port}", "/readyz" if "worker" in arguments else "/healthz"
        self.wait(lambda: _answers(address + path))
        return address

    def spawn(self, command: Sequence[str], env: dict[str, str] | None = None) -> None:
        process = self.enter_context(running(command, env=env, stderr=subprocess.DEVNULL))
        self.processes.append(psutil.Process(process.pid))

    def family(self) -> list[psutil.Process]:
        return [p for root in self.processes for p in (root, *root.children(recursive=True))]

    def wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_done():
            ended = any(process.status() == psutil.STATUS_ZOMBIE for process in self.processes)
            if ended or time.monotonic() > deadline:
                raise RuntimeError("a process under test stopped or stalled")
            time.sleep(0.02)

    def measure(self, posts: int, is_done: Callable[[], bool], begin: Callable[[], object]) -> Run:
        family, peak = self.family(), 0

        def cpu_seconds() -> float:
            return sum(sum(process.cpu_times()[:2]) for process in family)

        def sample() -> bool:
            nonlocal peak
            peak = max(peak, *(process.memory_info().rss for process in family))
            return is_done()

        cpu, start = cpu_seconds(), time.monotonic()
        begin()
        self.wait(sample)
        return Run(posts, cpu_seconds() - cpu, time.monotonic() - start, peak / 1e6)

    def send(self, posts: Iterable[Post]) -> None:
        self.publisher.publish(map(self.settings.topics.raw[0].message, posts))

    def drain(self, posts: Sequence[Post]) -> Run:
        """All at once, until each is on a priority topic."""
        return self.until_out(posts, lambda: self.send(posts))

    def until_out(self, posts: Sequence[Post], begin: Callable[[], object] = lambda: None) -> Run:
        def is_done() -> bool:
            self.collect(0.01)
            while waiting and waiting[-1] in self.out:
                waiting.pop()
            return not waiting

        waiting = [post.key for post in posts]
        return self.measure(len(posts), is_done, begin)

    def collect(self, seconds: float) -> None:
        while messages := self.follower.poll(seconds):
            now = time.monotonic()
            for message in messages:
                self.out.setdefault(message.key_text, Out(now, message.topic.rpartition(".")[2]))
            if len(messages) < 1000:
                return

    def waits(self, posts: Sequence[Post], rate: float) -> list[Out]:
        """For each post, the seconds from when it was due to be sent until a subscriber had it."""
        sender = threading.Thread(target=self.send, args=[when_due(at_rate(posts, rate))])
        start = time.monotonic()
        sender.start()
        while sender.is_alive():
            self.collect(0.005)
        self.until_out(posts)
        outs = (self.out[post.key] for post in posts)
        return [Out(out.seconds - start - n / rate, out.level) for n, out in enumerate(outs)]


def follow(role: str, records: list[ScoredPost], rate: float) -> Run:
    """A role that reads scored posts, until it has dealt with these."""
    with Rig() as rig:
        settings, topic = rig.settings, rig.settings.topics.scored
        rig.start("worker", "--role", role)
        probe = LagProbe(settings, f"{settings.prefix}.{role}")
        now = datetime.now(UTC)
        values = [msgspec.json.encode(replace(record, scored_at=now)) for record in records]
        messages = (Outgoing(topic, EVENT.encode(), v) for v in when_due(at_rate(values, rate)))
        sender = threading.Thread(target=rig.publisher.publish, args=[messages])

        def is_done() -> bool:
            time.sleep(0.2)
            partitions = [(topic.name, n) for n in range(settings.partitions)]
            return not sender.is_alive() and not probe.by_topic(partitions).total()

        return rig.measure(len(records), is_done, sender.start)


def metric(address: str, name: str) -> float:
    """The sum over its labels."""
    lines = requests.get(f"{address}/metrics", timeout=10).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name + "{"))


def _answers(url: str) -> bool:
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=10).ok
    return False
