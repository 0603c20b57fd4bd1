"""Trains the place tagger: a teacher first, if it is given time, and then the tagger itself."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
import regex
import torch
from msgspec import Struct
from transformers import AutoModel

from ...models.bundle.base import new_folder
from ...places.mentions import Mention
from ...places.tagger import Tagger, shipped_speller
from ...places.tagger_input import KnownNames, fold, split_words, word_key
from ...support.errors import TriageError
from ..data.research import read_rows
from .examples import DEV_EVENTS, TEST_EVENTS, Agreement, Example, MarkedPost
from .export import write_tagger
from .grammar import read_styles
from .invent import Inventor
from .names import Names, Pools
from .network import train_networks
from .teacher import Teacher

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SUPPLEMENT = Path(__file__).parent.parent / "supplement"
_MAY_NAME_A_PLACE = regex.compile(r"#|[^.!?] \p{Lu}\p{Ll}")
_LARGE_TOWN = 4  # a rank of the known names
_WORD = regex.compile(r"\b\p{L}[\p{L}\p{M}]{3,11}\b")


class Text(NamedTuple):
    """An unlabelled post."""

    text: str
    language: str


class _Written(Struct, frozen=True):
    """A post of the supplement."""

    text: str
    types: list[str]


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
        styles, supplement = read_styles(), _read_supplement()
        names = Names.gather(styles, random)
        speller = shipped_speller(names.known)
        own = {language: _pools(posts, names.known) for language, posts in supplement.items()}
        pools = {name: names.pools[name] | own[style.language] for name, style in styles.items()}
        inventor = Inventor(styles, pools, random)
        examples = [inventor.invented() for _ in range(effort.invented_posts)]
        examples += _repeated(lessons, effort.invented_posts // 2, inventor, random)
        say(f"{len(examples):,} examples")
        if effort.teacher_seconds:
            teacher = Teacher(_load_encoder(), speller)
            steps = teacher.learn(examples, effort.teacher_seconds, generator)
            found = [example.mentions for example, _ in teacher.mark([post.text for post in dev])]
            say(f"The teacher took {steps:,} steps. Its F1 on dev: {_f1(found, dev)}")
            written = [Text(p.text, lang) for lang, posts in supplement.items() for p in posts]
            texts = [*dict.fromkeys([*written, *unlabelled])]
            marks = zip(teacher.mark([text for text, _ in texts]), texts, strict=True)
            taught = [(example, text.language) for (example, sure), text in marks if sure]
            examples += [example for example, _ in taught]
            examples += _repeated(taught, effort.invented_posts * 3 // 4, inventor, random)
        word, context, steps = train_networks(examples, speller, effort.tagger_seconds, generator)
        say(f"The tagger took {steps:,} steps")
        write_tagger(word, context, names.known, folder)
    return _f1(Tagger.load(out).mentions([post.text for post in dev]), dev)


def _load_encoder() -> torch.nn.Module:
    try:
        return AutoModel.from_pretrained(ENCODER, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise TriageError(f"can't load the encoder {ENCODER}: {error}") from error


def _read_supplement() -> dict[str, list[_Written]]:
    return {path.stem: read_rows(path, _Written) for path in sorted(_SUPPLEMENT.glob("*.jsonl"))}


def _pools(posts: list[_Written], known: KnownNames) -> Pools:
    """Posts that most likely name no place, to put addresses among, and words to name streets."""

    def names_no_place(post: _Written) -> bool:
        if "Location" in post.types or _MAY_NAME_A_PLACE.search(post.text):
            return False
        keys = np.array([word_key(fold(word)) for word in split_words(post.text)[0]], np.uint32)
        return known.ranks(keys).max() < _LARGE_TOWN

    fillers = [post.text for post in posts if names_no_place(post)]
    counts = Counter(word.capitalize() for post in posts for word in _WORD.findall(post.text))
    return {"filler": fillers, "word": [word for word, count in counts.items() if count < 8]}


def _repeated(
    examples: list[tuple[Example, str]], count: int, inventor: Inventor, random: Random
) -> list[Example]:
    """`count` of them, most of them varied. Posts of rarer languages, and posts that name a place,
    come up more often."""
    sizes = Counter(language for _, language in examples)
    weights = [sizes[language] ** -0.4 * (1 + bool(e.mentions)) for e, language in examples]
    chosen = random.choices(examples, weights, k=count) if examples else []
    return [e if random.random() < 0.3 else inventor.varied(e, language) for e, language in chosen]


def _f1(found: Sequence[Sequence[Mention]], posts: Sequence[MarkedPost]) -> dict[str, float]:
    by_language = defaultdict(list)
    for own, post in zip(found, posts, strict=True):
        by_language[post.lang].append((own, post.example()))
    return {
        language: round(Agreement.of(*zip(*pairs, strict=True)).f1, 3)
        for language, pairs in by_language.items()
    }
