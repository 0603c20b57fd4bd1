"""The scoring agent's Prometheus metrics. Event labels are bounded by the limit on events."""

import collections
import time
from collections.abc import Iterable

from prometheus_client import Counter, Gauge, Histogram

from ...feeds.errors import Reason
from ...feeds.items import Item, Kind, Notice
from ...models.scores import Score
from ...schemas.ontology import LEVELS
from ...schemas.records import Deletion, ScoredPost
from ...schemas.topics import UNASSIGNED
from ..runtime.metrics import DEAD_LETTERS, SECONDS

POSTS = Counter("triage_posts_total", "Posts scored and confirmed by Kafka", ["event", "level"])
IRRELEVANT_RULE = Counter(
    "triage_irrelevant_rule_total",
    "Posts predicted Irrelevant: the rule `zeroed` the post or `dropped` the type",
    ["outcome"],
)
OVER_EVENT_LIMIT = Counter(
    "triage_over_event_limit_total", "Posts sent to `unassigned`, as their event can't have topics"
)
NOTICES = Counter("triage_notices_total", "Heartbeats, likes and the like; no action", ["kind"])
DELETIONS = Counter("triage_deletions_total", "Deletions passed on")
_STAGES = Histogram(
    "triage_stage_seconds",
    "Time that a batch, or a slice of one, spent in a stage",
    ["stage"],
    buckets=SECONDS,
)
DECODE_SECONDS, ROUTE_SECONDS, SCREEN_SECONDS, INFER_SECONDS, PUBLISH_SECONDS = (
    _STAGES.labels(stage) for stage in ("decode", "route", "screen", "infer", "publish")
)
PLACES_SECONDS = _STAGES.labels("places")
SCORED_BY = Counter(
    "triage_scored_by_total", "Posts that ended at the `screen`, or at the `full` model", ["by"]
)
PARKED = Counter("triage_parked_total", "Posts that were parked to wait for the full model")
PARKED_AGE = Gauge(
    "triage_parked_age_seconds", "How long the oldest parked post on its partitions has waited"
)
REPEATS = Counter("triage_repeats_total", "Posts whose text was scored before, by the same model")
_LATENCY = Histogram(
    "triage_latency_seconds",
    "From a post's timestamp on the raw topic to the confirmation of its record",
    ["level"],
    buckets=SECONDS,
)
_LATENCY_OF = {level: _LATENCY.labels(level) for level in LEVELS}
MODEL = Gauge(
    "triage_model_info",
    "1 for each model in use; the base model's event is `*`",
    ["event", "model"],
)
OTHER_BASE = Gauge(
    "triage_model_other_base_events", "Events whose promoted model is for another base model"
)
MODEL_LOAD_FAILURES = Counter(
    "triage_model_load_failures_total", "Attempts to load an announced model that failed"
)


def start(model: str) -> None:
    """Series begin at zero, so that `increase()` sees their first count."""
    MODEL.labels("*", model).set(1)
    for reason in Reason:
        DEAD_LETTERS.labels(reason)
    for kind in Kind:
        NOTICES.labels(kind)
    for level in LEVELS:
        POSTS.labels(UNASSIGNED, level)
    count_scores([], 0)


def count_scores(scores: list[Score], inferred: int) -> None:
    IRRELEVANT_RULE.labels("zeroed").inc(sum("Irrelevant" in v.types for v in scores))
    IRRELEVANT_RULE.labels("dropped").inc(sum(v.irrelevant_dropped for v in scores))
    REPEATS.inc(max(0, len(scores) - inferred))
    screened = sum(score.scored_by == "screen" for score in scores)
    SCORED_BY.labels("screen").inc(screened)
    SCORED_BY.labels("full").inc(len(scores) - screened)


def count_posts(records: list[ScoredPost], arrivals: Iterable[float]) -> None:
    counts = collections.Counter((record.event, record.level) for record in records)
    for event in {event for event, _ in counts}:
        for level in LEVELS:  # zeros too, for an event's first Critical post
            POSTS.labels(event, level).inc(counts[event, level])
    now = time.time()
    for record, arrived in zip(records, arrivals, strict=True):
        _LATENCY_OF[record.level].observe(max(0, now - arrived))


def count_items(items: list[Item]) -> None:
    DELETIONS.inc(sum(isinstance(item, Deletion) for item in items))
    for notice in (item for item in items if isinstance(item, Notice)):
        NOTICES.labels(notice.kind).inc()
