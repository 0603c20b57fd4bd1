"""Whether a story adds anything to those of its incident that came before."""

from collections.abc import Iterable, Iterator
from typing import Self

from msgspec import Struct

from ...schemas.stories import Story
from . import cues
from .gist import Gist
from .words import stem

_DANGERS = frozenset(map(stem, cues.DANGERS))
_MOST_NEW_WORDS = 3  # of a repeat; no list has every danger, in every language


class News(Struct, frozen=True):
    """What one story or several have told, of all that someone who read them must not miss."""

    rank: int = -1  # of the highest level
    figures: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()  # of places, terms of the watchlist, and turns
    terms: frozenset[str] = frozenset()
    is_own: bool = False  # no other story can stand for it, as with a plea

    @classmethod
    def of(cls, story: Story, gist: Gist | None = None) -> Self:
        rank = (story.alerted_level or story.level).rank
        if not (gist := gist or Gist.of(story)):
            return cls(rank, is_own=True)
        names = frozenset([*gist.names, *story.watched, *gist.turns])
        return cls(rank, frozenset(gist.figures), names, frozenset(gist.terms))

    def __or__(self, other: "News") -> "News":
        rank, terms = max(self.rank, other.rank), self.terms | other.terms
        return News(rank, self.figures | other.figures, self.names | other.names, terms)

    def covers(self, other: "News") -> bool:
        return (
            not other.is_own
            and other.rank <= self.rank
            and other.figures <= self.figures
            and other.names <= self.names
            and len(new := other.terms - self.terms) <= _MOST_NEW_WORDS
            and _DANGERS.isdisjoint(new)
        )


def additions(stories: Iterable[Story]) -> Iterator[Story]:
    """Of one incident's stories, oldest first: the first, and each that adds to those before."""
    told = News()
    for story in stories:
        if not told.covers(news := News.of(story)):
            told |= news
            yield story
