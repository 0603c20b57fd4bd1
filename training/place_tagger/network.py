"""The tagger's two networks in torch, and their training.

Each layer's input is clamped to a fixed range, which is what int8 with a fixed scale does."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding, relu

from ...places.tagger import DISTANCES
from ...places.tagger_input import (
    GRAM_ROWS,
    RANK_BITS,
    SETTINGS,
    TOKEN_WIDTH,
    Layout,
    Shape,
    Speller,
    Spellings,
    neighbours,
)
from ..nn.network import best_device
from .examples import Example
from .targets import OUTPUTS, fit, loss, post_edges, rows_of_posts, sent, word_targets

LIMIT = 6.0
MEANING_GAIN = 40.0  # brings the word table's values to about 1
LAYER_DISTANCES = (1, 2, 4, 1, 4, 2, 1)
_WIDTH, _WORD_WIDTH, _GRAM_WIDTH, _GRAMS = 96, 256, 24, 7
_DROPOUT = 0.1
# Most villages are not among the known names, and most names were never met in training.
_FORGET_NAME, _FORGET_GRAM = 0.12, 0.25
_PAIR_FLAGS = 3


class WordNetwork(nn.Module):
    """A word's spelling to its vector."""

    def __init__(self) -> None:
        super().__init__()
        self.grams = nn.Parameter(torch.randn(GRAM_ROWS, _GRAM_WIDTH) * 0.05)
        self.ranks = nn.Parameter(torch.randn(2**RANK_BITS, _WORD_WIDTH) * 0.2)
        self.shapes = nn.Parameter(torch.randn(len(Shape), _WORD_WIDTH) * 0.2)
        self.from_meanings = nn.Linear(2 * TOKEN_WIDTH, _WORD_WIDTH)
        self.from_grams = nn.Linear(_GRAMS * _GRAM_WIDTH, _WORD_WIDTH, bias=False)
        self.out = nn.Linear(_WORD_WIDTH, _WIDTH)

    def forward(self, meanings: Tensor, grams: Tensor, ranks: Tensor, shapes: Tensor) -> Tensor:
        meanings = dropout(_clamp(meanings * MEANING_GAIN), _DROPOUT, self.training)
        letters = _clamp(embedding(grams, self.grams))
        letters = letters * dropout(torch.ones_like(letters[..., :1]), _FORGET_GRAM, self.training)
        hidden = self.from_meanings(meanings) + self.from_grams(letters.flatten(1))
        hidden = hidden + embedding(ranks, self.ranks) + embedding(shapes, self.shapes)
        return _clamp(self.out(_clamp(relu(hidden))))


class ContextNetwork(nn.Module):
    """Dilated convolutions over the words' vectors."""

    def __init__(self) -> None:
        super().__init__()
        self.settings = nn.Parameter(torch.randn(SETTINGS, _WIDTH) * 0.05)
        self.edge = nn.Parameter(torch.randn(1, _WIDTH) * 0.2)
        self.layers = nn.ModuleList(nn.Linear(3 * _WIDTH, _WIDTH) for _ in LAYER_DISTANCES)
        self.out = nn.Linear(_WIDTH, OUTPUTS)

    def forward(self, vectors: Tensor, settings: Tensor, rows: dict[int, Tensor]) -> Tensor:
        hidden = dropout(vectors + embedding(settings, self.settings), _DROPOUT, self.training)
        hidden = torch.cat([hidden, self.edge])
        for layer, distance in zip(self.layers, LAYER_DISTANCES, strict=True):
            window = _clamp(hidden).index_select(0, rows[distance]).view(len(hidden), -1)
            hidden = hidden + dropout(relu(layer(window)), _DROPOUT, self.training)
        return self.out(_clamp(hidden))[:-1]


def _clamp(values: Tensor) -> Tensor:
    return values.clamp(-LIMIT, LIMIT)


def train_networks(
    examples: Sequence[Example], speller: Speller, seconds: float, random: np.random.Generator
) -> tuple[WordNetwork, ContextNetwork, int]:
    """Also returns the steps taken."""
    device, layout = best_device(), Layout.of([example.text for example in examples])
    numbers = {word: number for number, word in enumerate(dict.fromkeys(layout.words))}
    uses = np.fromiter(map(numbers.__getitem__, layout.words), np.intp)
    spellings = _spell([*numbers], speller)
    settings = layout.settings(spellings.shapes[uses], spellings.keys[uses], speller.known)
    meanings, grams, ranks, shapes = (torch.from_numpy(a).to(device) for a in spellings[:-1])
    by_row = torch.from_numpy(np.c_[uses, settings, word_targets(examples, layout)]).to(device)
    edges = post_edges(layout.posts, len(examples))
    word, context = WordNetwork().to(device), ContextNetwork().to(device)
    batch_posts = 48 if device.type == "cpu" else 768

    def batch_loss() -> Tensor:
        rows, posts = rows_of_posts(edges, random.integers(len(examples), size=batch_posts))
        batch = by_row[sent(rows, device)]
        own = batch[:, 0]
        known = sent(random.random(batch_posts)[posts] > _FORGET_NAME, device)
        vectors = word(meanings[own].float(), grams[own], ranks[own] * known, shapes[own])
        near = {d: sent(neighbours(posts, d).ravel(), device) for d in DISTANCES}
        logits = context(vectors, torch.where(known, batch[:, 1], batch[:, 1] & ~_PAIR_FLAGS), near)
        return loss(logits, batch[:, 2:])

    steps = fit(nn.ModuleList([word, context]), batch_loss, 4e-3, seconds, "tagger")
    return word.cpu(), context.cpu(), steps


def _spell(words: list[str], speller: Speller) -> Spellings:
    parts = []
    for start in range(0, len(words), 512):
        some = speller.spell(words[start : start + 512])
        parts.append((some.meanings.astype(np.float16), *some[1:]))
    return Spellings(*map(np.concatenate, zip(*parts, strict=True)))
