"""The training agent: posts and labels in; promotions, suggestions and rescored posts out."""

import logging
import time
from collections.abc import Collection
from contextlib import closing
from typing import NoReturn

from faust import StreamT

from ...broker.admin import Admin
from ...broker.control import ControlTable, ControlTopic, Deletions
from ...broker.partitions import partition_of
from ...broker.reader import PartitionReader
from ...models.scorer import Scorer
from ...places.gazetteer import Gazetteer
from ...schemas.settings import Settings
from ...schemas.topics import Incoming
from ...service.labels import BadLabel
from ...service.learning.rescorer import Rescorer
from ...service.learning.streams import Streams
from ...service.learning.trainer import Trainer
from ...service.places import load_stream_finder
from ..process.health import Health
from ..process.identity import Slot
from ..runtime.dead_letters import dead_letter, publish_letters
from ..runtime.faust_app import BatchApp
from ..runtime.loop import Agent
from . import metrics

log = logging.getLogger(__name__)

_REPLAY_MESSAGES = 200_000  # a partition; older ones would hardly make the sample
_HOUSEKEEPING_SECONDS = 2.0


async def run(settings: Settings, health: Health) -> NoReturn:
    metrics.start()
    slot = Slot(settings.data_dir, "train")
    deletions, labels = Deletions(settings), ControlTopic(settings, settings.topics.labels)
    scorer, rules = (
        Scorer.from_folder(settings.model),
        ControlTable(settings, settings.topics.events),
    )
    trainer = Trainer.from_settings(settings, scorer, slot.folder, deletions, metrics.count_update)
    parts = trainer.data, trainer.promoter, rules, Streams(settings)
    finder = load_stream_finder(settings, Gazetteer.open(settings))
    rescorer = Rescorer(settings, scorer, *parts, finder, metrics.count_rescoring)
    agent = TrainAgent(settings, health, trainer, rescorer, Admin(settings), deletions, labels)
    app = BatchApp(settings, slot, reads=[settings.topics.scored], linger=0.1)
    loop = app.commit_loop(agent, health)

    @app.agent(app.input)
    async def train(stream: StreamT) -> None:
        async for fetch in app.fetches(stream):
            await loop.put(fetch)

    await app.serve(loop, compacts=[settings.topics.labels, settings.topics.suggestions])


class TrainAgent(Agent):
    """The owner of an event's partition of `triage.scored` trains that event.

    `handle` only saves a batch, so a rebalance never waits for training."""

    def __init__(
        self,
        settings: Settings,
        health: Health,
        trainer: Trainer,
        rescorer: Rescorer,
        admin: Admin,
        deletions: Deletions,
        labels: ControlTopic,
    ) -> None:
        self.ticks = [self.tick]
        self._settings = settings
        self._topics = topics = settings.topics
        self._trainer = trainer
        self._rescorer = rescorer
        self._data = trainer.data
        self._deletions = deletions
        self._health = health
        self._admin = admin
        self._labels = labels
        # Offsets mean nothing in a topic that was made again, or on another cluster.
        self._scored_id = admin.topic_id(topics.scored.name)
        self._labels_id = admin.topic_id(topics.labels.name)
        self._owned: Collection[int] = ()
        self._partitions = 1
        self._tidied_at = 0.0
        self._reject(self._data.add_labels(labels.read(to_end=True), time.time()))
        for keys in deletions.replay():
            self._data.forget(keys, time.time())

    def handle(self, batch: list[Incoming]) -> None:
        positions = {f"{self._scored_id}:{m.partition}": m.offset + 1 for m in batch}
        self._data.add_posts(self._topics.scored.records(batch), positions)

    def take_over(self, partitions: Collection[int]) -> None:
        """Reads what the sample lacks of each partition, after a lost disk or another owner."""
        for partition in partitions:
            with closing(PartitionReader(self._settings, self._topics.scored, partition)) as reader:
                end = reader.end()
                saved = self._data.sample.position(f"{self._scored_id}:{partition}")
                reader.seek(max(saved, end - _REPLAY_MESSAGES))
                for messages in reader.batches_to(end):
                    self.handle(messages)
                    self._health.note_well()
        # A replay may have brought back posts whose deletions are no longer in memory.
        for keys in self._deletions.replay():
            self._data.sample.delete(keys)
        self._partitions = self._admin.partition_count(self._topics.scored)
        self._owned = partitions

    def tick(self) -> None:
        self._rescorer.start_due(self._owns)  # first: it ends the passes of events that have left
        deleted, now = self._deletions.refresh(to_end=self._rescorer.is_running), time.time()
        self._reject(self._data.add_labels(self._labels.read(), now))
        self._data.forget(deleted, now)
        self._rescorer.step(deleted)
        self._trainer.update_models(self._owns)
        if deleted or now > self._tidied_at + _HOUSEKEEPING_SECONDS:
            self._tidied_at = now
            self._data.sample.expire(before=now - 3600 * self._settings.retention_hours)
            sizes = {e: size for e, size in self._data.sample.counts().items() if self._owns(e)}
            self._trainer.update_suggestions(self._owns, sizes)
            self._trainer.start_crisis_match(sizes)
            metrics.show_events(sizes, self._trainer)

    def _owns(self, event: str) -> bool:
        return partition_of(event, self._partitions) in self._owned

    def _reject(self, bad: list[BadLabel]) -> None:
        """Every trainer reads every label, and each reports a bad one only once."""
        sample = self._data.sample
        if new := [(m, e) for m, e in bad if m.offset >= sample.position(self._rejects_of(m))]:
            for message, error in new:
                metrics.DEAD_LETTERS.labels(error.reason).inc()
                log.warning("The label at offset %d is a dead letter", message.offset)
            publish_letters(
                self._trainer.publisher, [dead_letter(self._topics.dead_letter, *b) for b in new]
            )
            sample.add([], {self._rejects_of(m): m.offset + 1 for m, _ in new})

    def _rejects_of(self, message: Incoming) -> str:
        return f"{self._labels_id}:rejects{message.partition or ''}"
