"""Posts in, scored records out."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..schemas.errors import TriageError
from ..schemas.ontology import ACTIONABLE, TYPES, Level
from ..schemas.records import Post, ScoredPost
from ..schemas.topics import UNASSIGNED
from .bundle import TOKENIZER, TOP, TRUNK, Bundle
from .decision import Decisions, decide
from .runtime import Runtime, open_session, sigmoid
from .tokens import Windows

_PROBE_TOLERANCE = 0.15


class Scorer:
    def __init__(self, bundle: Bundle, windows: Windows, runtime: Runtime) -> None:
        self.bundle = bundle
        self.windows = windows
        self.runtime = runtime

    @classmethod
    def from_folder(cls, folder: Path | None = None, threads: int = 1) -> "Scorer":
        """Load and check a bundle; the shipped one by default."""
        bundle = Bundle.open(folder)
        windows = Windows(bundle.path(TOKENIZER), bundle.manifest.window_tokens)
        trunk, top = (open_session(bundle.path(name), threads) for name in (TRUNK, TOP))
        scorer = cls(bundle, windows, Runtime(trunk, top))
        scorer._check_probes()
        return scorer

    def decide(self, texts: Sequence[str]) -> Decisions:
        """A long post gets the result of its most urgent window."""
        windows = [self.windows.all(text) for text in texts]
        _, logits = self.runtime.run([window for post in windows for window in post])
        decisions = decide(sigmoid(logits), self.bundle.manifest.calibration)
        bounds = pairwise(np.cumsum([0, *map(len, windows)]))
        return decisions.take(np.array([a + decisions.priority[a:b].argmax() for a, b in bounds]))

    def score(self, posts: Sequence[Post], now: datetime) -> list[ScoredPost]:
        """Each post's `event` must already be a slug."""
        if not posts:
            return []
        return to_records(posts, self.decide([post.text for post in posts]), self.bundle.id, now)

    def _check_probes(self) -> None:
        for text, expected in self.bundle.manifest.probes.items():
            _, logits = self.runtime.run([self.windows.first(text)])
            if not np.allclose(sigmoid(logits[0]), expected, atol=_PROBE_TOLERANCE):
                raise TriageError(
                    f"{self.bundle.folder} does not reproduce its stored scores on this machine; "
                    "install the onnxruntime version in constraints.txt"
                )


def to_records(
    posts: Sequence[Post], decisions: Decisions, model: str, now: datetime
) -> list[ScoredPost]:
    records = []
    columns = (decisions.type_scores.round(4), decisions.types, decisions.priority)
    for post, scores, predicted, priority in zip(
        posts, *(c.tolist() for c in columns), strict=True
    ):
        type_scores = dict(zip(TYPES, scores, strict=True))
        types = [name for name, is_predicted in zip(TYPES, predicted, strict=True) if is_predicted]
        records.append(
            ScoredPost(
                id=post.id,
                source=post.source,
                event=post.event or UNASSIGNED,
                text=post.text,
                created_at=post.created_at,
                scored_at=now,
                url=post.url,
                lang=post.lang,
                location=post.location,
                types=sorted(types, key=type_scores.__getitem__, reverse=True),
                type_scores=type_scores,
                actionable=not ACTIONABLE.isdisjoint(types),
                priority=priority,
                level=Level.of(priority),
                model=model,
            )
        )
    return records
