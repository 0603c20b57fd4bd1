"""Finding an event's recent stories that use the same words as a new one."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import chain, islice
from math import log, sqrt

_RAREST_TERMS = 8  # of the new story, by which others are looked up
_LATEST_WITH_A_TERM = 8
_COMPARED = 6
_PRIOR_STORIES = 30  # so that an event's first few stories don't make their own words look common
_PRIOR_USES = 3


class SimilarStories:
    """An index of terms. A search looks at a fixed number of stories, however many it holds."""

    def __init__(self) -> None:
        self._terms: dict[str, set[str]] = {}
        self._stories_with: dict[str, dict[str, None]] = {}  # oldest first

    def add(self, story: str, terms: set[str]) -> None:
        self._terms[story] = terms
        for term in terms:
            self._stories_with.setdefault(term, {})[story] = None

    def remove(self, story: str) -> None:
        for term in self._terms.pop(story, ()):
            del self._stories_with[term][story]
            if not self._stories_with[term]:
                del self._stories_with[term]

    def like(self, terms: set[str], least: float) -> list[tuple[float, str]]:
        """Each TF-IDF cosine of at least that, with its story, the highest first."""
        known = sorted(filter(self._stories_with.__contains__, terms))  # sorted, to settle ties
        holders = sorted(map(self._stories_with.__getitem__, known), key=len)[:_RAREST_TERMS]
        shared = Counter(chain(*(islice(reversed(ids), _LATEST_WITH_A_TERM) for ids in holders)))
        unknown = (len(terms) - len(known)) * (self._log_count() - _log_uses(0))
        total, found = self._weight(known) + unknown, []
        for story in sorted(shared, key=shared.__getitem__, reverse=True)[:_COMPARED]:
            theirs = self._terms[story]
            if (common := self._weight(terms & theirs)) >= least * least * total:  # or it can't be
                found.append((round(common / sqrt(total * self._weight(theirs)), 6), story))
        return sorted((pair for pair in found if pair[0] >= least), reverse=True)

    def _weight(self, terms: Iterable[str]) -> float:
        """The sum of their inverse document frequencies. Each must be in the index."""
        uses = [*map(_log_uses, map(len, map(self._stories_with.__getitem__, terms)))]
        return len(uses) * self._log_count() - sum(uses)

    def _log_count(self) -> float:
        return log(len(self._terms) + _PRIOR_STORIES)


@cache
def _log_uses(stories: int) -> float:
    return log(stories + _PRIOR_USES)
