"""A pretrained transformer that learns to tag, and then marks unlabelled posts for the tagger."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from ...places.tagger import INSIDE, TAGGED_TOWN, decode
from ...places.tagger_input import Indices, Layout, Speller, shapes_of
from ...support.progress import with_progress
from ..nn.network import best_device, mixed_precision
from .examples import Example
from .targets import OUTPUTS, fit, loss, post_edges, rows_of_posts, sent, word_targets

_START, _PADDING = 0, 1
_WORD_TOKENS = 4
_MOST_WORDS = 120  # so that a post's tokens fit the encoder's 512 positions
_SORTED_TOGETHER = 8  # batches; posts of like length need little padding
_SURE = 0.6  # logits


class _Tokenised:
    """Posts as the teacher reads them. A word's logits are those of its first token."""

    def __init__(self, texts: Sequence[str], speller: Speller) -> None:
        self.layout = layout = Layout.of(texts)
        spell = cache(lambda w, glued: speller.tokens(w if glued else "▁" + w)[:_WORD_TOKENS])
        spelled = [*map(spell, layout.words, layout.glued.tolist())]
        self._tokens = np.fromiter(chain.from_iterable(spelled), np.intp)
        self._firsts = np.cumsum([0, *map(len, spelled)])
        self._word_edges = post_edges(layout.posts, len(texts))
        self._token_edges = self._firsts[self._word_edges]
        self.lengths = np.diff(self._token_edges)
        words = np.diff(self._word_edges)
        self.readable = np.flatnonzero((words > 0) & (words <= _MOST_WORDS))

    def batch(self, chosen: Indices) -> tuple[Indices, Indices, Indices]:
        """The padded tokens, the rows of the words, and where among the tokens those are."""
        width = -(-(self.lengths[chosen].max() + 1) // 16) * 16  # few shapes, for a GPU's sake
        tokens = np.full((len(chosen), width), _PADDING)
        tokens[:, 0] = _START
        rows, posts = rows_of_posts(self._token_edges, chosen)
        tokens[posts, rows - self._token_edges[chosen][posts] + 1] = self._tokens[rows]
        rows, posts = rows_of_posts(self._word_edges, chosen)
        return (
            tokens,
            rows,
            posts * width + self._firsts[rows] - self._token_edges[chosen][posts] + 1,
        )


class Teacher(nn.Module):
    """An encoder with the shipped model's vocabulary, and a linear head."""

    def __init__(self, encoder: nn.Module, speller: Speller) -> None:
        super().__init__()
        self.encoder = encoder
        words: nn.Embedding = encoder.get_submodule("embeddings.word_embeddings")  # type: ignore[assignment]
        words.requires_grad_(False)
        self.head = nn.Linear(words.embedding_dim, OUTPUTS)
        self._speller = speller
        self._device = best_device()
        self._batch_posts = 16 if self._device.type == "cpu" else 384
        self.to(self._device)

    def forward(self, tokens: Indices, firsts: Indices) -> Tensor:
        ids, places = sent(tokens, self._device), sent(firsts, self._device)
        mask = (ids == _PADDING)[:, None, None] * -1e4  # in this form it is not checked on the CPU
        with mixed_precision(self._device):
            hidden = self.encoder(ids, attention_mask=mask).last_hidden_state
        return self.head(hidden.flatten(0, 1).index_select(0, places).float())

    def learn(
        self, examples: Sequence[Example], seconds: float, random: np.random.Generator
    ) -> int:
        posts = _Tokenised([example.text for example in examples], self._speller)
        targets, waiting = word_targets(examples, posts.layout), []

        def batch_loss() -> Tensor:
            if not waiting:
                some = random.choice(posts.readable, _SORTED_TOGETHER * self._batch_posts)
                batches = some[posts.lengths[some].argsort()].reshape(_SORTED_TOGETHER, -1)
                waiting.extend(random.permutation(batches))
            tokens, rows, firsts = posts.batch(waiting.pop())
            return loss(self(tokens, firsts), sent(targets[rows], self._device))

        return fit(self, batch_loss, 3e-4, seconds, "teacher")

    @torch.no_grad()
    def mark(self, texts: Sequence[str]) -> list[tuple[Example, bool]]:
        """Each text with its mentions, and whether the teacher is sure of every word."""
        posts = _Tokenised(texts, self._speller)
        layout, size = posts.layout, 4 * self._batch_posts
        logits = np.zeros((len(layout.words), OUTPUTS), np.float32)
        order = posts.readable[posts.lengths[posts.readable].argsort()]
        for start in with_progress(range(0, len(order), size), "Batches marked by the teacher"):
            tokens, rows, firsts = posts.batch(order[start : start + size])
            logits[rows] = self(tokens, firsts).cpu().numpy()
        logits[:, TAGGED_TOWN] = 0  # only invented posts teach this
        doubts = np.bincount(layout.posts, abs(logits[:, INSIDE]) < _SURE, len(texts))
        found = decode(logits, layout, shapes_of(layout.words), len(texts))
        return [*zip(map(Example, texts, found), (doubts == 0).tolist(), strict=True)]
