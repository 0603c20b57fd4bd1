"""Scoring an event's recent posts again, so that its queue follows its model and its rule."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ...adaptation.evidence import digest
from ...alerts.handling import ActionLog
from ...alerts.versions import is_urgent, with_scores_of
from ...alerts.wording import is_retweet
from ...broker.publisher import Publisher
from ...feeds.matching import EventMatcher
from ...places.finder import PlaceFinder
from ...schemas.deleted import DeletedKeys
from ...schemas.learning import Move, RescoringResult
from ...schemas.ontology import Level
from ...schemas.records import ANALYST, Post, Rescored, ScoredPost
from ...schemas.topics import UNASSIGNED, Incoming, Outgoing, Topics
from ..event_record import EventRecord, HeldPost
from ..labels import LabelTable
from ..places import named_places
from .streams import Streams

_SLICE, _KEYS_A_STEP, _BATCHES_A_STEP = 128, 2048, 20
_NOTICEABLE, _NOTICEABLE_IF_LOW = 0.01, 0.05  # a change of priority
_EXAMPLES = 5  # of each direction; deletions may take some

Steps = Generator[None, None, None]


class Scope(NamedTuple):
    """Which posts a pass takes, beside those of the event's stories."""

    since: float
    most: int | None = None  # with no limit on posts, there is none on the records read either
    skips_model: str | None = None  # posts that this model scored are left as they are
    matcher: EventMatcher | None = None  # given to take in `unassigned` posts
    keeps_alerts: bool = False  # at their levels


@dataclass
class RescoringPass:
    """One pass over one event, in short steps. Deletions are read between steps.

    Each step reads the event's newest records before it publishes, so an edit that came meanwhile
    stands. What was published is on those records too, so a pass that is run again after a crash
    finds it done."""

    event: str
    topics: Topics
    streams: Streams
    publisher: Publisher
    deleted: DeletedKeys
    labels: LabelTable
    score: Callable[[Sequence[Post]], list[ScoredPost]]
    clock: Callable[[], float]
    finder: PlaceFinder | None = None  # the one with which `score` finds places

    def __post_init__(self) -> None:
        self._tally = _Tally()
        self._said: dict[str, Level] = {}  # analysts' priorities, by the digest of a text
        self._said_at = 0.0
        self._opened: list[_RecentPosts] = []

    @property
    def result(self) -> RescoringResult:
        return self._tally.result()

    def steps(self, scope: Scope) -> Steps:
        with ExitStack() as stack:
            own = yield from self._load(stack, self.event, scope)
            keys = own.record.keys_by_urgency(scope.most)
            if scope.matcher and self.event != UNASSIGNED:
                other = yield from self._load(stack, UNASSIGNED, scope)
                yield from self._take_in(other, own, scope.matcher)
            due = partial(filter, lambda held: _is_due(held, scope.skips_model))
            for scored in self._scored(own, keys, due):
                yield
                pairs = [p for p in own.still(scored) if not (scope.keeps_alerts and _sinks(*p))]
                self.publisher.publish([m for pair in pairs for m in self._move(*pair)])

    def note_deleted(self, keys: Collection[str]) -> None:
        for recent in self._opened:
            recent.note_deleted(keys)

    def _load(
        self, stack: ExitStack, event: str, scope: Scope
    ) -> Generator[None, None, "_RecentPosts"]:
        recent = _RecentPosts(self.topics, self.streams, self.deleted, event, scope.since)
        self._opened.append(stack.enter_context(closing(recent)))
        yield from recent.load(is_limited=bool(scope.most))
        return recent

    def _scored(
        self,
        recent: "_RecentPosts",
        keys: list[str],
        choose: Callable[[list[HeldPost]], Iterable[HeldPost]],
    ) -> Iterator[list[ScoredPost]]:
        """New records, a slice at a time. A long search for the next yields empty ones."""
        for start in range(0, len(keys), _KEYS_A_STEP):
            found = [held for key in keys[start : start + _KEYS_A_STEP] for held in recent.get(key)]
            posts = [_as_post(held.post, self.event) for held in choose(recent.in_scope(found))]
            for first in range(0, len(posts) or 1, _SLICE):
                yield self.score(posts[first : first + _SLICE])

    def _move(self, held: HeldPost, later: ScoredPost) -> list[Outgoing]:
        """A priority topic gets the record only if that is an alert which the post never had."""
        marks = Rescored(at=self._now(), highest=held.highest)
        post = self._rescored(held, later, marks)
        said = self._said_of(held)
        self._tally.add(held.post, post, is_shown=not said)
        if not _differs(held.post, post):
            return []
        is_overruled = said and said.rank < post.level.rank
        if is_urgent(post) and post.level.rank > held.highest.rank and not is_overruled:
            return self.topics.route(post)
        return [self.topics.scored.message(post)]

    def _take_in(self, other: "_RecentPosts", own: "_RecentPosts", matcher: EventMatcher) -> Steps:
        actions, table = ActionLog(self.topics), self.streams.table
        yield from _in_steps(table(self.topics.actions), actions.read)
        yield from _in_steps(table(self.topics.status), partial(actions.read, ()))

        def is_handled(held: HeldPost) -> bool:
            post, story = held.post, held.story
            if story and (story.label or actions.handling(story.story).is_worked_on):
                return True
            own = actions.handling(post.key, UNASSIGNED)
            return own.is_worked_on or bool(self.labels.of_post(post))

        def matching(found: list[HeldPost]) -> Iterator[HeldPost]:
            named = self.finder and partial(named_places, self.finder)
            events = matcher.events_of([_as_post(held.post, None) for held in found], named)
            for held, event in zip(found, events, strict=True):
                if event != self.event:
                    continue
                if is_handled(held):
                    self._tally.counts["left"] += 1
                else:
                    yield held

        for scored in self._scored(other, other.record.keys_by_urgency(), matching):
            yield
            own.catch_up()
            pairs = other.still(scored)
            new = [(held, later) for held, later in pairs if not own.has(held.post)]
            self.publisher.publish([m for pair in new for m in self._enter(*pair)])
            # Only now, so that a crash can't leave a post in neither event.
            self.publisher.publish([self._leave(held) for held, _ in pairs])

    def _enter(self, held: HeldPost, later: ScoredPost) -> list[Outgoing]:
        story = held.story and held.story.story
        marks = Rescored(at=self._now(), highest=held.highest, is_taken_in=True, story=story)
        post = self._rescored(held, later, marks)
        self._tally.counts.update(taken_in=1, taken_in_alerts=is_urgent(post))
        return self.topics.route(replace(post, event=self.event))

    def _rescored(self, held: HeldPost, later: ScoredPost, marks: Rescored) -> ScoredPost:
        """A finder that lacks one of its files must not take pins away."""
        if self.finder and not self.finder.is_whole and "Irrelevant" not in later.types:
            later = replace(later, places=held.post.places or later.places)
        return with_scores_of(held.post, replace(later, rescored=marks))

    def _leave(self, held: HeldPost) -> Outgoing:
        marks = Rescored(at=self._now(), highest=held.highest, moved_to=self.event)
        return self.topics.scored.message(replace(held.post, rescored=marks))

    def _said_of(self, held: HeldPost) -> Level | None:
        """The priority that an analyst gave it, a copy of it, or its story."""
        if (changed_at := self.labels.changed_at.get(self.event, 0)) != self._said_at:
            labels = self.labels.of_event(self.event)
            self._said = {digest(one.text): one.priority for one in labels if one.priority}
            self._said_at = changed_at
        if not self._said:
            return None
        post, story = held.post, held.story
        said = [label.priority for label in self.labels.of_post(post)]
        said += [self._said.get(digest(post.text)), story and story.label and story.label.priority]
        return next(filter(None, said), None)

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self.clock(), UTC)


class _RecentPosts:
    """An event's stories as they were at the start, and its recent posts as they are now."""

    def __init__(
        self, topics: Topics, streams: Streams, deleted: DeletedKeys, event: str, since: float
    ) -> None:
        self.record = EventRecord(topics, event)
        self._topics, self._streams, self._deleted = topics, streams, deleted
        self._scored = streams.scored(event, since)
        self._since = since
        self._deleted_words: set[str] = set()  # digests: from before the pass, and since
        self._just_deleted_words: set[str] = set()

    def close(self) -> None:
        self._scored.close()

    def load(self, is_limited: bool) -> Steps:
        record, table = self.record, self._streams.table
        yield from _in_steps(table(self._topics.alerts), record.add_stories)
        yield from _in_steps(table(self._topics.members), record.add_members)
        if is_limited:
            yield from _in_steps(self._scored.skip_oldest(), lambda _: None)
        yield from _in_steps(self._scored.batches(), record.add_posts)
        deleted = (key for key in record.post_keys() if key in self._deleted)
        self._deleted_words = {*map(digest, record.original_texts(deleted))}

    def note_deleted(self, keys: Iterable[str]) -> None:
        self._just_deleted_words.update(map(digest, self.record.original_texts(keys)))

    def in_scope(self, found: list[HeldPost]) -> list[HeldPost]:
        """A recent record may be a rescored one, which must not keep its post's text for ever."""
        return [one for one in found if one.story or one.post.scored_at.timestamp() >= self._since]

    def catch_up(self) -> None:
        for messages in self._scored.batches():
            self.record.add_posts(messages)

    def get(self, key: str) -> list[HeldPost]:
        found = self.record.current(key, self._deleted)
        return [held for held in found if not self._repeats_deleted_words(held)]

    def has(self, post: ScoredPost) -> bool:
        return any(held.post.text == post.text for held in self.get(post.key))

    def still(self, scored: list[ScoredPost]) -> list[tuple[HeldPost, ScoredPost]]:
        """Those of these new records whose post has not been edited or deleted since."""
        self.catch_up()
        texts = {(later.key, later.text): later for later in scored}
        found = (held for key in dict.fromkeys(p.key for p in scored) for held in self.get(key))
        return [(h, texts[which]) for h in found if (which := (h.post.key, h.post.text)) in texts]

    def _repeats_deleted_words(self, held: HeldPost) -> bool:
        """A retweet that was still in a story after the deletion is of another original."""
        if not (self._deleted_words or self._just_deleted_words) or not is_retweet(held.post):
            return False
        words = digest(held.post.text)
        return words in self._just_deleted_words or (
            not held.story and words in self._deleted_words
        )


class _Tally:
    """What a pass has changed."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._moves: dict[str, Move] = {}  # by their text's digest, so no example is a copy

    def add(self, before: ScoredPost, after: ScoredPost, is_shown: bool) -> None:
        """The model's level is not shown where an analyst has given one."""
        self.counts["posts"] += 1
        if not is_shown:
            return
        rise = after.level.rank - before.level.rank
        self.counts.update(
            rose=rise > 0,
            fell=rise < 0,
            became_alerts=is_urgent(after) and not is_urgent(before),
            ceased_alerts=is_urgent(before) and not is_urgent(after),
        )
        if _has_moved(before, after):
            words, change = digest(after.text), after.priority - before.priority
            levels = {"before": before.level, "after": after.level}
            if words not in self._moves or not is_retweet(after):  # a deletion names the original
                self._moves[words] = Move(key=after.key, words=words, change=change, **levels)

    def result(self) -> RescoringResult:
        def largest(sign: int) -> list[Move]:
            moves = (move for move in self._moves.values() if sign * move.change > 0)
            return heapq.nlargest(
                _EXAMPLES, moves, key=lambda move: (move.before != move.after, abs(move.change))
            )

        counts: dict[str, Any] = {name: int(count) for name, count in self.counts.items()}
        return RescoringResult(**counts, risen=largest(1), fallen=largest(-1))


def _is_due(held: HeldPost, skipped_model: str | None) -> bool:
    story = held.story  # a repeat may have been finished with its incident, unread
    is_finished = story and story.state in ("done", "false_alarm") and not story.repeats
    return not is_finished and held.post.model not in (skipped_model, ANALYST)


def _sinks(held: HeldPost, later: ScoredPost) -> bool:
    return is_urgent(held.post) and later.level.rank < held.post.level.rank


def _as_post(record: ScoredPost, event: str | None) -> Post:
    return replace(msgspec.convert(record, Post, from_attributes=True), event=event)


def _has_moved(before: ScoredPost, after: ScoredPost) -> bool:
    """Most posts are Low, and each update moves them all a little."""
    least = _NOTICEABLE_IF_LOW if after.level == Level.LOW else _NOTICEABLE
    return before.level != after.level or abs(after.priority - before.priority) >= least


def _differs(before: ScoredPost, after: ScoredPost) -> bool:
    def shown(post: ScoredPost) -> tuple[object, ...]:
        return set(post.types), post.needs, post.category, post.places

    return shown(before) != shown(after) or _has_moved(before, after)


def _in_steps(batches: Iterable[list[Incoming]], add: Callable[[list[Incoming]], object]) -> Steps:
    """A batch counts even if it held only other events' messages."""
    for count, messages in enumerate(batches, 1):
        add(messages)
        if count % _BATCHES_A_STEP == 0:
            yield
