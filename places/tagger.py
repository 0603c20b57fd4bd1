"""Finds the places and street addresses that posts name, in any language."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from ..models.bundle.base import DEFAULT_BUNDLE, TOKENIZER, WORDS
from ..models.onnx.runtime import Floats, Session, open_session
from ..models.onnx.words import Words
from ..models.text.windows import load_tokenizer
from ..schemas.records import PlaceKind
from ..support.errors import TriageError
from .mentions import Mention
from .tagger_input import TOKEN_WIDTH, Indices, KnownNames, Layout, Shape, Speller, neighbours

DEFAULT_WEIGHTS = Path(__file__).parent / "tagger_weights"
WORD_NETWORK, CONTEXT_NETWORK, KNOWN_NAMES = "word.onnx", "context.onnx", "known.npy"
FORMAT_VERSION = 1  # of the three files and of what tagger_input.py gives them

KINDS: tuple[PlaceKind, ...] = ("address", "site", "town", "region", "country")  # as the logits are
DISTANCES = (1, 2, 4)  # between the words that a convolution joins
# A word's logits: it is in a mention, it begins one, it is a town within a longer hashtag, and
# then one for each kind.
INSIDE, BEGINS, TAGGED_TOWN, FIRST_KIND = range(4)

_LEAST_LOGIT = 0.5  # of a word in a mention; the best on the dev events
_BATCH_POSTS = 64
_NEW_WORDS_AT_ONCE = 256  # more would fall out of the CPU's cache
_REMEMBERED_WORDS = 50_000  # about 13 MB


def shipped_speller(known: KnownNames) -> Speller:
    """The tagger reads with the shipped tokenizer and word table, whichever bundle scores."""
    table = Words.shared(DEFAULT_BUNDLE / WORDS, TOKEN_WIDTH)
    return Speller(load_tokenizer(DEFAULT_BUNDLE / TOKENIZER), table, known)


class Tagger:
    """Two small networks: one turns a word into a vector, the other reads it among its neighbours.

    Both compute in integers with fixed scales, so a post's result is the same in any batch."""

    def __init__(self, speller: Speller, word: Session, context: Session) -> None:
        self._speller = speller
        self._word = word
        self._context = context
        width = context.get_inputs()[0].shape[1]
        self._record = np.dtype([("vector", np.uint8, width), ("key", "<u4"), ("shape", "<u4")])
        self._remembered: dict[str, bytes] = {}

    @classmethod
    def load(cls, folder: Path = DEFAULT_WEIGHTS) -> "Tagger":
        for name in (WORD_NETWORK, CONTEXT_NETWORK, KNOWN_NAMES):
            if not (folder / name).is_file():
                raise TriageError(f"{folder} is not a place tagger: it has no {name}")
        word, context = open_session(folder / WORD_NETWORK), open_session(folder / CONTEXT_NETWORK)
        if (version := context.get_modelmeta().version) != FORMAT_VERSION:
            raise TriageError(
                f"{folder} has format {version}, and this release reads {FORMAT_VERSION}; "
                "run `train-tagger` again"
            )
        return cls(shipped_speller(KnownNames(np.load(folder / KNOWN_NAMES))), word, context)

    def mentions(self, texts: Sequence[str]) -> list[list[Mention]]:
        """Each text's mentions, in order and without overlaps."""
        found: list[list[Mention]] = []
        for start in range(0, len(texts), _BATCH_POSTS):
            found += self._tag(texts[start : start + _BATCH_POSTS])
        return found

    def _tag(self, texts: Sequence[str]) -> list[list[Mention]]:
        layout = Layout.of(texts)
        if not layout.words:
            return [[] for _ in texts]
        records = self._records(layout.words)
        shapes = records["shape"]
        inputs = {
            "vectors": np.ascontiguousarray(records["vector"]),
            "settings": layout.settings(shapes, records["key"], self._speller.known),
            **{f"neighbours_{d}": neighbours(layout.posts, d) for d in DISTANCES},
        }
        logits = cast(Floats, self._context.run(None, inputs)[0])[:-1]
        tags = _lower_case_hashtags(logits, layout, shapes)
        logits[tags[self._speller.known.ranks(records["key"][tags]) == 0], :FIRST_KIND] = -np.inf
        return decode(logits, layout, shapes, len(texts))

    def _records(self, words: list[str]) -> NDArray[np.void]:
        if len(self._remembered) > _REMEMBERED_WORDS:
            self._remembered = {}  # a new one, since another thread may be reading the old
        remembered = self._remembered
        new = [*set(words).difference(remembered)]
        for start in range(0, len(new), _NEW_WORDS_AT_ONCE):
            some = new[start : start + _NEW_WORDS_AT_ONCE]
            remembered.update(zip(some, self._new_records(some), strict=True))
        return np.frombuffer(b"".join(map(remembered.__getitem__, words)), self._record)

    def _new_records(self, words: list[str]) -> list[bytes]:
        inputs = self._speller.spell(words)._asdict()
        records = np.empty(len(words), self._record)
        records["key"], records["shape"] = inputs.pop("keys"), inputs["shapes"]
        records["vector"] = self._word.run(None, inputs)[0]
        return records.view(f"V{records.itemsize}").tolist()


def _lower_case_hashtags(logits: Floats, layout: Layout, shapes: Indices) -> Indices:
    """The rows of those that are one word. Unless such a tag is a known name, it is most likely
    the event's own, as #nswfires is, and would give all its posts a false town."""
    is_tag = (shapes == Shape.LOWER) & layout.glued & (np.roll(shapes, 1) == Shape.HASH)
    goes_on = np.roll(layout.glued & (logits[:, INSIDE] > _LEAST_LOGIT), -1)
    return np.flatnonzero(is_tag & ~goes_on)


def decode(logits: Floats, layout: Layout, shapes: Indices, posts: int) -> list[list[Mention]]:
    """A longer hashtag such as #HoustonFlood mostly names the event, not where the post is. So its
    town counts only in a post that names no other place than an address or a site."""
    inside, in_hashtag = logits[:, INSIDE] > _LEAST_LOGIT, layout.in_hashtag(shapes)
    cased = shapes <= Shape.CAPITALS
    glued_together = np.cumsum(~(cased & np.roll(cased, 1) & layout.glued))
    inside &= ~in_hashtag | (np.bincount(glued_together, ~inside) == 0)[glued_together]
    found = _mentions(inside, logits, layout, shapes, posts)
    tagged = (logits[:, TAGGED_TOWN] > 0) & in_hashtag & ~inside
    if tagged.any():
        for own, towns in zip(found, _mentions(tagged, logits, layout, shapes, posts), strict=True):
            if towns and all(m.kind in ("address", "site") for m in own):
                own.append(towns[0]._replace(kind="town"))
                own.sort()
    return found


def _mentions(
    inside: NDArray[np.bool_], logits: Floats, layout: Layout, shapes: Indices, posts: int
) -> list[list[Mention]]:
    found: list[list[Mention]] = [[] for _ in range(posts)]
    if not len(rows := np.flatnonzero(inside)):
        return found
    begins = logits[rows, BEGINS] > 0
    begins[0] = True
    begins[1:] |= (np.diff(rows) > 1) | (np.diff(layout.posts[rows]) > 0)
    groups = np.flatnonzero(begins)
    kinds = np.add.reduceat(logits[rows, FIRST_KIND:], groups).argmax(axis=1)
    # A mention has letters. It starts with no symbol, and ends with none but the dot of "St."
    own, beyond = shapes[rows], len(shapes)
    lettered = np.logical_or.reduceat(own < Shape.NUMBER, groups)
    firsts = np.minimum.reduceat(np.where(own <= Shape.NUMBER, rows, beyond), groups)[lettered]
    lasts = np.maximum.reduceat(np.where(own <= Shape.NUMBER, rows, 0), groups)[lettered]
    following = np.minimum(lasts + 1, beyond - 1)
    dots = np.array([layout.words[row] == "." for row in following.tolist()], bool)
    lasts = np.where(dots & inside[following] & layout.glued[following], following, lasts)
    columns = layout.posts[firsts], layout.starts[firsts], layout.ends[lasts], kinds[lettered]
    for post, start, end, kind in zip(*(column.tolist() for column in columns), strict=True):
        found[post].append(Mention(start, end, KINDS[kind]))
    return found
