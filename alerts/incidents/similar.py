"""Finding an event's recent stories that use the same words as a new one."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain, islice
from math import log, sqrt

_RAREST_TERMS = 8  # of the new story, by which others are looked up
_LATEST_WITH_A_TERM = 12
_COMPARED = 8
_PRIOR_STORIES = 30  # so that an event's first few stories don't make their own words look common


class SimilarStories:
    """An index of terms. A search looks at a fixed number of stories, however many it holds."""

    def __init__(self) -> None:
        self._terms: dict[str, Collection[str]] = {}
        self._stories_with: dict[str, dict[str, None]] = {}  # oldest first

    def add(self, story: str, terms: Collection[str]) -> None:
        self._terms[story] = terms
        for term in terms:
            self._stories_with.setdefault(term, {})[story] = None

    def remove(self, story: str) -> None:
        for term in self._terms.pop(story, ()):
            del self._stories_with[term][story]
            if not self._stories_with[term]:
                del self._stories_with[term]

    def like(self, terms: Collection[str], least: float) -> list[tuple[float, str]]:
        """Those with a TF-IDF cosine of at least that, each after it, the highest first."""
        known = sorted((len(self._stories_with[t]), t) for t in terms if t in self._stories_with)
        holders = (reversed(self._stories_with[term]) for _, term in known[:_RAREST_TERMS])
        shared = Counter(chain.from_iterable(islice(ids, _LATEST_WITH_A_TERM) for ids in holders))
        weights = dict(zip(terms, self._weights(terms), strict=True))
        total, found = sum(weights.values()), []
        for story in sorted(shared, key=shared.__getitem__, reverse=True)[:_COMPARED]:
            theirs = self._terms[story]
            common = sum(weights[term] for term in theirs if term in weights)
            if common >= least * least * total:  # or no story could reach it
                found.append((common / sqrt(total * sum(self._weights(theirs))), story))
        return sorted((pair for pair in found if pair[0] >= least), reverse=True)

    def _weights(self, terms: Iterable[str]) -> list[float]:
        count, holders = len(self._terms) + _PRIOR_STORIES, self._stories_with
        return [log(count / (len(holders.get(term, ())) + 3)) for term in terms]
