"""A narrow bundle from a finished one: train deeper teachers beside it, then distil them all."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from msgspec.structs import replace
from torch import Tensor

from ...models.bundle.base import Manifest
from ...support.errors import TriageError
from ..augment.glossary import Glossary
from ..base_model.fine_tune import StartingPoint
from ..base_model.refine import Parent
from ..base_model.student import Student
from ..data.corpus import Parts, Rows
from ..nn.fit import fit
from ..nn.network import Network, best_device
from ..nn.pretrained import Pretrained
from ..recipes.fields import Narrowing, Schedule
from .course import Course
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

    batches = course.batches(schedule.epochs, schedule.batch_size, recipe.seed)
    step = parent.step.then(replace(recipe, start=None))
    fit(pupil, loss_of, batches, schedule, step, "Training the narrow network")
    return parent.export(pupil.finished(), recipe, folder)


def prepare_course(recipe: Narrowing, parent: Parent) -> Course:
    start, plan, seed = parent.start, recipe.course, recipe.seed
    encoder = _encoder(recipe, start)
    step = parent.step.then(recipe.encoder, recipe.teaching)
    teachers = [start.network]
    for own_seed in range(seed, seed + recipe.teachers):
        teacher = start.with_network(deepcopy(encoder))
        student = Student(
            teacher, parent.corpus, recipe.teaching, recipe.encoder.schedule, own_seed
        )
        for own, known in zip(
            teacher.network.top.all_heads, start.network.top.all_heads, strict=True
        ):
            own.load_state_dict(known.state_dict())
        parent.teach(student, step.then(own_seed))
        teachers.append(teacher.network)

    embed = partial(_embed, start.with_network(encoder))
    reader = Student(start, parent.corpus, plan, Schedule(epochs=plan.variants, rate=1), seed)
    texts = [parent.corpus.posts[row].text for row in reader.rows]
    glossary = Glossary(texts, plan.words_a_language, embed, seed)
    return Course.of(plan, reader, teachers, glossary, parent.step.then(plan, seed))


def _encoder(recipe: Narrowing, start: StartingPoint) -> Network:
    plan, words = recipe.encoder, start.network.trunk.words
    pretrained = Pretrained.load(plan.pretrained)
    if pretrained.word_table().packed_codes() != start.words.packed_codes():
        raise TriageError(f"{plan.pretrained} is not the encoder that `start` was made from")
    limit = start.windows.limit
    network = pretrained.network(words, plan.layers, plan.top_layers, limit, plan.dropout)
    return network.to(best_device()).eval()


def _embed(start: StartingPoint, words: Sequence[str]) -> Tensor:
    return start.read(start.network, start.windows.of_words(words))
