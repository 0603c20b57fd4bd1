"""An event's update: a small bundle that names its base by checksum."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from ..decision.correction import Correction, Likeness
from ..decision.targets import OUTPUTS, Array
from ..decision.words import WordWeights
from .base import (
    MANIFEST,
    TOP,
    FileName,
    ModelName,
    checksum,
    read_manifest,
    verify,
    write_manifest,
)

HEADS = "heads.npz"
BASE_COPY = "base"  # the folder in which an update may carry its base


class UpdateManifest(Struct, frozen=True, kw_only=True):
    """An update's manifest.json."""

    format_version: int = 1  # 2 has weights for words
    kind: Literal["update"] = "update"
    name: ModelName
    base: str
    files: dict[FileName, str]
    categories: tuple[str, ...]
    thresholds: dict[str, float]
    # Digests of the labelled posts that each part learned from; never their text.
    heads_learned: list[str]
    top_learned: list[str]
    stream_learned: list[str] = []


@dataclass(frozen=True)
class Update:
    """What an event's labels and stream taught. Only one of format 1 can have a `top`."""

    correction: Correction
    top: Path | None
    top_learned: frozenset[str]
    # Cross-validated logits for the posts that the heads learned from, by digest. A later
    # candidate is compared with these, not with what the model has learned by heart.
    held_out: dict[str, Array]
    stream_learned: frozenset[str] = frozenset()  # the labels that CrisisMatch saw

    @property
    def learned(self) -> set[str]:
        """The digests of all labelled posts that taught it."""
        return {*self.held_out, *self.top_learned, *self.stream_learned}

    @classmethod
    def unchanged(cls, width: int) -> "Update":
        return cls(Correction(np.zeros((width, OUTPUTS)), np.zeros(OUTPUTS)), None, frozenset(), {})

    def write(self, folder: Path, event: str, base_checksum: str) -> None:
        folder.mkdir(parents=True)
        if self.top:
            shutil.copyfile(self.top, folder / TOP)
        held_out = np.array(list(self.held_out.values()), np.float32)
        correction = self.correction
        arrays: dict[str, Any] = {"weights": correction.weights, "bias": correction.bias}
        if likeness := correction.likeness:
            arrays |= {"likeness": likeness.weights, "shifts": np.array(likeness.shifts)}
        for name, layer in (("words", correction.words), ("stream", correction.stream)):
            arrays |= {f"{name}_{part}": v for part, v in (vars(layer) if layer else {}).items()}
        np.savez(folder / HEADS, held_out=held_out, **arrays)
        manifest = UpdateManifest(
            format_version=2 if correction.words or correction.stream else 1,
            name=event,
            base=base_checksum,
            files={path.name: checksum(path) for path in sorted(folder.iterdir())},
            categories=correction.categories,
            thresholds=correction.thresholds,
            heads_learned=list(self.held_out),
            top_learned=sorted(self.top_learned),
            stream_learned=sorted(self.stream_learned),
        )
        write_manifest(folder, manifest)


@dataclass(frozen=True)
class UpdateBundle:
    """An update read from its folder, with the checksum of the base that it needs."""

    id: str
    checksum: str
    base: str
    update: Update

    @classmethod
    def open(cls, folder: Path) -> "UpdateBundle":
        manifest = read_manifest(folder, UpdateManifest)
        verify(folder, {HEADS: ""} | manifest.files)
        with np.load(folder / HEADS, allow_pickle=False) as arrays:
            update = Update(
                _read_correction(arrays, manifest),
                folder / TOP if TOP in manifest.files else None,
                frozenset(manifest.top_learned),
                dict(zip(manifest.heads_learned, arrays["held_out"], strict=True)),
                frozenset(manifest.stream_learned),
            )
        digest = checksum(folder / MANIFEST)
        return cls(f"{manifest.name}-{digest[:6]}", digest, manifest.base, update)


def _read_correction(arrays: Mapping[str, Any], manifest: UpdateManifest) -> Correction:
    def layer(name: str) -> WordWeights | None:
        if f"{name}_buckets" not in arrays:
            return None
        return WordWeights(*(arrays[f"{name}_{part}"] for part in ("buckets", "weights", "bias")))

    likeness = None
    if "likeness" in arrays:
        likeness = Likeness(arrays["likeness"], tuple(arrays["shifts"].tolist()))
    return Correction(
        arrays["weights"],
        arrays["bias"],
        manifest.categories,
        manifest.thresholds,
        layer("words"),
        likeness,
        layer("stream"),
    )
