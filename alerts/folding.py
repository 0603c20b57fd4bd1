"""Which story each urgent, raised or watched post belongs to, through edits and deletions."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from ..schemas.deleted import DeletedKeys
from ..schemas.parts import LOCATION, post_of_part, without_deleted_parts
from ..schemas.records import ScoredPost
from ..schemas.stories import DeletedWords, Fingerprint, Member
from .index import StoryIndex
from .migration import hashed_key
from .versions import (
    earlier_version,
    is_urgent,
    member_id,
    new_member,
    rescored,
    updated,
    versions,
    with_post,
)
from .wording import (
    Certainty,
    Wording,
    are_apart,
    digest,
    fingerprint,
    handle,
    is_first_hand,
    is_retweet,
    may_be_one_report,
    retweets,
    say_the_same,
)

# The same words after this long are a new incident: "the river is over the bridge again".
_QUIET_LIMIT = timedelta(hours=12)


class Folding:
    """Changes the members of stories, and lists each change for publishing.

    A crash may keep any beginning of that list. So the change that marks a post as dealt with
    comes last, and the post's replay finishes the rest."""

    def __init__(
        self,
        index: StoryIndex,
        deleted: DeletedKeys,
        now: datetime,
        is_finished: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """A rescored post changes no story that `is_finished`: a rise would open it again."""
        self.deleted_words: list[DeletedWords] = []
        self.deleted_retweets: list[Member] = []
        self.members: list[tuple[str, Member | None]] = []
        self.stories: dict[str, set[str]] = {}  # those touched, with their touched posts' keys
        self.clashes = 0
        self.now = now
        self._index = index
        self._deleted = deleted
        self._is_finished = is_finished

    def add(self, post: ScoredPost, is_wanted: bool = False) -> None:
        """`is_wanted` lets in a post below High."""
        namesakes = [m for m in self._index.with_key(post.key, post.event) if m.post]
        if not (namesakes or is_wanted or is_urgent(post)):
            return
        if self._is_deleted(post):
            if not is_retweet(post):
                self._delete_words([fingerprint(post)])
            return
        post = without_deleted_parts(post, self._deleted)
        itself = self._index.member(member_id(post))
        if member := itself if itself and itself.post else earlier_version(post, namesakes):
            if not post.rescored:
                self._update(member, updated(member, post, is_wanted))
            elif not self._is_finished(member.story):
                self._update(member, rescored(member, post, is_wanted))
            return
        self.clashes += bool(namesakes)
        if is_wanted or is_urgent(post):
            story = self._story_for(post) or member_id(post)
            if not (post.rescored and self._is_finished(story)):
                self._join(post, story)

    def delete(self, key: str) -> None:
        """The key must be among the deleted ones already."""
        whole = post_of_part(key) or key
        for member in (*self._index.covered_by(whole), *self._index.covered_by(hashed_key(whole))):
            if member.key == hashed_key(whole) and key in (whole, whole + LOCATION):
                self._forget_unowned_location(member.story)
                if key == whole:
                    self.drop(member)
            elif current := self._index.member(member.member):
                self.apply_deletions(current)

    def apply_deletions(self, member: Member) -> None:
        post, tally = member.post, member.tally
        if self._is_deleted(post) if post else member.key in self._deleted:
            said = self._said_by(member) if post and not is_retweet(post) else []
            self.deleted_retweets += [member] if post and is_retweet(post) else []
            self.drop(member)
            self._delete_words(said)
        elif post and (rest := without_deleted_parts(post, self._deleted)) != post:
            self.put(with_post(member, rest))
        elif tally and tally.location and member.key + LOCATION in self._deleted:
            self.put(replace(member, tally=replace(tally, location=None)))

    def delete_retweets(self, original: Fingerprint) -> None:
        for sample in self._index.possible_retweets(original):
            if sample.post and self._repeats_deleted_words(sample.post):
                for member in self._index.copies(sample.post):
                    self.deleted_retweets.append(member)
                    self.drop(member)

    def touch(self, story: str, *keys: str) -> None:
        """Has the story summarised again, and the labels of these posts looked up."""
        self.stories.setdefault(story, set()).update(keys)

    def put(self, member: Member) -> None:
        self._set(member.member, member)

    def drop(self, member: Member) -> None:
        self._set(member.member, None)

    def _set(self, id: str, member: Member | None) -> None:
        old = self._index.set_member(id, member)
        self.members.append((id, member))
        for touched in filter(None, (old, member)):
            self.touch(touched.story, touched.key)

    def _join(self, post: ScoredPost, story: str) -> None:
        for counted in self._index.counted_as((post.key, hashed_key(post.key)), post.event):
            if counted.story == story:
                self.drop(counted)  # it was counted before its text aged out
        self.put(new_member(post, story, is_minor=not is_urgent(post)))

    def _story_for(self, post: ScoredPost) -> str | None:
        words = Wording.of(post).words
        fitting = {
            story: Wording.of(best).words
            for story in self._index.stories_like(post)
            if (best := self._index.best(story)) and self._may_join(post, story, best)
        }
        exact = [story for story, theirs in fitting.items() if theirs == words]
        if exact or len(fitting) == 1:  # a cut retweet of either of two belongs to neither
            return next(iter(exact or fitting))
        return None if fitting else self._story_of_edited_original(post)

    def _may_join(self, post: ScoredPost, story: str, best: ScoredPost) -> bool:
        # Where the original's author is not known, its retweets say who it was.
        retweet = self._index.best(story, retweet=True) or best
        return (
            post.scored_at.timestamp() - self._index.last_seen(story) < _QUIET_LIMIT.total_seconds()
            and say_the_same(post, best)
            and may_be_one_report(post, best)
            and may_be_one_report(post, retweet)
            and not are_apart(post.location, self._index.first_placed(story).location)
        )

    def _story_of_edited_original(self, post: ScoredPost) -> str | None:
        originals = self._index.possible_originals(post) if is_retweet(post) else []
        edited = (m for m in originals if m.event == post.event and _certainty(post, m.earlier))
        stories = {m.story for m in edited if not m.is_withdrawn and self._names(post, m)}
        return stories.pop() if len(stories) == 1 else None

    def _names(self, retweet: ScoredPost, original: Member) -> bool:
        """False if the original's other retweets name someone else."""
        other = self._index.best(original.story, retweet=True)
        is_sure = _certainty(retweet, original.earlier) == Certainty.YES
        return is_sure or not other or handle(other) == handle(retweet)

    def _update(self, old: Member, new: Member) -> None:
        """An edit keeps its story, and so the story's claim. But where it no longer says what
        other people's posts in the story say, the two sides part."""
        if new == old:
            return
        assert old.post
        assert new.post
        is_changed = old.post.text != new.post.text or old.post.location != new.post.location
        if not new.is_withdrawn and (is_changed or old.is_withdrawn):
            followers, others = self._sides(old)
            if any(_disagree(new.post, other.post) for other in others if other.post):
                story = digest(new.member, new.post.text, new.post.scored_at.timestamp())
                is_shown = self._index.best(old.story) == old.post
                for member in others if is_shown else followers:
                    self.put(replace(member, story=story))
                new = new if is_shown else replace(new, story=story)
        self.put(new)

    def _sides(self, edited: Member) -> tuple[list[Member], list[Member]]:
        """The story's other posts: the edited one's retweets, and the rest."""
        assert edited.post
        members = [m for m in self._index.members(edited.story) if m.member != edited.member]
        posts = [(m, m.post) for m in members if m.post and not m.is_withdrawn]
        enough = Certainty.MAYBE if all(is_retweet(post) for _, post in posts) else Certainty.YES
        said = [] if is_retweet(edited.post) else versions(edited)
        followers, others = [], []
        for member, post in posts:
            follows = is_retweet(post) and _certainty(post, said) >= enough
            (followers if follows or post.retweet_of == edited.post.id else others).append(member)
        return followers, others

    def _is_deleted(self, post: ScoredPost) -> bool:
        return self._deleted.covers(post) or self._repeats_deleted_words(post)

    def _repeats_deleted_words(self, post: ScoredPost) -> bool:
        """A retweet of a deleted post, unless one that stands is as likely its original: people
        delete a post and write it again."""
        if post.retweet_of or not is_retweet(post):
            return False
        deleted = _certainty(post, self._index.deleted_like(post))
        return bool(deleted) and not any(
            member.key not in self._deleted and _certainty(post, versions(member)) >= deleted
            for member in self._index.possible_originals(post)
        )

    def _said_by(self, member: Member) -> list[Fingerprint]:
        """With its author as its retweets name them, so that the deletion of a plea does not
        silence another person's that has the same words."""
        retweet = self._index.best(member.story, retweet=True)
        named = handle(retweet) if retweet and is_first_hand(retweet) else None
        return [replace(version, handle=version.handle or named) for version in versions(member)]

    def _delete_words(self, said: Iterable[Fingerprint]) -> None:
        for record in map(DeletedWords.of, said):
            if self._index.add_deleted(record.key, record.fingerprint, self.now.timestamp()):
                self.deleted_words.append(record)
            self.delete_retweets(record.fingerprint)

    def _forget_unowned_location(self, story: str) -> None:
        """Release 0.1.0 did not note whose coordinates a story had. They may be this post's."""
        rest = self._index.member(digest(story))
        if rest and rest.tally and rest.tally.location:
            self.put(replace(rest, tally=replace(rest.tally, location=None)))


def _certainty(retweet: ScoredPost, said: Iterable[Fingerprint]) -> Certainty:
    return max((retweets(retweet, version) for version in said), default=Certainty.NO)


def _disagree(one: ScoredPost, other: ScoredPost) -> bool:
    return not say_the_same(one, other) or are_apart(one.location, other.location)
