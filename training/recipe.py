"""A recipe: the small TOML file that says what `train` builds."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ..models.bundle import ModelName
from ..schemas.errors import TriageError

RECIPES = Path(__file__).parent / "recipes"

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, lt=1)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Schedule(Section, frozen=True, kw_only=True):
    epochs: Rate
    batch_size: Count = 32
    rate: Rate
    head_rate: Rate = 2e-3
    weight_decay: Share = 0.01


class Encoder(Section, frozen=True, kw_only=True):
    """A pretrained encoder, the part of it to keep, and how to train that."""

    pretrained: str
    layers: list[Annotated[int, Meta(ge=0)]] | None = None
    top_layers: Count
    dropout: Share = 0.0
    schedule: Schedule


class Probe(Section, frozen=True, kw_only=True):
    """A teacher: one hidden layer, or none, over the embeddings of frozen encoders."""

    width: Count | None = None
    # Written posts help with rare types, and blur the ranking of real ones.
    supplement_weight: Annotated[float, Meta(ge=0)] = 1.0
    dropout: Share = 0.0
    schedule: Schedule


class Distillation(Section, frozen=True, kw_only=True):
    """The teachers read the student's own pretrained encoder, whole, and these English ones."""

    english_encoders: list[str] = []
    probes: Annotated[list[Probe], Meta(min_length=1)]
    embedding_weight: Annotated[float, Meta(ge=0)] = 1.0
    supplement_repeats: Count = 1
    word_swap_rate: Share = 0.0


class Recipe(Section, frozen=True, kw_only=True):
    name: ModelName
    seed: int = 0
    window_tokens: Annotated[int, Meta(ge=16, le=512)] = 96
    folds: Annotated[int, Meta(ge=2)] = 3
    supplement: bool = True
    int8: bool = True
    encoder: Encoder
    distil: Distillation | None = None


def load_recipe(name_or_path: str) -> Recipe:
    packaged = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = packaged.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise TriageError(f"no recipe {name_or_path!r}; give a file or one of {sorted(packaged)}")
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=Recipe)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TriageError(f"{path}: {error}") from error
