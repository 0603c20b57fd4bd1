"""A bundle's two ONNX graphs, loaded into ONNX Runtime."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from .tokens import equal_length_batches

Floats = NDArray[np.float32]

# Larger batches fall out of the CPU's cache and gain nothing.
_BATCH_TOKENS = 768


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # it would keep a plan for every shape it has seen
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def sigmoid(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


@dataclass(frozen=True)
class Runtime:
    trunk: onnxruntime.InferenceSession
    top: onnxruntime.InferenceSession

    def run(self, windows: Sequence[list[int]]) -> tuple[Floats, Floats]:
        """The embedding and the logits of each window, of which there is at least one."""
        order, results = [], []
        for batch in equal_length_batches(windows, _BATCH_TOKENS):
            hidden = self.hidden([windows[index] for index in batch])
            results.append(self.top.run(["embedding", "logits"], {"hidden": hidden}))
            order += batch
        embeddings, logits = zip(*results, strict=True)
        restore = np.argsort(order)
        return np.concatenate(embeddings)[restore], np.concatenate(logits)[restore]

    def hidden(self, windows: Sequence[list[int]]) -> Floats:
        """The trunk's activations for windows of one length."""
        return cast(Floats, self.trunk.run(None, {"tokens": np.array(windows, np.int64)})[0])
