"""Repairs that posts' text needs both on the way in and before a model reads it."""

import re
from collections.abc import Iterator, Sequence

import regex

_SURROGATE = re.compile("[\ud800-\udfff]")
# Control codes, line separators, and the marks that reorder what a reader sees.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
# "RT @name:" and its kin, once or several times. The last name is that of the first author.
RETWEET = regex.compile(r"^(?:\W*(?:RT|MT) ?@(\w+):?\s*)+", regex.IGNORECASE)
_PLAIN_RETWEET = re.compile(r"(?:RT @\w+:? )+", re.ASCII)


def unescape(text: str) -> str:
    """Decode the three entities that X writes. `html.unescape` would damage `?a=1&copy=2`."""
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def retweeted(text: str) -> str:
    """Without a leading `RT @name: `, written exactly so. No model reads that, and so all the
    retweets of a post can share its results."""
    return text[prefix.end() :] if (prefix := _PLAIN_RETWEET.match(text)) else text


def one_line(text: str) -> str:
    """Safe to show among our own words: it can't begin a line, or move the cursor."""
    return " ".join(UNSAFE.sub(" ", text).split())


def spans(texts: Sequence[str], most_texts: int, characters: int) -> Iterator[slice]:
    """Runs of `texts`, each ending once it has that many texts or characters."""
    start = length = 0
    for stop, text in enumerate(texts, 1):
        length += len(text)
        if length >= characters or stop in (start + most_texts, len(texts)):
            yield slice(start, stop)
            start, length = stop, 0


def well_formed(text: str) -> str:
    """Replace half an emoji, which JSON can hold but UTF-8 and the tokenizer can't."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
