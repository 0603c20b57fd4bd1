"""Posts a CPU-second on distinct posts: the baseline, the scorer alone, and Kafka to Kafka.

python benchmarks/speed.py POSTS.jsonl [--model DIR]
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil
import typer
from baseline import transformers_rate
from msgspec.structs import replace

from crisis_triage.broker.embedded import HOST, embedded_kafka
from crisis_triage.broker.follower import Follower
from crisis_triage.broker.processes import free_port, running
from crisis_triage.cli.common import chunks
from crisis_triage.cli.produce import send
from crisis_triage.feeds.files import read_file
from crisis_triage.feeds.payloads import read_payload
from crisis_triage.models.scorer import Scorer
from crisis_triage.models.text import prepare
from crisis_triage.schemas.records import Post
from crisis_triage.schemas.settings import Settings

WARM_UP = 200
BASELINE_POSTS = 192


def distinct_posts(path: Path) -> list[Post]:
    items = read_file(path, read_payload)
    posts = list({prepare(p.text): p for p in items if isinstance(p, Post)}.values())
    random.Random(0).shuffle(posts)
    return posts


def scorer_rate(posts: list[Post], model: Path | None) -> float:
    scorer = Scorer.from_folder(model)
    posts = [replace(post, event="benchmark") for post in posts]
    scorer.score(posts[:WARM_UP], datetime.now(UTC))
    start = time.process_time()
    for chunk in chunks(posts[WARM_UP:], Settings().batch_size):
        scorer.score(chunk, datetime.now(UTC))
    return (len(posts) - WARM_UP) / (time.process_time() - start)


def kafka_rate(posts: list[Post], model: Path | None) -> tuple[float, float]:
    """The worker's posts a CPU-second, all its threads counted, and its peak memory in MB."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, embedded_kafka(Path(folder, "kafka"), port):
        os.environ.update(
            TRIAGE_BROKERS=f"{HOST}:{port}",
            TRIAGE_DATA_DIR=folder,
            TRIAGE_METRICS_PORT="0",
            TRIAGE_MODEL=str(model or ""),
        )
        settings = Settings()
        command = [sys.executable, "-m", "crisis_triage.cli", "worker", "--role", "score"]
        with (
            running(command, stderr=subprocess.DEVNULL) as child,
            Follower(settings, settings.topics.priority_pattern(), True) as follower,
        ):
            worker, memory = psutil.Process(child.pid), 0

            def cpu_seconds_after(batch: list[Post]) -> float:
                nonlocal memory
                waiting = {post.key.encode() for post in batch}
                send(settings, batch)
                while waiting:
                    if child.poll() is not None:
                        raise RuntimeError("the worker stopped")
                    waiting -= {message.key() for message in follower.poll()}
                    memory = max(memory, worker.memory_info().rss)
                return sum(worker.cpu_times()[:2])

            start = cpu_seconds_after(posts[:WARM_UP])
            seconds = cpu_seconds_after(posts[WARM_UP:]) - start
    return (len(posts) - WARM_UP) / seconds, memory / 1e6


def main(file: Path, model: Path | None = None) -> None:
    posts = distinct_posts(file)
    baseline = transformers_rate([post.text for post in posts[:BASELINE_POSTS]])
    alone = scorer_rate(posts, model)
    through_kafka, memory = kafka_rate(posts, model)
    rates = {"Baseline": baseline, "Scorer alone": alone, "Kafka to Kafka": through_kafka}
    print("| Path | Posts a CPU-second | Times the baseline |\n|---|--:|--:|")
    for name, rate in rates.items():
        print(f"| {name} | {rate:,.1f} | {rate / baseline:.1f} |")
    print(f"\n{len(posts):,} distinct posts. The scoring process peaked at {memory:.0f} MB.")


if __name__ == "__main__":
    typer.run(main)
