"""Where a run keeps finished steps and checkpoints, so that it resumes after an interruption."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch

T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """A step's file is named by all that it depends on, so a changed recipe or changed data can
    never resume from the wrong state."""

    folder: Path
    key: str = ""

    def then(self, *inputs: object) -> "Step":
        key = hashlib.sha256(msgspec.json.encode([self.key, inputs])).hexdigest()
        return Step(self.folder, key)

    @property
    def _path(self) -> Path:
        return self.folder / f"{self.key[:16]}.pt"

    def load(self) -> Any:
        return torch.load(self._path, "cpu", weights_only=True) if self._path.exists() else None

    def save(self, state: object) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(f".{os.getpid()}.partial")
        torch.save(state, partial)
        partial.replace(self._path)

    def once(self, compute: Callable[[], T]) -> T:
        if (result := self.load()) is None:
            self.save(result := compute())
        return result
