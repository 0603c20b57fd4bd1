"""Examples as rows of words with their targets, and the loss that both networks learn by."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ...places.tagger import BEGINS, FIRST_KIND, INSIDE, KINDS, TAGGED_TOWN
from ...places.tagger_input import Indices, Layout
from ...support.progress import with_progress
from .examples import Example

OUTPUTS = FIRST_KIND + len(KINDS)
_UNKNOWN = -1
_WARM_UP = 0.05


def word_targets(examples: Sequence[Example], layout: Layout) -> Indices:
    """A row a word: 0 or 1 for each of the first logits, then the kind. -1 is unknown."""
    targets = np.full((len(layout.words), FIRST_KIND + 1), _UNKNOWN)
    targets[:, INSIDE] = 0
    edges = post_edges(layout.posts, len(examples)).tolist()
    for example, first, last in zip(examples, edges, edges[1:], strict=False):
        own, starts, ends = targets[first:last], layout.starts[first:last], layout.ends[first:last]
        if example.tagged_towns is not None:
            own[:, TAGGED_TOWN] = 0
        for column, mentions in (INSIDE, example.mentions), (TAGGED_TOWN, example.tagged_towns):
            for start, end, kind in mentions or ():
                words = own[ends.searchsorted(start, "right") : starts.searchsorted(end)]
                words[:, column], words[:, BEGINS], words[:, FIRST_KIND] = 1, 0, KINDS.index(kind)
                words[:1, BEGINS] = 1
    return targets


def post_edges(posts: Indices, count: int) -> Indices:
    return posts.searchsorted(np.arange(count + 1))


def rows_of_posts(edges: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """The rows of the chosen posts, and for each row which of those posts it is in."""
    lengths = edges[chosen + 1] - edges[chosen]
    posts = np.repeat(np.arange(len(chosen)), lengths)
    return np.arange(len(posts)) + (edges[chosen] - lengths.cumsum() + lengths)[posts], posts


def loss(logits: Tensor, targets: Tensor) -> Tensor:
    answers = targets[:, :FIRST_KIND]
    each = binary_cross_entropy_with_logits(
        logits[:, :FIRST_KIND].float(), answers.float(), reduction="none"
    )
    kinds = cross_entropy(
        logits[:, FIRST_KIND:].float(),
        targets[:, FIRST_KIND],
        ignore_index=_UNKNOWN,
        reduction="sum",
    )
    return ((each * (answers != _UNKNOWN)).sum() + kinds / 3) / len(targets)


def fit(
    network: nn.Module, batch_loss: Callable[[], Tensor], rate: float, seconds: float, name: str
) -> int:
    """Trains for a time, so that one command suits a CPU and a GPU. Returns the steps taken."""
    learned = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learned, rate, weight_decay=0.05, fused=True)
    network.train()
    steps = 0
    for progress in with_progress(_progress(seconds), f"Steps of the {name}"):
        optimiser.param_groups[0]["lr"] = rate * min(progress / _WARM_UP + 0.01, 1 - progress)
        optimiser.zero_grad()
        batch_loss().backward()
        nn.utils.clip_grad_norm_(learned, 1)
        optimiser.step()
        steps += 1
    network.eval()
    return steps


def _progress(seconds: float) -> Iterator[float]:
    yield 0.0  # the first step loads kernels, and is not timed
    began = time.monotonic()
    while (progress := (time.monotonic() - began) / seconds) < 1:
        yield progress
