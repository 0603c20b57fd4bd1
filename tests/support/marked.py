"""Texts whose mentions are marked, as in "Water in [Rockport] and [Texas|region]"."""

import re
from functools import cache

from crisis_triage.places.areas import read_area
from crisis_triage.places.finder import PlaceFinder, Text
from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.places.mentions import Mention
from crisis_triage.schemas.settings import Settings

_MARK = re.compile(r"\[([^]|]+)(?:\|(\w+))?\]")


@cache
def world():
    return Gazetteer.open(Settings()).wait()


def area(text):
    return text and read_area(text, world)


class Marks:
    """A tagger that finds the names that were marked in the texts that it has `read`."""

    def __init__(self):
        self.kinds, self.tagged = {}, []

    def read(self, marked):
        self.kinds |= {name: kind or "town" for name, kind in _MARK.findall(marked)}
        return _MARK.sub(r"\1", marked)

    def __call__(self, texts):
        self.tagged += texts
        names = "|".join(map(re.escape, sorted(self.kinds, key=len, reverse=True))) or "(?!)"
        return [
            [Mention(*m.span(), self.kinds[m[0]]) for m in re.finditer(names, t)] for t in texts
        ]


def places_in(marked, within=None, location=None, gazetteer=None):
    finder = PlaceFinder(marks := Marks(), gazetteer or world())
    [places] = finder.places([Text(marks.read(marked), area(within), location)])
    assert finder.failures == 0
    return places


def pins(marked, *arguments, **options):
    """Each as its name, kind and country; None where there is none."""
    found = places_in(marked, *arguments, **options)
    return [place.point and f"{place.name} {place.kind} {place.country}" for place in found]
