"""Which of a post's places are where it happens.

People also say where they write from, where a relative lives and where help comes from. Nobody
should be sent to Chicago for "12 Oak St, my son in Chicago says"."""

from typing import NamedTuple

import regex

from ..schemas.records import Location, Place, ScoredPost
from ..support.terms import words
from ..support.vocabulary import IN_OR_NEAR, RELATIVES, word_set
from .wording import is_retweet

Run = list[Place]  # places that are written as one, as in "12 Oak St, Meyerland in Houston"

# A post's coordinates say where its author is. Within this distance of the place that it names,
# they say where in that place; further off, the author is telling of somewhere else.
_REACH_KM = {"address": 1, "site": 2, "town": 30, "region": 500, "country": 1000}
_CLAUSE_CHARACTERS = 60
_JOINS = regex.compile(r"(?i)(?:\.,)?[ ,:/(-]*(?:(?:in|near|en|em|à|di|في) )?#?")
_ENDS_A_CLAUSE = regex.compile(r"(?i)[,.;:!?|()\n]| - | (?:and|but|y|pero|mais|mas) ")
_FROM = word_set("from desde depuis dari")
_FROM_OR_TO = _FROM | word_set("to towards hacia hasta vers nach")
_COMES = word_set("""
    coming sent calling writing posting tweeting help aid boats team teams crew crews volunteers
    prayers love solidarity escribo llamo ayuda
""")
_TELLS = word_set("""
    says said tells told calls called calling asks asked asking posted posting sent texted writes
    dice dijo llamo avisa pide diz disse ligou dit sagt
""")
_WRITER_IS_IN = regex.compile(
    r"\b(?:i m|im|i am|i live|i work|estoy|vivo|estou|moro|je suis|j habite|sono|ich bin|انا)"
    r"(?: (?:here|now|safe|currently|stuck|out|over|aqui|aca))? (?:in|en|em|no|na|a|في)$"
)
_APART = word_set("her his their lives reach contact heard answering su sua seu vive mora")
_WE = word_set("we us me estamos nos nous somos")
_AFTER_A_DATELINE = regex.compile(r"(?:, \w+\.? \d\d?)? \((?:Reuters|AP|AFP|UPI|Xinhua|dpa|EFE)\)")
_FAR_OFF = regex.compile(
    r"(?i)\b(?<![.,])\d{3,4} ?(?:km|kms|kilomet\w+|mi|miles?)\b[ a-z-]{0,20}"
    r" (?:of|from|off|de) #?$"
)


class Scene(NamedTuple):
    """What a post gives of where it happens."""

    runs: list[Run]
    coordinates: Location | None

    @property
    def places(self) -> list[Place]:
        return [place for run in self.runs for place in run]


def scene(post: ScoredPost) -> Scene:
    # A retweet's, which its story may have too, say only where someone passed it on.
    own = None if not post.location or is_retweet(post) else post.location
    text, runs = post.text, all_runs(post)
    kept = [run for run in runs if not _writes_of_another(text, run)]
    own = own if len(kept) == len(runs) else None
    kept = [near for run in kept if (near := _less_what_is_far(text, run))]
    plain = [run for run in kept if len(kept) == 1 or not _is_in_passing(text, run, runs)]
    kept = [run for run in kept if run in plain or not any(_displaces(p, run) for p in plain)]
    if own and any(is_at(own, run[0]) for run in runs if run not in kept):
        own = None
    return Scene(kept, own)


def is_at(point: Location, place: Place) -> bool:
    return bool(place.point and point.km_to(place.point) <= _REACH_KM[place.kind])


def is_coarse(place: Place) -> bool:
    return place.kind in ("region", "country")


def _has_an_address(run: Run) -> bool:
    return any(place.kind == "address" or place.is_street is True for place in run)


def all_runs(post: ScoredPost) -> list[Run]:
    """With those that it names only in passing."""
    runs: list[Run] = []
    text, end = post.text, 0
    for place in post.places:
        if not runs or (end < place.start and not _JOINS.fullmatch(text, end, place.start)):
            runs.append([])
        runs[-1].append(place)
        end = max(end, place.end)
    return runs


def _clause(text: str, run: Run) -> tuple[list[str], list[str]]:
    """The words before it, and those after."""
    start, end = run[0].start, max(place.end for place in run)
    before = _ENDS_A_CLAUSE.split(text[max(0, start - _CLAUSE_CHARACTERS) : start])[-1]
    return words(before), words(_ENDS_A_CLAUSE.split(text[end : end + _CLAUSE_CHARACTERS])[0])


def _writes_of_another(text: str, run: Run) -> bool:
    """As in "I'm in Chicago, and my mom is on her roof", but not "my baby can't breathe"."""
    before, after = _clause(text, run)
    is_the_writers = _WRITER_IS_IN.search(" ".join(before)) and RELATIVES.isdisjoint(after)
    if not is_the_writers or _has_an_address(run) or run[0].kind == "site":
        return False
    around = words(text[max(0, run[0].start - 300) : run[0].end + 300])
    if RELATIVES.isdisjoint(around) or _APART.isdisjoint(around):
        return False
    return _WE.isdisjoint(around)


def _less_what_is_far(text: str, run: Run) -> Run:
    """What is "200 miles east of Miami, Florida" is not in Miami."""
    is_far = _FAR_OFF.search(text[max(0, run[0].start - _CLAUSE_CHARACTERS) : run[0].start])
    return [*filter(is_coarse, run)] if is_far else run


def _is_in_passing(text: str, run: Run, runs: list[Run]) -> bool:
    if _has_an_address(run):
        return False
    before, after = _clause(text, run)
    last, has_a_relative = "".join(before[-1:]), not RELATIVES.isdisjoint(before + after)
    if _WRITER_IS_IN.search(" ".join(before)):
        return True
    if last in _FROM and (has_a_relative or _COMES.intersection(before[-3:])):
        return True
    if run[0].start <= runs[0][-1].start:  # the first is where it happens, as a rule
        is_a_dateline = bool(_AFTER_A_DATELINE.match(text, run[-1].end))
        return is_a_dateline or (has_a_relative and not _TELLS.isdisjoint(after))
    if not any(_has_an_address(one) for one in runs if one[0].start < run[0].start):
        return _names_a_home(before, after)
    # After an address, a town must be given as its own: "in Katy", "#Katy" or "Katy" alone.
    is_alone = not after or text.endswith("#", 0, run[0].start)
    return has_a_relative or not (last in IN_OR_NEAR or (is_alone and last not in _FROM_OR_TO))


def _names_a_home(before: list[str], after: list[str]) -> bool:
    """As in "my son in Chicago" and "Chicago friends"."""
    return not RELATIVES.isdisjoint([*before[-3:], *after[:1]])


def _displaces(plain: Run, passing: Run) -> bool:
    """A region does not displace its own town: "Alberta fire: thousands flee from Slave Lake"."""
    first, point = plain[0], next((place.point for place in passing if place.point), None)
    if not is_coarse(first):
        return True
    if not (first.point and point):
        return False
    is_near = first.kind == "country" or is_at(point, first)
    return not (is_near and any(place.country == first.country for place in passing))
