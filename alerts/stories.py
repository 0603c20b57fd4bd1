"""Stories as summaries of their members: publishing them, restoring them, and their end.

Members are published before their story. After a crash between the two, `restore` finds that the
summary differs from what was published, and publishes it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Protocol, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from ..schemas.deleted import DeletedKeys
from ..schemas.events import EventRule
from ..schemas.ontology import LEVELS, NEEDS, TYPES, Level
from ..schemas.parts import without_deleted_parts
from ..schemas.records import LabelledPost, ScoredPost
from ..schemas.stories import EXPIRED, WORDS, DeletedWords, Member, Story
from ..schemas.topics import Incoming, Outgoing, RecordTopic, Topics
from .corrections import uncorrected, uncorrected_post
from .folding import Folding
from .handling import ActionLog
from .incidents.grouping import Change, Incidents
from .index import COUNT, LOWERED, StoryIndex, tally_of
from .migration import StoredStory, members_of
from .versions import is_label_of
from .wording import Wording

T = TypeVar("T", bound=str)

_STORIES_AT_ONCE = 200
_KEPT_TEXTS = 10  # of a story's posts that are past the retention, in case the best is deleted
_REMEMBERED_KEYS = 10
_SHORT_CHARACTERS = 1000
_STORED = msgspec.json.Decoder(StoredStory)


class Output(Protocol):
    """Where stories go. Publishing returns only once Kafka has answered for every message."""

    def publish(self, messages: Sequence[Outgoing]) -> object: ...

    def refused(self, messages: Sequence[Outgoing]) -> list[Outgoing]:
        """Publishes, and returns those that Kafka will never take."""
        ...

    def count(self, kind: str, number: int) -> None:
        """Of each `alert`, `quiet` update, `retraction`, `expiry` and `clash` of ids."""


class Analysts(Protocol):
    """What analysts have said, done and asked for. `service.casework.Casework` is this."""

    actions: ActionLog
    rules: dict[str, EventRule]

    def label(self, key: str) -> LabelledPost | None: ...

    def label_erasure(self, key: str) -> list[Outgoing]: ...

    def story(self, story: Story) -> Story: ...

    def watched(self, post: ScoredPost) -> list[str]: ...


class Stories:
    """The stories of the events that one agent owns. Give it the deletions, then `restore` it."""

    def __init__(
        self, topics: Topics, retention: timedelta, output: Output, analysts: Analysts
    ) -> None:
        self._topics = topics
        self._retention = retention
        self._output = output
        self._analysts = analysts
        self._watchlists = {event: rule.watchlist for event, rule in analysts.rules.items()}
        self._owns: Callable[[str], bool] = lambda _: False
        self._index = StoryIndex()
        self._incidents = Incidents(self._index, analysts.actions)
        self._deleted = DeletedKeys(retention / timedelta(hours=1))
        self._aged_until = 0.0

    def add(self, posts: Iterable[ScoredPost], now: datetime, may_group: bool = True) -> None:
        """A story is published once, however many of its retweets the batch holds. Unless it
        `may_group` them into incidents, that is left to `group_later`."""
        folding, gone = Folding(self._index, self._deleted, now, self._is_finished), []
        for post in posts:
            if post.has_left:
                gone.append(post)
                continue
            label = self._analysts.label(post.key)
            is_raised = post.assessed or (label and label.priority in (Level.HIGH, Level.CRITICAL))
            folding.add(uncorrected_post(post), bool(is_raised or self._analysts.watched(post)))
        self._publish(folding, may_group=may_group)
        if gone:
            self._let_go(gone, now)

    def group_later(self) -> None:
        """Gives some of the stories that were added in a hurry their incidents."""
        self._publish_stories(self._incidents.catch_up(_STORIES_AT_ONCE))

    def _let_go(self, posts: list[ScoredPost], now: datetime) -> None:
        """Another event has taken these in. A story that ends so is not retracted."""
        folding = Folding(self._index, self._deleted, now)
        for post in posts:
            for member in self._index.with_key(post.key, post.event):
                is_it = member.post and member.post.text == post.text
                if is_it and not self._analysts.actions.handling(member.story).is_worked_on:
                    folding.drop(member)
        self._publish(folding, is_expiry=True)

    def _is_finished(self, id: str) -> bool:
        story = self._published(id) if id in self._analysts.actions else None
        if not story or self._analysts.actions.handling(id).finished_unread(story):
            return False
        return story.state in ("done", "false_alarm")

    def reconsider(
        self, subjects: Iterable[str], labels: Iterable[str], events: Iterable[str], now: datetime
    ) -> None:
        """Publishes what follows from new actions, labels (by their posts' keys) and rules."""
        keys: dict[str, list[str]] = {id: [] for id in subjects if self._index.last_seen(id)}
        for key in labels:
            for member in self._index.covered_by(key):
                keys.setdefault(member.story, []).append(key)
        for event in events:
            for id in self._newly_watched_or_not(event):
                keys.setdefault(id, [])
        self._in_batches(list(keys), lambda id, folding: folding.touch(id, *keys[id]), now)

    def _newly_watched_or_not(self, event: str) -> Iterator[str]:
        watchlist = rule.watchlist if (rule := self._analysts.rules.get(event)) else []
        if self._watchlists.get(event, []) != watchlist:
            self._watchlists[event] = watchlist
            for id in self._index.stories(event):
                story = self._published(id)
                if not story or story.watched != self._analysts.watched(story.post):
                    yield id

    def delete(self, deletions: Sequence[Incoming], now: datetime) -> None:
        folding = Folding(self._index, self._deleted, now)
        messages = [message for message in deletions if message.value is not None]
        self._deleted.add(keys := [message.key_text for message in messages])
        for key in keys:
            folding.delete(key)
        topic = RecordTopic(self._topics.deletions.name, {}, record=DeletedWords)
        for words in topic.records(m for m in messages if m.key_text.endswith(WORDS)):
            if self._index.add_deleted(words.key, words.fingerprint, now.timestamp()):
                folding.delete_retweets(words.fingerprint)
        self._publish(folding)
        self._erase_actions(self._analysts.actions.covered_by(keys))

    def restore(
        self,
        members: Iterable[Incoming],
        stories: Iterable[Incoming],
        owns: Callable[[str], bool],
        now: datetime,
    ) -> None:
        """Reads both topics, and publishes what the last owner of these events left undone."""
        self._owns = owns
        for id, member in self._topics.members.read(members):
            if not member or owns(member.event):
                self._index.set_member(id, member)
        topic = RecordTopic(self._topics.alerts.name, {}, record=StoredStory)
        for id, story in topic.read(stories):
            if not story or owns(story.event):
                self._index.set_published(id, story)
        self._incidents.restore()
        self._in_batches(self._index.stories(), self._mend, now)

    def _mend(self, id: str, folding: Folding) -> None:
        story = self._published(id)
        if story and (story.has_own_state or not any(m.post for m in self._index.members(id))):
            for member in members_of(story):
                folding.put(member)
        members = self._index.members(id)
        folding.touch(id, *(member.key for member in members))
        for member in members:
            if self._index.member(member.member):  # a retweet may have gone with its original
                folding.apply_deletions(member)

    def expire(self, now: datetime) -> None:
        """A story ends once it has been put away, or its event closed, for the whole retention."""
        before = now - self._retention
        latest = self._analysts.actions.latest()
        recent = {action.subject for action in latest if action.at >= before}
        ended = [id for id in self._index.put_away() if id not in recent]
        ended += self._closed_before(before)
        quiet = [id for id in ended if self._index.last_seen(id) < before.timestamp()]
        self._in_batches(quiet, self._end, now, is_expiry=True)
        self._erase_actions(  # on posts that are in no story
            action.subject
            for action in latest
            if action.at < before
            and self._owns(action.event)
            and not self._index.last_seen(action.subject)
            and not self._index.with_key(action.subject, action.event)
        )
        aged = self._index.stories_seen(self._aged_until, before.timestamp())
        self._in_batches(aged, self._shed_old_text, now)
        self._index.forget_deleted(before)
        self._aged_until = before.timestamp()

    def _closed_before(self, time: datetime) -> Iterator[str]:
        for event, rule in self._analysts.rules.items():
            if rule.closed_at and rule.closed_at < time:
                stories = filter(None, map(self._published, self._index.stories(event)))
                yield from (story.story for story in stories if rule.covers_in_closing(story))

    def _end(self, id: str, folding: Folding) -> None:
        for member in self._index.members(id)[::-1]:
            folding.drop(member)

    def _shed_old_text(self, id: str, folding: Folding) -> None:
        """An open story outlives the retention, but the text of all its copies need not."""
        before = folding.now - self._retention
        for place, member in enumerate(self._index.members(id)):
            if member.post and member.post.scored_at <= before:
                if member.is_withdrawn:
                    folding.drop(member)
                elif place >= _KEPT_TEXTS:
                    folding.put(replace(member, post=None, tally=tally_of(member), earlier=[]))

    def _in_batches(
        self,
        ids: list[str],
        change: Callable[[str, Folding], None],
        now: datetime,
        is_expiry: bool = False,
    ) -> None:
        for start in range(0, len(ids), _STORIES_AT_ONCE):
            folding = Folding(self._index, self._deleted, now)
            for id in ids[start : start + _STORIES_AT_ONCE]:
                change(id, folding)
            self._publish(folding, is_expiry)

    def _publish(self, folding: Folding, is_expiry: bool = False, may_group: bool = True) -> None:
        """Each step is confirmed before the next."""
        topics = self._topics
        changes = self._incidents.settle(self._changed_stories(folding), may_group)
        self._output.publish([topics.deletions.message(words) for words in folding.deleted_words])
        self._erase_labels(folding.deleted_retweets)
        self._output.publish([_message(topics.members, *change) for change in folding.members])
        self._output.publish(self._incidents.take_actions())
        self._publish_stories(changes, is_expiry)
        gone = [id for id in folding.stories if not self._index.last_seen(id)]
        self._output.publish([topics.status.tombstone(id) for id in gone])
        self._erase_actions(gone)
        self._mirror_statuses(folding.stories)
        self._output.count("clash", folding.clashes)

    def _publish_stories(
        self, changes: Mapping[str, Story | None], is_expiry: bool = False
    ) -> None:
        topics, headers = self._topics, ((EXPIRED, b"true"),) if is_expiry else ()
        messages = [_message(topics.alerts, id, story, headers) for id, story in changes.items()]
        refused = {message.key for message in self._output.refused(messages)}
        self._output.publish(
            [
                _message(topics.alerts, id, story and _shortened(story), headers)
                for id, story in changes.items()
                if id.encode() in refused
            ]
        )
        for kind, number in Counter(_kind(story, is_expiry) for story in changes.values()).items():
            self._output.count(kind, number)

    def _erase_labels(self, retweets: Iterable[Member]) -> None:
        """They hold the deleted words, under a key that no deletion names."""
        labels = ((self._analysts.label(member.key), member) for member in retweets)
        keys = (label.key for label, member in labels if label and is_label_of(label, member))
        self._output.publish([m for key in keys for m in self._analysts.label_erasure(key)])

    def _erase_actions(self, subjects: Iterable[str]) -> None:
        """A note may quote its post."""
        self._output.publish([m for id in subjects for m in self._analysts.actions.erasure(id)])

    def _mirror_statuses(self, ids: Iterable[str]) -> None:
        log = self._analysts.actions
        stories = filter(None, (self._published(id) for id in ids if id in log))
        for step in zip(*map(log.mirror, stories), strict=True):
            self._output.publish([message for messages in step for message in messages])

    def _changed_stories(self, folding: Folding) -> dict[str, Change]:
        changes: dict[str, Change] = {}
        for id in list(folding.stories):
            stored = self._published(id)
            story = self._story(id, stored, folding)
            if not story and not self._index.best(id):
                for member in self._index.members(id):
                    if not member.post:
                        folding.drop(member)
            is_same = stored and story and not stored.has_own_state and _is_same(story, stored)
            if (story or stored) and not is_same:
                changes[id] = stored, story
        return changes

    def _story(self, id: str, old: Story | None, folding: Folding) -> Story | None:
        """The summary of its members, as analysts have corrected it, and whether that alerts."""
        summary = self._summary(id, old and uncorrected(old), folding.stories[id], folding.now)
        story = summary and self._analysts.story(summary)
        if not (summary and story and self._is_kept(summary, story, was_published=bool(old))):
            return None
        if not old:
            had = story.post.rescored.highest if story.moved_from and story.post.rescored else None
            is_news = not had or story.level.rank > had.rank
            return replace(story, alert=is_news and story.reaches(Level.HIGH))
        reached = old.alerted_level or old.level
        has_risen = story.level.rank > max(reached.rank, Level.MEDIUM.rank)
        is_alert = has_risen or (story.revised_at != old.revised_at and story.reaches(Level.HIGH))
        return replace(
            story,
            alert=is_alert,
            alerted_at=folding.now if is_alert else old.alerted_at,
            alerted_level=reached if reached.rank > story.level.rank else None,
        )

    def _is_kept(self, summary: Story, story: Story, was_published: bool) -> bool:
        """Once a raise is undone or a term is no longer watched, only casework keeps a story.
        One that a later model lowered stays too, so that it can't alert again if it rises back."""
        if summary.reaches(Level.HIGH) or story.reaches(Level.HIGH):
            return True
        notes = self._analysts.actions.handling(story.story).notes
        level = story.label and story.label.priority
        if was_published and LOWERED in self._index.totals(story.story):
            return True
        return was_published and any([story.state != "open", story.verified, level, notes])

    def _summary(
        self, id: str, old: Story | None, touched: Collection[str], now: datetime
    ) -> Story | None:
        """As the model has it."""
        if not (best := self._index.best(id)):
            return None
        totals, last_seen = self._index.totals(id), self._index.last_seen(id)
        may_fall = LOWERED in totals and not self._analysts.actions.handling(id).is_worked_on
        floor = old.level if old and not may_fall else Level.LOW
        members = [] if old else self._index.members(id)
        keys = {*touched, *(old.labelled if old else (member.key for member in members))}
        shown = [old.post.key, *old.shown_before] if old else []
        return Story(
            story=id,
            incident=old.incident if old else id,
            repeats=bool(old and old.repeats),
            regrouped=old and old.regrouped,
            event=best.event,
            level=[floor, *_present(LEVELS[floor.rank :], totals)][-1],
            alert=False,
            alerted_at=now,
            revised_at=now if self._is_revised(id, old, best) else old and old.revised_at,
            count=totals[COUNT],
            first_seen=old.first_seen if old else min(member.joined_at for member in members),
            last_seen=max(
                [datetime.fromtimestamp(last_seen, UTC), *([old.last_seen] if old else [])]
            ),
            types=_present([*(old.types if old else ()), *best.types, *TYPES], totals),
            needs=_present(NEEDS, totals),
            location=self._index.first_placed(id).location,
            post=best,
            shown_before=[key for key in shown if key != best.key][:_REMEMBERED_KEYS],
            moved_from=old.moved_from if old else best.rescored.story if best.rescored else None,
            watched=self._analysts.watched(best),
            labelled=sorted(key for key in keys if self._has_label(id, key)),
        )

    def _has_label(self, story: str, key: str) -> bool:
        if not (label := self._analysts.label(key)):
            return False
        members = self._index.with_key(key, label.event)
        return any(member.story == story and is_label_of(label, member) for member in members)

    def _is_revised(self, id: str, old: Story | None, best: ScoredPost) -> bool:
        """Whether whoever read the story before should read it again."""
        if not old:  # an edit may be bringing it back, with the status that it had
            return any(member.earlier for member in self._index.members(id))
        shown = without_deleted_parts(old.post, self._deleted)
        if shown.text == best.text[:_SHORT_CHARACTERS]:
            shown = replace(shown, text=best.text)  # it may have been shortened
        before, after = Wording.of(shown), Wording.of(best)
        if shown.key == best.key and not before.is_cut and not after.is_cut:
            has_moved = best.location not in (None, shown.location)
            return has_moved or (before.words, before.links) != (after.words, after.links)
        is_still_cut = after.begins(before) or (after.is_cut and before.begins(after))
        return before.words != after.words and not is_still_cut

    def _published(self, id: str) -> StoredStory | None:
        json = self._index.published(id)
        return _STORED.decode(json) if json else None


def _message(topic: RecordTopic, key: str, record: object, headers: tuple = ()) -> Outgoing:
    return topic.message(record) if record else topic.tombstone(key)._replace(headers=headers)


def _present(names: Iterable[T], totals: Mapping[str, int]) -> list[T]:
    return [name for name in dict.fromkeys(names) if name in totals]


def _is_same(story: Story, stored: Story) -> bool:
    return all(
        value == getattr(stored, name) for name, value in asdict(story).items() if name != "alert"
    )


def _kind(story: Story | None, is_expiry: bool) -> str:
    if story:
        return "alert" if story.alert else "quiet"
    return "expiry" if is_expiry else "retraction"


def _shortened(story: Story) -> Story:
    """For a story that the broker refuses as too large: it must still alert."""
    return replace(
        story, post=replace(story.post, text=story.post.text[:_SHORT_CHARACTERS], media=[])
    )
