"""A file of posts in classes, split for the few-shot experiment."""

import hashlib
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...schemas.records import Example
from ...support.errors import TriageError

MAX_CLASSES = 100


@dataclass(frozen=True)
class Dataset:
    """Posts in classes, split three ways."""

    classes: list[str]
    train: list[Example]  # some may have no label
    dev: list[Example]
    test: list[Example]

    @classmethod
    def from_examples(cls, examples: Sequence[Example], shots: int) -> "Dataset":
        """Uses the file's own splits if it has any. Rows with no label are only ever unlabelled."""
        counts = Counter(example.label for example in examples if example.label)
        if not 2 <= len(counts) <= MAX_CLASSES:
            raise TriageError(
                f"found {len(counts)} classes, and need 2 to {MAX_CLASSES}; "
                "each labelled row needs its class in `label` or `category`"
            )
        labelled = [example for example in examples if example.label]
        has_splits = any(example.split in ("dev", "test") for example in labelled)
        splits = _given_splits(labelled) if has_splits else _drawn_splits(labelled, shots)
        if not splits["test"]:
            raise TriageError(
                f"no post is left to test on: mark some `split: test`, "
                f"or label more than {shots} a class"
            )
        unlabelled = [e for e in examples if not e.label and e.split in (None, "train")]
        data = cls(sorted(counts), splits["train"] + unlabelled, splits["dev"], splits["test"])
        data.draw_shots(shots, random.Random())  # to refuse before any slow work
        return data

    def indices(self, examples: Sequence[Example]) -> list[int]:
        return [self.classes.index(example.label or "") for example in examples]

    def hidden_classes(self, texts: Sequence[str]) -> list[int | None]:
        """The true classes of training posts, for judging pseudo-labels but never for training."""
        known = {e.text: self.classes.index(e.label) for e in self.train if e.label}
        return [known.get(text) for text in texts]

    def draw_shots(self, shots: int, generator: random.Random) -> list[Example]:
        drawn = []
        for name in self.classes:
            members = [example for example in self.train if example.label == name]
            if len(members) < shots:
                raise TriageError(
                    f"the class {name!r} has {len(members)} training posts, "
                    f"fewer than --shots {shots}"
                )
            drawn += generator.sample(members, shots)
        return drawn

    def unlabelled(self, limit: int, without: Collection[str]) -> list[str]:
        """The same pool whatever the seed, but for the posts that were labelled."""
        pool = sorted({example.text for example in self.train}, key=_shuffled)[:limit]
        return [text for text in pool if text not in without]


def _given_splits(examples: Sequence[Example]) -> dict[str, list[Example]]:
    splits = defaultdict(list)
    for example in examples:
        splits[example.split or "train"].append(example)
    return splits


def _drawn_splits(examples: Sequence[Example], shots: int) -> dict[str, list[Example]]:
    """Of a class's distinct posts, a fifth for test and a tenth for dev, if it can spare them."""
    by_class, splits = defaultdict(list), defaultdict(list)
    for example in sorted({e.text: e for e in examples}.values(), key=lambda e: _shuffled(e.text)):
        by_class[example.label].append(example)
    for members in by_class.values():
        spare = max(0, len(members) - shots)
        test = min(spare, -(-len(members) // 5))
        dev = min(spare - test, len(members) // 10)
        splits["test"] += members[:test]
        splits["dev"] += members[test : test + dev]
        splits["train"] += members[test + dev :]
    return splits


def _shuffled(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
