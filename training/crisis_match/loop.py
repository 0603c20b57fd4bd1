"""The training loop around Algorithm 1."""

import logging
import random
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ...support.progress import with_progress
from .algorithm import Batch, OneClass, crisis_match_loss
from .classifier import Classifier, Mix
from .method import Method
from .readers import InputReader

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Posts:
    """What a run learns from."""

    labelled: Sequence[str]
    targets: Tensor
    unlabelled: Sequence[str]
    # How likely each unlabelled post is to be drawn; evenly by default.
    draw_weights: Callable[[], Tensor] | None = None


@dataclass(frozen=True)
class TrainedClassifier:
    """A trained classifier, and how many of its guesses became pseudo-labels."""

    model: Classifier
    steps: int
    guessed: int
    accepted: int


def train(
    model: Classifier,
    task: OneClass,
    posts: Posts,
    reader: InputReader,
    method: Method,
    seed: int,
    dev_score: Callable[[Classifier, int], float] | None = None,
) -> TrainedClassifier:
    generator = random.Random(seed)
    torch.manual_seed(seed)
    read = reader.prepare_views if method.augment else reader.plain
    read([*posts.labelled, *(posts.unlabelled if method.views else ())])
    optimiser = _optimiser(model, method)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(method.average_decay))
    result: Classifier = average.module.eval() if method.average_decay else model  # type: ignore
    # Stopping during the ramp would judge the unlabelled posts before they have their weight.
    stopping = _EarlyStopping(method.patience, method.ramp_steps if method.views else 0)
    step = guessed = accepted = 0

    def draw_mix(rows: int) -> Mix | None:
        return _draw_mix(rows, len(model.top.layers), method.mix_alpha, generator)

    model.train()
    for step in with_progress(range(1, method.steps + 1), "Training"):
        batch = _draw_batch(posts, reader, method, generator)
        weight = method.unlabelled_weight * min(1, step / method.ramp_steps)
        loss = crisis_match_loss(model, result, task, batch, weight, draw_mix)
        loss.total.backward()
        optimiser.step()
        optimiser.zero_grad()
        if method.average_decay:
            average.update_parameters(model)
        guessed, accepted = guessed + len(batch.unlabelled_posts), accepted + loss.accepted

        if step % (method.dev_every or 50) == 0 or step == method.steps:
            terms = (loss.labelled.item(), loss.unlabelled.item(), 100 * accepted / max(guessed, 1))
            log.info("Step %d: labelled loss %.3f, unlabelled %.3f, %.0f%% accepted", step, *terms)
            if dev_score and method.dev_every:
                stopping.record(result, dev_score(result, step))
                if stopping.should_stop(step):
                    break
    return TrainedClassifier((stopping.best or result).eval(), step, guessed, accepted)


def _optimiser(model: Classifier, method: Method) -> torch.optim.AdamW:
    body = [p for name, p in model.named_parameters() if "heads." not in name]
    groups = [{"params": body}, {"params": model.top.heads.parameters(), "lr": method.head_rate}]
    return torch.optim.AdamW(groups, lr=method.rate, fused=True)


def _draw_batch(
    posts: Posts, reader: InputReader, method: Method, generator: random.Random
) -> Batch:
    def views(text: str, count: int) -> list[Tensor]:
        return (
            reader.views(text, count, generator) if method.augment else reader.plain([text] * count)
        )

    labelled = torch.randperm(len(posts.labelled))[: method.batch_size]
    unlabelled = torch.zeros(0, dtype=torch.long)
    if method.views and posts.unlabelled:
        weights = posts.draw_weights() if posts.draw_weights else torch.ones(len(posts.unlabelled))
        unlabelled = weights.multinomial(min(method.batch_size, len(weights)))
    by_post = [views(posts.unlabelled[int(index)], method.views) for index in unlabelled]
    return Batch(
        labelled=[views(posts.labelled[int(index)], 1)[0] for index in labelled],
        targets=posts.targets[labelled],
        unlabelled=list(zip(*by_post, strict=True)),
        unlabelled_posts=unlabelled,
    )


def _draw_mix(rows: int, layers: int, alpha: float, generator: random.Random) -> Mix | None:
    """One layer and one weight a batch. A row is always the larger part of its own blend."""
    if not alpha:
        return None
    weight = generator.betavariate(alpha, alpha)
    return Mix(generator.randint(0, layers), max(weight, 1 - weight), torch.randperm(rows))


class _EarlyStopping:
    def __init__(self, patience: int, earliest_step: int) -> None:
        self.best: Classifier | None = None
        self._patience = patience
        self._earliest_step = earliest_step
        self._best_score = -float("inf")
        self._checks_since_best = 0

    def record(self, model: Classifier, score: float) -> None:
        self._checks_since_best += 1
        if score > self._best_score:
            self.best, self._best_score, self._checks_since_best = deepcopy(model), score, 0

    def should_stop(self, step: int) -> bool:
        return step >= self._earliest_step and self._checks_since_best >= self._patience
