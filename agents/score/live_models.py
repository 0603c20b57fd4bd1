"""Following `triage.models`, so that each event is scored by its promoted model."""

import logging
import threading
import time

from ...adaptation.store import ModelStore
from ...broker.control import ControlTable
from ...models.scorer import EventModel, Scorer
from ...schemas.learning import EventModels, Promotion
from . import metrics

log = logging.getLogger(__name__)
_RETRY_SECONDS, _START_SECONDS = 15, 30


class LiveModels:
    """Each event's model. They load in a thread of their own, so a slow store never holds up
    scoring. A batch reads `by_event` once, and so sees a swap only between batches."""

    def __init__(self, scorer: Scorer, store: ModelStore, table: ControlTable[EventModels]) -> None:
        self.by_event: dict[str, EventModel] = {}
        self.scorer = scorer
        self._store = store
        self._table = table
        self._refreshing = threading.Lock()
        self._due = dict.fromkeys(table.rows, 0.0)  # when to try each event's announcement

    def load_at_start(self) -> None:
        """Waits for the store, but not for ever: the base model is better than none."""
        loading = threading.Thread(target=self.refresh, daemon=True)
        loading.start()
        loading.join(_START_SECONDS)

    def refresh(self) -> None:
        with self._refreshing:
            self._due |= dict.fromkeys(self._table.refresh(), 0.0)
            for event, due in list(self._due.items()):
                if due <= time.monotonic():
                    self._follow(event)
            current = (row.current for row in self._table.rows.values())
            base = self.scorer.bundle.checksum
            metrics.OTHER_BASE.set(sum(promoted.base != base for promoted in current if promoted))

    def _follow(self, event: str) -> None:
        announced = self._table.rows.get(event)
        try:
            self._swap(event, self._load(event, announced and announced.current))
        except Exception as error:  # whatever the store's driver or ONNX Runtime may raise
            log.error("%s keeps its model; the announced one can't be loaded: %s", event, error)
            metrics.MODEL_LOAD_FAILURES.inc()
            self._due[event] = time.monotonic() + _RETRY_SECONDS
        else:
            del self._due[event]

    def _load(self, event: str, promotion: Promotion | None) -> EventModel | None:
        if not promotion:
            return None
        if promotion.base != self.scorer.bundle.checksum:
            log.warning(
                "%s was made for another base model, so %s scores %s until it is fitted again",
                *(promotion.model, self.scorer.default.id, event),
            )
            return None
        with self._store.opened(event, promotion) as bundle:
            return self.scorer.event_model(bundle)

    def _swap(self, event: str, model: EventModel | None) -> None:
        models = dict(self.by_event)
        if old := models.pop(event, None):
            metrics.MODEL.remove(event, old.id)
        if model:
            models[event] = model
            metrics.MODEL.labels(event, model.id).set(1)
        self.by_event = models
        if old or model:
            log.info("%s is now scored by %s", event, (model or self.scorer.default).id)
