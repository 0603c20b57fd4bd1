"""Real posts to learn from. Their marks are mended, or the tagger learns the slips by heart."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from ...places.mentions import Mention
from ...places.tagger import Tagger
from ...places.tagger_input import KnownNames
from ...schemas.records import PlaceKind
from .examples import DEV_EVENTS, TEST_EVENTS, Example, MarkedPost
from .names import is_known

_WORD = re.compile(r"(?<![\w@/])\w+")
_LONGEST_NAME = 3  # words
_SELDOM, _MOSTLY = 0.1, 0.5  # of a name's uses are marked
_STREET_WORDS = "St|Street|Ave|Avenue|Rd|Road|Dr|Drive|Ln|Lane|Blvd|Ct|Pkwy|Hwy|Highway|Nagar"
_STREET = re.compile(
    rf"\b(?:\d+,? (?:[\w.]+ ){{1,3}}(?i:{_STREET_WORDS})|[A-Z]\w+ (?:{_STREET_WORDS}))\b"
)


class Text(NamedTuple):
    """An unlabelled post."""

    text: str
    language: str


class Lesson(NamedTuple):
    """A marked post, and the language to vary it in."""

    example: Example
    language: str


def labelled_lessons(posts: Sequence[MarkedPost]) -> list[Lesson]:
    """None is of a dev or a test event."""
    groups = defaultdict(list)
    for post in posts:
        if post.event not in DEV_EVENTS | TEST_EVENTS:
            groups[post.event, post.lang].append(_tidied(post))
    return [Lesson(e, lang) for (_, lang), own in groups.items() for e in consistent(own)]


def tagged_lessons(texts: Sequence[Text], tagger: Tagger, known: KnownNames) -> list[Lesson]:
    """The posts in which the tagger finds only known names and house addresses, or nothing."""
    groups = defaultdict(list)
    found = tagger.mentions([text for text, _ in texts])
    for (text, language), mentions in zip(texts, found, strict=True):
        groups[language].append(Example(text, mentions))

    def is_likely(words: str, kind: str) -> bool:
        return any(map(str.isdigit, words)) if kind == "address" else is_known(words, known)

    return [
        Lesson(example, language)
        for language, own in groups.items()
        for example in consistent(own)
        if all(is_likely(example.text[start:end], kind) for start, end, kind in example.mentions)
    ]


def _tidied(post: MarkedPost) -> Example:
    """Without spans within others or that end within a word, and without the storm's name."""
    storm = post.event.split("_")[1] if post.event.startswith("hurricane_") else None
    kept: list[Mention] = []
    for mention in post.example().mentions:
        overlaps = kept and mention.start < kept[-1].end
        following = post.text[mention.end : mention.end + 1]
        is_cut = following.isalpha() and not following.isupper()
        if not (overlaps or is_cut or post.text[mention.start : mention.end].lower() == storm):
            kept.append(mention)
    return Example(post.text, kept)


def consistent(examples: Sequence[Example]) -> list[Example]:
    """A name that is mostly marked is marked everywhere, and one that is seldom marked nowhere.

    A post that leaves another such name unmarked is left out. So is one that leaves a street
    unmarked, as most of IDRISI's do: it would teach the tagger to pass over addresses."""
    marks: list[tuple[str, PlaceKind]]
    marks = [(e.text[m.start : m.end], m.kind) for e in examples for m in e.mentions]
    marked = Counter(name for name, _ in marks)
    kinds: dict[str, PlaceKind] = {
        name: kind for (name, kind), _ in reversed(Counter(marks).most_common())
    }
    gaps = [[*_unmarked(example, marked)] for example in examples]
    unmarked = Counter(name for own in gaps for name, _ in own)
    shares = {name: count / (count + unmarked[name]) for name, count in marked.items()}
    mended = []
    for (text, mentions, _), own in zip(examples, gaps, strict=True):
        kept = [m for m in mentions if shares[text[m.start : m.end]] >= _SELDOM]
        added = [Mention(at, at + len(n), kinds[n]) for n, at in own if shares[n] >= _MOSTLY]
        example = Example(text, sorted(kept + added))
        if not (any(_SELDOM <= shares[n] < _MOSTLY for n, _ in own) or _lacks_a_street(example)):
            mended.append(example)
    return mended


def _lacks_a_street(example: Example) -> bool:
    return any(
        not any(m.start <= street.start() and street.end() <= m.end for m in example.mentions)
        for street in _STREET.finditer(example.text)
    )


def _unmarked(example: Example, names: Container[str]) -> Iterator[tuple[str, int]]:
    """The names that stand outside the example's mentions, and where each starts."""
    text, done = example.text, 0
    spans = [word.span() for word in _WORD.finditer(text)]
    for at, (start, _) in enumerate(spans):
        for _, end in reversed(spans[at : at + _LONGEST_NAME]):
            is_new = text[start:end] in names and start >= done
            if is_new and not any(m.start < end and start < m.end for m in example.mentions):
                yield text[start:end], start
                done = end
