"""Texts in; types, needs and a priority out."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TypeGuard

import numpy as np

from ..support.errors import TriageError
from ..support.text import spans
from .bundle.base import Bundle, ManifestHeader, read_manifest
from .bundle.update import BASE_COPY, Update, UpdateBundle
from .cache import Key, ScoreCache, Unscored
from .cascade import Cascade
from .decision.rule import Decisions
from .onnx.device import ONE_CORE, Device
from .onnx.ensemble import open_model
from .onnx.exits import Exit
from .onnx.runtime import open_session
from .readings import EventModel, Model
from .scores import Score, Screened, to_scores

_TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE = 2048, 200_000  # bounds memory, however large a batch is


class Scorer:
    """Scores texts with a base model, or with events' updates of it."""

    def __init__(self, bundle: Bundle, model: Model, device: Device, cache_size: int) -> None:
        self.bundle = bundle
        self.model = model
        self.default = EventModel(bundle.id)
        self.update: Update | None = None  # if the default is one
        self.scored = 0  # texts that got a score from a model, and not from the cache
        self._device = device
        self._cache = ScoreCache(cache_size, model)
        self._cascade = Cascade(model, bundle.manifest.calibration, Exit.all_of(bundle, device))

    @classmethod
    def from_folder(
        cls, folder: Path | None = None, device: Device = ONE_CORE, cache_size: int = 10_000
    ) -> "Scorer":
        """Load and check a base bundle or an update; the shipped model by default."""
        if not folder or read_manifest(folder, ManifestHeader).kind != "update":
            bundle = Bundle.open(folder)
            return cls(bundle, open_model(bundle, device), device, cache_size)
        base, update = folder / BASE_COPY, UpdateBundle.open(folder)
        scorer = cls.from_folder(base if base.is_dir() else None, device, cache_size)
        if update.base != scorer.bundle.checksum:
            raise TriageError(
                f"{update.id} is an update of base-{update.base[:6]}, not of {scorer.bundle.id}; "
                f"copy that base model's folder (models/default in the release that made the "
                f"update) to {base}"
            )
        scorer.default, scorer.update = scorer.event_model(update), update.update
        return scorer

    @cached_property
    def width(self) -> int:
        """Of the embedding."""
        return self.model.read([""]).embeddings.shape[1]

    def event_model(self, bundle: UpdateBundle) -> EventModel:
        if bundle.base != self.bundle.checksum:
            raise TriageError(
                f"{bundle.id} is an update of base-{bundle.base[:6]}, not of {self.bundle.id}; "
                "run `adapt` again on its labels"
            )
        update = bundle.update
        top = update.top and open_session(update.top, self._device)
        model = EventModel(bundle.id, top, update.correction)
        self.check(model)
        return model

    def check(self, model: EventModel) -> None:
        try:
            scores = [
                self.decide(["a trial"], [model], screen=s).type_scores for s in (True, False)
            ]
        except Exception as error:  # whatever the tokenizer or ONNX Runtime may raise
            raise TriageError(f"{model.id} can score nothing: {error}") from error
        if not np.isfinite(scores).all():
            raise TriageError(f"{model.id} gives scores that are not numbers")

    @property
    def has_screen(self) -> bool:
        return bool(self._cascade.exits)

    def screen(
        self, texts: Sequence[str], models: Sequence[EventModel] | None = None
    ) -> list[Screened]:
        """The cheap part of `score`, which goes on from here with the texts that get no score."""
        results = []
        for chunk, own in self._chunks(texts, models):
            for found in self._screen(chunk, own):
                if isinstance(found, Score):
                    results.append(Screened(found, found.priority))
                else:
                    self._cache.keep_waiting(found)
                    results.append(Screened(None, found.urgency or 0.0))
        return results

    def score(
        self, texts: Sequence[str], models: Sequence[EventModel] | None = None
    ) -> list[Score]:
        """Each text by its own model, if given. A repeated text is scored once."""
        results = []
        for chunk, own in self._chunks(texts, models):
            found, scores = self._screen(chunk, own), {}
            if left := {f.key: (f, m) for f, m in zip(found, own, strict=True) if _unscored(f)}:
                posts, owners = zip(*left.values(), strict=True)
                scores = self._keep(posts, self._cascade.finish([p.windows for p in posts], owners))
            results += [scores[f.key] if isinstance(f, Unscored) else f for f in found]
        return results

    def decide(
        self,
        texts: Sequence[str],
        models: Sequence[EventModel] | None = None,
        rule: bool = True,
        screen: bool = True,
    ) -> Decisions:
        """As `score`, but in arrays and with no cache. Only evaluation turns the screen off."""
        cascade = self._cascade if screen else Cascade(self.model, self.bundle.manifest.calibration)
        parts = []
        for chunk, own in self._chunks(texts, models):
            posts = [self.model.split(text, self.model.prepare(text)) for text in chunk]
            passes, _, ended = cascade.screen(posts, own, rule)
            both = [ended] if ended else []
            if passes.any():
                left = [*compress(posts, passes)], [*compress(own, passes)]
                both.append(cascade.finish(*left, rule))
            parts.append(Decisions.join(both).take(np.argsort(passes, stable=True).argsort()))
        return Decisions.join(parts)

    def _chunks(
        self, texts: Sequence[str], models: Sequence[EventModel] | None
    ) -> Iterator[tuple[Sequence[str], Sequence[EventModel]]]:
        models = models or [self.default] * len(texts)
        for chunk in spans(texts, _TEXTS_AT_ONCE, _CHARACTERS_AT_ONCE):
            yield texts[chunk], models[chunk]

    def _screen(self, texts: Sequence[str], models: Sequence[EventModel]) -> list[Score | Unscored]:
        """Each text's score, or else its windows with their urgency."""
        found = self._cache.find(texts, models)
        pairs = zip(found, models, strict=True)
        if not (new := {f.key: (f, m) for f, m in pairs if _unscored(f) and f.urgency is None}):
            return found
        posts, owners = zip(*new.values(), strict=True)
        passes, urgency, ended = self._cascade.screen([post.windows for post in posts], owners)
        results: dict[Key, Score | Unscored] = {
            post.key: Unscored(post.key, post.windows, own)
            for post, own in compress(zip(posts, urgency.tolist(), strict=True), passes)
        }
        if ended:
            results |= self._keep([*compress(posts, ~passes)], ended)
        return [results.get(f.key, f) if isinstance(f, Unscored) else f for f in found]

    def _keep(self, posts: Sequence[Unscored], decisions: Decisions) -> dict[Key, Score]:
        keys = [post.key for post in posts]
        scores = dict(zip(keys, to_scores(decisions, [model for model, _ in keys]), strict=True))
        for key, score in scores.items():
            self._cache.keep(key, score)
        self.scored += len(scores)
        return scores


def _unscored(found: Score | Unscored) -> TypeGuard[Unscored]:
    return isinstance(found, Unscored)
