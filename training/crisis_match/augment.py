"""Augmented views of a post: WordNet synonyms, or words swapped at random."""

import logging
import random
from functools import cache, lru_cache

from ..augment.edits import replace_synonyms, swap_words, with_synonyms
from ..augment.wordnet import HOW_TO_INSTALL, Synonyms, read_synonyms
from ..data.language import is_english

log = logging.getLogger(__name__)
_EDIT_RATE = 0.1
_is_english = lru_cache(maxsize=20_000)(is_english)  # a post is edited many times


def augment(text: str, synonyms: Synonyms, generator: random.Random) -> str:
    """Edits a tenth of the words, and at least one. WordNet is English; others get swaps."""
    words = text.split()
    replace = with_synonyms(words, synonyms) and generator.random() < 0.5 and _is_english(text)
    edit = replace_synonyms if replace else swap_words
    edit(words, max(1, round(_EDIT_RATE * len(words))), synonyms, generator)
    return " ".join(words)


@cache
def wordnet_synonyms() -> Synonyms:
    if not (synonyms := read_synonyms()):
        log.warning("No WordNet, so views use word swaps alone; %s", HOW_TO_INSTALL)
    return synonyms
