"""Augmented views of a post: WordNet synonyms, or words swapped at random."""

import logging
import os
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..language import is_english

log = logging.getLogger(__name__)

Synonyms = Mapping[str, Sequence[str]]
_EDIT_RATE = 0.1


def augment(text: str, synonyms: Synonyms, generator: random.Random) -> str:
    """Edits a tenth of the words, and at least one. WordNet is English; others get swaps."""
    words = text.split()
    edits = max(1, round(_EDIT_RATE * len(words)))
    replaceable = [index for index, word in enumerate(words) if word.lower() in synonyms]
    if replaceable and generator.random() < 0.5 and is_english(text):
        for index in generator.sample(replaceable, min(edits, len(replaceable))):
            words[index] = generator.choice(synonyms[words[index].lower()])
    elif len(words) > 1:
        for _ in range(edits):
            a, b = generator.sample(range(len(words)), 2)
            words[a], words[b] = words[b], words[a]
    return " ".join(words)


@cache
def wordnet_synonyms() -> Synonyms:
    """From WordNet 3's database files, found as its own tools find them."""
    folder = Path(os.environ.get("WNSEARCHDIR", "/usr/share/wordnet"))
    files = sorted(folder.glob("data.*"))
    if not files:
        log.warning(
            "No WordNet in %s, so views use word swaps alone. "
            "Install it (`apt install wordnet-base`) or set WNSEARCHDIR.",
            folder,
        )
    synonyms: dict[str, set[str]] = defaultdict(set)
    for path in files:
        for line in path.read_text(encoding="latin-1").splitlines():
            if not line.startswith(" "):  # the licence is indented
                words = _synset_words(line)
                for word in words - ENGLISH_STOP_WORDS:
                    synonyms[word] |= words - {word}
    return {word: sorted(others) for word, others in synonyms.items() if others and word.isalpha()}


def _synset_words(line: str) -> set[str]:
    """A line is: offset, file, part of speech, a hexadecimal count, then each word and an id."""
    fields = line.split()
    words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
    return {word.partition("(")[0].replace("_", " ").lower() for word in words}
