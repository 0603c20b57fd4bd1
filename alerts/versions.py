"""A post whose id a story already holds is a repeat, an edit, or another post altogether."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..schemas.edits import edit_time, same_author
from ..schemas.ontology import Level
from ..schemas.records import ANALYST, LabelledPost, ScoredPost
from ..schemas.stories import Fingerprint, Member
from .corrections import uncorrected_post
from .wording import digest, fingerprint, nearly_the_same

_REMEMBERED_VERSIONS = 20
_ASSESSMENT = ("level", "priority", "types", "type_scores", "needs", "actionable", "model")
_RESCORED = (*_ASSESSMENT, "category", "places", "scored_by", "rescored")


def is_urgent(post: ScoredPost) -> bool:
    return post.level.rank >= Level.HIGH.rank


def member_id(post: ScoredPost) -> str:
    """Also the id of a story that the post begins, so that a replay begins the same one."""
    return digest(post.event, post.key, post.author, post.text)


def new_member(post: ScoredPost, story: str, is_minor: bool = False) -> Member:
    return Member(
        member=member_id(post),
        story=story,
        event=post.event,
        key=post.key,
        joined_at=post.scored_at,
        post=post,
        is_minor=is_minor,
    )


def earlier_version(post: ScoredPost, members: Iterable[Member]) -> Member | None:
    """The one that this post evidently repeats or edits. Ids are reused, as by two files that both
    count from 1, and to take another post for an edit would erase a plea."""
    ranked = sorted(((_evidence(post, m), m) for m in members), key=lambda pair: pair[0])[::-1]
    if not ranked or not any(evidence := ranked[0][0]):
        return None
    is_a_guess = len(ranked) > 1 and ranked[1][0] == evidence and not any(evidence[:2])
    return None if is_a_guess else ranked[0][1]


def _evidence(post: ScoredPost, member: Member) -> tuple[bool, ...]:
    """The strongest first."""
    held = member.post
    if not held or (is_theirs := same_author(post.author, held.author)) is False:
        return ()
    return (
        post.text == held.text,
        _was_said_before(post, member),
        nearly_the_same(post, held),
        bool(is_theirs),
        bool(post.edited_at),
    )


def updated(member: Member, post: ScoredPost, is_wanted: bool) -> Member:
    """The member with this version of its post, or as it was if the version is no news.
    `is_wanted` says that an analyst raised the post, or that it is watched."""
    held = member.post
    assert held
    if _is_outdated(post, held, member):
        return member
    is_repeat = post.text == held.text
    if post.level.rank < held.level.rank and (is_repeat or held.model == ANALYST):
        # Release 0.1.0 noted a raise only on the post itself.
        post = replace(post, **{name: getattr(held, name) for name in _ASSESSMENT})
    if is_repeat:
        post = replace(post, edited_at=post.edited_at or held.edited_at)
        if _substance(post) == _substance(held) and not (is_wanted and member.is_withdrawn):
            return member
    # A few more words can tip the model, and that must not take a plea out of the queue.
    stays = is_urgent(post) or (not member.is_withdrawn and nearly_the_same(post, held))
    is_minor = member.is_minor and not is_urgent(post)
    return replace(
        with_post(member, post), is_withdrawn=not (stays or is_wanted), is_minor=is_minor
    )


def rescored(member: Member, post: ScoredPost, is_wanted: bool = False) -> Member:
    """The member with a later model's scores, unless they are of other words than it has now."""
    held = member.post
    assert held
    if post.text != held.text or held.model == ANALYST:
        return member
    has_fallen = is_urgent(held) and post.level.rank < held.level.rank
    return replace(
        member,
        post=with_scores_of(held, post),
        is_withdrawn=member.is_withdrawn and not (is_wanted or is_urgent(post)),
        is_minor=not is_urgent(post) and (member.is_minor or has_fallen),
        is_lowered=member.is_lowered or has_fallen,
    )


def with_scores_of(post: ScoredPost, later: ScoredPost) -> ScoredPost:
    return replace(post, **{name: getattr(later, name) for name in _RESCORED})


def latest_versions(posts: Sequence[ScoredPost]) -> Sequence[ScoredPost]:
    """Of records under one key, oldest first: each distinct post, as it is now."""
    if len(posts) == 1 and not posts[0].has_left:
        return posts
    members: list[Member] = []
    for post in map(uncorrected_post, posts):
        recent = members[-_REMEMBERED_VERSIONS:]  # a whole file may have one id
        if earlier := earlier_version(post, recent):
            change = rescored if post.rescored else updated
            members[recent.index(earlier) - len(recent)] = change(earlier, post, is_wanted=False)
        else:
            members.append(new_member(post, ""))
    return [member.post for member in members if member.post and not member.post.has_left]


def with_post(member: Member, post: ScoredPost) -> Member:
    earlier = member.earlier if member.post and member.post.text == post.text else versions(member)
    return replace(member, post=post, earlier=earlier[-_REMEMBERED_VERSIONS:])


def versions(member: Member) -> list[Fingerprint]:
    """Of all that its post has said."""
    latest = [fingerprint(member.post)] if member.post else []
    return [*(version for version in member.earlier if version not in latest), *latest]


def is_label_of(label: LabelledPost, member: Member) -> bool:
    """Of what its post says or once said, and not of another post under the same id."""
    if label.event != member.event or member.is_withdrawn:
        return False
    return not member.post or nearly_the_same(label, member.post) or _was_said_before(label, member)


def _is_outdated(post: ScoredPost, held: ScoredPost, member: Member) -> bool:
    ours, theirs = (edit_time(p.edited_at, p.scored_at) for p in (post, held))
    if ours and theirs and ours != theirs:
        return ours < theirs
    if ours and not held.edited_at:
        return False
    is_undated = not ours and held.edited_at and post.text != held.text
    if is_undated and (_was_said_before(post, member) or (theirs and not post.edited_at)):
        return True
    return post.scored_at < held.scored_at


def _was_said_before(post: ScoredPost | LabelledPost, member: Member) -> bool:
    return digest(post.text) in (version.text for version in member.earlier)


def _substance(post: ScoredPost) -> tuple[object, ...]:
    return post.level, post.types, post.needs, post.location, post.media, post.edited_at
