"""Folding High and Critical posts into stories."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from ..schemas.deleted import account_of, is_account
from ..schemas.ontology import Level
from ..schemas.records import ScoredPost
from ..schemas.stories import Story
from .index import StoryIndex, shown_keys
from .wording import Wording, may_join

MAX_MEMBERS = 2000  # remembered of each story; far more than a crash can replay
_RUNNERS_UP = 4
_SHORT_CHARACTERS, _SHORT_MEMBERS = 1000, 200
# The same words after this long are a new incident: "the river is over the bridge again".
_QUIET_LIMIT = timedelta(hours=12)

# What to publish for each story; None retracts it.
Changes = dict[str, Story | None]


def fold(
    index: StoryIndex, posts: Iterable[ScoredPost], deleted: Iterable[str], now: datetime
) -> Changes:
    batch = _Batch(index, now)
    for post in posts:
        batch.add(post)
    for key in deleted:
        batch.remove(key)
    index.save(batch.changes.items())
    return batch.changes


def shortened(story: Story) -> Story:
    """For a story that the broker refuses as too large: it must still alert."""
    post = replace(story.post, text=story.post.text[:_SHORT_CHARACTERS], media=[])
    return replace(story, post=post, runners_up=[], members=story.members[-_SHORT_MEMBERS:])


class _Batch:
    """Changes stay here until the batch ends, so a thousand retweets cost one record."""

    def __init__(self, index: StoryIndex, now: datetime) -> None:
        self.changes: Changes = {}
        self._index = index
        self._now = now
        self._read: dict[str, Story] = {}
        self._joined: dict[str, list[str]] = defaultdict(list)

    def add(self, post: ScoredPost) -> None:
        own = [story for story in self._holding(post.key) if story.event == post.event]
        if not own and post.level.rank < Level.HIGH.rank:
            return
        wording, earlier = Wording.of(post), _shown(own[0], post.key) if own else None
        if earlier and post.scored_at < earlier.scored_at:
            return  # a replay of a version that was since replaced
        if own and not _is_edited(own[0], post, wording):
            if post.level.rank > own[0].level.rank or (earlier and _differs(earlier, post)):
                self._put(self._with(own[0], post))
            return
        if own:
            self._leave(own[0], post.key, is_deleted=False)
        if post.level.rank >= Level.HIGH.rank:
            story = self._story_for(post, wording) or self._begin(post, wording)
            members = [*story.members, _member(post.key)][-MAX_MEMBERS:]
            self._put(self._with(replace(story, count=story.count + 1, members=members), post))
            self._joined[post.key].append(story.story)

    def remove(self, key: str) -> None:
        if is_account(key):
            for story in self._stories(self._index.with_member(key)):
                for covered in [k for k in shown_keys(story) if account_of(k) == key]:
                    self.remove(covered)
        else:
            for story in self._holding(key):
                self._leave(story, key, is_deleted=True)

    def _story_for(self, post: ScoredPost, wording: Wording) -> Story | None:
        stories = self._stories(self._index.with_words(post.event, wording.words, wording.is_cut))
        fitting = [
            s for s in stories if post.scored_at - s.last_seen < _QUIET_LIMIT and may_join(post, s)
        ]
        if wording.is_cut and len(fitting) > 1:  # it might be a retweet of either
            fitting = [story for story in fitting if Wording.of(story.post).words == wording.words]
        return next(iter(fitting), None)

    def _begin(self, post: ScoredPost, wording: Wording) -> Story:
        story = Story(
            story=hashlib.sha256(f"{post.event}\n{post.key}\n{wording.words}".encode()).hexdigest()[
                :16
            ],
            event=post.event,
            level=post.level,
            alert=True,
            alerted_at=self._now,
            count=0,
            first_seen=post.scored_at,
            last_seen=post.scored_at,
            types=[],
            post=post,
        )
        self._index.save([(story.story, story)])  # for the rest of the batch to find
        return story

    def _with(self, story: Story, post: ScoredPost) -> Story:
        posts = {p.key: p for p in (story.post, *story.runners_up, post)}.values()
        best, *others = sorted(posts, key=_merit, reverse=True)
        if post.level.rank > story.level.rank:
            story = replace(story, level=post.level, alert=True, alerted_at=self._now)
        return replace(
            story,
            post=best,
            location=story.location or post.location,
            runners_up=others[:_RUNNERS_UP],
            types=list(dict.fromkeys([*story.types, *post.types])),
            last_seen=max(story.last_seen, post.scored_at),
        )

    def _leave(self, story: Story, key: str, is_deleted: bool) -> None:
        posts = [story.post, *story.runners_up]
        left = [post for post in posts if post.key != key]
        if is_deleted and key == story.post.key and not Wording.of(story.post).is_retweet:
            left = [post for post in left if not Wording.of(post).is_retweet]  # they go with it
        if not left:
            self.changes[story.story] = None
            return
        members = [member for member in story.members if member != _member(key)]
        count = max(story.count - 1, len(left))
        self._put(replace(story, post=left[0], runners_up=left[1:], members=members, count=count))

    def _holding(self, key: str) -> list[Story]:
        ids = [
            *self._index.with_member(_member(key)),
            *self._index.with_member(key),
            *self._joined.get(key, ()),
        ]
        stories = self._stories(dict.fromkeys(ids))
        return [s for s in stories if key in shown_keys(s) or _member(key) in s.members]

    def _stories(self, ids: Iterable[str]) -> list[Story]:
        stories = []
        for id in ids:
            if id not in self.changes and id not in self._read:
                self._read[id] = replace(self._index.get(id), alert=False)
            if story := self.changes[id] if id in self.changes else self._read[id]:
                stories.append(story)
        return stories

    def _put(self, story: Story) -> None:
        self.changes[story.story] = story


def _shown(story: Story, key: str) -> ScoredPost | None:
    return next((post for post in (story.post, *story.runners_up) if post.key == key), None)


def _differs(a: ScoredPost, b: ScoredPost) -> bool:
    return (a.text, a.location, a.types) != (b.text, b.location, b.types)


def _is_edited(story: Story, post: ScoredPost, wording: Wording) -> bool:
    if earlier := _shown(story, post.key):
        return earlier.text != post.text and Wording.of(earlier).words != wording.words
    return not wording.is_retweet and Wording.of(story.post).words != wording.words


def _merit(post: ScoredPost) -> tuple[bool, bool, int, bool, float]:
    """The original before its retweets, and otherwise the most urgent, placed and earliest."""
    wording = Wording.of(post)
    order = (not wording.is_retweet, not wording.is_cut, post.level.rank, bool(post.location))
    return *order, -post.scored_at.timestamp()


def _member(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:14]
