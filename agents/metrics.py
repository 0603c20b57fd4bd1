"""Every Prometheus metric. Event labels are bounded by the limit on events."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()

_SECONDS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800)

POSTS = Counter("triage_posts_total", "Posts scored and confirmed by Kafka", ["event", "level"])
IRRELEVANT_RULE = Counter(
    "triage_irrelevant_rule_total",
    "Posts predicted Irrelevant: the rule `zeroed` the post or `dropped` the type",
    ["outcome"],
)
DEAD_LETTERS = Counter("triage_dead_letters_total", "Messages that could not be used", ["reason"])
OVER_EVENT_LIMIT = Counter(
    "triage_over_event_limit_total", "Posts sent to `unassigned` because of the limit on events"
)
BATCH_SIZE = Histogram(
    "triage_batch_size_messages",
    "Messages in a batch",
    ["role"],
    buckets=(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024),
)
STAGE_SECONDS = Histogram(
    "triage_stage_seconds", "Time that a batch spent in a stage", ["stage"], buckets=_SECONDS
)
LATENCY = Histogram(
    "triage_latency_seconds",
    "From a raw message's Kafka timestamp to the confirmation of its output",
    buckets=_SECONDS,
)
LAG = Gauge(
    "triage_lag_messages", "Uncommitted messages on this worker's partitions", ["role", "topic"]
)
MODEL = Gauge("triage_model_info", "1 for the model in use", ["model"])
