"""A recipe: the small TOML file that says what `train` builds."""

from typing import Annotated

from msgspec import Meta, Struct

from ...models.bundle.base import ModelName

Count = Annotated[int, Meta(ge=1)]
Rate = Annotated[float, Meta(gt=0, le=10_000)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Weight = Annotated[float, Meta(ge=0, le=1)]
Factor = Annotated[float, Meta(ge=0, le=1000)]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a recipe. A misspelt key is an error."""


class Schedule(Section, frozen=True, kw_only=True):
    """How long and how fast something is trained."""

    epochs: Rate
    batch_size: Count = 32
    rate: Rate
    head_rate: Rate = 2e-3
    weight_decay: Share = 0.01
    # Whether Muon trains the layers' matrices, in place of AdamW. From random weights it gets
    # as far in about half the steps.
    muon: bool = False


class EncoderPlan(Section, frozen=True, kw_only=True):
    """A pretrained encoder, the part of it to keep, and how to train that."""

    pretrained: str
    layers: list[Annotated[int, Meta(ge=0)]] | None = None
    top_layers: Count
    dropout: Share = 0.0
    schedule: Schedule


class Probe(Section, frozen=True, kw_only=True):
    """A teacher: one hidden layer, or none, over the embeddings of frozen encoders."""

    width: Count | None = None
    dropout: Share = 0.0
    # Posts from outside the labelled events help with rare types, and blur the events' ranking.
    supplement_weight: Annotated[float, Meta(ge=0)] = 1.0
    schedule: Schedule


class Teaching(Section, frozen=True, kw_only=True):
    """What a student reads, and what it is held to."""

    # The student's lowest layers stay as they were.
    frozen_layers: Annotated[int, Meta(ge=0)] = 0
    embedding_weight: Annotated[float, Meta(ge=0)] = 1.0
    # The share of a post's target that is its own label, not the teacher's view: for requests and
    # extra posts, and for written ones.
    own_label_weight: Weight = 1.0
    written_label_weight: Weight = 1.0
    # The share of each kind of post that is read in an epoch.
    train_share: Weight = 1.0
    extra_share: Weight = 1.0
    requests_share: Weight = 1.0
    written_share: Weight = 1.0
    dressing_rate: Share = 0.28  # the chance of adding words to a post, and then of adding more
    word_swap_rate: Share = 0.0


class Distillation(Teaching, frozen=True, kw_only=True):
    """The probes read the student's own pretrained encoder, whole, and these English ones."""

    english_encoders: list[str] = []
    probes: Annotated[list[Probe], Meta(min_length=1)]
    # The folder of an earlier bundle, which then has half of the say on types and priority.
    earlier_model: str | None = None


class Budgets(Section, frozen=True, kw_only=True):
    """What calibration may trade away. The shares are of held-out posts."""

    urgent_zeroed: Share = 0.01  # of High and Critical posts, lost to the Irrelevant rule
    requests_missed: Share = 0.08  # of real urgent requests, left below High
    critical_missed: Share = 0.04  # of written Critical posts, left below Critical
    # Of real requests for basic needs, how many must be Critical. Real pleas score lower than
    # written ones, so a cut placed by those alone would leave real ones below it.
    requests_critical: Share = 0.6
    # The F1 that a type must gain to be worth giving to all posts. At 0, types that assessors use
    # loosely end up on half of all posts.
    type_price: Annotated[float, Meta(ge=0)] = 0.0


class BaseRecipe(Section, frozen=True, kw_only=True, tag_field="method"):
    """What recipes of every method have."""

    name: ModelName
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    window_tokens: Annotated[int, Meta(ge=16, le=512)] = 96
    irrelevant_rule: bool = True  # in the figures that `train` reports; serving always applies it


class ServedRecipe(BaseRecipe, frozen=True, kw_only=True):
    """What recipes of the shipped kind of model have."""

    supplement: bool = True
    int8: bool = True
    budgets: Budgets = Budgets()


class Recipe(ServedRecipe, frozen=True, kw_only=True, tag="trunk-and-top"):
    """A BERT encoder in int8, cut so that events can train its top."""

    folds: Annotated[int, Meta(ge=2)] = 3
    encoder: EncoderPlan
    distil: Distillation | None = None


class Refinement(ServedRecipe, frozen=True, kw_only=True, tag="refine"):
    """More training for a bundle that a `Recipe` built."""

    start: str | None = None  # its folder; the shipped model by default
    schedule: Schedule
    teaching: Teaching = Teaching()
    keep: Share = 0.0  # the share of the starting weights in the final ones


class CoursePlan(Teaching, frozen=True, kw_only=True):
    """What a pruned network reads."""

    variants: Rate  # how many are made of each post whose share is 1
    # For each of those variants, how many rough translations and runs of common words are added.
    translations: Factor = 0.0
    common_words: Factor = 0.0
    words_a_language: Count = 8000

    def __post_init__(self) -> None:
        if self.frozen_layers:
            raise ValueError("pruning changes every layer, so none can be frozen")


class Pruning(ServedRecipe, frozen=True, kw_only=True, tag="prune"):
    """A finished bundle with fewer heads and neurons, which then learns from the whole one."""

    start: str  # its folder. There is no default, since the shipped model is pruned already
    # The share of the layers' weights. Each layer keeps at least a head and 32 neurons.
    keep: Annotated[float, Meta(gt=0, le=1)]
    sample: Annotated[int, Meta(ge=100)] = 3000  # the examples by which units are ranked
    course: CoursePlan
    # Beside the outputs, it is held to each layer's vector for each token, and to posts' labels.
    token_weight: Factor = 1.0
    label_weight: Factor = 0.0
    schedule: Schedule


class ExitPlan(Section, frozen=True, kw_only=True):
    """One exit of a screen."""

    depth: Annotated[int, Meta(ge=0)]  # the layers of the trunk below it
    width: Count = 128  # of its layer over each token
    # Its margin is the least that ends at most these shares of the full model's held-out alerts
    # and Critical posts. Those are few posts to go by, so it is never below `least_margin`.
    alerts_lost: Share = 0.002
    critical_lost: Share = 0.001
    least_margin: Annotated[float, Meta(ge=0)] = 3.0
    schedule: Schedule


class ScreenRecipe(BaseRecipe, frozen=True, kw_only=True, tag="screen"):
    """A screen for a bundle that has a trunk and a top."""

    start: str | None = None  # its folder; the shipped model by default
    supplement: bool = True
    exits: list[ExitPlan]

    def __post_init__(self) -> None:
        depths = [plan.depth for plan in self.exits]
        if depths != sorted({0, *depths}):
            raise ValueError("the depths of the exits must begin at 0 and rise")
