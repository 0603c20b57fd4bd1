"""The scoring agent's Prometheus metrics. Event labels are bounded by the limit on events."""

from prometheus_client import Counter, Gauge, Histogram

from .metrics import SECONDS

POSTS = Counter("triage_posts_total", "Posts scored and confirmed by Kafka", ["event", "level"])
IRRELEVANT_RULE = Counter(
    "triage_irrelevant_rule_total",
    "Posts predicted Irrelevant: the rule `zeroed` the post or `dropped` the type",
    ["outcome"],
)
OVER_EVENT_LIMIT = Counter(
    "triage_over_event_limit_total", "Posts sent to `unassigned` because of the limit on events"
)
NOTICES = Counter("triage_notices_total", "Heartbeats, likes and the like; no action", ["kind"])
DELETIONS = Counter("triage_deletions_total", "Deletions passed on")
STAGE_SECONDS = Histogram(
    "triage_stage_seconds", "Time that a batch spent in a stage", ["stage"], buckets=SECONDS
)
LATENCY = Histogram(
    "triage_latency_seconds",
    "From a raw message's Kafka timestamp to the confirmation of its output",
    buckets=SECONDS,
)
MODEL = Gauge(
    "triage_model_info",
    "1 for each model in use; the base model's event is `*`",
    ["event", "model"],
)
MODEL_LOAD_FAILURES = Counter(
    "triage_model_load_failures_total", "Attempts to load an announced model that failed"
)
