"""Scoring repeated text once. In a disaster most posts are retweets and copies."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from cachetools import LRUCache

from ..support.text import retweeted
from .readings import EventModel, Model, Window
from .scores import Score

Key = tuple[str, bytes]  # a model's id and a digest: the cache of scores holds no post's text

_WAITING_TOKENS = 150_000  # some 4,000 tweets, in 7 MB


class Unscored(NamedTuple):
    """A text that is ready to be read."""

    key: Key
    windows: list[Window]
    urgency: float | None = None  # once it has passed the screen


class ScoreCache:
    """Posts that differ only in what the model never sees, such as links and handles, are repeats.
    A long post's sentences are cut from its raw text, so only an exact copy repeats it."""

    def __init__(self, size: int, model: Model) -> None:
        self._model = model
        self._entries: LRUCache[Key, Score] = LRUCache(size)
        self._waiting: LRUCache[Key, Unscored] = LRUCache(_WAITING_TOKENS, _tokens)
        # From a short text's digest to its key's, so that a copy or a retweet is not even prepared.
        self._digests: LRUCache[bytes, bytes] = LRUCache(size)

    def find(self, texts: Sequence[str], models: Sequence[EventModel]) -> list[Score | Unscored]:
        return [self._find(text, model.id) for text, model in zip(texts, models, strict=True)]

    def keep(self, key: Key, score: Score) -> None:
        self._entries[key] = score
        self._waiting.pop(key, None)

    def keep_waiting(self, text: Unscored) -> None:
        self._waiting[text.key] = text

    def _find(self, text: str, model: str) -> Score | Unscored:
        short = _digest(retweeted(text), b"short")
        if (digest := self._digests.get(short)) and (found := self._get((model, digest))):
            return found
        if found := self._get(as_long := (model, _digest(text, b"long"))):
            return found
        prepared = self._model.prepare(text)
        digest = _digest(prepared, b"prepared")
        if not (found := self._get((model, digest))):
            if len(windows := self._model.split(text, prepared)) > 1:
                return Unscored(as_long, windows)
            found = Unscored((model, digest), windows)
        self._digests[short] = digest
        return found

    def _get(self, key: Key) -> Score | Unscored | None:
        return self._entries.get(key) or self._waiting.get(key)


def _tokens(text: Unscored) -> int:
    return min(sum(map(len, text.windows)) + 10, _WAITING_TOKENS)


def _digest(text: str, form: bytes) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16, person=form).digest()
