"""The multi-task loss: a sigmoid for each type and need, and ordinal regression for priority."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...models.decision.targets import OUTPUTS, PRIORITY, questions
from ...schemas.ontology import IRRELEVANT, NEEDS
from ..data.corpus import ABOVE_HIGH, ABOVE_LOW, ABOVE_MEDIUM, FIRST_NEED, Corpus, Rows

ALL_OUTPUTS = OUTPUTS + len(NEEDS)

_OUTPUT_OF, _OFFSETS = map(torch.from_numpy, questions(len(NEEDS)))
_COLUMN_WEIGHTS = torch.full((len(_OFFSETS),), 0.04)
_COLUMN_WEIGHTS[ABOVE_LOW:FIRST_NEED] = 0.15
_COLUMN_WEIGHTS[IRRELEVANT] = 0.12
# Outputs that assessors' habits shift. An off-topic event really is, and nobody assessed needs.
_BY_HABIT = (torch.arange(ALL_OUTPUTS) <= PRIORITY) & (torch.arange(ALL_OUTPUTS) != IRRELEVANT)


def target_logits(logits: Tensor) -> Tensor:
    """The network's outputs as the binary questions that a corpus's targets answer."""
    return logits[:, _OUTPUT_OF] - _OFFSETS.to(logits.device)


def multi_task_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """`weights` has one value a target, 0 where it is unknown. Targets may be soft."""
    losses = functional.binary_cross_entropy_with_logits(
        target_logits(logits), targets, weights, reduction="none"
    )
    return (losses @ _COLUMN_WEIGHTS.to(logits.device)).mean()


def start_at_base_rates(heads: list[nn.Linear], corpus: Corpus, rows: Rows) -> None:
    """The `heads` together give all outputs, in order."""
    known = corpus.known[rows]
    rates = torch.from_numpy(((corpus.targets[rows] * known).sum(0) + 1) / (known.sum(0) + 2))
    logits = torch.cat(
        [rates[:ABOVE_LOW], rates[ABOVE_MEDIUM:ABOVE_HIGH], rates[FIRST_NEED:]]
    ).logit()
    with torch.no_grad():
        for head, bias in zip(heads, logits.split([h.out_features for h in heads]), strict=True):
            head.weight.zero_()
            head.bias.copy_(bias)


class LabelLoss(nn.Module):
    """The loss against people's labels, allowing for each event's labelling habits.

    One event's assessor marks every post News, and another marks none. An offset for each event
    absorbs that during training, so the model need not learn to recognise events. The offsets
    average to zero and are then dropped.

    Posts from outside those events count by `supplement_weight` for types and priority. They count
    in full for Irrelevant and needs, which the events can't teach."""

    def __init__(self, corpus: Corpus, rows: Rows, supplement_weight: float = 1.0) -> None:
        super().__init__()
        self._event = torch.from_numpy(corpus.event)
        is_lighter = (self._event == 0)[:, None] & _BY_HABIT[_OUTPUT_OF]
        self._targets = torch.from_numpy(corpus.targets)
        self._weights = torch.from_numpy(corpus.known) * torch.where(
            is_lighter, supplement_weight, 1
        )
        events = int(corpus.event.max()) + 1
        self._is_real = (torch.arange(events) > 0)[:, None]
        shares = (
            torch.bincount(self._event[rows], self._weights[rows, 0], events) * self._is_real[:, 0]
        )
        self._shares = shares / shares.sum()
        self.offsets = nn.Parameter(torch.zeros(events, ALL_OUTPUTS))

    def forward(self, logits: Tensor, rows: Rows) -> Tensor:
        offsets = (self.offsets - self._shares @ self.offsets) * self._is_real * _BY_HABIT
        logits = logits + offsets[self._event[rows]]
        return multi_task_loss(logits, self._targets[rows], self._weights[rows])
