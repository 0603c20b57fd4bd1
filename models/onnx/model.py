"""One bundle's tokenizer and graphs: texts in, readings out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...support.errors import TriageError
from ..bundle.base import STAGE, TOKEN_URGENCY, TOKENIZER, TOP, TRUNK, WORDS, Bundle
from ..decision.targets import sigmoid
from ..readings import Readings
from ..text.windows import Windows
from .device import Device
from .runtime import Runtime, Session, StagedTrunk, open_session
from .words import Words

_PROBE_TOLERANCE = 0.15


@dataclass(frozen=True)
class OnnxModel:
    """The `Model` of any bundle but an ensemble."""

    windows: Windows
    runtime: Runtime

    @classmethod
    def from_bundle(cls, bundle: Bundle, device: Device) -> "OnnxModel":
        manifest = bundle.manifest
        urgency = np.load(bundle.path(TOKEN_URGENCY)) if TOKEN_URGENCY in manifest.files else None
        windows = Windows(
            bundle.path(TOKENIZER), manifest.window_tokens, manifest.preparation, urgency
        )
        runtime = Runtime(_open_trunk(bundle, device), open_session(bundle.path(TOP), device))
        model = cls(windows, runtime)
        for text, expected in manifest.probes.items():
            chances = sigmoid(model.read([text]).logits[0])
            if not np.allclose(chances, expected, atol=_PROBE_TOLERANCE):
                raise TriageError(
                    f"{bundle.folder} does not reproduce its stored scores on this machine; "
                    "install the onnxruntime version in constraints.txt"
                )
        return model

    def prepare(self, text: str) -> str:
        return self.windows.prepare(text)

    def fits(self, text: str) -> bool:
        return len(self.windows.all(text)) == 1

    def read(self, texts: Sequence[str], top: Session | None = None) -> Readings:
        return self.read_windows([*map(self.windows.first, texts)], [top] * len(texts))

    def split(self, text: str, prepared: str) -> list[list[int]]:
        return self.windows.all(text, prepared)

    def read_windows(
        self, windows: Sequence[list[int]], tops: Sequence[Session | None]
    ) -> Readings:
        return Readings(*self.runtime.run(windows, tops))


def _open_trunk(bundle: Bundle, device: Device) -> Session | StagedTrunk:
    if not (bundle.manifest.exits and (shape := bundle.manifest.shape)):
        return open_session(bundle.path(TRUNK), device)
    paths = [bundle.path(STAGE.format(place.depth)) for place in bundle.manifest.exits]
    words = Words.shared(bundle.path(WORDS), shape.width)
    return StagedTrunk(words, [open_session(path, device) for path in paths])
