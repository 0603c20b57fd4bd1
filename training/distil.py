"""Distilling the teacher into a few layers of a multilingual encoder."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from .corpus import Corpus, Part, Rows
from .cross_fit import Predictions
from .features import teacher_features
from .fine_tune import Start
from .fit import fit, plan_batches
from .loss import multi_task_loss, start_at_base_rates, target_logits
from .network import Network, mixed_precision, pad, run_rows
from .recipe import Distillation, Recipe, Schedule
from .teacher import category_probabilities, teach
from .word_swap import WordSwapper
from .workspace import Step


@dataclass(frozen=True)
class Lesson:
    """What the student should give for each post of the corpus."""

    teacher: Predictions
    targets: Tensor
    embeddings: Tensor

    def taught_by(self, teacher: Predictions, corpus: Corpus) -> "Lesson":
        return Lesson(teacher, _targets(teacher, corpus), self.embeddings)


def prepare_lesson(recipe: Recipe, distil: Distillation, corpus: Corpus, step: Step) -> Lesson:
    encoders = (recipe.encoder.pretrained, distil.english_encoders)
    parts = teacher_features(*encoders, corpus.texts, recipe.window_tokens, Step(step.folder))
    features, step = torch.cat(parts, dim=1), step.then(encoders)
    teacher = teach(distil.probes, features, corpus, recipe.folds, recipe.seed, step)
    targets = _targets(teacher, corpus)
    categories = step.then("categories").once(lambda: category_probabilities(features, corpus))
    meaning = [features, 1.3 * _spread(categories.sqrt()), 0.7 * _spread(targets.sqrt())]
    return Lesson(teacher, targets, _compress(torch.cat(meaning, dim=1), like=parts[0]))


def _targets(teacher: Predictions, corpus: Corpus) -> Tensor:
    """Real labels carry their event's habits, so the student gets the teacher's view of them.
    Written posts, and what is known of extra ones, keep their own labels."""
    own_label = torch.from_numpy(corpus.known & (corpus.part > Part.DEV)[:, None])
    soft = target_logits(teacher.fitted).sigmoid()
    return torch.where(own_label, torch.from_numpy(corpus.targets), soft)


def _spread(columns: Tensor) -> Tensor:
    centred = columns - columns.mean(0)
    return centred / centred.norm(dim=1).mean()


def _compress(vectors: Tensor, like: Tensor) -> Tensor:
    """The main directions of `vectors`, rotated to lie close to the student's starting point."""
    _, directions = torch.linalg.eigh(vectors.T @ vectors)
    reduced = vectors @ directions[:, -like.shape[1] :]
    left, _, right = torch.linalg.svd(reduced.T @ like)
    return reduced @ left @ right


class Student:
    """Trains the network of `start` in place."""

    def __init__(
        self, start: Start, recipe: Recipe, distil: Distillation, corpus: Corpus, step: Step
    ) -> None:
        self._start, self._seed, self._swap_rate = start, recipe.seed, distil.word_swap_rate
        real = _distinct(corpus.rows(Part.TRAIN, Part.EXTRA), start.tokens)
        self._rows = np.r_[real, corpus.rows(Part.WRITTEN).repeat(distil.supplement_repeats)]
        words = start.network.trunk.words
        self._swapper = WordSwapper(words, start.tokens, step.then(recipe.encoder.pretrained))
        start_at_base_rates(start.network.top.heads, corpus, corpus.rows(Part.TRAIN))

    def learn(
        self, lesson: Lesson, embedding_weight: float, schedule: Schedule, checkpoint: Step
    ) -> None:
        start, network = self._start, self._start.network

        def loss_of(batch: Rows) -> Tensor:
            tokens, mask = pad([start.tokens[row] for row in batch])
            tokens = self._swapper.swap(tokens, self._swap_rate)
            with mixed_precision():
                embedding = network.top.embed(network.trunk(tokens, mask), mask)
            targets = lesson.targets[batch]
            task = multi_task_loss(network.top.logits(embedding), targets, torch.ones_like(targets))
            drift = 1 - cosine_similarity(embedding, lesson.embeddings[batch]).mean()
            return task + embedding_weight * drift

        torch.manual_seed(self._seed)
        batches = plan_batches(self._rows, start.lengths, schedule, self._seed)
        fit(network, loss_of, batches, schedule, checkpoint, "Training the student")


def on_students_scale(
    teacher: Predictions, student: Network, start: Start, corpus: Corpus
) -> Tensor:
    """The teacher's held-out logits, standing in for folds of the student that would take hours.

    A student is more timid than its teacher, so each output is mapped rank for rank on to the
    student's. A threshold then picks the same share of posts from both."""
    rows = corpus.rows(Part.TRAIN, Part.DEV)
    embeddings = run_rows(
        lambda tokens, mask: student.top.embed(student.trunk(tokens, mask), mask),
        [start.tokens[row] for row in rows],
        "Calibrating",
    )
    own = student.top.logits(torch.stack(embeddings)).detach().sort(dim=0).values
    taught = teacher.fitted[rows].sort(dim=0).values
    columns = zip(teacher.held_out.T, taught.T, own.T, strict=True)
    return torch.from_numpy(np.column_stack([np.interp(*column) for column in columns]))


def _distinct(rows: Rows, tokens: list[Tensor]) -> Rows:
    return np.array(list({tuple(tokens[row].tolist()): row for row in rows}.values()))
