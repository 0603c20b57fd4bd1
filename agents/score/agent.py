"""The scoring agent: raw messages in, scored records and dead letters out."""

import logging
import time
from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, NoReturn

from faust import StreamT
from msgspec.structs import replace

from ...adaptation.store import ModelStore
from ...alerts.wording import fingerprint, is_retweet
from ...broker.admin import Admin
from ...broker.client import open_registry
from ...broker.control import ControlTable, Deletions
from ...broker.lag import LagProbe
from ...broker.publisher import Publisher
from ...feeds.errors import Reason, Rejected
from ...feeds.items import Item, Kind, Notice
from ...places.finder import PlaceFinder
from ...places.gazetteer import Gazetteer
from ...schemas.records import Deletion, Identified, Post
from ...schemas.settings import Settings
from ...schemas.stories import DeletedWords
from ...schemas.topics import UNASSIGNED, Incoming
from ...service.linked_posts import LinkedPosts
from ...service.overtaking import ParkedKeys, is_overtaken
from ...service.places import load_stream_finder, named_places, with_places
from ...service.raw_messages import RawDecoder
from ...service.scoring import Intake, Scored, load_scorer, read_posts, score_posts, screen_posts
from ..process.health import Health
from ..process.identity import Slot
from ..runtime.dead_letters import dead_letter, publish_letters
from ..runtime.faust_app import BatchApp
from ..runtime.live_rules import LiveRules
from ..runtime.loop import Agent, Confirm
from ..runtime.metrics import DEAD_LETTERS
from . import metrics
from .crash_guard import CrashGuard
from .event_topics import EventTopics
from .linked_deletions import LinkedDeletions
from .live_models import LiveModels
from .parking import Parking, read_waiting, unparked
from .slices import BatchOutput, slices
from .turns import Turns

log = logging.getLogger(__name__)
_MANY_COPIES = 4  # of a text, in one batch


async def run(settings: Settings, health: Health) -> NoReturn:
    gazetteer = Gazetteer.open(settings)
    scorer, slot = load_scorer(settings), Slot(settings.data_dir, "score")
    log.info("Scoring %s with %s", ", ".join(settings.raw_topics), scorer.default.id)
    metrics.start(scorer.default.id)
    promotions = ControlTable(settings, settings.topics.models)
    models = LiveModels(scorer, ModelStore(settings.store_url), promotions)
    models.load_at_start()
    topics, admin, deletions = settings.topics, Admin(settings), Deletions(settings)
    turns = Turns(settings.batch_size, topics.deferred.name)
    metrics.PARKED_AGE.set_function(turns.longest_wait)
    parked = ParkedKeys(slot.folder / "parked.sqlite", settings.retention_hours)
    probe = LagProbe(settings, f"{settings.prefix}.score")
    agent = ScoreAgent(
        settings,
        health,
        models,
        load_stream_finder(settings, gazetteer),
        LiveRules(settings),
        deletions,
        LinkedPosts(deletions, slot.folder / "links.sqlite"),
        EventTopics(admin, settings),
        turns,
        Parking(topics, admin, parked, partial(read_waiting, settings, probe)),
        Publisher(settings),
        CrashGuard(slot.folder),
    )
    app = BatchApp(settings, slot, reads=[*topics.raw, topics.deferred], linger=0.02)
    loop = app.commit_loop(agent, health, turns)

    @app.agent(app.input)
    async def score(stream: StreamT) -> None:
        async for fetch in app.fetches(stream):
            await loop.put(fetch)

    await app.serve(loop)


class Outcome(NamedTuple):
    """What a batch held. The thread that confirms it only reads it."""

    contents: Sequence[tuple[Incoming, Item]]  # all that each message held
    dropped: Sequence[Notice] = ()  # for posts that were deleted or outdated


class ScoreAgent(Agent):
    """Publishes each post's record to its priority topic, passes deletions on, and makes a dead
    letter of each message that it can't use. A batch is of new messages, or of parked posts."""

    def __init__(
        self,
        settings: Settings,
        health: Health,
        models: LiveModels,
        finder: PlaceFinder,
        rules: LiveRules,
        deletions: Deletions,
        links: LinkedPosts,
        events: EventTopics,
        turns: Turns,
        parking: Parking,
        publisher: Publisher,
        guard: CrashGuard,
    ) -> None:
        linked = LinkedDeletions(settings, deletions, links, publisher)
        self.ticks = (rules.refresh, linked.refresh, models.refresh, finder.gazetteer.refresh)
        self._topic_events = settings.raw_topics
        self._topics = settings.topics
        self._decoder = RawDecoder(open_registry(settings))
        self._health = health
        self._models = models
        self._finder = finder
        self._rules = rules
        self._deletions = deletions
        self._intake = Intake(deletions, links)
        self._events = events
        self._turns = turns
        self._parking = parking
        self._publisher = publisher
        self._guard = guard
        self._texts_read = models.scorer.scored  # by a model, and not from the cache

    def take_over(self, partitions: Collection[int]) -> None:
        self._parking.take_over()

    def handle(self, batch: list[Incoming]) -> Confirm:
        self._decoder.wait_for_schemas(batch)
        output = BatchOutput(self._publisher)
        parts = [self._handle(part, output) for part in self._guard.split(batch)]
        outcome = Outcome(*(tuple(chain(*field)) for field in zip(*parts, strict=True)))
        return partial(self._confirm, outcome, output, time.monotonic())

    def _handle(self, batch: list[Incoming], output: BatchOutput) -> Outcome:
        is_new = batch[0].topic != self._topics.deferred.name
        messages = batch if is_new else [*map(unparked, batch)]
        if self._guard.is_fatal(batch):
            error = Rejected(Reason.UNSCORABLE, "it keeps killing the worker")
            return Outcome([(messages[0], error)])
        with self._guard.in_hand(batch), metrics.DECODE_SECONDS.time():
            contents = self._read(messages, is_new, self._guard.has_struck(batch))
            posts, dropped = self._intake.admit([item for _, item in contents])
        outcome = Outcome(contents, dropped)
        output.arrivals.add(contents)
        deletions = [item for _, item in contents if isinstance(item, Deletion)]
        deletions += self._deleted_words(outcome)
        output.send([(self._topics.deletions.message(d), d.key) for d in deletions])
        with metrics.ROUTE_SECONDS.time():
            posts = self._with_topics(posts)
        may_park = is_new and self._models.scorer.has_screen
        for some in slices(posts):
            if is_new:  # with no screen too, since posts may have been parked with one
                self._deletions.add(self._parking.note_overtaking(some, output))
            # A suspect is tried here and now, so that the guard need not find it twice.
            if may_park and not self._guard.suspects(batch):
                self._score_or_park(some, batch, output)
            else:
                self._score(some, batch, output)
            self._health.note_well()
        return outcome

    def _read(
        self, messages: list[Incoming], is_new: bool, is_last_try: bool
    ) -> list[tuple[Incoming, Item]]:
        matcher = self._rules.matcher
        named = None if is_last_try else partial(named_places, self._finder)
        contents = read_posts(messages, self._topic_events, matcher, self._decoder, named)
        return [
            (message, Notice(Kind.SUPERSEDED))
            if not is_new and is_overtaken(item, message.timestamp, self._deletions)
            else (message, item)
            for message, item in contents
        ]

    def _score_or_park(self, posts: list[Post], batch: list[Incoming], output: BatchOutput) -> None:
        """Differing posts under one key must stay in their order, so none of them is parked."""
        versions = [post for post in posts if post.key in output.arrivals.changed]
        posts = [post for post in posts if post.key not in output.arrivals.changed]
        with self._guard.in_hand(batch), metrics.SCREEN_SECONDS.time():
            finished, waiting = screen_posts(self._models.scorer, posts, self._models.by_event)
        self._publish(finished, batch, output)
        done = 0
        for span in self._turns.in_time([text.urgency for text in waiting]):
            self._score([post for text in waiting[span] for post in text.posts], batch, output)
            done = span.stop
        self._score(versions, batch, output)
        # Scoring a much-copied text now costs less than parking all the copies that will come.
        copied = (text for text in waiting[done:] if len(text.posts) >= _MANY_COPIES)
        self._score([post for text in copied for post in text.posts], batch, output)
        self._parking.park([t for t in waiting[done:] if len(t.posts) < _MANY_COPIES], output)

    def _score(self, posts: list[Post], batch: list[Incoming], output: BatchOutput) -> None:
        if not posts:
            return
        with self._guard.in_hand(batch), metrics.INFER_SECONDS.time():
            scored, unscorable = score_posts(self._models.scorer, posts, self._models.by_event)
        output.failed |= unscorable
        self._publish(scored, batch, output)

    def _publish(self, scored: list[Scored], batch: list[Incoming], output: BatchOutput) -> None:
        records = [row.record for row in scored]
        if not self._guard.has_struck(batch):  # finding its places may be what kills the worker
            with self._guard.in_hand(batch), metrics.PLACES_SECONDS.time():
                records = with_places(self._finder, records, self._rules.matcher.areas)
        read, self._texts_read = self._texts_read, self._models.scorer.scored
        metrics.count_scores([row.score for row in scored], self._texts_read - read)
        output.send([(m, r.key) for r in records for m in self._topics.route(r)], records)

    def _deleted_words(self, outcome: Outcome) -> list[DeletedWords]:
        """The alert agent never sees a post that is dropped here, but may see its retweets."""
        posts = (item for _, item in outcome.contents if outcome.dropped and isinstance(item, Post))
        originals = (post for post in posts if post.key in self._deletions and not is_retweet(post))
        return [DeletedWords.of(fingerprint(post)) for post in originals]

    def _with_topics(self, posts: list[Post]) -> list[Post]:
        admitted = self._events.admit((p.event or UNASSIGNED for p in posts), self._rules.defined)
        metrics.OVER_EVENT_LIMIT.inc(sum(post.event not in admitted for post in posts))
        return [p if p.event in admitted else replace(p, event=UNASSIGNED) for p in posts]

    def _confirm(self, outcome: Outcome, output: BatchOutput, started: float) -> None:
        output.confirm()
        rejects = _rejects(outcome.contents, output.failed)
        publish_letters(
            self._publisher, [dead_letter(self._topics.dead_letter, *r) for r in rejects]
        )

        metrics.PUBLISH_SECONDS.observe(time.monotonic() - started)
        metrics.count_items([*(item for _, item in outcome.contents), *outcome.dropped])
        for _, error in rejects:
            DEAD_LETTERS.labels(error.reason).inc()


def _rejects(
    contents: Sequence[tuple[Incoming, Item]], failed: dict[str, Rejected]
) -> list[tuple[Incoming, Rejected]]:
    """Every message that held something bad or failed, once, with the first reason."""
    rejects = {}
    for message, item in contents:
        error = failed.get(item.key) if isinstance(item, Identified) else item
        if isinstance(error, Rejected):
            rejects.setdefault(id(message), (message, error))
    return list(rejects.values())
