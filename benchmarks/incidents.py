"""How far incidents shorten each event's queue, and what grouping costs the alert agent.

python benchmarks/incidents.py SCORED.jsonl [--sample FILE] [--on-kafka]

SCORED.jsonl is what `crisis-triage score` printed. The sample is for reading: each line has a story
among the top ones, and the story that stands for it in the queue.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path
from statistics import mean

import msgspec
import typer
from msgspec.structs import replace
from rig import EVENT, follow, kafka, table
from stories import TOPICS, Agent

from crisis_triage.alerts.incidents.gist import is_plea
from crisis_triage.alerts.versions import is_urgent
from crisis_triage.alerts.wording import Wording
from crisis_triage.schemas.records import ScoredPost
from crisis_triage.schemas.stories import Story

TOP, SAMPLE, STEP = 100, 100, 8000
RATE, SECONDS = 3500, 10


def top_stories(posts: list[ScoredPost]) -> list[Story]:
    """The posts come in the order in which they were written."""
    agent = Agent()
    agent.fold(sorted(posts, key=lambda post: post.created_at or post.scored_at))
    stories = filter(None, dict(TOPICS.alerts.read(agent.logs[TOPICS.alerts])).values())
    return sorted(stories, key=lambda story: (-story.level.rank, -story.post.priority))[:TOP]


def shorten_queues(posts: list[ScoredPost], sample: Path | None) -> None:
    events, rows, cuts, pairs = defaultdict(list), [], [], []
    for post in posts:
        events[post.event].append(post)
    for event, top in ((event, top_stories(own)) for event, own in sorted(events.items())):
        shown = {story.incident: story for story in reversed(top)}
        pairs += [(story, shown[story.incident]) for story in top if story not in shown.values()]
        cuts.append(1 - len(shown) / len(top) if top else 0)
        rows.append([event, len(top), sum(map(is_plea, top)), len(shown), f"{cuts[-1]:.0%}"])
    rows.append(["Mean", "", "", "", f"{mean(cuts):.0%}"])
    table("Event", "Top stories | Taken for pleas | Rows | Cut", rows)
    if sample:
        chosen = random.Random(0).sample(pairs, min(SAMPLE, len(pairs)))
        texts = ([story.post.text for story in pair] for pair in chosen)
        sample.write_text("".join(json.dumps(pair) + "\n" for pair in texts))


def retold(posts: list[ScoredPost]) -> Iterator[ScoredPost]:
    """One endless event. Each post's words are shuffled, so nearly every urgent one begins a
    story, and finds many that are like it."""
    generator = random.Random(0)
    for number, post in zip(count(), cycle(posts)):
        words = Wording.of(post).body.split()
        text = " ".join(generator.sample(words, len(words)))
        yield replace(post, id=str(number), event=EVENT, text=text)


def time_a_growing_event(posts: list[ScoredPost]) -> None:
    agent, urgent = Agent(), retold([post for post in posts if is_urgent(post)])
    rows = []
    for held in range(0, 4 * STEP, STEP):
        rows.append([f"{held:,}", agent.fold([*islice(urgent, STEP)]) / STEP * 1e6])
        agent.logs.clear()
    table("Stories so far", "CPU microseconds for a new one", rows)


def keep_up(posts: list[ScoredPost]) -> None:
    distinct = [*islice(retold(posts), RATE * SECONDS)]
    retweets = [
        post if n < len(posts) else replace(post, text=f"RT @u: {distinct[n % len(posts)].text}")
        for n, post in enumerate(distinct)
    ]
    with kafka():
        streams = {"Nine in ten are retweets": retweets, "Every alert is a new story": distinct}
        runs = {name: follow("alert", records, RATE) for name, records in streams.items()}
    table(
        f"At {RATE:,} posts a second, {mean(map(is_urgent, posts)):.0%} of them alerts",
        f"Seconds for {SECONDS} seconds of posts | Posts a CPU-second | Peak MB",
        ([name, f"{run.seconds:.1f}", run.rate, run.megabytes] for name, run in runs.items()),
    )


def main(scored: Path, sample: Path | None = None, on_kafka: bool = False) -> None:
    posts = msgspec.json.Decoder(ScoredPost).decode_lines(scored.read_bytes())
    shorten_queues(posts, sample)
    time_a_growing_event(posts)
    if on_kafka:
        keep_up(posts)


if __name__ == "__main__":
    typer.run(main)
