"""The tagger's two networks in torch, and their training.

Each layer's input is clamped to a fixed range, which is what int8 with a fixed scale does."""

from collections.abc import Iterator, Sequence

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
    Indices,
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
_BATCH_POSTS, _RATE, _DROPOUT = 64, 2e-3, 0.1
# Most villages are not among the known names, and most names were never met in training.
_FORGET_NAME, _FORGET_GRAM = 0.12, 0.25
_PAIR_FLAGS = 3
_MASKS = 32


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
        meanings = _dropped(_clamp(meanings * MEANING_GAIN), self.training)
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
        hidden = _dropped(vectors + embedding(settings, self.settings), self.training)
        hidden = torch.cat([hidden, self.edge])
        for layer, distance in zip(self.layers, LAYER_DISTANCES, strict=True):
            window = _clamp(hidden).index_select(0, rows[distance]).view(len(hidden), -1)
            hidden = hidden + relu(layer(window))
        return self.out(_clamp(hidden))[:-1]


def _dropped(values: Tensor, training: bool) -> Tensor:
    """Rows share a few masks: on a CPU, drawing one for each takes as long as the layer does."""
    if not training:
        return values
    masks = dropout(values.new_ones(_MASKS, values.shape[1]), _DROPOUT)
    return values * masks[torch.randint(_MASKS, (len(values),), device=values.device)]


def _clamp(values: Tensor) -> Tensor:
    return values.clamp(-LIMIT, LIMIT)


def train_networks(
    word: WordNetwork,
    context: ContextNetwork,
    examples: Sequence[Example],
    speller: Speller,
    steps: int,
    random: np.random.Generator,
) -> None:
    device, layout = best_device(), Layout.of([example.text for example in examples])
    numbers = {word: number for number, word in enumerate(dict.fromkeys(layout.words))}
    uses = np.fromiter(map(numbers.__getitem__, layout.words), np.intp)
    spellings = _spell([*numbers], speller)
    settings = layout.settings(spellings.shapes[uses], spellings.keys[uses], speller.known)
    meanings, grams, ranks, shapes = (torch.from_numpy(a).to(device) for a in spellings[:-1])
    targets = torch.from_numpy(word_targets(examples, layout)).to(device)
    edges = post_edges(layout.posts, len(examples))
    batches = _batches(len(examples), random)

    def batch_loss() -> Tensor:
        rows, posts = rows_of_posts(edges, next(batches))
        own, where = np.unique(uses[rows], return_inverse=True)
        known, own = sent(random.random(len(own)) > _FORGET_NAME, device), sent(own, device)
        vectors = word(meanings[own].float(), grams[own], ranks[own] * known, shapes[own])
        forgotten = _PAIR_FLAGS * (random.random(_BATCH_POSTS) < _FORGET_NAME)[posts]
        near = {d: sent(neighbours(posts, d).ravel(), device) for d in DISTANCES}
        vectors = vectors.index_select(0, sent(where, device))
        logits = context(vectors, sent(settings[rows] & ~forgotten, device), near)
        return loss(logits, targets[sent(rows, device)])

    both = nn.ModuleList([word, context]).to(device)
    fit(both, batch_loss, _RATE, steps)
    both.cpu()


def _batches(count: int, random: np.random.Generator) -> Iterator[Indices]:
    """No example comes again until all the others have."""
    while True:
        order = np.resize(random.permutation(count), max(count // _BATCH_POSTS, 1) * _BATCH_POSTS)
        yield from order.reshape(-1, _BATCH_POSTS)


def _spell(words: list[str], speller: Speller) -> Spellings:
    parts = []
    for start in range(0, len(words), 512):
        some = speller.spell(words[start : start + 512])
        parts.append((some.meanings.astype(np.float16), *some[1:]))
    return Spellings(*map(np.concatenate, zip(*parts, strict=True)))
