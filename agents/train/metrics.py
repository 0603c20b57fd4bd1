"""The training agent's Prometheus metrics."""

from prometheus_client import Counter, Gauge

from ...feeds.errors import Reason
from ...schemas.learning import Decision, RescoringResult
from ...service.learning.trainer import Trainer
from ..runtime.metrics import DEAD_LETTERS

SAMPLE = Gauge("triage_sample_posts", "Unlabelled posts kept for an event", ["event"])
LABELS = Gauge("triage_labels", "Labelled posts of an event", ["event"])
RUNS = Counter("triage_training_runs_total", "Updates begun", ["kind"])
RUN_SECONDS = Counter("triage_training_seconds_total", "Time spent on updates", ["kind"])
DECISIONS = Counter("triage_training_decisions_total", "How updates ended", ["kind", "outcome"])
PSEUDO_LABELS = Counter(
    "triage_pseudo_labels_total",
    "Guesses about whether an unlabelled post is urgent",
    ["outcome"],
)
PROMOTED_AT = Gauge(
    "triage_model_promoted_timestamp_seconds",
    "When an event's model was promoted; `time()` less this is its age",
    ["event"],
)
PASSES = Counter("triage_rescoring_passes_total", "How passes of rescoring ended", ["outcome"])
PASS_SECONDS = Counter("triage_rescoring_seconds_total", "Time spent on passes that have ended")
RESCORED = Counter("triage_rescored_posts_total", "Posts scored again, by what changed", ["change"])
_shown: set[str] = set()  # the events that have gauges


def start() -> None:
    """Series begin at zero, so that `increase()` sees their first count."""
    for kind in ("quick", "crisismatch"):
        RUNS.labels(kind)
        RUN_SECONDS.labels(kind)
        for outcome in ("promoted", "refused", "failed"):
            DECISIONS.labels(kind, outcome)
    for outcome in ("finished", "failed"):
        PASSES.labels(outcome)
    _count_changes(RescoringResult())
    for reason in Reason:
        DEAD_LETTERS.labels(reason)


def count_update(decision: Decision, seconds: float) -> None:
    RUNS.labels(decision.kind).inc()
    RUN_SECONDS.labels(decision.kind).inc(seconds)
    DECISIONS.labels(decision.kind, decision.outcome).inc()
    if guessed := decision.figures.get("guessed"):
        PSEUDO_LABELS.labels("accepted").inc(decision.figures["accepted"])
        PSEUDO_LABELS.labels("rejected").inc(guessed - decision.figures["accepted"])


def count_rescoring(result: RescoringResult | None, seconds: float) -> None:
    PASSES.labels("finished" if result else "failed").inc()
    PASS_SECONDS.inc(seconds)
    _count_changes(result or RescoringResult())


def _count_changes(result: RescoringResult) -> None:
    RESCORED.labels("same").inc(result.posts - result.rose - result.fell)
    for change in ("rose", "fell", "taken_in"):
        RESCORED.labels(change).inc(getattr(result, change))


def show_events(events: dict[str, int], trainer: Trainer) -> None:
    """`events` are those that this agent owns, with the sizes of their samples."""
    for event in _shown - events.keys():
        for gauge in (SAMPLE, LABELS, PROMOTED_AT):
            gauge.remove(event)
    _shown.clear()
    _shown.update(events)
    for event, size in events.items():
        SAMPLE.labels(event).set(size)
        LABELS.labels(event).set(len(trainer.data.labels.of_event(event)))
        if promotion := trainer.promoter.history.models(event).current:
            PROMOTED_AT.labels(event).set(promotion.promoted_at.timestamp())
        else:
            PROMOTED_AT.remove(event)
