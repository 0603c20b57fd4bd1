"""What the full model makes of each example: its outputs, and its activations below each exit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from numpy.lib.format import open_memmap
from torch import Tensor

from ...models.onnx.runtime import Runtime, StagedTrunk, batches
from ...models.onnx.words import Words
from ...support.progress import with_progress
from ..data.corpus import Rows
from ..workspace import Step

_WINDOWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Taught:
    """Windows, as the full model read them."""

    windows: Sequence[Sequence[int]]
    words: Words
    outputs: Tensor  # the embedding, the logits and the needs of each window
    width: int  # of the embedding, and of the activations
    activations: dict[int, Path]  # by depth, a file with a row for each token of each window

    @cached_property
    def starts(self) -> Rows:
        return _starts(self.windows)

    def reader(self, depth: int) -> Callable[[Rows], Tensor]:
        """Of what an exit at this depth reads, for windows of one length."""
        if not depth:
            return lambda rows: torch.from_numpy(
                self.words.vectors(np.array([self.windows[row] for row in rows]))
            )
        hidden = torch.from_numpy(np.load(self.activations[depth]))

        def read(rows: Rows) -> Tensor:
            places = _places(self.starts, rows, len(self.windows[rows[0]]))
            found = hidden.index_select(0, torch.from_numpy(places.ravel()))
            return found.float().unflatten(0, places.shape)

        return read


def teach(
    runtime: Runtime, depths: Sequence[int], windows: Sequence[Sequence[int]], step: Step
) -> Taught:
    """The trunk of `runtime` has a stage for each depth."""
    trunk, starts = runtime.trunk, _starts(windows)
    assert isinstance(trunk, StagedTrunk)
    step.folder.mkdir(parents=True, exist_ok=True)
    paths = {depth: step.folder / f"{step.key[:16]}-{depth}.npy" for depth in depths[1:]}
    shape = (int(starts[-1]), width := runtime.hidden(windows[:1]).shape[-1])
    files = [open_memmap(p, "r+" if p.exists() else "w+", "f2", shape) for p in paths.values()]

    def read(chunk: Rows) -> Tensor:
        order, outputs = [], []
        for rows, tokens in batches([windows[row] for row in chunk]):
            hidden = StagedTrunk.run(trunk.stages[0], trunk.words.vectors(tokens))
            for file, stage in zip(files, trunk.stages[1:], strict=True):
                file[_places(starts, chunk[rows], tokens.shape[1])] = hidden
                hidden = StagedTrunk.run(stage, hidden)
            outputs.append(np.hstack(runtime.through_tops(hidden, [None] * len(rows))))
            order += rows
        for file in files:
            file.flush()
        return torch.from_numpy(np.vstack(outputs)[np.argsort(order)])

    chunks = np.array_split(np.arange(len(windows)), 1 + len(windows) // _WINDOWS_AT_ONCE)
    outputs = [
        step.then(int(chunk[0])).once(partial(read, chunk))
        for chunk in with_progress(chunks, "Reading posts with the full model")
    ]
    return Taught(windows, trunk.words, torch.cat(outputs), width, paths)


def _starts(windows: Sequence[Sequence[int]]) -> Rows:
    return np.cumsum([0, *map(len, windows)])


def _places(starts: Rows, rows: Rows, length: int) -> Rows:
    return starts[rows, None] + np.arange(length)
