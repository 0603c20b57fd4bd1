"""Trains the place tagger: a teacher first, if it is given time, and then the tagger itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoModel

from ...models.bundle.base import new_folder
from ...places.mentions import Mention
from ...places.tagger import Tagger, shipped_speller
from ...support.errors import TriageError
from .examples import DEV_EVENTS, TEST_EVENTS, Agreement, Example, MarkedPost
from .export import write_tagger
from .grammar import read_styles
from .invent import Inventor
from .names import Names
from .network import train_networks
from .supplement import read_supplement
from .teacher import Teacher

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Text(NamedTuple):
    """An unlabelled post."""

    text: str
    language: str


@dataclass(frozen=True)
class Effort:
    """How much work goes into a tagger."""

    teacher_seconds: float
    tagger_seconds: float
    invented_posts: int
    seed: int = 0


def train_tagger(
    marked: Sequence[MarkedPost],
    unlabelled: Sequence[Text],
    out: Path,
    effort: Effort,
    say: Callable[[str], None],
) -> dict[str, float]:
    """Writes the tagger to `out`, and returns its F1 on the dev events of each language."""
    random, generator = Random(effort.seed), np.random.default_rng(effort.seed)
    torch.manual_seed(effort.seed)
    lessons = [(p.lesson(), p.lang) for p in marked if p.event not in DEV_EVENTS | TEST_EVENTS]
    if not lessons:
        raise TriageError(
            "there are no marked posts to learn from, outside the dev and test events"
        )
    dev = [post for post in marked if post.event in DEV_EVENTS]
    with new_folder(out) as folder:
        styles = read_styles()
        names = Names.gather(styles, random)
        speller, supplement = shipped_speller(names.known), read_supplement(names.known)
        pools = {
            name: names.pools[name] | supplement[s.language].pools for name, s in styles.items()
        }
        inventor, count = Inventor(styles, pools, random), effort.invented_posts
        written = [(e, language) for language, own in supplement.items() for e in own.marked]
        examples = [inventor.invented() for _ in range(count)]
        examples += _repeated(lessons, count * 2 // 3, inventor, random)
        examples += _repeated(written, count // 5, inventor, random)
        examples += [Example(text, []) for own in supplement.values() for text in own.placeless]
        say(f"{len(examples):,} examples")
        if effort.teacher_seconds:
            teacher = Teacher(_load_encoder(), speller)
            steps = teacher.learn(examples, effort.teacher_seconds, generator)
            found = [example.mentions for example, _ in teacher.mark([post.text for post in dev])]
            say(f"The teacher took {steps:,} steps. Its F1 on dev: {_f1(found, dev)}")
            others = [Text(text, lang) for lang, own in supplement.items() for text in own.others]
            texts = [*dict.fromkeys([*others, *unlabelled])]
            marks = zip(teacher.mark([text for text, _ in texts]), texts, strict=True)
            taught = [(example, text.language) for (example, sure), text in marks if sure]
            examples += [example for example, _ in taught]
            examples += _repeated(taught, count * 3 // 4, inventor, random)
        word, context, steps = train_networks(examples, speller, effort.tagger_seconds, generator)
        say(f"The tagger took {steps:,} steps")
        write_tagger(word, context, names.known, folder)
    return _f1(Tagger.load(out).mentions([post.text for post in dev]), dev)


def _load_encoder() -> torch.nn.Module:
    try:
        return AutoModel.from_pretrained(ENCODER, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise TriageError(f"can't load the encoder {ENCODER}: {error}") from error


def _repeated(
    examples: list[tuple[Example, str]], count: int, inventor: Inventor, random: Random
) -> list[Example]:
    """`count` of them, most of them varied. Posts of rarer languages, and posts that name a place,
    come up more often."""
    sizes = Counter(language for _, language in examples)
    weights = [sizes[language] ** -0.4 * (1 + bool(e.mentions)) for e, language in examples]
    chosen = random.choices(examples, weights, k=count) if examples else []
    return [e if random.random() < 0.4 else inventor.varied(e, language) for e, language in chosen]


def _f1(found: Sequence[Sequence[Mention]], posts: Sequence[MarkedPost]) -> dict[str, float]:
    by_language = defaultdict(list)
    for own, post in zip(found, posts, strict=True):
        by_language[post.lang].append((own, post.example()))
    return {
        language: round(Agreement.of(*zip(*pairs, strict=True)).f1, 3)
        for language, pairs in by_language.items()
    }
