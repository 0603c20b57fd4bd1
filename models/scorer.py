"""Posts in, scored records out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..schemas.errors import TriageError
from ..schemas.ontology import ACTIONABLE, TYPES, Level
from ..schemas.records import Post, ScoredPost
from ..schemas.topics import UNASSIGNED
from .bundle import TOKENIZER, TOP, TRUNK, Bundle, Header, read_manifest
from .correction import Correction
from .decision import Decisions, decide
from .runtime import Floats, Runtime, Session, open_session, sigmoid
from .tokens import Windows
from .update import BASE_COPY, Update, UpdateBundle

_PROBE_TOLERANCE = 0.15
_WINDOWS_AT_ONCE = 2048  # bounds memory, however long the posts of a batch are


@dataclass(frozen=True, eq=False)
class EventModel:
    """What scores an event's posts, above the trunk that all events share."""

    id: str
    top: Session
    correction: Correction | None = None


class Scorer:
    def __init__(self, bundle: Bundle, windows: Windows, runtime: Runtime, threads: int) -> None:
        self.bundle = bundle
        self.windows = windows
        self.runtime = runtime
        self.default = EventModel(bundle.id, runtime.top)
        self.update: Update | None = None  # if the default is one
        self._threads = threads

    @classmethod
    def from_folder(cls, folder: Path | None = None, threads: int = 1) -> "Scorer":
        """Load and check a base bundle or an update; the shipped model by default."""
        if folder and read_manifest(folder, Header).kind == "update":
            base, bundle = folder / BASE_COPY, UpdateBundle.open(folder)
            scorer = cls.from_folder(base if base.is_dir() else None, threads)
            scorer.default, scorer.update = scorer.event_model(bundle), bundle.update
            return scorer
        bundle = Bundle.open(folder)
        windows = Windows(bundle.path(TOKENIZER), bundle.manifest.window_tokens)
        trunk, top = (open_session(bundle.path(name), threads) for name in (TRUNK, TOP))
        scorer = cls(bundle, windows, Runtime(trunk, top), threads)
        scorer._check_probes()
        return scorer

    def event_model(self, bundle: UpdateBundle) -> EventModel:
        if bundle.base != self.bundle.checksum:
            raise TriageError(
                f"{bundle.id} is an update of base-{bundle.base[:6]}, not of {self.bundle.id}; "
                "run `adapt` again on its labels"
            )
        top = bundle.update.top
        session = open_session(top, self._threads) if top else self.runtime.top
        model = EventModel(bundle.id, session, bundle.update.correction)
        if not np.isfinite(self.decide(["a trial"], [model]).type_scores).all():
            raise TriageError(f"{bundle.id} gives scores that are not numbers")
        return model

    def decide(self, texts: Sequence[str], models: Sequence[EventModel] | None = None) -> Decisions:
        """Each text by its own model, if given. A long one gets its most urgent window's result."""
        parts, windows, owners, counts = [], [], [], []
        for index, text in enumerate(texts):
            own = self.windows.all(text)
            windows += own
            owners += [models[index] if models else self.default] * len(own)
            counts.append(len(own))
            if len(windows) >= _WINDOWS_AT_ONCE or index == len(texts) - 1:
                outputs = self.runtime.run(windows, [model.top for model in owners])
                parts.append(_most_urgent(self._decide(*outputs, owners), counts))
                windows, owners, counts = [], [], []
        return Decisions.join(parts)

    def score(self, posts: Sequence[Post], now: datetime) -> list[ScoredPost]:
        """Each post's `event` must already be a slug."""
        if not posts:
            return []
        decisions = self.decide([post.text for post in posts])
        return to_records(posts, decisions, [self.default.id] * len(posts), now)

    def _decide(self, embeddings: Floats, logits: Floats, owners: list[EventModel]) -> Decisions:
        calibration = self.bundle.manifest.calibration
        rows_of: dict[EventModel, list[int]] = defaultdict(list)
        for row, model in enumerate(owners):
            rows_of[model].append(row)
        parts = [
            model.correction.decide(embeddings[rows], logits[rows], calibration)
            if model.correction
            else decide(sigmoid(logits[rows]), calibration)
            for model, rows in rows_of.items()
        ]
        return Decisions.join(parts).take(np.argsort(np.concatenate(list(rows_of.values()))))

    def _check_probes(self) -> None:
        for text, expected in self.bundle.manifest.probes.items():
            _, logits = self.runtime.run([self.windows.first(text)])
            if not np.allclose(sigmoid(logits[0]), expected, atol=_PROBE_TOLERANCE):
                raise TriageError(
                    f"{self.bundle.folder} does not reproduce its stored scores on this machine; "
                    "install the onnxruntime version in constraints.txt"
                )


def _most_urgent(decisions: Decisions, windows_a_post: list[int]) -> Decisions:
    bounds = pairwise(np.cumsum([0, *windows_a_post]))
    return decisions.take(np.array([a + decisions.priority[a:b].argmax() for a, b in bounds]))


def to_records(
    posts: Sequence[Post], decisions: Decisions, models: Sequence[str], now: datetime
) -> list[ScoredPost]:
    records = []
    columns = (
        decisions.type_scores.round(4),
        decisions.types,
        decisions.priority,
        decisions.category,
    )
    for post, model, scores, predicted, priority, category in zip(
        posts, models, *(c.tolist() for c in columns), strict=True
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
                author=post.author,
                url=post.url,
                uri=post.uri,
                media=post.media,
                lang=post.lang,
                location=post.location,
                types=sorted(types, key=type_scores.__getitem__, reverse=True),
                type_scores=type_scores,
                actionable=not ACTIONABLE.isdisjoint(types),
                priority=priority,
                level=Level.of(priority),
                category=category,
                model=model,
            )
        )
    return records
