"""The scoring agent: raw messages in, scored records and dead letters out."""

import logging
import time
from collections import Counter
from datetime import UTC, datetime
from typing import NoReturn

import msgspec
from msgspec.structs import replace

from ..adaptation.store import ModelStore
from ..broker.admin import Admin
from ..broker.control import record_message
from ..broker.deletions import Deletions
from ..broker.publisher import Outgoing, Publisher
from ..broker.tables import promotions_table
from ..feeds.errors import Reason
from ..feeds.intake import Intake
from ..feeds.items import Kind
from ..models.scorer import Scorer
from ..models.verdicts import to_verdicts
from ..schemas.ontology import IRRELEVANT, LEVELS
from ..schemas.records import Post, ScoredPost
from ..schemas.settings import Settings
from ..schemas.topics import UNASSIGNED
from . import metrics, score_metrics
from .arrivals import Arrivals
from .dead_letters import dead_letter
from .event_topics import EventTopics
from .hot_swap import LiveModels
from .identity import claim_slot
from .incoming import Incoming
from .live_rules import LiveRules
from .loop import Agent, run_agent

log = logging.getLogger(__name__)


def run(settings: Settings) -> NoReturn:
    admin, topics = Admin(settings), settings.topics
    admin.ensure([*settings.raw_topics, topics.scored, topics.dead_letter])
    scorer = Scorer.from_folder(settings.model, settings.threads)
    log.info("Scoring %s with %s", ", ".join(settings.raw_topics), scorer.default.id)
    score_metrics.MODEL.labels("*", scorer.default.id).set(1)
    for reason in Reason:
        metrics.DEAD_LETTERS.labels(reason)
    for kind in Kind:
        score_metrics.NOTICES.labels(kind)
    agent = ScoreAgent(settings, scorer, admin)
    with claim_slot(settings.data_dir, "score") as slot:
        run_agent(
            settings, Agent("score", slot, settings.raw_topics, agent.handle, ticks=agent.ticks)
        )


class ScoreAgent:
    def __init__(self, settings: Settings, scorer: Scorer, admin: Admin) -> None:
        self._topic_events = settings.raw_topics
        self._topics = settings.topics
        self._scorer = scorer
        self._publisher = Publisher.from_settings(settings)
        self._events = EventTopics(admin, settings.topics, settings.max_events)
        self._rules = LiveRules(settings)
        self._deletions = Deletions(settings)
        self._deletions.refresh(to_end=True)
        self._intake = Intake(self._deletions)
        self._models = LiveModels(
            scorer, ModelStore(settings.store_url), promotions_table(settings)
        )
        self._models.load_at_start()
        self.ticks = (self._rules.refresh, self._deletions.refresh, self._models.refresh)

    def handle(self, batch: list[Incoming]) -> None:
        with score_metrics.STAGE_SECONDS.labels("decode").time():
            arrivals = Arrivals.from_batch(batch, self._topic_events, self._rules.matcher)
            posts, dropped = self._intake.admit(arrivals.posts, arrivals.deletions)
            arrivals.notices += dropped
        with score_metrics.STAGE_SECONDS.labels("route").time():
            posts = self._within_event_limit(posts)
        with score_metrics.STAGE_SECONDS.labels("infer").time():
            records = self._score(posts)
        with score_metrics.STAGE_SECONDS.labels("publish").time():
            self._publisher.publish(
                [
                    *(message for record in records for message in self._outputs(record)),
                    *(record_message(self._topics.deletions, d.key, d) for d in arrivals.deletions),
                    *(
                        dead_letter(self._topics.dead_letter, *reject)
                        for reject in arrivals.rejects
                    ),
                ]
            )
        _count(batch, records, arrivals)

    def _within_event_limit(self, posts: list[Post]) -> list[Post]:
        admitted = self._events.admit((p.event or UNASSIGNED for p in posts), self._rules.defined)
        score_metrics.OVER_EVENT_LIMIT.inc(sum(post.event not in admitted for post in posts))
        return [p if p.event in admitted else replace(p, event=UNASSIGNED) for p in posts]

    def _score(self, posts: list[Post]) -> list[ScoredPost]:
        if not posts:
            return []
        by_event = self._models.by_event
        models = [by_event.get(post.event or "", self._scorer.default) for post in posts]
        decisions = self._scorer.decide([post.text for post in posts], models)
        score_metrics.IRRELEVANT_RULE.labels("zeroed").inc(
            int(decisions.types[:, IRRELEVANT].sum())
        )
        score_metrics.IRRELEVANT_RULE.labels("dropped").inc(int(decisions.irrelevant_dropped.sum()))
        return [
            v.record(p, datetime.now(UTC))
            for p, v in zip(
                posts, to_verdicts(decisions, [model.id for model in models]), strict=True
            )
        ]

    def _outputs(self, record: ScoredPost) -> tuple[Outgoing, Outgoing]:
        value = msgspec.json.encode(record)
        return (
            Outgoing(self._topics.priority(record.event, record.level), record.key.encode(), value),
            Outgoing(self._topics.scored, record.event.encode(), value),
        )


def _count(batch: list[Incoming], records: list[ScoredPost], arrivals: Arrivals) -> None:
    counts = Counter((record.event, record.level) for record in records)
    for event in {event for event, _ in counts}:
        for level in LEVELS:  # zeros too, so that `increase()` sees an event's first Critical post
            score_metrics.POSTS.labels(event, level).inc(counts[event, level])
    score_metrics.DELETIONS.inc(len(arrivals.deletions))
    for notice in arrivals.notices:
        score_metrics.NOTICES.labels(notice.kind).inc()
    for _, error in arrivals.rejects:
        metrics.DEAD_LETTERS.labels(error.reason).inc()
    now = time.time()
    for message in batch:
        score_metrics.LATENCY.observe(max(0, now - message.timestamp))
