"""The streaming figures of docs/speed.md, for this checkout and a release in one run.

python benchmarks/speed.py data --release CHECKOUT [--only PART]...
"""

import random
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from msgspec.structs import replace
from rig import EVENT, Rig, Run, follow, kafka, metric, running_checkout, table

from crisis_triage.adaptation.proposer import Proposal
from crisis_triage.adaptation.store import ModelStore
from crisis_triage.broker.publisher import Publisher
from crisis_triage.cli.common import chunks
from crisis_triage.feeds.files.reader import read_file
from crisis_triage.feeds.payloads import read_payload
from crisis_triage.models.bundle.base import TOKENIZER
from crisis_triage.models.bundle.update import Update
from crisis_triage.models.decision.correction import Correction, Likeness
from crisis_triage.models.decision.targets import OUTPUTS
from crisis_triage.models.decision.words import BUCKET_BITS, WordWeights
from crisis_triage.models.scorer import Scorer
from crisis_triage.models.text.preparation import prepare
from crisis_triage.schemas.ontology import LEVELS
from crisis_triage.schemas.records import Post
from crisis_triage.schemas.settings import Settings
from crisis_triage.service.learning.models import ModelHistory, Promoter
from crisis_triage.service.scoring import score_posts

SCORE = ("worker", "--role", "score")
WARM_UP, BACKLOG, SURGE_SECONDS, STEADY_SECONDS = 200, 20_000, 60, 12
PLEA = "Please help, my family is trapped on the roof and the water is rising, we need rescue now"
# No model learned from these. The training split follows only if a surge needs more.
UNSEEN = ("trecis/test", "trecis/dev", "humaid/earthquake", "humaid/floods", "humaid/wildfires")
UNSEEN += ("humaid/needs", "relevance/ecuador")


def numbered(texts: Iterable[str], name: str) -> list[Post]:
    return [Post(id=f"{name}{n}", text=text, event=EVENT) for n, text in enumerate(texts)]


def distinct(data: Path, *names: str) -> list[Post]:
    """In a random order, with no two texts that the cache would take for one."""
    posts = (post for name in names for post in read_file(data / f"{name}.jsonl", read_payload))
    texts = list({prepare(p.text): p.text for p in posts if isinstance(p, Post)}.values())
    random.Random(0).shuffle(texts)
    return numbered(texts, names[0].replace("/", "-") + str(len(names)) + "-")


class Benchmark:
    def __init__(self, data: Path, release: Path, scratch: Path) -> None:
        self._data, self._scratch = data, scratch
        self._release = running_checkout(release, scratch)
        self._train, self._test = distinct(data, "trecis/train"), distinct(data, "trecis/test")
        self._warm_up, self._train = self._train[:WARM_UP], self._train[WARM_UP:]
        self._scorer = Scorer.from_folder()
        self._drain(self._retweets[:20_000])  # for the JVM to warm up

    @cached_property
    def _ours(self) -> Run:
        return self._drain(self._test)

    @cached_property
    def _theirs(self) -> Run:
        return self._drain(self._test, is_release=True)

    @cached_property
    def _surge(self) -> list[Post]:
        return distinct(self._data, *UNSEEN) + self._train

    @cached_property
    def _retweets(self) -> list[Post]:
        known = islice(cycle(post.text for post in self._warm_up), 40_000)
        return numbered((f"RT @u{n}: {text}" for n, text in enumerate(known)), "rt")

    def throughput(self) -> None:
        def rows() -> Iterator[list[object]]:
            ordinary = distinct(self._data, "relevance/ordinary")
            sets = {"`trecis/test`": self._test, "Ordinary": ordinary, "Retweets": self._retweets}
            for name, posts in sets.items():
                is_usual = posts is self._test
                theirs = self._theirs if is_usual else self._drain(posts, is_release=True)
                ours = self._ours if is_usual else self._drain(posts)
                times = f"{ours.rate / theirs.rate:.2f}"
                yield [name, f"{len(posts):,}", theirs.rate, ours.rate, times]

        columns = "Posts | The release | Now | Times"
        table("Posts a CPU-second", columns, rows())

    def backlog(self) -> None:
        """The plea is sent once Kafka has confirmed the backlog, which the worker has begun on."""
        posts, plea = self._surge[:BACKLOG], Post(id="plea", text=PLEA, event=EVENT)

        def row(name: str, is_release: bool) -> list[object]:
            with self._workers(is_release=is_release) as (rig, [address]):

                def is_read() -> bool:
                    rig.collect(0.1)
                    done = (metric(address, f"triage_{n}_total") for n in ("posts", "parked"))
                    return sum(done) > WARM_UP + BACKLOG

                start = time.monotonic()
                read = rig.measure(BACKLOG, is_read, lambda: [rig.send(posts), rig.send([plea])])
                rest = rig.until_out([*posts, plea])
                at = rig.out[plea.key].seconds
                place = sum(out.seconds <= at for out in rig.out.values()) - WARM_UP
                whole = BACKLOG / (read.cpu_seconds + rest.cpu_seconds)
                peak = max(read.megabytes, rest.megabytes)
                return [name, f"{at - start:.1f}", f"{place:,}", read.rate, whole, peak]

        table(
            f"Behind {BACKLOG:,} posts",
            "The plea is out after, s | Its place | Read a CPU-second | Scored a CPU-second | MB",
            (row(*case) for case in [("Now", False), ("The release", True)]),
        )

    def surge(self) -> None:
        rate = 4 * self._theirs.rate
        with self._workers() as (rig, [address]):
            outs = rig.waits(self._surge[: round(SURGE_SECONDS * rate)], rate)
            parked = metric(address, "triage_parked_total")
            peak = metric(address, "process_resident_memory_bytes") / 1e6

        def row(level: str) -> list[object]:
            waits = np.array([out.seconds for out in outs if out.level == level])
            figures = (f"{seconds:.1f}" for seconds in np.percentile(waits, [50, 100]))
            return [level.title(), f"{len(waits):,}", f"{np.mean(waits <= 2):.1%}", *figures]

        table(
            f"{rate:,.0f} posts a second for {SURGE_SECONDS} s",
            "Posts | Out within 2 s | Median, s | Slowest",
            map(row, LEVELS[::-1]),
        )
        print(f"\n{parked:,.0f} posts were parked, and the worker ended with {peak:.0f} MB.")

    def latency(self) -> None:
        def row(name: str, share: float, is_release: bool = False) -> list[object]:
            rate = share * (self._theirs if is_release else self._ours).rate
            with self._workers(is_release=is_release) as (rig, [address]):
                outs = rig.waits(self._test[: round(STEADY_SECONDS * rate)], rate)
                parked = metric(address, "triage_parked_total")
            waits = np.percentile([1000 * out.seconds for out in outs], [50, 95, 99, 100])
            return [f"{name}, {share:.0%}", rate, *waits, parked]

        cases = [("Now", 0.1), ("Now", 0.5), ("Now", 0.8), ("The release", 0.8, True)]
        columns = "Posts a second | Median, ms | 95% | 99% | Slowest | Parked"
        table("Load", columns, (row(*case) for case in cases))

    def scale(self) -> None:
        runs = {
            "One worker": lambda: self._ours,
            "Two workers": lambda: self._drain(self._test, workers=2),
            "50 adapted events": lambda: self._drain(self._test, adapted=50),
            "The release, one worker": lambda: self._theirs,
            "The release, two workers": lambda: self._drain(self._test, 2, is_release=True),
        }
        table(
            "`trecis/test`",
            "Posts a second | Posts a CPU-second | Peak MB a worker",
            (
                [name, (r := run()).posts / r.seconds, r.rate, r.megabytes]
                for name, run in runs.items()
            ),
        )

    def rivals(self) -> None:
        """Those that use our layers get text already prepared, which only helps them."""
        import rivals  # and torch with it

        prepared = [replace(post, text=prepare(post.text)) for post in self._test[:800]]
        tokenizer, model = rivals.own_layers()
        rates = {
            "Baseline: BERT-base, transformers": rivals.transformers_rate(
                *rivals.baseline(), [post.text for post in self._test[:128]]
            ),
            "Our layers, transformers": rivals.transformers_rate(
                tokenizer, model, [post.text for post in prepared[:320]]
            ),
            **{
                f"Our layers, stock ONNX in {name}, Quix Streams": self._quix(path, prepared).rate
                for name, path in rivals.stock_exports(model, self._scratch).items()
            },
            "The release, Kafka to Kafka": self._theirs.rate,
            "Ours, Kafka to Kafka": self._ours.rate,
        }
        baseline, ours = next(iter(rates.values())), self._ours.rate
        table(
            "`trecis/test`",
            "Posts a CPU-second | Times the baseline | Ours is faster by",
            ([name, f"{r:,.1f}", r / baseline, f"{ours / r:.2f}"] for name, r in rates.items()),
        )

    def downstream(self) -> None:
        """Ten workers' output on one event, for ten seconds. Retweets follow the file's end."""
        rate, scorer = 10 * self._ours.rate, Scorer.from_folder()
        texts = (f"RT @u: {p.text}" if n else p.text for n in range(100) for p in self._test)
        posts = numbered(islice(texts, round(10 * rate)), "")
        records = [r.record for chunk in chunks(posts, 512) for r in score_posts(scorer, chunk)[0]]
        runs = {role: follow(role, records, rate) for role in ("alert", "train")}
        table(
            f"At {rate:,.0f} posts a second",
            "Seconds for 10 seconds of posts | Posts a CPU-second | Peak MB",
            ([role, f"{r.seconds:.1f}", r.rate, r.megabytes] for role, r in runs.items()),
        )

    @contextmanager
    def _workers(
        self, workers: int = 1, adapted: Sequence[str] = (), is_release: bool = False
    ) -> Iterator[tuple[Rig, list[str]]]:
        """Warm, with their addresses."""
        with Rig(adapted or [EVENT], self._release if is_release else {}) as rig:
            if adapted:
                self._promote(rig.settings, adapted)
            addresses = [rig.start(*SCORE) for _ in range(workers)]
            assert metric(addresses[0], "triage_model_info") == 1 + len(adapted)
            rig.drain(_spread(self._warm_up, adapted))
            yield rig, addresses

    def _drain(
        self, posts: list[Post], workers: int = 1, adapted: int = 0, is_release: bool = False
    ) -> Run:
        events = [f"event-{n}" for n in range(adapted)]
        with self._workers(workers, events, is_release) as (rig, _):
            return rig.drain(_spread(posts, events))

    def _promote(self, settings: Settings, events: Sequence[str]) -> None:
        """Each event has weights for as many words as 150 labels and a full sample bring."""
        bundle, width, noise = self._scorer.bundle, self._scorer.width, np.random.default_rng(0)

        def words(count: int, outputs: int) -> WordWeights:
            buckets = np.sort(noise.choice(2**BUCKET_BITS, count, replace=False))
            return WordWeights.of(
                buckets, noise.normal(0, 0.1, (count, outputs)), np.zeros(outputs)
            )

        history, store = ModelHistory.from_settings(settings), ModelStore(settings.store_url)
        promoter = Promoter(settings.topics, history, store, bundle, Publisher(settings))
        for event in events:
            correction = Correction(
                noise.normal(0, 0.01, (width, OUTPUTS)),
                np.zeros(OUTPUTS),
                words=words(4000, OUTPUTS + 2),
                likeness=Likeness(noise.normal(0, 0.001, (width, 2)), (-1.0, 1.0)),
                stream=words(8000, 1),
            )
            update = Update(correction, None, frozenset(), {})
            proposal = Proposal(update, "a benchmark")
            decision = proposal.decision("crisismatch", 0, datetime.now(UTC))
            promoter.promote(proposal.update, history.models(event), decision, ())

    def _quix(self, model: Path, posts: list[Post]) -> Run:
        with Rig() as rig:
            settings, script = rig.settings, Path(__file__).with_name("quix_app.py")
            topics = [*settings.raw_topics, f"{settings.prefix}.{EVENT}.low"]
            files = [str(model), str(self._scorer.bundle.path(TOKENIZER))]
            uv = [sys.executable, "-m", "uv", "run", "--system-certs", "--script"]
            rig.spawn([*uv, str(script), settings.brokers, *topics, *files])
            rig.drain(self._warm_up)
            return rig.drain(posts)


def _spread(posts: list[Post], events: Sequence[str]) -> list[Post]:
    return [replace(post, event=event) for post, event in zip(posts, cycle(events or [EVENT]))]


PARTS = ("throughput", "backlog", "surge", "latency", "scale", "rivals", "downstream")


def main(
    data: Path,
    release: Annotated[Path, typer.Option(help="A checkout of the release to compare with.")],
    only: list[str] = typer.Option(PARTS),  # noqa: B008
) -> None:
    with kafka() as scratch:
        benchmark = Benchmark(data, release, scratch)
        for part in only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    typer.run(main)
