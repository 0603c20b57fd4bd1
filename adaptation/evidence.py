"""What is known of one event: its labels, and a sample of its stream."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ..models.decision.targets import PRIORITY, Array, answers, questions
from ..models.text.preparation import social_1
from ..schemas.ontology import Level
from ..schemas.records import LabelledPost

MAX_LABELS = 1000
MAX_CATEGORIES = 30
MIN_LABELS_A_CATEGORY = 3


def digest(text: str) -> str:
    """The same for a post and its retweets. Updates store these, so they never change."""
    return hashlib.sha256(social_1(text).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Evidence:
    """An event's labelled posts and its sample: all that an update is made from."""

    texts: list[str]
    digests: list[str]
    answers: Array  # labelled posts x questions; NaN where unknown
    categories: tuple[str, ...]
    sample: list[str]

    @classmethod
    def from_labels(cls, labels: Sequence[LabelledPost], sample: Sequence[str]) -> "Evidence":
        """`labels` are oldest first. Of those with one text only the latest counts: a copy would
        let a post that is held out be learned by heart."""
        latest: dict[str, LabelledPost] = {}
        for label in reversed(labels):
            if (label.types, label.priority, label.category) != (None, None, None):
                latest.setdefault(digest(label.text), label)
        kept = dict(sorted(list(latest.items())[:MAX_LABELS]))
        categories = _categories(list(kept.values()))
        rows = [answers(_consistent(label), categories) for label in kept.values()]
        return cls(
            texts=[label.text for label in kept.values()],
            digests=list(kept),
            answers=np.array(rows, float).reshape(len(rows), len(questions(len(categories))[0])),
            categories=categories,
            sample=list(sample),
        )

    @classmethod
    def from_files(
        cls, labels: Sequence[LabelledPost], posts: Iterable[str], size: int
    ) -> "Evidence":
        """With an even sample of the distinct posts."""
        distinct = {digest(text): text for text in posts}
        return cls.from_labels(labels, [distinct[key] for key in sorted(distinct)[:size]])

    @property
    def is_urgent(self) -> Array:
        """1 for High or Critical, 0 for less, and NaN where the label doesn't say."""
        return self.answers[:, PRIORITY + 1]


def _consistent(label: LabelledPost) -> LabelledPost:
    """An analyst who raises a post to an alert may leave the model's Irrelevant standing."""
    if label.types and label.priority and label.priority.rank >= Level.HIGH.rank:
        return replace(label, types=[name for name in label.types if name != "Irrelevant"] or None)
    return label


def _categories(labels: list[LabelledPost]) -> tuple[str, ...]:
    """A category waits until it has a few labels, so one typing slip can't hold up the others."""
    counts = Counter(label.category for label in labels if label.category)
    ready = [name for name, n in counts.most_common(MAX_CATEGORIES) if n >= MIN_LABELS_A_CATEGORY]
    return tuple(sorted(ready)) if len(ready) > 1 else ()
