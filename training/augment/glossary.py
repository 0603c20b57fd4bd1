"""Rough, word-for-word translations of posts, and runs of common words, in some forty languages.

A smaller network keeps only what it is shown, and the training posts are nearly all English.
Neither kind of text has to be good, since a teacher reads it afresh."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import accumulate
from random import Random

import regex
import wordfreq
from torch import Tensor
from torch.nn.functional import normalize

from ...models.text.preparation import prepare

_WORD = regex.compile(r"[\p{L}\p{M}]{2,}")
_UNSPACED = ("ja", "zh")
_CHOICES = 8  # for each word in each language, which takes in its inflected forms
_MIN_COUNT = 3
_MIN_SIMILARITY = 0.45
_ENGLISH_RUNS = 8  # for each run of common words in another language
_FLATTENING = 0.6  # the power of a word's frequency by which it is drawn


class Glossary:
    """Each language's common words, and which of them are nearest to the words of some texts."""

    def __init__(
        self,
        texts: Sequence[str],
        words_a_language: int,
        embed: Callable[[Sequence[str]], Tensor],
        seed: int,
    ) -> None:
        """`embed` must put a word and its translations close together."""
        self._random = Random(seed)
        counts = Counter(word for text in texts for word in _WORD.findall(prepare(text).lower()))
        used = [word for word, count in counts.items() if count >= _MIN_COUNT]
        self._languages = sorted(wordfreq.available_languages("small"))
        self._common: dict[str, tuple[list[str], list[float]]] = {}
        self._nearest: dict[str, dict[str, list[str]]] = {}
        vectors = embed(used)
        centre = vectors.mean(0)
        for language in self._languages:
            frequencies = wordfreq.get_frequency_dict(language, "small")
            words = list(frequencies)[:words_a_language]
            weights = accumulate(frequencies[word] ** _FLATTENING for word in words)
            self._common[language] = words, list(weights)
            similarity = normalize(vectors - centre) @ normalize(embed(words) - centre).T
            best, places = similarity.topk(min(_CHOICES, len(words)))
            close = (best >= _MIN_SIMILARITY).sum(1).tolist()
            self._nearest[language] = {
                word: [words[place] for place in own[:count]]
                for word, own, count in zip(used, places.tolist(), close, strict=True)
                if count
            }

    def translate(self, text: str) -> str:
        nearest, random = self._nearest[self._random.choice(self._languages)], self._random.random

        def other(word: regex.Match[str]) -> str:
            choices = nearest.get(word[0].lower())
            return choices[int(random() ** 2 * len(choices))] if choices else word[0]

        return _WORD.sub(other, text)

    def common_words(self) -> str:
        shares = [_ENGLISH_RUNS if language == "en" else 1 for language in self._languages]
        [language] = self._random.choices(self._languages, shares)
        words, weights = self._common[language]
        drawn = self._random.choices(words, cum_weights=weights, k=self._random.randint(1, 20))
        return ("" if language in _UNSPACED else " ").join(drawn)
