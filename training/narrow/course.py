"""What a narrow network reads, batch by batch, and what its teachers say of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor

from ..augment.glossary import Glossary
from ..augment.word_swap import WordSwapper
from ..base_model.examples import CHANGED_BY_DRESSING, Examples
from ..base_model.student import Student
from ..data.corpus import Rows
from ..nn.network import Network
from ..recipes.fields import CoursePlan
from ..workspace import Step
from .teachers import Lesson, lesson

_NO_POST = -1
_SPLICED_SHARE, _CROPPED_SHARE = 0.25, 0.12


@dataclass(frozen=True)
class Course:
    """Varied posts, their rough translations and runs of common words, all with noise added."""

    plan: CoursePlan
    teachers: Sequence[Network]
    examples: Examples
    sources: Tensor  # the corpus's row that each example is a variant of, if any
    plain_logits: Tensor  # the teachers', for each row as it was written
    swapper: WordSwapper

    @classmethod
    def of(
        cls,
        plan: CoursePlan,
        teachers: Sequence[Network],
        examples: Examples,
        sources: Tensor,
        reader: Student,
        step: Step,
    ) -> "Course":
        start = reader.start
        logits = start.outputs(lambda *batch: lesson(teachers, *batch).logits, reader.rows)
        swapper = WordSwapper(start.network.trunk.words, examples.tokens, start.markers, step)
        return cls(plan, teachers, examples, sources.to(logits.device), logits, swapper)

    def teach(self, batch: Rows) -> tuple[Tensor, Lesson]:
        """The batch's tokens, which differ at each reading, and their lesson."""
        clean, mask = self.examples.batch(batch)
        tokens = _spliced(self.swapper.swap(clean, self.plan.word_swap_rate))
        is_whole = (tokens == clean).all(1) & ((sources := self.sources[batch]) != _NO_POST)
        if torch.rand(()) < _CROPPED_SHARE:  # as the pieces of a long post are
            tokens, is_whole = _cropped(tokens), torch.zeros_like(is_whole)
        taught = lesson(self.teachers, tokens, mask[:, : tokens.shape[1]])

        # A post means the same however it is dressed, so its plain form has a say.
        shares = (is_whole * self.plan.plain_share)[:, None].repeat(1, taught.logits.shape[1])
        shares[:, CHANGED_BY_DRESSING] = 0
        logits = taught.logits.lerp(self.plain_logits[sources], shares)
        return tokens, taught._replace(logits=logits)

    def sample(self, count: int = 4000) -> Lesson:
        rows = np.random.default_rng(0).integers(len(self.sources), size=count)
        return lesson(self.teachers[:1], *self.examples.batch(rows))


def write_examples(
    plan: CoursePlan, reader: Student, glossary: Glossary, irrelevant: Sequence[float]
) -> tuple[Examples, Tensor]:
    """With their sources. `reader` says which posts are read, how often, and how they vary."""
    readings, random = reader.reading_list(), Random(reader.seed)
    posts = [(text, irrelevant[row] < 0.5) for row, text in readings]
    translated = random.choices(posts, k=round(plan.translations * len(readings)))
    posts += [(glossary.translate(text), is_emergency) for text, is_emergency in translated]
    runs = round(plan.common_words * len(readings))
    posts += [(glossary.common_words(), False) for _ in range(runs)]
    sources = [row for row, _ in readings] + [_NO_POST] * (len(posts) - len(readings))
    return Examples.of(posts, reader.variants(irrelevant), reader.start), torch.tensor(sources)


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
