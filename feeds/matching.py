"""Finding a post's event from its words, hashtags, coordinates and the places that it names."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import regex

from ..schemas.events import Area, EventRule
from ..schemas.records import Post
from ..schemas.topics import event_slug
from ..support.terms import Terms, searchable

# For each post and area: was the post sent from it, or does it name a place in it?
NamedPlaces = Callable[[list[tuple[Post, Area]]], list[bool]]


class EventMatcher:
    """Says which event rule a post matches."""

    def __init__(self, rules: Iterable[EventRule]) -> None:
        newest_first = sorted(rules, key=lambda rule: (rule.added_at, rule.event), reverse=True)
        self._rules = {r.event: (r, _terms(r)) for r in newest_first if not r.closed}
        self.areas = {r.event: r.area for r in newest_first if r.area}  # of closed events too

    def __bool__(self) -> bool:
        return bool(self._rules)

    def hashtags(self) -> list[str]:
        """Of the open events, newest first, and then their keywords written as hashtags."""
        rules = [rule for rule, _ in self._rules.values()]
        terms = [*(t for r in rules for t in r.hashtags), *(k for r in rules for k in r.keywords)]
        return [*dict.fromkeys(filter(None, (regex.sub(r"\W", "", t).lower() for t in terms)))]

    def events_of(
        self, posts: Sequence[Post], named: NamedPlaces | None = None
    ) -> list[str | None]:
        """For each, an X rule tag that names an open event, else the event that it fits best.

        Each distinct term found counts one, as does the area. A tie goes to the newest event.
        `named` is costly, so it is asked only where an area could change the answer."""
        hits = [self._hits(post) for post in posts]
        asked = [
            (counts, event, post, area)
            for post, counts in zip(posts, hits, strict=True)
            for event, area in self._areas_that_matter(post, counts)
        ]
        if asked:
            answers = (named or _in_circles)([(post, area) for _, _, post, area in asked])
            for counts, event, _, _ in compress(asked, answers):
                counts[event] += 1
        return [*map(_best, hits)]

    def _hits(self, post: Post) -> dict[str, int]:
        """By event, the newest first. Places that the post names are not yet counted."""
        for tag in map(event_slug, post.rule_tags):
            if tag in self._rules:
                return {tag: 1}
        if not self._rules:
            return {}
        text = searchable(" #".join([post.text, *post.hashtags]))
        return {
            event: terms.count(text) + _was_sent_from(rule.area, post)
            for event, (rule, terms) in self._rules.items()
        }

    def _areas_that_matter(self, post: Post, hits: dict[str, int]) -> list[tuple[str, Area]]:
        """Those of the events that would win with one more hit, and then also the leader's."""
        best = _best(hits)
        areas = [(e, a) for e in hits if (a := self.areas.get(e)) and not _was_sent_from(a, post)]
        rivals = [(e, a) for e, a in areas if e != best and _best(hits | {e: hits[e] + 1}) == e]
        return rivals and rivals + [(event, area) for event, area in areas if event == best]


def _terms(rule: EventRule) -> Terms:
    return Terms([*rule.keywords, *("#" + tag.lstrip("#＃") for tag in rule.hashtags)])


def _was_sent_from(area: Area | None, post: Post) -> bool:
    """For an area that ends at a border, only the gazetteer can tell."""
    return bool(area and not area.country and post.location and area.reaches(post.location))


def _in_circles(asked: list[tuple[Post, Area]]) -> list[bool]:
    return [bool(post.location and area.reaches(post.location)) for post, area in asked]


def _best(hits: dict[str, int]) -> str | None:
    best = max(hits, key=hits.__getitem__, default=None)
    return best if best and hits[best] else None
