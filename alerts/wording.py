"""When two posts say the same thing.

A wrong merge hides a victim, and no model can promise which words are places. So two posts are
near-copies only if every word and number agrees, but for a short list that can't be either."""

import hashlib
import unicodedata
from collections import Counter
from dataclasses import dataclass
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property, lru_cache

import regex

from ..schemas.deleted import original_key
from ..schemas.edits import plain_name
from ..schemas.learning import Suggestion
from ..schemas.records import LabelledPost, Location, Post, ScoredPost
from ..schemas.stories import Fingerprint
from ..support.text import RETWEET, unescape

Written = Post | ScoredPost | LabelledPost | Suggestion

_CREDIT = regex.compile(r"(?:\b(?:via|cc|h/t):? ?(?:@\w+[ ,]*)+)", regex.IGNORECASE)
_LINK = regex.compile(r"https?://[!-~]*", regex.IGNORECASE)
_SHORTENER = regex.compile(r"https?://(?:t\.co|bit\.ly|ow\.ly|fb\.me|dlvr\.it|buff\.ly)/")
_CUT_LINK = regex.compile(r"\b(?:h|ht|htt|http\S*) ?(?:…|\.\.\.)$")
_WORD = regex.compile(r"(?<!\w)-(?=\d)|\d+(?:[.,:/-]\d+)+|[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")
_HANDLE = regex.compile(r"(?!\d+$)\w+", regex.ASCII)
_FILLER = frozenset(
    "rt retweet please pls plz plse urgent urgente breaking".split()  # noqa: SIM905
)
_FIRST_PERSON = regex.compile(
    r"[我私僕]|\b(?:i|im|me|my|we|our|ours|yo|mi|mis|nuestr[oa]s?|estoy|estamos|meus?|minhas?"
    r"|noss[oa]s?|je|nous|mon|ma|mes|notre|nos|mi[oa]|nostr[oaie]|siamo|ich|wir|mein\w*|unser\w*"
    r"|mwen|nou|benim|bizim?|saya|kami|ako|namin|мы|я|наш\w*|мой|моя|نحن|أنا|انا"
    r"|हम|हमार[ाेी]|मेर[ाेी])\b"
)
_FIRST_HAND = frozenset(
    {"SearchAndRescue", "GoodsServices", "InformationWanted", "FirstPartyObservation"}
    | {"rescue", "medical", "missing_person"}
)
_SHORT = 60  # characters; two people may well write so little alike, each of their own street
_CUT_AT = 135  # retweets were cut to 140 characters; in a shorter one, dots are the writer's own
_CUT_LENGTHS = range(40, 141)  # of the words that a cut retweet has left
_SAME_SPOT_DEGREES = 0.0002


def digest(*parts: object, length: int = 16) -> str:
    return hashlib.sha256("\n".join(map(str, parts)).encode()).hexdigest()[:length]


@dataclass(frozen=True)
class Wording:
    """What a text says, less all that copying it may change."""

    body: str  # the text after any `RT @name:`
    words: str
    links: tuple[str, ...]
    retweeted: str | None  # who first wrote it
    is_cut: bool  # a retweet that lost its ending, so `words` are only a beginning

    @classmethod
    def of(cls, post: Written) -> "Wording":
        return _wording(post.text)

    @cached_property
    def lead(self) -> str:
        return digest(self.words[: _CUT_LENGTHS.start])

    @cached_property
    def is_first_person(self) -> bool:
        return bool(_FIRST_PERSON.search(self.words))

    def begins(self, other: "Wording") -> bool:
        return self.is_cut and other.words.startswith(self.words)


@lru_cache(2048)  # folding asks about each post several times
def _wording(whole: str) -> Wording:
    body = unicodedata.normalize("NFC", unescape(whole))
    if retweet := RETWEET.match(body):
        body = body[retweet.end() :]
    is_cut = bool(retweet) and len(whole) >= _CUT_AT and body.endswith(("…", "..."))
    text = body[:-80] + _CUT_LINK.sub("", body[-80:]) if is_cut else body
    bare = unicodedata.normalize("NFKC", _CREDIT.sub(" ", _LINK.sub(" ", text))).casefold()
    words = [word for word in _WORD.findall(bare) if word not in _FILLER]
    if is_cut and words and any(word.startswith(words[-1]) for word in (*_FILLER, "via")):
        words.pop()  # the original's words leave it out
    links = tuple(_LINK.findall(text))
    return Wording(body, " ".join(words), links, retweet and retweet[1].casefold(), is_cut)


def is_retweet(post: Post | ScoredPost) -> bool:
    return bool(post.retweet_of or Wording.of(post).retweeted)


def origin(post: Post | ScoredPost) -> str | None:
    """Who first wrote it."""
    return Wording.of(post).retweeted or (None if post.retweet_of else plain_name(post.author))


def handle(post: Post | ScoredPost) -> str | None:
    """A hash of the name that retweets give. An author's number or full name is not that."""
    name = origin(post)
    return digest(name) if name and (is_retweet(post) or _HANDLE.fullmatch(name)) else None


def is_first_hand(post: ScoredPost) -> bool:
    """A plea, a question, or a report of what the writer sees."""
    is_typed_so = not _FIRST_HAND.isdisjoint([*post.types, *post.needs])
    return is_typed_so or Wording.of(post).is_first_person


def are_apart(here: Location | None, there: Location | None) -> bool:
    if not (here and there):
        return False
    return max(abs(here.lat - there.lat), abs(here.lon - there.lon)) > _SAME_SPOT_DEGREES


def say_the_same(one: ScoredPost, other: ScoredPost) -> bool:
    ours, theirs = Wording.of(one), Wording.of(other)
    if not (ours.words and theirs.words):
        return False
    # Each copy of a headline gets a short link of its own. But in a first-hand or a brief report,
    # the link may be a pin on a map, or the photograph that says which building it is.
    is_brief = len(ours.words) < _SHORT and bool(ours.links and theirs.links)
    every_link = is_brief or is_first_hand(one) or is_first_hand(other)
    a, b = ([x for x in w.links if every_link or not _SHORTENER.match(x)] for w in (ours, theirs))
    if ours.words == theirs.words and a == b:
        return True
    return (ours.begins(theirs) and a == b[: len(a)]) or (theirs.begins(ours) and b == a[: len(b)])


def may_be_one_report(one: ScoredPost, other: ScoredPost) -> bool:
    """For posts that say the same: false if they could still be about different people."""
    ours, theirs = Wording.of(one), Wording.of(other)
    is_either_a_retweet = is_retweet(one) or is_retweet(other)
    originals = [original_key(p) if is_retweet(p) else p.key for p in (one, other)]
    if is_either_a_retweet and all(originals) and originals[0] == originals[1]:
        return True
    # Two people may well both write "Our building just collapsed", and a retweet may have lost
    # just the address. So these join only what comes from the same writer.
    is_strict = ours.is_cut or theirs.is_cut or is_first_hand(one) or is_first_hand(other)
    if not (origin(one) and origin(other)):
        return not is_strict or not all(originals)
    is_brief = len(ours.words) < _SHORT and not is_either_a_retweet
    return origin(one) == origin(other) or not (is_strict or is_brief)


def nearly_the_same(one: Written, other: Written) -> bool:
    """One has all the words of the other, but for a mended typo or two, and not twice as many.
    Another number or name is no typo: it is how two rows of one form differ."""
    ours, theirs = Wording.of(one), Wording.of(other)
    if not (ours.words and theirs.words):
        return ours.body == theirs.body
    fewer, more = sorted((Counter(w.words.split()) for w in (ours, theirs)), key=Counter.total)
    lost, gained = list(fewer - more), list(more - fewer)
    if len(lost) > 2 or 2 * fewer.total() < more.total():
        return False
    return all(
        not any(map(str.isdigit, word))
        and len(word) < 200
        and get_close_matches(word, gained, 1, 0.8)
        for word in lost
    )


def fingerprint(post: Post | ScoredPost) -> Fingerprint:
    wording = Wording.of(post)
    lengths = range(_CUT_LENGTHS.start, min(_CUT_LENGTHS.stop, len(wording.words) + 1))
    may_be_cut = len(post.text) > _CUT_AT - len("RT @a_longest_handle: ")
    return Fingerprint(
        text=digest(post.text),
        words=digest(wording.words or wording.body),
        links=digest(*wording.links),
        lead=wording.lead,
        beginnings="".join(digest(wording.words[:n], length=4) for n in lengths if may_be_cut),
        handle=handle(post),
        source=post.source,
    )


class Certainty(IntEnum):
    """Whether a retweet is of some post."""

    NO = 0
    MAYBE = 1  # the words agree, but the post's author is not known
    YES = 2


def retweets(retweet: ScoredPost, original: Fingerprint) -> Certainty:
    wording = Wording.of(retweet)
    agrees = digest(wording.words or wording.body) == original.words
    if wording.is_cut and len(wording.words) in _CUT_LENGTHS:
        start = 4 * _CUT_LENGTHS.index(len(wording.words))
        agrees |= original.beginnings[start : start + 4] == digest(wording.words, length=4)
    elif not wording.is_cut and wording.links and is_first_hand(retweet):
        agrees &= digest(*wording.links) == original.links
    if not agrees or wording.lead != original.lead:
        return Certainty.NO
    if original.handle and handle(retweet):
        return Certainty.YES if original.handle == handle(retweet) else Certainty.NO
    return Certainty.MAYBE if original.source == retweet.source else Certainty.NO
