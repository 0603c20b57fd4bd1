"""Each event's labels, as `triage.labels` holds them."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from ..alerts.wording import nearly_the_same
from ..feeds.errors import Rejected
from ..feeds.files.labels import decode_label
from ..schemas.deleted import account_of, is_account, original_key
from ..schemas.learning import Suggestion
from ..schemas.parts import QUOTE_MARK
from ..schemas.records import LabelledPost, ScoredPost
from ..schemas.topics import Incoming

log = logging.getLogger(__name__)
BadLabel = tuple[Incoming, Rejected]


class _Entry(NamedTuple):
    label: LabelledPost
    time: float
    message_key: bytes | None
    order: int


class LabelTable:
    """The latest label of each post. A later row replaces it whole; a tombstone withdraws it."""

    def __init__(self) -> None:
        self.changed_at: dict[str, float] = {}  # by event, on the clock passed in
        self._by_event: dict[str, dict[str, _Entry]] = defaultdict(dict)
        self._event_of: dict[str, str] = {}
        self._key_of: dict[str, str] = {}  # for messages keyed otherwise than by identity
        self._retweets: dict[str, set[str]] = defaultdict(set)  # by their original's key
        self._order = count()

    def read(self, messages: Iterable[Incoming], now: float) -> tuple[list[str], list[BadLabel]]:
        """Returns the keys of the posts that were labelled, and the rows that were refused."""
        keys, bad = [], []
        for message in messages:
            try:
                keys.append(self._apply(message, now))
            except Rejected as error:
                bad.append((message, error))
        return keys, bad

    def _apply(self, message: Incoming, now: float) -> str:
        message_key = message.key_text
        if message.value is None:
            self._remove(key := self._key_of.pop(message_key, message_key), now)
            return key
        label = decode_label(message.value)
        if message_key != label.key:
            if not self._key_of:
                log.warning(
                    "Key labels by source:id, or compaction will drop those that share a key"
                )
            self._key_of[message_key] = label.key
        # Sending a file again is not new labels, and must not end the pause after a rollback.
        if (earlier := self._by_event[label.event].get(label.key)) and earlier.label == label:
            return label.key
        self._remove(label.key, now)
        entry = _Entry(label, message.timestamp, message.key, next(self._order))
        self._by_event[label.event][label.key] = entry
        self._event_of[label.key] = label.event
        if original := original_key(label):
            self._retweets[original].add(label.key)
        self.changed_at[label.event] = now
        return label.key

    def _remove(self, key: str, now: float) -> _Entry | None:
        if (event := self._event_of.pop(key, None)) is None:
            return None
        self.changed_at[event] = now
        entry = self._by_event[event].pop(key)
        self._retweets.get(original_key(entry.label) or "", set()).discard(key)
        return entry

    def remove_deleted(self, key: str, now: float) -> list[bytes | None]:
        """Returns the keys under which Kafka holds the labels that the deletion covers."""
        known = (*self._event_of, *self._retweets) if is_account(key) else ()
        keys = [key, *(k for k in known if account_of(k) == key)]
        keys += [retweet for original in keys for retweet in self._retweets.get(original, ())]
        return [entry.message_key for covered in keys if (entry := self._remove(covered, now))]

    def get(self, key: str) -> LabelledPost | None:
        event = self._event_of.get(key)
        return None if event is None else self._by_event[event][key].label

    def of_post(self, post: ScoredPost | Suggestion) -> list[LabelledPost]:
        """Its label, if any. One under its key may be of another post, if an id was reused."""
        own = self.get(post.key)
        if not own or own.event != post.event:
            return []
        has_lost_its_quote = own.text.partition(QUOTE_MARK)[0] == post.text
        return [own] if has_lost_its_quote or nearly_the_same(own, post) else []

    def oldest_first(self, keys: Iterable[str]) -> list[LabelledPost]:
        """The labels that these posts have."""
        held = (self._by_event[self._event_of[k]][k] for k in set(keys) if k in self._event_of)
        return [entry.label for entry in sorted(held, key=lambda entry: (entry.time, entry.order))]

    def held_as(self, key: str) -> list[str]:
        """Every key under which Kafka has a label of this post. One left would bring it back."""
        return [*(other for other, own in self._key_of.items() if own == key), key]

    def of_event(self, event: str) -> list[LabelledPost]:
        """Oldest first."""
        return [entry.label for entry in self._by_event[event].values()]

    def count_since(self, event: str, time: float) -> int:
        return sum(entry.time > time for entry in self._by_event[event].values())
