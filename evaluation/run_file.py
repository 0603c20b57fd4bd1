"""A line of an official TREC-IS run file."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from ..schemas.ontology import TYPES
from ..schemas.records import Probability, ScoredPost

_ONE_A_TYPE = Meta(min_length=len(TYPES), max_length=len(TYPES))


class RunLine(Struct, frozen=True):
    topic: str
    runtag: str
    tweet_id: str
    priority: Probability
    info_type_scores: Annotated[list[float], _ONE_A_TYPE]
    info_type_labels: Annotated[list[Literal[0, 1]], _ONE_A_TYPE]

    @classmethod
    def from_scored(cls, post: ScoredPost, topic: str) -> "RunLine":
        return cls(
            topic=topic,
            runtag=post.model[:20],
            tweet_id=post.id,
            priority=post.priority,
            info_type_scores=[post.type_scores[name] for name in TYPES],
            info_type_labels=[1 if name in post.types else 0 for name in TYPES],
        )
