"""Algorithm 1 of the CrisisMatch paper. Its baselines and ablations are settings of `Method`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from .classifier import Mix
from .method import Method


class Guess(NamedTuple):
    """The likeliest class of an unlabelled post, and whether that became its pseudo-label."""

    post: int
    guessed_class: int
    is_accepted: bool


@dataclass
class OneClass:
    """The paper's task: each post is in exactly one class."""

    method: Method
    guesses: list[Guess] = field(default_factory=list)  # for the experiment's report

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def pseudo_labels(self, guess: Tensor, posts: Tensor) -> tuple[Tensor, Tensor]:
        """Targets for the unlabelled posts with these indices, and which to accept."""
        confidence, best = guess.max(-1)
        accepted = confidence >= self.method.threshold
        self.guesses += map(Guess, posts.tolist(), best.tolist(), accepted.tolist())
        if self.method.temperature:
            return (guess.log() / self.method.temperature).softmax(-1), accepted  # equation 2
        return torch.eye(guess.shape[-1])[best], accepted

    def cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -(targets * logits.log_softmax(-1)).sum(-1).mean()

    def squared_error(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (targets - logits.softmax(-1)).square().sum(-1).mean()


@dataclass(frozen=True)
class Batch:
    """The views of the posts that one step learns from."""

    labelled: Sequence[Tensor]  # one view of each labelled post (line 4)
    targets: Tensor
    unlabelled: Sequence[Sequence[Tensor]]  # K lists, with one view of each post (line 6)
    unlabelled_posts: Tensor


@dataclass(frozen=True)
class Loss:
    """One step's loss and its terms, with the number of pseudo-labels accepted."""

    total: Tensor
    labelled: Tensor
    unlabelled: Tensor
    accepted: int


def crisis_match_loss(
    model: Callable[[Sequence[Tensor], Mix | None], Tensor],
    guesser: Callable[[Sequence[Tensor], None], Tensor],
    task: OneClass,
    batch: Batch,
    unlabelled_weight: float,
    draw_mix: Callable[[int], Mix | None],
) -> Loss:
    rows, targets, labelled = list(batch.labelled), batch.targets, len(batch.labelled)
    accepted = []
    if batch.unlabelled:
        # Line 8: one guess a post, the mean over its views.
        with torch.no_grad():
            logits = guesser([row for views in batch.unlabelled for row in views], None)
            guess = task.probabilities(logits).unflatten(0, (len(batch.unlabelled), -1)).mean(0)
        # Lines 9 to 11: confident guesses become the targets of all of a post's views.
        pseudo_labels, is_accepted = task.pseudo_labels(guess, batch.unlabelled_posts)
        accepted = is_accepted.nonzero().flatten().tolist()
        rows += [views[index] for views in batch.unlabelled for index in accepted]
        targets = torch.cat([targets, *[pseudo_labels[is_accepted]] * len(batch.unlabelled)])

    # Lines 15 to 17: each row is mixed with one from the shuffle of labelled and unlabelled rows.
    mix = draw_mix(len(rows))
    logits = model(rows, mix)
    targets = mix(targets) if mix else targets

    # Lines 18 to 20.
    loss_x = task.cross_entropy(logits[:labelled], targets[:labelled])
    loss_u = (
        task.squared_error(logits[labelled:], targets[labelled:]) if accepted else torch.zeros(())
    )
    return Loss(loss_x + unlabelled_weight * loss_u, loss_x, loss_u, len(accepted))
