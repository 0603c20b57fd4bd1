"""Runs the product as a user does: its commands as processes, and plain Kafka clients."""

import json
import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from crisis_triage.broker.admin import Admin
from crisis_triage.broker.lag import LagProbe
from crisis_triage.schemas.settings import Settings

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "crisis_triage.cli"]
PLEA = "Please help, my family is trapped on the roof and the water is rising, we need rescue now"


def research_data(name):
    path = Path(os.environ.get("RESEARCH_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"{name} is research data that can't be redistributed; set RESEARCH_DATA")
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def run(*arguments, env=None, stdin=None):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        input=stdin,
        env=os.environ | (env or {}),
        timeout=600,
    )


def printed_json(result):
    return [json.loads(line) for line in result.stdout.split("\n") if line]


def eventually(condition, seconds=75):
    """The deadline only keeps a broken test from hanging; it is no measure of speed."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return result


class Process:
    def __init__(self, arguments, env, folder):
        name = f"{arguments[0]}-{uuid.uuid4().hex[:6]}"
        self._out, self._err = folder / f"{name}.out", folder / f"{name}.err"
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.popen = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdout=out,
                stderr=err,
                env=os.environ | env,
                start_new_session=True,
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def wait_for(self, pattern, seconds=75):
        def found():
            alive = self.popen.poll() is None
            match = re.search(pattern, self.stderr)
            assert match or alive, self.stderr
            return match

        return eventually(found, seconds)

    def get(self, path):
        port = int(self.wait_for(r"Metrics: http://[\d.]+:(\d+)")[1])
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples]
        values = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None

    def stop(self):
        self.popen.terminate()
        return self.popen.wait(60)

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Deployment:
    """One set of topics on a shared broker, and the processes that use them."""

    def __init__(self, brokers, folder, model):
        self.prefix = f"t{uuid.uuid4().hex[:8]}"
        self.raw = f"{self.prefix}.raw"
        self.folder = folder
        self.env = {
            "TRIAGE_BROKERS": brokers,
            "TRIAGE_PREFIX": self.prefix,
            "TRIAGE_RAW_TOPICS": self.raw,
            "TRIAGE_DATA_DIR": str(folder / "data"),
            "TRIAGE_METRICS_PORT": "0",
            "TRIAGE_CONSOLE_PORT": "0",
            "TRIAGE_MODEL": str(model or ""),
        }
        self.settings = Settings(brokers=brokers, prefix=self.prefix, raw_topics=self.raw)
        self.admin = Admin(self.settings)
        self.admin.ensure(self.settings.topics.raw)
        self.client = {"bootstrap.servers": brokers}
        self._processes = []
        self._start_reading()

    def start(self, *arguments, **env):
        self._processes.append(Process(arguments, self.env | env, self.folder))
        return self._processes[-1]

    def worker(self, role="score", **env):
        worker = self.start("worker", "--role", role, **env)
        worker.wait_for(r"agent has \d+ partitions")
        return worker

    def run(self, *arguments, **options):
        return run(*arguments, env=self.env, **options)

    def create(self, name, config, partitions=1):
        topic, admin = f"{self.prefix}.{name}", AdminClient(self.client)
        admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        eventually(lambda: topic in self.admin.partition_counts())  # the broker learns of it later
        return topic

    def send(self, *values, topic=None, **options):
        producer = Producer(self.client | {"message.max.bytes": 5_000_000})
        for value in values:
            encoded = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            producer.produce(topic or self.raw, encoded, **options)
            producer.poll(0)
        assert producer.flush(60) == 0

    def messages(self, pattern):
        """All so far on the topics whose name, after the prefix, matches."""
        new = {
            (topic, index)
            for topic, count in self.admin.partition_counts().items()
            if topic.startswith(f"{self.prefix}.") and topic != self.raw
            for index in range(count)
        } - self._assigned
        if new:
            self._consumer.incremental_assign([TopicPartition(*p, OFFSET_BEGINNING) for p in new])
            self._assigned |= new
        deadline = time.monotonic() + 1  # a steady stream has no end
        while time.monotonic() < deadline and (batch := self._consumer.consume(10_000, 0.05)):
            self._messages += [message for message in batch if not message.error()]
        wanted = re.compile(rf"{self.prefix}\.{pattern}")
        return [message for message in self._messages if wanted.fullmatch(message.topic())]

    def forget_topics(self):
        """Reads everything afresh, as a subscriber would who came after a topic was deleted."""
        self._consumer.close()
        self._start_reading()

    def _start_reading(self):
        self._consumer = Consumer(self.client | {"group.id": f"{self.prefix}-reader"})
        self._assigned, self._messages = set(), []

    def lag(self, role="score", topic=None):
        topic = f"{self.prefix}.{topic or ('raw' if role == 'score' else 'scored')}"
        probe = LagProbe(self.settings, f"{self.prefix}.{role}")
        partitions = range(self.admin.partition_counts().get(topic, 0))
        return probe.by_topic([(topic, index) for index in partitions]).total()

    def prioritised(self):
        return self.messages(r".+\.(low|medium|high|critical)")

    def records(self, count):
        """The latest record of each key on the priority topics, once there are that many."""
        eventually(lambda: len({m.key() for m in self.prioritised()}) >= count)
        records = sorted((json.loads(m.value()) for m in self.prioritised()), key=_scored_at)
        return {record["id"]: record for record in records}

    def close(self):
        for process in self._processes:
            process.popen.terminate()
        for process in self._processes:
            process.popen.wait(60)
            print(process.stderr)  # pytest shows it when a test fails
        self._consumer.close()


def _scored_at(record):
    return record["scored_at"].rstrip("Z")
