"""A faster bundle from a finished one: rank its units, cut, and distil what the cut lost."""

from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from ...models.bundle.base import Manifest
from ...support.progress import with_progress
from ..base_model.refine import Parent
from ..data.corpus import Parts, Rows
from ..nn.fit import by_length, fit, plan_unpadded_batches
from ..nn.loss import multi_task_loss
from ..nn.network import Network
from ..recipes.fields import Pruning
from ..workspace import Step
from .course import Course
from .cut import cut
from .distance import Distance, Reading
from .ranking import choose_units, rank_units

_TOKENS_AT_ONCE = 1000
_LENGTHS_A_STEP = 4  # a post's length says much about its kind, so a step mixes several


def build_pruned(recipe: Pruning, parts: Parts, folder: Path, work: Path) -> Manifest:
    parent = Parent.open(recipe.start, parts, work)
    course = Course.write(recipe.course, parent.start, parent.corpus, recipe.seed, parent.step)
    network = prune(recipe, parent.start.network, course, parent.step)
    return parent.export(network, recipe, folder)


def prune(recipe: Pruning, whole: Network, course: Course, step: Step) -> Network:
    torch.manual_seed(recipe.seed)
    lengths, step = course.examples.lengths, step.then(recipe.course, recipe.sample, recipe.seed)
    rows = np.random.default_rng(recipe.seed).permutation(len(lengths))
    sampled = by_length(rows[: recipe.sample], lengths, _TOKENS_AT_ONCE)
    sample = [course.batch(own)[0] for own in sampled]
    distance = Distance(whole, sample[::6], recipe.course.embedding_weight)

    def outputs(tokens: Tensor) -> Tensor:
        return distance.outputs(Reading(whole, tokens))

    rankings = step.once(lambda: rank_units(whole, with_progress(sample, "Ranking"), outputs))
    network = cut(whole, choose_units(whole, rankings, recipe.keep), sample)
    for head in network.top.all_heads:
        head.requires_grad_(False)
    schedule = recipe.schedule

    def loss_of_one_length(own: Rows) -> Tensor:
        tokens, label_weights = course.batch(own)
        with torch.no_grad():
            wanted = Reading(whole, tokens)
        found = Reading(network, tokens)
        return len(own) * (
            distance.of_outputs(found, wanted)
            + recipe.token_weight * distance.of_tokens(found, wanted)
            + recipe.label_weight * multi_task_loss(found.logits, course.labels[own], label_weights)
        )

    def loss_of(batch: Rows) -> Tensor:
        losses = [*map(loss_of_one_length, by_length(batch, lengths, _TOKENS_AT_ONCE))]
        return torch.stack(losses).sum() / schedule.batch_size

    part = replace(schedule, batch_size=max(1, schedule.batch_size // _LENGTHS_A_STEP))
    plan = plan_unpadded_batches(rows, lengths, part, recipe.seed)
    batches = [
        np.concatenate(plan[n : n + _LENGTHS_A_STEP]) for n in range(0, len(plan), _LENGTHS_A_STEP)
    ]
    checkpoint = step.then(recipe.keep, recipe.token_weight, recipe.label_weight, schedule)
    torch.manual_seed(recipe.seed)
    fit(network, loss_of, batches, schedule, checkpoint, "Training the pruned network", 0.02)
    return network
