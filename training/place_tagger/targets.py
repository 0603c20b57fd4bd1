"""Examples as rows of words with their targets, and the loss that the networks learn by."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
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
    knows_tags = np.array([example.tagged_towns is not None for example in examples])
    targets[knows_tags[layout.posts], TAGGED_TOWN] = 0
    starts, ends = layout.posts << 32 | layout.starts, layout.posts << 32 | layout.ends
    marked = [e.mentions for e in examples], [e.tagged_towns or () for e in examples]
    for column, by_post in zip((INSIDE, TAGGED_TOWN), marked, strict=True):
        spans = [
            (post << 32 | start, post << 32 | end, KINDS.index(kind))
            for post, mentions in enumerate(by_post)
            for start, end, kind in mentions
        ]
        start, end, kinds = np.array(spans, np.intp).reshape(-1, 3).T
        firsts = ends.searchsorted(start, "right")
        rows, owners = _ranges(firsts, starts.searchsorted(end))
        targets[rows, column], targets[rows, FIRST_KIND] = 1, kinds[owners]
        targets[rows, BEGINS] = rows == firsts[owners]
    return targets


def post_edges(posts: Indices, count: int) -> Indices:
    return posts.searchsorted(np.arange(count + 1))


def rows_of_posts(edges: Indices, chosen: Indices) -> tuple[Indices, Indices]:
    """The rows of the chosen posts, and for each row which of those posts it is in."""
    return _ranges(edges[chosen], edges[chosen + 1])


def _ranges(firsts: Indices, stops: Indices) -> tuple[Indices, Indices]:
    lengths = np.maximum(stops - firsts, 0)
    owners = np.repeat(np.arange(len(firsts)), lengths)
    return np.arange(len(owners)) + (firsts - lengths.cumsum() + lengths)[owners], owners


def sent(values: NDArray, device: torch.device) -> Tensor:
    """Without waiting for a GPU to finish the step before."""
    tensor = torch.from_numpy(values)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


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


def fit(network: nn.Module, batch_loss: Callable[[], Tensor], rate: float, steps: int) -> None:
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    network.train()
    for step in with_progress(range(steps), "Steps"):
        progress = step / steps
        optimiser.param_groups[0]["lr"] = rate * min(progress / _WARM_UP + 0.01, 1 - progress)
        optimiser.zero_grad()
        batch_loss().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
    network.eval()
