"""What the words around a mention say of it.

The tagger knows a town's name by its looks, so it also marks "my sister Victoria" and the "Miami"
of "Miami Herald". A pin on either would put a story in the wrong town."""

from collections.abc import Sequence
from enum import IntEnum

import regex

from ..support.terms import fold
from ..support.vocabulary import IN_OR_NEAR, ORDINARY, RELATIVES, word_set
from .mentions import Mention
from .names import KIND_OF_WORD

_BEFORE_A_PERSON = RELATIVES | word_set("""
    mr mrs ms dr sir prof named nurse officer sr sra senor senora dona mme herr frau
    hurricane typhoon cyclone huracan
""")
_OF_A_NEWSPAPER = regex.compile(
    r"(?: (?:Morning|Daily|Evening))? "
    r"(?:Times|Herald|Tribune|Chronicle|Gazette|Globe|Observer|Sentinel)\b(?! Square)"
)
_OF_A_PERSON = regex.compile(
    r"(?i),? \(?(?:aged? \d|\d\d?\)|\d\d, \pL)|, s?he\b"
    r"| (?:is|was|est[aá]|sigue|est) (?:still )?"
    r"(?:\d\d? years|pregnant|diabetic|unconscious|last seen|trapped|stuck|missing"
    r"|atrapad|desaparecid|pres[oa]\b|coinc[eé])"
    r"| (?:and|needs) (?:his|her)\b"
    r"|['’]s (?:mom|mother|dad|father|son|daughter|husband|wife|phone)\b"
)
_TELLS_OF_A_PERSON = regex.compile(
    r"(?i)\b(?:he|she|him|his|her|ella|ela|elle|insulin|wheelchair)\b"
)
# Towns and regions, but in a post these are as often people.
_PEOPLES_NAMES = word_set("""
    victoria sofia charlotte florence regina alexandria adelaide augusta aurora carolina virginia
    georgia savannah madison helena elizabeth geneva nancy olympia alice lucia maria marina mercedes
    dolores rosario guadalupe concepcion esperanza lourdes fatima valentina teresa catalina irene
    paola clara laura vera ada anna elena cristina barbara margarita matilda beatrice selma shirley
    katy chelsea kimberley tracy sharon marion leslie lorena salome medina
    austin jordan chad orlando santiago lincoln jackson tyler eugene hamilton nelson george david
    gary warren everett troy bryan allen irving cary wayne preston clayton leon lucas
    salvador mauricio pierre albert douglas darwin wilson anderson davis lawrence norman kent
    hassan ali omar kerim anand sagar salem kumar
""")
_WORD_BEFORE = regex.compile(
    r"(?r)(?<![\w#])(?<word>\pL+)(?<dot>(?<=\b(?i:mrs?|ms|dr|sra?|prof))\.)? #?$"
)
_WORD_AFTER = regex.compile(r" (\p{Lu}\p{Ll}+)\b")
_WORD_REACH, _SIGN_REACH = 30, 200  # characters


class Doubt(IntEnum):
    """Whether a mention names a place at all."""

    NONE = 0
    SOME = 1  # only a place in the event's area is believed
    MUCH = 2


def doubts(text: str, mentions: Sequence[Mention], joints: Sequence[bool]) -> list[Doubt]:
    """`joints` say of each mention whether the next adjoins it, as in "Victoria, Texas"."""
    in_a_row = {at + side for at, is_joined in enumerate(joints) if is_joined for side in (0, 1)}
    found, done = [], 0
    for at, mention in enumerate(mentions):
        is_in_a_site = mention.end <= done and mentions[at - 1].kind == "site"
        found.append(Doubt.SOME if is_in_a_site else _doubt(text, mention, done, at in in_a_row))
        done = max(done, mention.end)
    return found


def _doubt(text: str, mention: Mention, done: int, is_beside_a_place: bool) -> Doubt:
    """The mentions before it reach to `done`, and the "Dr" that ends one of them is no doctor."""
    start, end, kind = mention
    if kind in ("address", "site"):
        return Doubt.NONE
    if _OF_A_NEWSPAPER.match(text, end):
        return Doubt.MUCH
    before = _WORD_BEFORE.search(text[max(done, start - _WORD_REACH) : start])
    word = fold(before["word"]) if before else ""
    if word in IN_OR_NEAR or word in KIND_OF_WORD or word in ("of", "de"):
        return Doubt.NONE
    after = _WORD_AFTER.match(text, end)
    surname = after[0] if after and _is_a_name(after[1]) else ""
    if word in _BEFORE_A_PERSON or _OF_A_PERSON.match(text, end + len(surname)):
        return Doubt.MUCH
    if is_beside_a_place or text.endswith("#", 0, start):
        return Doubt.NONE
    is_in_a_longer_name = surname or (before and not before["dot"] and _is_a_name(before["word"]))
    if fold(text[start:end]) not in _PEOPLES_NAMES:
        return Doubt.SOME if is_in_a_longer_name else Doubt.NONE
    sign = _TELLS_OF_A_PERSON.search(text, max(0, start - _SIGN_REACH), end + _SIGN_REACH)
    return Doubt.MUCH if is_in_a_longer_name or sign else Doubt.SOME


def _is_a_name(word: str) -> bool:
    return word.istitle() and word.lower() not in ORDINARY
