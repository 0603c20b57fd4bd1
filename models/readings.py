"""What any model gives for a text, and the one way from that to decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .decision.correction import Changes, Correction
from .decision.rule import Calibration, Decisions, apply_irrelevant_rule, predict
from .decision.targets import Array, sigmoid
from .onnx.runtime import Session

Window = Any  # what a model reads at once, in its own form: token ids, or for an ensemble text


@dataclass(frozen=True)
class Readings:
    """A model's raw outputs, with one row a window of text."""

    embeddings: Array
    logits: Array  # the 25 types, then priority
    needs: Array  # logits too; no columns if the model never learned them

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, rows: Sequence[int] | NDArray[np.intp]) -> "Readings":
        return Readings(self.embeddings[rows], self.logits[rows], self.needs[rows])

    def decide(
        self, changes: Changes | None, calibration: Calibration, rule: bool = True
    ) -> Decisions:
        """Only evaluation turns the Irrelevant rule off."""
        if changes:
            decisions = changes.predict(self.logits, calibration)
        else:
            decisions = predict(sigmoid(self.logits), calibration)
        if calibration.need_thresholds:
            decisions = replace(decisions, needs=sigmoid(self.needs) >= calibration.need_row())
        return apply_irrelevant_rule(decisions) if rule else decisions


@dataclass(frozen=True, eq=False)
class EventModel:
    """What scores an event's posts, above the trunk that all events share."""

    id: str
    top: Session | None = None  # only updates of format 1 have one, and it reads every post
    correction: Correction | None = None


class Model(Protocol):
    """A loaded bundle. A `top` is an event's own upper layers, in place of the bundle's."""

    def prepare(self, text: str) -> str:
        """Texts that fit one window and are prepared alike are read alike."""
        ...

    def fits(self, text: str) -> bool:
        """In one window."""
        ...

    def read(self, texts: Sequence[str], top: Session | None = None) -> Readings:
        """Each text's first window."""
        ...

    def split(self, text: str, prepared: str) -> list[Window]:
        """All of a text's windows."""
        ...

    def read_windows(self, windows: Sequence[Window], tops: Sequence[Session | None]) -> Readings:
        """Each window through its own top."""
        ...
