"""Gives each event its topics on first sight, up to the limit on events."""

import logging
import time
from collections.abc import Iterable, Set

from ..broker.admin import Admin
from ..schemas.ontology import LEVELS
from ..schemas.topics import UNASSIGNED, Topics

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_WARNINGS = 60


class EventTopics:
    """The cluster's topics are the register of events, so workers share one limit.

    It guards against junk names in posts, so events that a person defined or closed don't count."""

    def __init__(self, admin: Admin, topics: Topics, limit: int) -> None:
        self._admin = admin
        self._topics = topics
        self._limit = limit
        self._ready: set[str] = set()
        self._warned_at = -float("inf")

    def admit(self, events: Iterable[str], defined: Set[str]) -> set[str]:
        """Those of `events` that have topics now. `unassigned` is ready for the others."""
        wanted = dict.fromkeys(events)
        if new := [event for event in wanted if event not in self._ready]:
            self._create(new, defined)
        return self._ready & wanted.keys()

    def _create(self, events: list[str], defined: Set[str]) -> None:
        existing = {self._topics.event_of(name) for name in self._admin.partition_counts()}
        room = max(0, self._limit - len(existing - defined - {None, UNASSIGNED}))
        refused = [event for event in events if event not in {*existing, *defined, UNASSIGNED}][
            room:
        ]
        admitted = {UNASSIGNED if event in refused else event for event in events}
        self._admin.ensure(self._topics.priority(e, level) for e in admitted for level in LEVELS)
        self._ready |= admitted
        if refused and time.monotonic() - self._warned_at > _SECONDS_BETWEEN_WARNINGS:
            self._warned_at = time.monotonic()
            log.warning(
                "%s goes to %s: TRIAGE_MAX_EVENTS is %d", refused[0], UNASSIGNED, self._limit
            )
