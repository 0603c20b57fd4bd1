"""The webhook agent: stories in, requests out. Its own consumer group holds up nothing."""

import logging
import time
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import chain
from typing import NoReturn

from faust import StreamT
from prometheus_client import Counter, Gauge

from ..alerts.incidents.one_alert import OneAlertAnIncident
from ..alerts.outbox import Endpoint, Outbox, Undelivered
from ..alerts.reading import StoryReader, holds_deleted
from ..alerts.webhook import open_endpoint, wants
from ..broker.control import Deletions, replay
from ..schemas.settings import Settings
from ..schemas.topics import Incoming
from .process.health import Health
from .process.identity import Slot
from .runtime.faust_app import BatchApp
from .runtime.loop import Agent

log = logging.getLogger(__name__)

REQUESTS = Counter(
    "triage_webhook_requests_total",
    "An `alert`, a `summary`, an `update` or a `retraction` delivered, or `failed`",
    ["outcome"],
)
WAITING = Gauge(
    "triage_webhook_waiting_stories", "Alerts, updates and retractions not delivered yet"
)


async def run(settings: Settings, health: Health) -> NoReturn:
    for outcome in ("alert", "summary", "update", "retraction", "failed"):
        REQUESTS.labels(outcome)
    slot = Slot(settings.data_dir, f"webhook-{settings.webhook_name}")
    sent = slot.folder / f"{settings.prefix}.sent.sqlite"
    outbox = Outbox(sent, settings.webhook_per_minute, time.monotonic, settings.webhook_updates)
    WAITING.set_function(outbox.__len__)
    stories = partial(replay, settings, settings.topics.alerts)
    told = slot.folder / f"{settings.prefix}.incidents.sqlite"
    incidents = OneAlertAnIncident(told) if settings.webhook_incidents else None
    endpoint, deletions = open_endpoint(settings), Deletions(settings)
    agent = WebhookAgent(settings, endpoint, outbox, deletions, stories, incidents)
    app = BatchApp(settings, slot, reads=[settings.topics.alerts])
    loop = app.commit_loop(agent, health)

    @app.agent(app.input)
    async def webhook(stream: StreamT) -> None:
        async for fetch in app.fetches(stream):
            await loop.put(fetch)

    await app.serve(loop)


class WebhookAgent(Agent):
    """Puts the stories that the webhook wants in the outbox, and delivers from there."""

    def __init__(
        self,
        settings: Settings,
        endpoint: Endpoint,
        outbox: Outbox,
        deletions: Deletions,
        replay_stories: Callable[[], Iterable[list[Incoming]]],
        incidents: OneAlertAnIncident | None = None,
    ) -> None:
        self.ticks = [self.deliver]
        self._topic = settings.topics.alerts
        self._settings = settings
        self._endpoint = endpoint
        self._outbox = outbox
        self._deletions = deletions
        self._replay_stories = replay_stories
        self._incidents = incidents
        self._reader = StoryReader(self._topic, ())

    def handle(self, batch: list[Incoming]) -> None:
        for id, story, has_expired in self._reader.read(batch):
            is_wanted = bool(story and wants(self._settings, story))
            if self._incidents:
                is_wanted = self._incidents.lets_through(id, story if is_wanted else None)
            if not story:
                (self._outbox.forget if has_expired else self._outbox.retract)(id)
            else:
                self._outbox.offer(story, is_wanted)

    def take_over(self, partitions: Collection[int]) -> None:
        self._outbox.clear()
        held = chain.from_iterable(self._replay_stories()) if partitions else ()
        self._reader = StoryReader(self._topic, held)

    def may_commit(self) -> bool:
        """What waits is only in memory, so offsets stay where they are until it has all gone."""
        return not self._outbox.holds_offsets()

    def deliver(self) -> None:
        while self._deletions.refresh():
            pass
        try:
            is_unfit = partial(holds_deleted, deleted=self._deletions)
            if request := self._outbox.deliver(self._endpoint, is_unfit):
                REQUESTS.labels(request.kind).inc()
        except Undelivered as error:
            REQUESTS.labels("failed").inc()
            log.warning("The webhook failed (%s); %d alerts wait for it", error, len(self._outbox))
