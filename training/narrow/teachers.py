"""The networks that a narrow one learns from: a finished bundle's, and deeper ones beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..nn.network import Network, mixed_precision


class Lesson(NamedTuple):
    """What the teachers make of a batch."""

    logits: Tensor  # the mean of them all
    embedding: Tensor  # the first teacher's
    hidden: Tensor  # likewise, for each token


@torch.no_grad()
def lesson(teachers: Sequence[Network], tokens: Tensor, mask: Tensor) -> Lesson:
    first, *others = (_read(teacher, tokens, mask) for teacher in teachers)
    return first._replace(logits=sum((o.logits for o in others), first.logits) / len(teachers))


def _read(teacher: Network, tokens: Tensor, mask: Tensor) -> Lesson:
    with mixed_precision(tokens.device):
        hidden = teacher.top.hidden(teacher.trunk(tokens, mask), mask)
        embedding = teacher.top.pool(hidden, mask)
    return Lesson(teacher.top.all_logits(embedding), embedding, hidden)
