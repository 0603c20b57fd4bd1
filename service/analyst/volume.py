"""How many posts each event has had lately."""

from collections import Counter, defaultdict

from ...schemas.ontology import LEVELS
from ...schemas.records import ScoredPost

MINUTES = 120


class Volume:
    """Posts by event, minute and level."""

    def __init__(self) -> None:
        self.last_post_at: dict[str, float] = {}
        self._counts: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)

    def add(self, *posts: ScoredPost) -> None:
        for post in posts:
            if post.is_arrival:
                time = post.scored_at.timestamp()
                self._counts[post.event][int(time // 60), post.level.rank] += 1
                self.last_post_at[post.event] = max(time, self.last_post_at.get(post.event, 0))

    def by_minute(self, event: str, now: float) -> list[list[int]]:
        """For each of the last minutes, oldest first, its posts at each level."""
        counts, last = self._counts.get(event, Counter()), int(now // 60)
        minutes = range(last - MINUTES + 1, last + 1)
        return [[counts[minute, level.rank] for level in LEVELS] for minute in minutes]

    def tidy(self, now: float) -> None:
        for counts in self._counts.values():
            for old in [key for key in counts if key[0] < now // 60 - MINUTES]:
                del counts[old]
