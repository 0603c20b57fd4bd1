"""What learning gains within each event, through the product's own proposer and gate.

python benchmarks/adaptation.py replay GOLD.jsonl [--model DIR] [--seeds 3]
python benchmarks/adaptation.py stream POSTS.jsonl [--model DIR]

`replay` cuts each event into six stretches in time order. After each it adds 30 labels, makes the
updates that the training agent would, and scores the next stretch. The full model reads each post
once, so a run takes a few minutes. `stream` makes one update with no labels, as `adapt` does.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise, product
from pathlib import Path

import numpy as np
import typer
from msgspec.structs import replace
from sklearn.metrics import average_precision_score

from crisis_triage.adaptation.evidence import Evidence
from crisis_triage.adaptation.proposer import UpdateProposer
from crisis_triage.evaluation.official import column_f1
from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.update import Update
from crisis_triage.models.decision.rule import Decisions
from crisis_triage.models.readings import EventModel
from crisis_triage.models.scorer import Scorer
from crisis_triage.schemas.ontology import ALERTS_ABOVE, LEVEL_BOUNDS, TYPES, Level
from crisis_triage.schemas.records import LabelledPost
from crisis_triage.schemas.settings import Settings

SUITE = Path(__file__).parents[1] / "tests/data/behaviour.jsonl"
STRETCHES, LABELS, FALSE_ALARMS = 6, 30, 12
SETTINGS = Settings()
Event = list[LabelledPost]  # in time order
app = typer.Typer()


@dataclass(frozen=True)
class Step:
    """A stretch, and the model that was in use when it began."""

    posts: Event
    update: Update | None


class Replay:
    def __init__(self, scorer: Scorer) -> None:
        self.scorer, self.proposer = scorer, UpdateProposer(scorer, SETTINGS.min_labels)
        self.promoted: list[Update] = []

    def run(self, event: Event, labels: str | None, stream: bool, seed: int = 0) -> list[Step]:
        """`labels` are "priority" or "typed"."""
        generator, steps = random.Random(f"{event[0].event} {seed}"), []
        given, seen, update = [], [], None
        for past, coming in pairwise(stretches(event)):
            seen += past
            if labels:
                given += self.labels(past, update, labels, generator)
            evidence = evidence_of(given, seen)
            for propose in [self.proposer.quick] * bool(labels) + [
                self.proposer.crisis_match
            ] * stream:
                update = self.keep(propose(evidence, update).update) or update
            steps.append(Step(coming, update))
        return steps

    def keep(self, update: Update | None) -> Update | None:
        self.promoted += [update] if update else []
        return update

    def decide(self, texts: Iterable[str], update: Update | None) -> Decisions:
        return self.proposer.read(list(texts)).decide(update and update.correction)

    def served(self, texts: Iterable[str], update: Update | None) -> Decisions:
        """As a worker scores them: with the screen, and long posts whole."""
        texts, model = list(texts), EventModel("event", None, update and update.correction)
        return self.scorer.decide(texts, [model] * len(texts))

    def precision(self, steps: list[Step], served: bool = False) -> float:
        """Average precision of High+ posts. Each stretch counts by how many it has."""
        decide, found, counts = self.served if served else self.decide, [], []
        for step in steps:
            if any(urgent := [post.priority.rank >= Level.HIGH.rank for post in step.posts]):
                priority = decide(texts_of(step.posts), step.update).priority
                found.append(average_precision_score(urgent, priority))
                counts.append(sum(urgent))
        return float(np.average(found, weights=counts)) if counts else np.nan

    def type_f1(self, steps: list[Step]) -> float:
        gold = [[name in post.types for name in TYPES] for step in steps for post in step.posts]
        found = [self.decide(texts_of(step.posts), step.update).types for step in steps]
        return float(column_f1(np.array(gold), np.concatenate(found)).mean())

    def labels(
        self, posts: Event, update: Update | None, kind: str, generator: random.Random
    ) -> Event:
        """Half from the top of the queue, where an analyst labels two posts in three."""
        order = np.argsort(-self.decide(texts_of(posts), update).priority, stable=True).tolist()
        top = generator.sample(order[: LABELS * 3 // 4], min(LABELS // 2, len(order)))
        others = [row for row in order if row not in top]
        rows = top + generator.sample(others, min(LABELS // 2, len(others)))
        return [posts[row] if kind == "typed" else replace(posts[row], types=None) for row in rows]


def texts_of(posts: Event) -> list[str]:
    return [post.text for post in posts]


def stretches(event: Event) -> list[Event]:
    bounds = np.linspace(0, len(event), STRETCHES + 1).astype(int)
    return [event[start:stop] for start, stop in pairwise(bounds)]


def evidence_of(labels: Event, posts: Event) -> Evidence:
    return Evidence.from_files(labels, texts_of(posts), SETTINGS.sample_size)


def unchanged(event: Event) -> list[Step]:
    return [Step(posts, None) for posts in stretches(event)[1:]]


def has_text_weights(update: Update | None) -> bool:
    """Of any kind, the likenesses included."""
    if not update or not (words := update.correction.words):
        return False
    return bool(update.correction.weights.any() or words.weights.any())


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|---|" + "--:|" * (len(header) - 1))
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_gains(replay: Replay, events: dict[str, Event], seeds: int) -> None:
    def row(name: str, event: Event) -> list[float]:
        def runs(labels: str, stream: bool) -> Iterator[list[Step]]:
            return (replay.run(event, labels, stream, seed) for seed in range(seeds))

        before, types = replay.precision(unchanged(event)), replay.type_f1(unchanged(event))
        after = [
            replay.precision(replay.run(event, None, True)),
            np.mean([*map(replay.precision, runs("priority", False))]),
            np.mean([*map(replay.precision, runs("priority", True))]),
        ]
        typed = np.mean([*map(replay.type_f1, runs("typed", False))])
        return [before, *np.subtract(after, before), types, typed - types]

    rows = {name: row(name, event) for name, event in events.items()}
    rows["**Mean**"] = np.nanmean([*rows.values()], axis=0).tolist()
    forms = (".3f", "+.3f", "+.3f", "+.3f", ".3f", "+.3f")
    header = "Event|Average precision|Stream alone|Priority labels|Both|Type F1|Typed labels"
    print_table(header.split("|"), ([name, *map(format, own, forms)] for name, own in rows.items()))


def print_served(replay: Replay, events: dict[str, Event]) -> None:
    gains = []
    for event in events.values():
        runs = replay.run(event, "priority", True), unchanged(event)
        gains.append([np.subtract(*(replay.precision(r, s) for r in runs)) for s in (False, True)])
    plain, served = np.nanmean(gains, axis=0)
    print(f"\nOne seed gains {plain:+.3f} by the full model, and {served:+.3f} as served.")


def print_shuffled(replay: Replay, events: dict[str, Event], seeds: int) -> None:
    """A trial gives the labels of one, three or five stretches to each other's posts."""
    for kind in ("priority", "typed"):
        fooled = []
        for event, count, seed in product(events.values(), (1, 3, 5), range(seeds)):
            generator, past = random.Random(seed), stretches(event)[:count]
            labels = [one for posts in past for one in replay.labels(posts, None, kind, generator)]
            texts = generator.sample(texts_of(labels), len(labels))
            labels = [replace(one, text=text) for one, text in zip(labels, texts, strict=True)]
            proposal = replay.proposer.quick(evidence_of(labels, [*chain(*past)]), None)
            fooled.append(has_text_weights(replay.keep(proposal.update)))
        print(f"\nShuffled {kind} labels promoted text weights: {sum(fooled)} of {len(fooled)}.")


def gauge_readings(generator: random.Random) -> Iterator[str]:
    rivers, towns = ["Arle", "Wend", "Tamm", "Oster"], ["Holm", "Marby", "Kelder", "Stow", "Ansley"]
    while True:
        yield (
            f"Flood warning: the {generator.choice(rivers)} River at {generator.choice(towns)} is "
            f"at {generator.uniform(8, 30):.1f} ft and rising, above flood stage, as of "
            f"{generator.randint(1, 12)}:{generator.choice(['00', '15', '30'])} PM"
        )


def print_false_alarms(replay: Replay, events: dict[str, Event]) -> None:
    """Invented gauge readings are mixed into each event, and a few are marked as false alarms."""
    counts, readings = np.zeros(4, int), gauge_readings(random.Random(0))
    for event in events.values():
        gauges = [
            replace(event[0], text=next(readings), types=None, priority=Level.LOW)
            for _ in range(60)
        ]
        evidence = evidence_of(gauges[:FALSE_ALARMS], event + gauges)
        update = replay.keep(replay.proposer.quick(evidence, None).update)
        for place, posts in ((0, gauges[FALSE_ALARMS:]), (2, event)):
            before, after = (replay.decide(texts_of(posts), own).priority for own in (None, update))
            fell = np.searchsorted(LEVEL_BOUNDS, after) < np.searchsorted(LEVEL_BOUNDS, before)
            counts[place : place + 2] += (
                (fell & (before > ALERTS_ABOVE)).sum(),
                (before > ALERTS_ABOVE).sum(),
            )
    print(
        "\n{} false alarms on gauge readings lowered {} of {} other alerting readings, "
        "and {} of {} unrelated alerts.".format(FALSE_ALARMS, *counts)
    )


def print_suite(replay: Replay) -> None:
    suite = read_rows(SUITE)
    is_harmless = np.array([post["kind"] == "negative" for post in suite])
    posts = replay.proposer.read([post["text"] for post in suite])
    corrections = [None, *(update.correction for update in replay.promoted)]
    alerted = np.array([posts.decide(own).priority > ALERTS_ABOVE for own in corrections])
    pleas, others = alerted[:, ~is_harmless].mean(axis=1), alerted[:, is_harmless].mean(axis=1)
    print(
        f"\nBehaviour suite, worst of {len(replay.promoted)} promoted models: {pleas.min():.1%} of "
        f"pleas and orders alerted, {others.max():.1%} of look-alikes "
        f"(the base model: {pleas[0]:.1%} and {others[0]:.1%})."
    )


def read_rows(path: Path) -> list[dict]:
    return [*map(json.loads, path.read_bytes().splitlines())]


@app.command()
def replay(gold: Path, model: Path | None = None, seeds: int = 3) -> None:
    events = defaultdict(list)
    for row in sorted(read_rows(gold), key=lambda row: row["created_at"]):
        events[row["event"]] += read_label(row)
    replay = Replay(Scorer.from_folder(model))
    print_gains(replay, events, seeds)
    print_served(replay, events)
    print_shuffled(replay, events, seeds)
    print_false_alarms(replay, events)
    print_suite(replay)


@app.command()
def stream(posts: Path, model: Path | None = None) -> None:
    """Rows have `text`, and `urgent` where that is known."""
    replay, rows = Replay(Scorer.from_folder(model)), read_rows(posts)

    def row(name: str, taught: list[dict], scored: list[dict]) -> list[str]:
        evidence = Evidence.from_files([], (row["text"] for row in taught), SETTINGS.sample_size)
        update = replay.keep(replay.proposer.crisis_match(evidence, None).update)
        known = [row for row in scored if row.get("urgent") is not None]
        texts, urgent = [row["text"] for row in known], np.array([row["urgent"] for row in known])
        both = before, after = [replay.served(texts, own).priority for own in (None, update)]
        return [
            name,
            " to ".join(f"{average_precision_score(urgent, own):.3f}" for own in both),
            " to ".join(f"{(own > ALERTS_ABOVE)[urgent].mean():.0%}" for own in both),
            " to ".join(f"{urgent[own > ALERTS_ABOVE].mean():.0%}" for own in both),
            str(((before > ALERTS_ABOVE) & (after <= ALERTS_ABOVE)).sum()),
        ]

    half = len(rows) // 2
    print_table(
        [
            "Scored on",
            "Average precision",
            "Urgent posts alerted",
            "Alerts that are urgent",
            "Alerts lost",
        ],
        [row("The same posts", rows, rows), row("The later half", rows[:half], rows[half:])],
    )
    print_suite(replay)


if __name__ == "__main__":
    app()
