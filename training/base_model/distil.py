"""Distilling the teacher into a few layers of a multilingual encoder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..calibrate import sample_of_train
from ..data.corpus import LEARNED, Corpus
from ..nn.loss import start_at_base_rates
from ..recipes.fields import Distillation, Recipe
from ..workspace import Step
from .cross_fit import Predictions
from .fine_tune import StartingPoint
from .student import Student, with_own_labels
from .teacher import category_probabilities, teach, with_earlier_model


@dataclass(frozen=True)
class StudentTargets:
    """What the student should give for each post of the corpus."""

    teacher: Predictions
    answers: Tensor
    embeddings: Tensor


def student_targets(
    features: list[Tensor], recipe: Recipe, distil: Distillation, corpus: Corpus, step: Step
) -> StudentTargets:
    """`features` are as `teacher_features` gives them."""
    joined = torch.cat(features, dim=1)
    teacher = teach(distil.probes, joined, corpus, recipe.folds, recipe.seed, step)
    logits = teacher.fitted
    if distil.earlier_model:
        logits = with_earlier_model(logits, Path(distil.earlier_model), corpus, step)
    answers = with_own_labels(logits, corpus, distil)
    categories = step.then("categories").once(lambda: category_probabilities(joined, corpus))
    meaning = [joined, 1.3 * _spread(categories.sqrt()), 0.7 * _spread(answers.sqrt())]
    return StudentTargets(teacher, answers, _compress(torch.cat(meaning, dim=1), like=features[0]))


def _spread(columns: Tensor) -> Tensor:
    centred = columns - columns.mean(0)
    return centred / centred.norm(dim=1).mean()


def _compress(vectors: Tensor, like: Tensor) -> Tensor:
    """The main directions of `vectors`, rotated to lie close to the student's starting point."""
    _, directions = torch.linalg.eigh(vectors.T @ vectors)
    reduced = vectors @ directions[:, -like.shape[1] :]
    left, _, right = torch.linalg.svd(reduced.T @ like)
    return reduced @ left @ right


def train_student(
    start: StartingPoint,
    targets: StudentTargets,
    recipe: Recipe,
    distil: Distillation,
    corpus: Corpus,
    step: Step,
) -> None:
    """Trains the network of `start` in place."""
    start_at_base_rates(start.network.top.all_heads, corpus, corpus.rows(*LEARNED))
    student = Student(start, corpus, distil, recipe.encoder.schedule, recipe.seed)
    student.train(targets.answers, targets.embeddings, step)


def held_out_logits(teacher: Predictions, start: StartingPoint, corpus: Corpus) -> Tensor:
    """The student's own logits for posts that it never learned from.

    For train, folds of the student would take hours, so the teacher's stand in. A student is more
    timid than its teacher, so each output is mapped rank for rank on to the student's."""
    sample = sample_of_train(corpus)
    taught, own = (v.sort(dim=0).values for v in (teacher.fitted[sample], start.logits(sample)))
    columns = zip(teacher.held_out.T, taught.T, own.T, strict=True)
    held_out = torch.from_numpy(np.column_stack([np.interp(*c) for c in columns])).float()
    unseen = np.setdiff1d(np.arange(len(corpus.posts)), corpus.rows(*LEARNED))
    held_out[unseen] = start.logits(unseen)
    return held_out
