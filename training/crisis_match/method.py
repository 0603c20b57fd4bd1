"""The settings of the one semi-supervised loop, and the named methods made from them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from ...support.errors import TriageError
from ..recipes.fields import Count, Rate, Section, Share

METHODS = Path(__file__).parent / "methods.toml"


class Method(Section, frozen=True, kw_only=True):
    """The defaults are CrisisMatch in the fast configuration."""

    # What is trained: all of a Hugging Face encoder, or by default a bundle's top.
    pretrained: str | None = None
    max_tokens: Annotated[int, Meta(ge=8, le=512)] = 64
    dropout: Share = 0.0
    head_start: Literal["random", "logistic", "prototypes"] = "logistic"
    class_names: bool = False  # as extra examples for the prototypes
    prototype_rounds: Annotated[int, Meta(ge=0)] = 0  # of moving them towards unlabelled posts

    # Algorithm 1.
    batch_size: Count = 16
    views: Annotated[int, Meta(ge=0)] = 2  # K; 0 leaves the unlabelled posts out
    augment: bool = True
    threshold: Share = 0.75
    temperature: Rate | None = None  # sharpen the guesses instead of making them hard
    mix_alpha: Annotated[float, Meta(ge=0)] = 0.75  # 0 turns TextMixUp off
    unlabelled_weight: float = 10 / 7
    ramp_steps: Count = 20

    # Against a few large classes taking over the pseudo-labels.
    balance: Annotated[float, Meta(ge=0, le=1)] = 0.0  # 1 draws equally from every guessed class
    average_decay: Share = 0.0  # of an averaged model that guesses, and is the result

    # The schedule.
    steps: Annotated[int, Meta(ge=0)] = 60
    rate: Rate = 1e-4
    head_rate: Rate = 1e-3
    dev_every: Count | None = 20  # keep the best on dev; None uses no dev labels
    patience: Count = 10
    unlabelled_posts: Count = 2000
    pool_views: Count = 3

    def __post_init__(self) -> None:
        if not self.pretrained and self.augment and self.views > self.pool_views:
            raise ValueError("`views` can't be more than `pool_views`")


def named_methods() -> dict[str, dict[str, Any]]:
    return tomllib.loads(METHODS.read_text())


def load_method(name_or_path: str, **changes: Any) -> Method:
    """A named method, a TOML file of settings, or several joined by `+` (later ones win)."""
    named, settings = named_methods(), {}
    try:
        for name in [name_or_path] if Path(name_or_path).is_file() else name_or_path.split("+"):
            if name.endswith(".toml"):
                settings |= tomllib.loads(Path(name).read_text(encoding="utf-8-sig"))
            elif name in named:
                settings |= named[name]
            else:
                raise TriageError(f"no method {name!r}; give a TOML file or one of {list(named)}")
        settings = {key: None if v == "none" else v for key, v in settings.items()}
        return msgspec.convert(settings | changes, Method)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, UnicodeDecodeError) as error:
        raise TriageError(f"{name_or_path}: {error}") from error
