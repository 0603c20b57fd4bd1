"""Scoring a batch of posts, for the scoring agent, `score` and the Python API.

`read_posts` decodes raw messages, `Intake` drops the posts that are deleted or outdated, and
`score_posts` makes a record of each of the rest. `screen_posts` is its cheap first half."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache
from msgspec.structs import replace

from ..alerts.wording import nearly_the_same
from ..feeds.errors import Reason, Rejected
from ..feeds.items import Item, Kind, Notice
from ..feeds.matching import EventMatcher, NamedPlaces
from ..models.onnx.device import Device
from ..models.scorer import EventModel, Scorer
from ..models.scores import Score
from ..schemas.deleted import DeletedKeys
from ..schemas.edits import Stamps, edit_time, same_author
from ..schemas.ontology import ACTIONABLE
from ..schemas.records import Deletion, Post, ScoredPost
from ..schemas.settings import Settings
from ..schemas.topics import Incoming, event_slug
from ..support.halving import by_halves
from .linked_posts import LinkedPosts
from .raw_messages import RawDecoder

_EDITS_CHARACTERS = 25_000_000  # some 50,000 tweets, with their other fields


def load_scorer(settings: Settings, folder: Path | None = None) -> Scorer:
    device = Device.from_settings(settings)
    return Scorer.from_folder(folder or settings.model, device, settings.cache_size)


def read_posts(
    messages: Iterable[Incoming],
    topic_events: Mapping[str, str | None],
    matcher: EventMatcher,
    decoder: RawDecoder | None = None,
    named: NamedPlaces | None = None,
) -> list[tuple[Incoming, Item]]:
    """All that each message holds. A post's event is the first of: the message's header, the
    payload's own, the topic's default, and the one whose rule it matches."""
    contents: list[tuple[Incoming, Item]] = []
    unnamed: dict[int, Post] = {}
    for message in messages:
        header = message.header("event")
        for item in (decoder or RawDecoder()).decode(message):
            if isinstance(item, Post):
                names = (header, item.event, topic_events.get(message.topic))
                if name := next((n for n in names if n and n.strip()), None):
                    item = _of_event(item, name)
                else:
                    unnamed[len(contents)] = item
            contents.append((message, item))
    events = matcher.events_of([*unnamed.values()], named) if unnamed else []
    for (at, post), event in zip(unnamed.items(), events, strict=True):
        contents[at] = contents[at][0], _of_event(post, event or "")
    return contents


def _of_event(post: Post, name: str) -> Post:
    return post if (event := event_slug(name)) == post.event else replace(post, event=event)


class Intake:
    """Applies deletions and edits, in either order of arrival."""

    def __init__(self, deleted: DeletedKeys, links: LinkedPosts | None = None) -> None:
        self._deleted = deleted
        self._edits: LRUCache[str, Post] = LRUCache(_EDITS_CHARACTERS, lambda edit: len(repr(edit)))
        self._links = links or LinkedPosts(deleted)

    def admit(self, items: Sequence[Item]) -> tuple[list[Post], list[Notice]]:
        """The posts worth scoring, and a notice for each that was deleted or has a later edit."""
        self._deleted.add(keys := [item.key for item in items if isinstance(item, Deletion)])
        self._links.follow(keys)
        posts = [item for item in items if isinstance(item, Post)]
        now = datetime.now(UTC)
        for post in posts:
            if edit_time(post.edited_at, now) and not self._is_superseded(post):
                self._edits[post.key] = post
        admitted, notices = [], []
        for post in posts:
            if self._deleted.covers(post):
                notices.append(Notice(Kind.DELETED))
            elif self._is_superseded(post):
                notices.append(Notice(Kind.SUPERSEDED))
            else:
                admitted.append(post)
        left = self._links.admit(admitted)
        return left, notices + [Notice(Kind.DELETED)] * (len(admitted) - len(left))

    def _is_superseded(self, post: Post) -> bool:
        edit = self._edits.get(post.key)
        return bool(edit and _is_older_version(post, edit))


def _is_older_version(post: Post, edit: Post) -> bool:
    """Only on evidence: ids are reused, and another post under this one must not be lost."""
    ours, theirs = _stamps(post), _stamps(edit)
    if (verdict := theirs.outdates(ours)) is not None:
        return verdict
    is_named = edit.source == "x" and theirs.created == theirs.edited  # X names what it replaces
    is_dated = bool(ours.created and theirs.created)
    return ours.created <= theirs.edited and (
        is_dated or is_named or same_author(post.author, edit.author) or nearly_the_same(post, edit)
    )


def _stamps(post: Post) -> Stamps:
    return Stamps(
        post.author, *(t.timestamp() if t else 0 for t in (post.created_at, post.edited_at))
    )


class Scored(NamedTuple):
    """A post, what the model said of it, and the record made from both."""

    post: Post
    score: Score
    record: ScoredPost


def score_posts(
    scorer: Scorer, posts: Sequence[Post], models: Mapping[str, EventModel] | None = None
) -> tuple[list[Scored], dict[str, Rejected]]:
    """Each post by its event's model, if it has one. Also returns, by key, why any had no score."""
    own = _own_models(scorer, posts, models)
    results = list(zip(posts, _scores(scorer, [post.text for post in posts], own), strict=True))
    now = datetime.now(UTC)
    return (
        [Scored(post, s, _record(post, s, now)) for post, s in results if isinstance(s, Score)],
        {post.key: error for post, error in results if isinstance(error, Rejected)},
    )


class Waiting(NamedTuple):
    """Posts that need the full model. Having one urgency, they are nearly always one text."""

    urgency: float
    posts: list[Post]


def screen_posts(
    scorer: Scorer, posts: Sequence[Post], models: Mapping[str, EventModel]
) -> tuple[list[Scored], list[Waiting]]:
    """The posts that need no full model; and the others, the most urgent first."""
    try:
        results = scorer.screen([post.text for post in posts], _own_models(scorer, posts, models))
    except Exception:  # `score_posts` will find the text to blame
        return [], [Waiting(1.0, [*posts])]
    now, finished, left = datetime.now(UTC), [], defaultdict(list)
    for post, (score, urgency) in zip(posts, results, strict=True):
        if score:
            finished.append(Scored(post, score, _record(post, score, now)))
        else:
            left[urgency].append(post)
    return finished, [Waiting(urgency, left[urgency]) for urgency in sorted(left, reverse=True)]


def _own_models(
    scorer: Scorer, posts: Sequence[Post], models: Mapping[str, EventModel] | None
) -> list[EventModel]:
    return [(models or {}).get(post.event or "", scorer.default) for post in posts]


def _scores(scorer: Scorer, texts: list[str], models: list[EventModel]) -> list[Score | Rejected]:
    def score(some: Sequence[int]) -> Sequence[Score | Rejected]:
        return scorer.score([texts[at] for at in some], [models[at] for at in some])

    def reject(at: int, error: Exception) -> Score | Rejected:
        # A model that fails on anything must end the worker, not drain the topic.
        scorer.check(models[at])
        return Rejected(Reason.UNSCORABLE, f"{type(error).__name__}: {error}")

    return by_halves(score, range(len(texts)), reject)


def _record(post: Post, score: Score, now: datetime) -> ScoredPost:
    return ScoredPost(
        id=post.id,
        source=post.source,
        event=event_slug(post.event or ""),
        text=post.text,
        created_at=post.created_at,
        edited_at=post.edited_at,
        scored_at=now,
        retweet_of=post.retweet_of,
        author=post.author,
        url=post.url,
        uri=post.uri,
        media=post.media,
        lang=post.lang,
        location=post.location,
        types=score.types,
        type_scores=score.type_scores,
        needs=score.needs,
        actionable=not ACTIONABLE.isdisjoint(score.types),
        priority=score.priority,
        level=score.level,
        category=score.category,
        model=score.model,
        scored_by=score.scored_by,
    )
