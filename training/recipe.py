"""A recipe: the small TOML file that says what `train` builds."""

from typing import Annotated

from msgspec import Meta, Struct

from ..models.bundle import ModelName

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(gt=0, le=10_000)]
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


class Member(Section, frozen=True, kw_only=True):
    """A fine-tuned teacher."""

    encoder: Encoder
    weight: Rate
    folds: Annotated[int, Meta(ge=2)] = 2
    english_only: bool = False


class Finish(Section, frozen=True, kw_only=True):
    """More training for a distilled student, with fine-tuned models among its teachers."""

    members: list[Member]
    embedding_weight: Annotated[float, Meta(ge=0)]
    schedule: Schedule


class BaseRecipe(Section, frozen=True, kw_only=True, tag_field="method"):
    name: ModelName
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    window_tokens: Annotated[int, Meta(ge=16, le=512)] = 96
    irrelevant_rule: bool = True  # in the figures that `train` reports; serving always applies it


class Recipe(BaseRecipe, frozen=True, kw_only=True, tag="trunk-and-top"):
    """A BERT encoder in int8, cut so that events can train its top."""

    folds: Annotated[int, Meta(ge=2)] = 3
    supplement: bool = True
    int8: bool = True
    encoder: Encoder
    distil: Distillation | None = None
    finish: Finish | None = None

    def __post_init__(self) -> None:
        if self.finish and not self.distil:
            raise ValueError("[finish] is for a student, so it needs [distil]")
