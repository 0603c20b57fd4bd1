"""Trains the place tagger, from nothing or from an earlier one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
import torch

from ...models.bundle.base import new_folder
from ...places.tagger import Tagger, shipped_speller
from ...support.errors import TriageError
from .examples import DEV_EVENTS, Agreement, Example, MarkedPost
from .export import read_networks, write_tagger
from .grammar import Style, read_styles
from .invent import Inventor
from .lessons import Lesson, Text, labelled_lessons, tagged_lessons
from .names import Names
from .network import ContextNetwork, WordNetwork, train_networks
from .supplement import read_supplement

# Of the examples. The rest are invented.
_LABELLED, _WRITTEN, _TAGGED = 0.3, 0.04, 0.2
_KEPT = 0.4  # of the earlier tagger's weights
_ORDINARY = 4  # uses of a word without a capital


@dataclass(frozen=True)
class Effort:
    """How much work goes into a tagger."""

    steps: int
    examples: int
    seed: int = 0


def train_tagger(
    marked: Sequence[MarkedPost],
    unlabelled: Sequence[Text],
    start: Path | None,
    out: Path,
    effort: Effort,
    say: Callable[[str], None],
) -> dict[str, float]:
    """Writes the tagger to `out`, and returns its F1 on the dev events of each language.

    The tagger in `start` gives the first weights, and marks the unlabelled posts."""
    if not (labelled := labelled_lessons(marked)):
        raise TriageError(
            "there are no marked posts to learn from, outside the dev and test events"
        )
    earlier = Tagger.load(start) if start else None
    random, generator = Random(effort.seed), np.random.default_rng(effort.seed)
    torch.manual_seed(effort.seed)
    with new_folder(out) as folder:
        styles = read_styles()
        names = Names.gather(styles, random)
        examples = _examples(labelled, unlabelled, earlier, styles, names, effort.examples, random)
        say(f"Made {len(examples):,} examples")
        word, context = read_networks(start) if start else (WordNetwork(), ContextNetwork())
        speller = shipped_speller(names.known)
        train_networks(word, context, examples, speller, effort.steps, generator)
        if start:
            _blend((word, context), read_networks(start))
        write_tagger(word, context, names.known, folder)
    return _f1(Tagger.load(out), [post for post in marked if post.event in DEV_EVENTS])


@torch.no_grad()
def _blend(networks: Sequence[torch.nn.Module], earlier: Sequence[torch.nn.Module]) -> None:
    """Weights between the two find fewer false places, and keep most of what was just learned."""
    for network, other in zip(networks, earlier, strict=True):
        for weights, old in zip(network.parameters(), other.parameters(), strict=True):
            weights.lerp_(old, _KEPT)


def _examples(
    labelled: list[Lesson],
    unlabelled: Sequence[Text],
    earlier: Tagger | None,
    styles: dict[str, Style],
    names: Names,
    count: int,
    random: Random,
) -> list[Example]:
    supplement = read_supplement(names.known)
    written = [Lesson(e, language) for language, own in supplement.items() for e in own.marked]
    others = [Text(text, language) for language, own in supplement.items() for text in own.others]
    texts = [*dict.fromkeys([*others, *unlabelled])]
    tagged = tagged_lessons(texts, earlier, names.known) if earlier else []
    fillers = defaultdict(list)
    for example, language in tagged:
        if not example.mentions:
            fillers[language].append(example.text)
    tagged += [Lesson(Example(t, []), lang) for lang, s in supplement.items() for t in s.placeless]
    pools = {}
    for name, style in styles.items():
        own = names.pools[name] | supplement[style.language].pools
        pools[name] = own | {
            "filler": own["filler"] + fillers[style.language][: len(own["filler"])]
        }
    ordinary = _ordinary_words(lesson.example for lesson in [*labelled, *tagged])
    inventor, examples = Inventor(styles, pools, random, ordinary), []
    for lessons, share in (labelled, _LABELLED), (written, _WRITTEN), (tagged, _TAGGED):
        examples += _repeated(lessons, round(share * count), inventor, random)
    return examples + [inventor.invented() for _ in range(count - len(examples))]


def _ordinary_words(examples: Iterable[Example]) -> set[str]:
    counts = Counter(word.strip(".,:;!?،") for e in examples for word in e.text.split())
    return {word for word, count in counts.items() if count >= _ORDINARY and word == word.lower()}


def _repeated(
    lessons: list[Lesson], count: int, inventor: Inventor, random: Random
) -> list[Example]:
    """`count` of them, most of them varied. Posts of rarer languages, and posts that name a place,
    come up more often."""
    sizes = Counter(language for _, language in lessons)
    weights = [sizes[language] ** -0.3 * (1 + bool(e.mentions)) for e, language in lessons]
    chosen = random.choices(lessons, weights, k=count) if lessons else []
    return [e if random.random() < 0.25 else inventor.varied(e, language) for e, language in chosen]


def _f1(tagger: Tagger, posts: Sequence[MarkedPost]) -> dict[str, float]:
    by_language = defaultdict(list)
    for post in posts:
        by_language[post.lang].append(post.example())
    return {
        language: round(Agreement.of(tagger.mentions([e.text for e in own]), own).f1, 3)
        for language, own in by_language.items()
    }
