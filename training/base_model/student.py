"""Training a network to give a teacher's answers, on posts that are varied at each reading."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn.functional import cosine_similarity

from ...schemas.ontology import IRRELEVANT
from ..augment.variants import Variants
from ..augment.word_swap import WordSwapper
from ..data.corpus import LEARNED, Corpus, Part, Rows
from ..nn.fit import fit, plan_batches
from ..nn.loss import multi_task_loss, target_logits
from ..nn.network import mixed_precision
from ..recipes.fields import Schedule, Teaching
from ..workspace import Step
from .examples import CHANGED_BY_DRESSING, Examples
from .fine_tune import StartingPoint


@dataclass(frozen=True)
class Student:
    """A network, and the plan by which it is taught."""

    start: StartingPoint
    corpus: Corpus
    teaching: Teaching
    schedule: Schedule
    seed: int

    @cached_property
    def rows(self) -> Rows:
        """Of the posts that it may learn from. Repeated posts count once."""
        distinct = {tuple(self.start.tokens[r].tolist()): r for r in self.corpus.rows(*LEARNED)}
        return np.array([*distinct.values()])

    def reading_list(self) -> list[tuple[int, str]]:
        """A row and its text, once for each time that it is read."""
        corpus, teaching, epochs = self.corpus, self.teaching, self.schedule.epochs
        shares = np.full(len(corpus.posts), epochs / ceil(epochs))
        shares[corpus.rows(Part.TRAIN)] *= teaching.train_share
        shares[corpus.rows(Part.EXTRA)] *= teaching.extra_share
        shares[corpus.rows(Part.REQUESTS)] *= teaching.requests_share
        shares[corpus.rows(Part.WRITTEN)] *= teaching.written_share
        times = np.random.default_rng(self.seed).binomial(ceil(epochs), shares)
        return [
            (row, text) for row in self.rows.tolist() for text in corpus.versions(row) * times[row]
        ]

    def variants(self, irrelevant: Sequence[float]) -> Variants:
        """`irrelevant` has that chance for each post of the corpus."""
        everyday = [self.corpus.posts[row].text for row in self.rows if irrelevant[row] > 0.9]
        return Variants(self.corpus.texts, everyday, self.teaching.dressing_rate, self.seed)

    def train(self, answers: Tensor, embeddings: Tensor, step: Step) -> None:
        """In place. `answers` and `embeddings` have a row for each post of the corpus."""
        network, teaching, readings = self.start.network, self.teaching, self.reading_list()
        if teaching.frozen_layers:
            network.trunk.requires_grad_(False)
            network.trunk.layers[teaching.frozen_layers :].requires_grad_(True)
        rows, irrelevant = np.array([row for row, _ in readings]), answers[:, IRRELEVANT].tolist()
        posts = [(text, irrelevant[row] < 0.5) for row, text in readings]
        examples = Examples.of(posts, self.variants(irrelevant), self.start)
        swapper = WordSwapper(network.trunk.words, examples.tokens, self.start.markers, step)
        answers, embeddings = answers.to(network.device), embeddings.to(network.device)

        def loss_of(batch: Rows) -> Tensor:
            tokens, mask = examples.batch(batch)
            with mixed_precision(network.device):
                embedding = network(swapper.swap(tokens, teaching.word_swap_rate), mask)
            weights = torch.ones_like(wanted := answers[rows[batch]])
            weights[:, CHANGED_BY_DRESSING] *= ~examples.is_dressed[batch, None]
            task = multi_task_loss(network.top.all_logits(embedding), wanted, weights)
            drift = 1 - cosine_similarity(embedding, embeddings[rows[batch]]).mean()
            return task + teaching.embedding_weight * drift

        torch.manual_seed(self.seed)
        one_pass = replace(self.schedule, epochs=1)
        batches = plan_batches(np.arange(len(rows)), examples.lengths, one_pass, self.seed)
        fit(network, loss_of, batches, one_pass, step, "Training the student")


def own_label_shares(corpus: Corpus, teaching: Teaching) -> Tensor:
    """How much each label of each post counts beside a teacher. An event's labels carry its
    assessors' habits, so the student gets only the teacher's view of them."""
    shares = np.select(
        [corpus.part <= Part.DEV, corpus.part == Part.WRITTEN],
        [0, teaching.written_label_weight],
        teaching.own_label_weight,
    )
    return torch.from_numpy(corpus.known * shares[:, None]).float()


def with_own_labels(logits: Tensor, corpus: Corpus, teaching: Teaching) -> Tensor:
    """A teacher's logits as answers."""
    labels = torch.from_numpy(corpus.targets)
    return target_logits(logits).sigmoid().lerp(labels, own_label_shares(corpus, teaching))
