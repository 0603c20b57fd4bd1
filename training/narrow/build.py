"""A narrow bundle from a finished one: train deeper teachers beside it, then distil them all."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from ...models.bundle.base import Manifest
from ...schemas.ontology import IRRELEVANT
from ...support.errors import TriageError
from ..augment.glossary import Glossary
from ..base_model.fine_tune import StartingPoint
from ..base_model.refine import Parent
from ..base_model.student import Student
from ..data.corpus import Parts, Rows
from ..nn.fit import fit, plan_unpadded_batches
from ..nn.network import Network, best_device
from ..nn.pretrained import Pretrained
from ..recipes.fields import Narrowing, Schedule
from .course import Course, write_examples
from .pupil import Pupil


def build_narrow(recipe: Narrowing, parts: Parts, folder: Path, work: Path) -> Manifest:
    parent = Parent.open(recipe.start, parts, work)
    if recipe.network.width > parent.start.network.top.shape.width:
        raise TriageError(f"network.width is more than that of {parent.bundle.id} itself")
    course, schedule = prepare_course(recipe, parent), recipe.network.schedule
    torch.manual_seed(recipe.seed)
    pupil = Pupil(recipe.network, parent.start.network, course.sample())

    def loss_of(batch: Rows) -> Tensor:
        # Each post counts alike, though a batch of short ones holds more.
        return pupil.losses(*course.teach(batch)).sum() / schedule.batch_size

    lengths = course.examples.lengths
    batches = plan_unpadded_batches(np.arange(len(lengths)), lengths, schedule, recipe.seed)
    step = parent.step.then(replace(recipe, start=None))
    fit(pupil, loss_of, batches, schedule, step, "Training the narrow network")
    return parent.export(pupil.finished(), recipe, folder)


def prepare_course(recipe: Narrowing, parent: Parent) -> Course:
    start, plan, seed = parent.start, recipe.course, recipe.seed
    encoder = start.with_network(load_encoder(recipe, start))
    reader = Student(start, parent.corpus, plan, Schedule(epochs=plan.variants, rate=1), seed)
    texts = [parent.corpus.posts[row].text for row in reader.rows]
    glossary = Glossary(texts, plan.words_a_language, partial(_embed, encoder), seed)
    irrelevant = parent.outputs[:, IRRELEVANT].sigmoid().tolist()
    examples, sources = write_examples(plan, reader, glossary, irrelevant)
    deeper = [train_teacher(recipe, parent, encoder, seed + n) for n in range(recipe.teachers)]
    return Course.of(plan, [start.network, *deeper], examples, sources, reader, parent.step)


def train_teacher(recipe: Narrowing, parent: Parent, encoder: StartingPoint, seed: int) -> Network:
    """A copy of the encoder that has learned the parent's answers and the posts' own labels."""
    network, plan = deepcopy(encoder.network), (recipe.teaching, recipe.encoder.schedule, seed)
    step = parent.step.then(recipe.encoder, plan)

    def train() -> dict[str, Tensor]:
        for own, known in zip(
            network.top.all_heads, parent.start.network.top.all_heads, strict=True
        ):
            own.load_state_dict(known.state_dict())
        parent.teach(Student(encoder.with_network(network), parent.corpus, *plan), step)
        return network.state_dict()

    network.load_state_dict(step.then("weights").once(train))
    return network


def load_encoder(recipe: Narrowing, start: StartingPoint) -> Network:
    plan, words = recipe.encoder, start.network.trunk.words
    pretrained = Pretrained.load(plan.pretrained)
    if pretrained.word_table().packed_codes() != start.words.packed_codes():
        raise TriageError(f"{plan.pretrained} is not the encoder that `start` was made from")
    limit = start.windows.limit
    network = pretrained.network(words, plan.layers, plan.top_layers, limit, plan.dropout)
    return network.to(best_device()).eval()


def _embed(start: StartingPoint, words: Sequence[str]) -> Tensor:
    return start.read(start.network, start.windows.of_words(words))
