"""What a pruned network reads, batch by batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from ...schemas.ontology import IRRELEVANT
from ...support.errors import TriageError
from ..augment.glossary import Glossary
from ..augment.word_swap import WordSwapper
from ..base_model.examples import CHANGED_BY_DRESSING, Examples
from ..base_model.fine_tune import StartingPoint
from ..base_model.student import Student, own_label_shares
from ..data.corpus import ABOVE_LOW, FIRST_NEED, Corpus, Rows
from ..recipes.fields import CoursePlan, Schedule
from ..workspace import Step

_SPLICED_SHARE, _CROPPED_SHARE = 0.12, 0.08


@dataclass(frozen=True)
class Course:
    """Varied posts, their rough translations and runs of common words, all with noise added."""

    plan: CoursePlan
    examples: Examples
    labels: Tensor  # of each example's post
    label_weights: Tensor
    swapper: WordSwapper

    @classmethod
    def write(
        cls, plan: CoursePlan, start: StartingPoint, corpus: Corpus, seed: int, step: Step
    ) -> "Course":
        reader = Student(start, corpus, plan, Schedule(epochs=plan.variants, rate=1), seed)
        readings, random = reader.reading_list(), Random(seed)
        if not readings:
            raise TriageError("course.variants and the shares leave no post to read")
        irrelevant = (corpus.targets * corpus.known)[:, IRRELEVANT].tolist()
        posts = [(text, not irrelevant[row]) for row, text in readings]
        glossary = Glossary(
            [text for text, _ in posts], plan.words_a_language, partial(_embed, start), seed
        )
        translated = random.choices(posts, k=round(plan.translations * len(readings)))
        posts += [(glossary.translate(text), is_emergency) for text, is_emergency in translated]
        runs = round(plan.common_words * len(readings))
        posts += [(glossary.common_words(), False) for _ in range(runs)]
        examples = Examples.of(posts, reader.variants(irrelevant), start)

        rows, device = [row for row, _ in readings], start.network.device
        labels, weights = torch.zeros(2, len(posts), corpus.targets.shape[1], device=device)
        labels[: len(rows)] = torch.from_numpy(corpus.targets[rows])
        weights[: len(rows)] = own_label_shares(corpus, plan)[rows]
        weights[len(posts) - runs :, ABOVE_LOW:FIRST_NEED] = plan.own_label_weight  # no alerts
        weights[:, CHANGED_BY_DRESSING] *= ~examples.is_dressed[:, None]
        swapper = WordSwapper(start.network.trunk.words, examples.tokens, start.markers, step)
        return cls(plan, examples, labels, weights, swapper)

    def batch(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The tokens of examples of one length, and how much each of their labels still counts."""
        swapped = self.swapper.swap(self.examples.batch(rows)[0], self.plan.word_swap_rate)
        tokens = _spliced(swapped)
        weights = self.label_weights[rows] * (tokens == swapped).all(1, keepdim=True)
        if torch.rand(()) < _CROPPED_SHARE:  # as the pieces of a long post are
            return _cropped(tokens), 0 * weights
        return tokens, weights


def _embed(start: StartingPoint, words: Sequence[str]) -> Tensor:
    """The mean of each word's tokens in the word table."""
    table, own = start.network.trunk.words, [w[1:-1] for w in start.windows.of_words(words)]
    tokens = torch.tensor([token for window in own for token in window], device=table.device)
    starts = torch.tensor(np.cumsum([0, *map(len, own[:-1])]), device=table.device)
    return embedding_bag(tokens, table, starts)


def _spliced(tokens: Tensor) -> Tensor:
    """Some rows take a run of words from their neighbour."""
    count, length = tokens.shape
    draws = torch.rand(3, count, 1, device=tokens.device)
    ends, places = draws[1:] * length, torch.arange(length, device=tokens.device)
    inside = (places > ends.amin(0)) & (places < ends.amax(0)) & (draws[0] < _SPLICED_SHARE)
    return torch.where(inside, tokens.roll(1, 0), tokens)


def _cropped(tokens: Tensor) -> Tensor:
    """The same run of each row's words, between the encoder's two markers."""
    words = tokens[:, 1:-1]
    first, last = sorted(torch.randint(words.shape[1] + 1, [2]).tolist())
    return torch.cat([tokens[:, :1], words[:, first : last + 1], tokens[:, -1:]], dim=1)
