"""Swapping words for their neighbours in a multilingual word table, which are mostly translations.

The training posts are nearly all English. Read with some words in other languages, they teach a
student to treat those words alike, with no parallel text."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..nn.network import mixed_precision
from ..workspace import Step

_NEIGHBOURS = 48
_MIN_COUNT = 4  # rarer words are not worth the search for their neighbours
_MIN_SIMILARITY = 0.38  # below this, neighbours are merely on the same topic


class WordSwapper:
    """Replaces some tokens of a batch by their neighbours."""

    def __init__(self, words: Tensor, tokens: Tensor, markers: Sequence[int], step: Step) -> None:
        """`tokens` are all that will be read. The encoder's `markers` among them stay."""
        counts = tokens.bincount(minlength=len(words))
        counts[list(markers)] = 0
        used, own = (counts >= _MIN_COUNT).nonzero()[:, 0], torch.arange(len(words))
        self._choices = own[:, None].repeat(1, min(_NEIGHBOURS, len(words))).to(words.device)
        found = step.then("neighbours", used.tolist()).once(lambda: _neighbours(words, used))
        self._choices[used] = found.to(words.device)

    def swap(self, tokens: Tensor, rate: float) -> Tensor:
        """Half of the rows stay as they are; the others have each word swapped at this rate."""
        chances = torch.rand(2, *tokens.shape, device=tokens.device)
        chosen = (chances[0] < rate) & (chances[1, :, :1] < 0.5)
        swapped = self._choices[tokens, torch.randint_like(tokens, self._choices.shape[1])]
        return torch.where(chosen, swapped, tokens)


def _neighbours(words: Tensor, used: Tensor) -> Tensor:
    """A full row for each used word: its close neighbours, itself included, repeated to fit."""
    unit, count, rows = normalize(words - words.mean(0)), min(_NEIGHBOURS, len(words)), []
    with mixed_precision(words.device):
        unit = unit.to((unit[:1] @ unit[:1].T).dtype)
    for chunk in used.split(256):
        similarity, nearest = (unit[chunk] @ unit.T).topk(count)
        close = (similarity >= _MIN_SIMILARITY).sum(1, keepdim=True).clamp(min=1)
        rows.append(nearest.gather(1, torch.arange(count, device=words.device) % close))
    return torch.cat(rows)
