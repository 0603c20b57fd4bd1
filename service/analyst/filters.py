"""Which rows an analyst wants to see, as a condition on the queue's table."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ...schemas.ontology import NEEDS, TYPES, Level, Need
from .search import full_text_query

Text = Annotated[str, Meta(max_length=200)]

_NUMBER = r"-?\d+(\.\d+)?"
_BITS = {name: 1 << place for place, name in enumerate((*TYPES, *NEEDS))}
_SHOWN = {
    "open": "is_queued = 1",
    "unclaimed": "is_queued = 1 AND state = 'open'",
    "mine": "is_queued = 1 AND holder = :by",
    "handled": "state IN ('done', 'false_alarm')",
    "verified": "is_verified AND is_listed",
    "watched": "is_watched AND is_listed",
    "labelled": "is_labelled AND is_listed",
    "all": "is_listed",
    "medium": f"rank = {Level.MEDIUM.rank} AND is_listed",
    "low": f"rank = {Level.LOW.rank} AND is_listed",
    "handover": "is_story AND (is_queued OR alerted_at >= :since OR changed_at >= :since)",
}
_ITS_INCIDENT = "(SELECT incident FROM rows WHERE id = :incident)"


class QueueFilter(Struct, frozen=True):
    """Which of an event's rows to list, in what order, and from where."""

    event: Text = ""
    show: Literal[
        "open", "unclaimed", "mine", "handled", "verified", "watched", "labelled", "all", "medium",
        "low", "handover",
    ] = "open"  # fmt: skip
    level: Level | None = None
    type: Text = ""
    need: Need | None = None
    category: Text = ""
    search: Text = ""
    # On the map: "none" for the rows with no pin, or a box's south, west, north and east.
    at: Annotated[str, Meta(pattern=rf"^(none|{_NUMBER}(,{_NUMBER}){{3}})?$", max_length=120)] = ""
    incident: Text = ""  # a story's id: only the stories of its incident, each as a row
    since: float = 0  # what alerted from then on is new
    only_new: bool = False
    in_area: bool = False  # leaves out only what is known to be outside the event's area
    by: Text = ""  # the analyst who asks
    order: Literal["urgent", "newest", "changed"] = "urgent"
    start: Annotated[str, Meta(pattern=r"^(-?\d+(\.\d+)?(e[-+]\d+)?~.*)?$", max_length=700)] = ""

    @property
    def sort_key(self) -> str:
        """Ascending. The id breaks ties, so every console has the same order."""
        return {"urgent": "urgency", "newest": "-alerted_at", "changed": "-changed_at"}[self.order]

    @property
    def is_folded(self) -> bool:
        """Whether a row stands for its whole incident."""
        return self.show in ("open", "unclaimed", "mine", "handled") and not self.incident

    def condition(self) -> tuple[str, dict[str, Any]]:
        values = {
            "rank": self.level and self.level.rank,
            "tags": tag_bits(filter(None, [self.type, self.need])),
            "words": full_text_query(self.search) or '""',
        }
        values |= {
            name: getattr(self, name) for name in ("event", "by", "since", "category", "incident")
        }
        box = [] if self.at in ("", "none") else self.at.split(",")
        values |= dict(zip(("south", "west", "north", "east"), map(float, box), strict=False))
        conditions = {
            f"event = :event AND {_SHOWN[self.show]}": True,
            f"number IN ({in_incident(_ITS_INCIDENT)})": self.incident,
            "rank = :rank": self.level,
            "tags & :tags = :tags": self.type or self.need,
            "NOT is_outside": self.in_area,
            "category = :category": self.category,
            "alerted_at >= :since": self.only_new,
            "lat IS NULL": self.at == "none",
            "lat BETWEEN :south AND :north AND lon BETWEEN :west AND :east": box,
            "number IN (SELECT rowid FROM words WHERE words MATCH :words)": self.search.strip(),
        }
        return " AND ".join(sql for sql, applies in conditions.items() if applies), values


def in_incident(id: str) -> str:
    """A query for the numbers of its rows. `id` is SQL."""
    return f"""SELECT number FROM rows WHERE is_grouped = 1 AND incident = {id}
               UNION SELECT number FROM rows WHERE id = {id} AND incident = id AND is_story"""


def tag_bits(names: Iterable[str]) -> int:
    """Types and needs as one number. All names that are neither share a bit."""
    return sum({_BITS.get(name, 1 << len(_BITS)) for name in names})
