"""Fine-tuning an encoder's top on the cached activations of its frozen trunk."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...models.bundle.base import TOKENIZER, Bundle
from ...models.text.windows import Windows
from ..data.corpus import Corpus, Rows
from ..export.read import read_network
from ..nn.fit import fit, plan_batches
from ..nn.loss import LabelLoss, start_at_base_rates
from ..nn.network import Network, Top, mixed_precision, pad, run_rows
from ..nn.pretrained import Pretrained
from ..nn.word_table import WordTable
from ..recipes.fields import EncoderPlan, Recipe
from ..workspace import Step

Reading = Callable[[Tensor, Tensor], Tensor]


class StartingPoint:
    """A network that is about to be trained, and the corpus in its tokens."""

    def __init__(
        self, network: Network, words: WordTable, tokenizer: Path, limit: int, corpus: Corpus
    ) -> None:
        self.network, self.words, self.tokenizer = network.eval(), words, tokenizer
        self.windows = Windows(tokenizer, limit)
        self.tokens = [torch.tensor(self.windows.first(text)) for text in corpus.texts]
        self.lengths = np.array([len(row) for row in self.tokens])

    @classmethod
    def from_encoder(cls, plan: EncoderPlan, window_tokens: int, corpus: Corpus) -> "StartingPoint":
        """A pretrained encoder, cut to the plan's size."""
        pretrained = Pretrained.load(plan.pretrained)
        words = pretrained.word_table()
        vectors = torch.from_numpy(words.vectors())
        network = pretrained.network(
            vectors, plan.layers, plan.top_layers, window_tokens, plan.dropout
        )
        return cls(network, words, pretrained.tokenizer, window_tokens, corpus)

    @classmethod
    def from_bundle(cls, bundle: Bundle, corpus: Corpus) -> "StartingPoint":
        limit = bundle.manifest.window_tokens
        return cls(*read_network(bundle), bundle.path(TOKENIZER), limit, corpus)

    def with_network(self, network: Network) -> "StartingPoint":
        """For another network over the same word table."""
        other = copy(self)
        other.network = network
        return other

    @property
    def markers(self) -> list[int]:
        """The tokens that the encoder puts before and after a text."""
        return self.windows.first("")

    def logits(self, rows: Rows) -> Tensor:
        """By the network as it is now."""
        return self.network.top.all_logits(self._read(self.network, rows)).detach().cpu()

    def outputs(self, function: Reading, rows: Rows) -> Tensor:
        """A row for each post of the corpus: what `function` gives in `rows`, and else zeros."""
        found = self._read(function, rows)
        outputs = found.new_zeros(len(self.tokens), found.shape[1])
        outputs[rows] = found
        return outputs

    def _read(self, function: Reading, rows: Rows) -> Tensor:
        tokens = [self.tokens[row] for row in rows]
        return torch.stack(run_rows(function, tokens, "Reading posts", self.network.device)).float()


class FineTuner:
    """Fits a top on some rows of the corpus. Calling it also scores other rows."""

    def __init__(self, recipe: Recipe, corpus: Corpus) -> None:
        self._recipe = recipe
        self._corpus = corpus

    @cached_property
    def start(self) -> StartingPoint:
        recipe = self._recipe
        return StartingPoint.from_encoder(recipe.encoder, recipe.window_tokens, self._corpus)

    @cached_property
    def _activations(self) -> list[Tensor]:
        trunk = self.start.network.trunk
        return run_rows(lambda *batch: trunk(*batch).half(), self.start.tokens, "Running the trunk")

    def __call__(self, seen: Rows, unseen: Rows, step: Step) -> Tensor:
        top = self._fit(seen, step)
        rows = [self._activations[row] for row in unseen]
        embeddings = run_rows(lambda hidden, mask: top.embed(hidden.float(), mask), rows, "Scoring")
        return top.all_logits(torch.stack(embeddings)).detach()

    def network(self, seen: Rows, step: Step) -> Network:
        return Network(self.start.network.trunk, self._fit(seen, step))

    def _fit(self, rows: Rows, step: Step) -> Top:
        top = deepcopy(self.start.network.top)
        loss = LabelLoss(self._corpus, rows)
        start_at_base_rates(top.all_heads, self._corpus, rows)

        def loss_of(batch: Rows) -> Tensor:
            hidden, mask = pad([self._activations[row] for row in batch])
            with mixed_precision():
                embedding = top.embed(hidden.float(), mask)
            return loss(top.all_logits(embedding), batch)

        schedule, seed = self._recipe.encoder.schedule, self._recipe.seed
        torch.manual_seed(seed)
        batches = plan_batches(rows, self.start.lengths, schedule, seed)
        fit(nn.ModuleList([top, loss]), loss_of, batches, schedule, step, "Fine-tuning")
        return top
