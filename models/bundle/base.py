"""A model bundle: a folder of ONNX files and the manifest that describes and checksums them."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from ...schemas.ontology import TYPES
from ...support.errors import TriageError
from ..decision.rule import Calibration
from ..text.preparation import PREPARATION, PREPARATIONS

FORMAT_VERSION = 2  # adds needs, attention pooling, TOKEN_URGENCY and exits; 1 is read as it is
DEFAULT_BUNDLE = Path(__file__).parent.parent / "default"

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
WORDS = "words.bin"  # the word table, as the trunk's external data
TRUNK = "trunk.onnx"
TOP = "top.onnx"
TOP_WEIGHTS = "top.safetensors"
TOKEN_URGENCY = "urgency.npy"
# A screen's files, each named by the depth of its exit. A stage has the layers that follow.
EXIT, EXIT_ERRORS, STAGE = "exit-{}.onnx", "exit-{}-errors.npy", "stage-{}.onnx"
TOKEN_RARITY = "rarity.npy"  # from 0 to 1: how seldom the screen met each token in training

M = TypeVar("M", bound=Struct)
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
ModelName = Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9-]{0,79}$")]


class Shape(Struct, frozen=True):
    """The size of a transformer layer."""

    width: int
    inner_width: int
    heads: int
    norm_epsilon: float
    head_width: int | None = None  # if some heads were pruned; otherwise they share the width


class Members(Struct, frozen=True):
    """An ensemble's bundles, each in a folder inside its own, and how they score as one."""

    checksums: dict[FileName, str]
    combine: Literal["union", "sum"]
    type_priorities: dict[str, float] = {}  # for `sum`


class ExitPlace(Struct, frozen=True):
    """Where in the trunk a screen has an exit, and how sure it must be to end a post there."""

    depth: int  # the layers below it; the first exit has none
    margin: float = 0  # the spreads by which an estimate must be below High
    # An exit is too sure of itself, the more so the rarer a window's tokens are. Its spread is
    # multiplied by the first of these, plus the second times their mean rarity.
    widening: tuple[float, float] = (1, 0)


class Manifest(Struct, frozen=True, kw_only=True):
    """A base bundle's manifest.json."""

    format_version: int = FORMAT_VERSION
    name: ModelName
    files: dict[FileName, str]
    types: tuple[str, ...] = TYPES
    preparation: str = PREPARATION
    window_tokens: int
    # Of a top that an event's update can train; other bundles learn by quick fits alone.
    shape: Shape | None = None
    top_layers: int = 0
    members: Members | None = None
    exits: tuple[ExitPlace, ...] = ()  # of its screen, if it has one
    calibration: Calibration
    # Raw outputs before quantisation, to catch a CPU on which int8 goes wrong.
    probes: dict[str, list[float]] = {}
    parent: str | None = None
    metrics: dict[str, dict[str, float]] = {}
    recipe: dict[str, Any] = {}


class ManifestHeader(Struct):
    """What every manifest begins with."""

    format_version: int
    kind: str = "base"


@dataclass(frozen=True)
class Bundle:
    """A base model's folder, verified against its manifest."""

    folder: Path
    manifest: Manifest
    checksum: str  # of the manifest, and so of every file

    @classmethod
    def open(cls, folder: Path | None = None) -> "Bundle":
        """Read and verify a bundle; the shipped one by default."""
        folder = folder or DEFAULT_BUNDLE
        manifest = read_manifest(folder, Manifest)
        if manifest.types != TYPES or set(manifest.calibration.thresholds) != set(TYPES):
            raise TriageError(f"{folder} does not list the 25 TREC-IS types in run-file order")
        if manifest.preparation not in PREPARATIONS:
            raise TriageError(
                f"{folder} needs an unknown text preparation, {manifest.preparation!r}"
            )
        verify(folder, manifest.files)
        return cls(folder, manifest, checksum(folder / MANIFEST))

    @property
    def id(self) -> str:
        return f"{self.manifest.name}-{self.checksum[:6]}"

    def path(self, name: str) -> Path:
        if name not in self.manifest.files:
            raise TriageError(f"the bundle {self.folder} has no {name}")
        return self.folder / name


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(folder: Path, files: dict[str, str]) -> None:
    for name, expected in files.items():
        if not (folder / name).is_file() or checksum(folder / name) != expected:
            raise TriageError(f"{folder / name} is missing or damaged; copy the bundle again")


def write_manifest(folder: Path, manifest: Struct) -> None:
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_manifest(folder: Path, kind: type[M]) -> M:
    if not (path := folder / MANIFEST).is_file():
        raise TriageError(f"{folder} is not a model bundle: it has no {MANIFEST}")
    try:
        version = msgspec.json.decode(path.read_bytes(), type=ManifestHeader).format_version
        if version > FORMAT_VERSION:
            raise TriageError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade crisis-triage"
            )
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TriageError(f"{path} is damaged: {error}") from error


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """A path to build a bundle at. `out` then appears whole, or not at all."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise TriageError(f"{out} already exists, and a bundle is never overwritten")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as temporary:
        yield (staging := Path(temporary, "bundle"))
        staging.replace(out)
