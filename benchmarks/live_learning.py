"""On real Kafka: how soon an event learns, and its queue follows, beside a worker at half load.

python benchmarks/live_learning.py GOLD.jsonl

The training agent starts last, with a full sample that it has never read: its slowest case.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from itertools import count, cycle, islice, takewhile
from pathlib import Path

import numpy as np
import typer
from msgspec.structs import replace
from rig import Rig, kafka, table

from crisis_triage.feeds.files.labels import read_label
from crisis_triage.feeds.files.reader import read_file
from crisis_triage.feeds.files.replay import at_rate, when_due
from crisis_triage.schemas.records import Post
from crisis_triage.service.learning.models import ModelHistory

EVENT, LABELS, EARLIER_POSTS, QUIET_SECONDS = "live", 60, 3000, 10
STEPS = {"quick": "The quick fit", "crisismatch": "The CrisisMatch update", "pass": "Rescoring"}


class Feed(threading.Thread):
    """Sends posts at a steady rate, and notes when."""

    def __init__(self, rig: Rig, posts: Iterator[Post], rate: float) -> None:
        super().__init__(daemon=True)
        self.is_on = True
        self.sent: list[tuple[Post, float]] = []
        self._rig, self._due = rig, when_due(at_rate(posts, rate))

    def run(self) -> None:
        self._rig.send(map(self._noted, takewhile(lambda _: self.is_on, self._due)))

    def _noted(self, post: Post) -> Post:
        self.sent.append((post, time.monotonic()))
        return post

    def latency(self, name: str, start: float, end: float) -> list[object]:
        out = self._rig.out
        waits = [out[post.key].seconds - at for post, at in self.sent if start <= at < end]
        return [name, f"{len(waits):,}", *map(float, 1000 * np.percentile(waits, [50, 95, 99]))]


def milestones(history: ModelHistory) -> dict[str, str]:
    """What has happened so far, and how it ended."""
    history.refresh()
    reached = {STEPS[d.kind]: d.outcome for d in history.decisions(EVENT).decisions}
    if (rescoring := history.rescoring(EVENT)) and rescoring.result:
        reached["Rescoring"] = f"{rescoring.result.posts:,} posts"
    return reached


def main(gold: Path, load: float = 0.5, patience: float = 600) -> None:
    rows = list(read_file(gold, read_label))
    [(largest, _)] = Counter(row.event for row in rows).most_common(1)
    rows = [replace(row, event=EVENT) for row in rows if row.event == largest]
    labels = rows[:: len(rows) // LABELS][:LABELS]
    # Numbered, so that none comes from the cache.
    posts = (
        Post(id=str(n), text=f"{r.text} {n}", event=EVENT) for n, r in zip(count(), cycle(rows))
    )

    with kafka(), Rig([EVENT]) as rig:
        rig.start("worker", "--role", "score")
        rig.drain([*islice(posts, 200)])  # warms it up
        capacity = rig.drain([*islice(posts, EARLIER_POSTS)]).rate
        rig.start("worker", "--role", "alert")
        history, feed = ModelHistory.from_settings(rig.settings), Feed(rig, posts, load * capacity)
        feed.start()
        begun = time.monotonic()
        while time.monotonic() < begun + QUIET_SECONDS:
            rig.collect(0.005)

        rig.publisher.publish(map(rig.settings.topics.labels.message, labels))
        labelled, reached = time.monotonic(), {}
        starting = threading.Thread(target=rig.start, args=["worker", "--role", "train"])
        starting.start()
        while len(reached) < len(STEPS) and time.monotonic() < labelled + patience:
            rig.collect(0.005)
            for name, outcome in milestones(history).items():
                reached.setdefault(name, [name, outcome, time.monotonic() - labelled])
            if (
                len(reached) == 2
                and "Rescoring" not in reached
                and not history.models(EVENT).current
            ):
                break  # both updates were refused, so nothing is rescored
        ended, feed.is_on = time.monotonic(), False
        starting.join()
        rig.until_out([post for post, _ in feed.sent])

    print(f"One worker scores {capacity:,.0f} posts a CPU-second; it was sent {load:.0%} of that.")
    results = (reached.get(name, [name, "did not finish", ""]) for name in STEPS.values())
    table(f"After {LABELS} labels", "Outcome | Finished after, s", results)
    spans = [("Before the labels", begun, labelled), ("While it learned", labelled, ended)]
    table("Live posts", "Posts | Median, ms | 95%, ms | 99%, ms", (feed.latency(*s) for s in spans))


if __name__ == "__main__":
    typer.run(main)
