"""A post's text as words, each with what can be told from its looks."""

import re
from functools import lru_cache
from typing import NamedTuple

import regex

from . import cues

# Links, credits, and those to whom a reply is sent.
_UNREAD = re.compile(r"https?://\S*|\bvia:? ?@\w+|^(?:@\w+ )+(?=[A-Z#])")
# Each is read as its group's name.
_SHORT = regex.compile(
    r"(?P<not>[nN]['’][tT]\b)|(?P<magnitude>\bM ?(?=\d\.\d))|(?P<number>\b[Nn][Oo]\.?(?= ?\d))"
    r"|(?P<highway>\b(?:I|US|SR)-(?=\d))|(?P<floor>(?<=\d)/F\b)"
    r"|(?P<ended>\b(?:(?:is|are|now) (?:over\b(?! \w)|safe\b)|all[ -]clear|called off))"
    r"|(?P<and>,(?<=(?:storm|typhoon|cyclone|hurricane),))"  # no name of a storm follows
)
_CUT = re.compile(r"\b(\w+) ?(?:…|\.\.\.)\s*(?=http|$)")
_TOKEN = regex.compile(r"[#@]\w+|(?<!\w)-?\d+(?:[.,:/-]\d+)*\w*|\w(?<!\p{M})\w*|[.!?:|\n]")
_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{Lo}\p{M}]+|\d+")
_AROUND_DIGITS = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)$)")  # 1,200 and 21st
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|(?<!s)s)$")
_STEM_LETTERS = 6
_ACRONYM_LETTERS = 4


class Word(NamedTuple):
    """With no text, it is the end of a sentence."""

    text: str = ""  # in lower case, and in its usual spelling
    parts: tuple[str, ...] = ()  # itself, or the words of a hashtag; none if it says nothing
    stems: tuple[str, ...] = ()  # of those
    rare_parts: tuple[str, ...] = ()  # those that are not ordinary words
    is_capitalised: bool = False
    looks_like_a_name: bool = False
    is_number: bool = False
    is_tag: bool = False  # a hashtag or a handle


def words_of(text: str) -> list[Word]:
    """The last is the end of a sentence, so each of the others has a word on both sides."""
    text = _SHORT.sub(lambda short: f" {short.lastgroup} ", _UNREAD.sub(" ", text))
    return [*map(_word, _TOKEN.findall(text)), Word()]


def is_ordinary_but_for_its_ending(word: Word) -> bool:
    return _ENDING.sub("", word.text) in cues.ORDINARY


def cut_word(text: str) -> str:
    return cut[1].lower() if ("…" in text or "..." in text) and (cut := _CUT.search(text)) else ""


@lru_cache(10_000)
def stem(word: str) -> str:
    return _ENDING.sub("", word)[:_STEM_LETTERS]


@lru_cache(30_000)  # the same few thousand come again and again
def _word(token: str) -> Word:
    if token in ".!?:|\n":
        return Word()
    if is_tag := token[0] in "#@":
        bare, names_the_event = cues.EVENT_TAG.subn(" ", token)
        text, parts = token.lower(), [*map(_usual, _PART.findall(bare))]
        looks_like_a_name = token[0] == "#" and not names_the_event
    else:
        parts = [text := _AROUND_DIGITS.sub("", _usual(token))]
        is_acronym = token.isupper() and len(token) <= _ACRONYM_LETTERS
        looks_like_a_name = not (token.islower() or is_acronym or text in cues.DATES)
    parts = tuple(part for part in parts if part not in cues.EMPTY)
    return Word(
        text,
        parts,
        stems=tuple(map(stem, parts)),
        rare_parts=tuple(part for part in parts if part not in cues.ORDINARY),
        is_capitalised=token[0].isupper(),
        looks_like_a_name=looks_like_a_name,
        is_number=text.lstrip("-")[0].isdigit(),
        is_tag=is_tag,
    )


def _usual(word: str) -> str:
    return cues.SAME_AS.get(lower := word.lower(), lower)
