"""The two ways of feeding a classifier: tokens for a whole encoder, or cached activations."""

import random
from collections.abc import Sequence
from functools import cache
from typing import Protocol

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ...models.bundle.base import TOP_WEIGHTS
from ...models.onnx.model import OnnxModel
from ...models.scorer import Scorer
from ...models.text.windows import Windows, cut, equal_length_batches
from ...support.errors import TriageError
from ...support.progress import with_progress
from ..augment.wordnet import Synonyms
from ..nn.network import Layer, Top
from ..nn.pretrained import Pretrained
from .augment import augment
from .classifier import Classifier


class InputReader(Protocol):
    """Turns texts into what its classifier reads."""

    def classifier(self, dropout: float) -> Classifier:
        """A new one, with the weights that the encoder came with."""
        ...

    def plain(self, texts: Sequence[str]) -> list[Tensor]: ...

    def prepare_views(self, texts: Sequence[str]) -> None: ...

    def views(self, text: str, count: int, generator: random.Random) -> list[Tensor]: ...


class TokenReader:
    """The paper's way: every weight is trained, and every view is new."""

    def __init__(self, pretrained: Pretrained, max_tokens: int, synonyms: Synonyms) -> None:
        self._pretrained = pretrained
        self._max_tokens = max_tokens
        self._windows = Windows(pretrained.tokenizer, max_tokens)
        self._cached_tokens = cache(self._tokens)
        self._synonyms = synonyms

    def classifier(self, dropout: float) -> Classifier:
        model = self._pretrained.model
        words = nn.Parameter(model.get_input_embeddings().weight.detach().clone())
        layers = model.config.num_hidden_layers
        network = self._pretrained.network(words, None, layers, self._max_tokens, dropout)
        return Classifier(network.top, network.trunk)

    def plain(self, texts: Sequence[str]) -> list[Tensor]:
        return [self._cached_tokens(text) for text in texts]

    def prepare_views(self, texts: Sequence[str]) -> None:
        pass

    def views(self, text: str, count: int, generator: random.Random) -> list[Tensor]:
        return [self._tokens(augment(text, self._synonyms, generator)) for _ in range(count)]

    def _tokens(self, text: str) -> Tensor:
        return torch.tensor(self._windows.first(text))


class TrunkReader:
    """The fast way: a bundle's trunk runs once over a fixed pool of views; the top is trained."""

    def __init__(self, scorer: Scorer, max_tokens: int, synonyms: Synonyms, pool: int) -> None:
        self._bundle, shape = scorer.bundle, scorer.bundle.manifest.shape
        if not (shape and isinstance(scorer.model, OnnxModel)):
            raise TriageError(f"{scorer.bundle.id} has no top to train")
        self._shape, self._model = shape, scorer.model
        self._max_tokens = max_tokens
        self._synonyms = synonyms
        self._pool = pool
        self._activations: dict[str, Tensor] = {}
        self._views: dict[str, list[str]] = {}

    def classifier(self, dropout: float) -> Classifier:
        bundle, shape = self._bundle, self._shape
        layers = [Layer(shape, dropout) for _ in range(bundle.manifest.top_layers)]
        top = Top(shape, layers, needs=bool(bundle.manifest.calibration.need_thresholds))
        top.load_state_dict({"query": top.query} | load_file(bundle.path(TOP_WEIGHTS)))
        return Classifier(top)

    def plain(self, texts: Sequence[str]) -> list[Tensor]:
        if new := [text for text in dict.fromkeys(texts) if text not in self._activations]:
            windows = [cut(self._model.windows.first(text), self._max_tokens) for text in new]
            for batch in with_progress(list(equal_length_batches(windows, 768)), "Reading posts"):
                hidden = self._model.runtime.hidden([windows[index] for index in batch])
                rows = torch.from_numpy(hidden).half()
                self._activations.update(zip((new[index] for index in batch), rows, strict=True))
        return [self._activations[text] for text in texts]

    def prepare_views(self, texts: Sequence[str]) -> None:
        for text in texts:
            if text not in self._views:
                generator = random.Random(text)  # so that runs with other seeds can share the pool
                self._views[text] = [
                    augment(text, self._synonyms, generator) for _ in range(self._pool)
                ]
        self.plain([view for text in texts for view in self._views[text]])

    def views(self, text: str, count: int, generator: random.Random) -> list[Tensor]:
        return self.plain(generator.sample(self._views[text], count))
