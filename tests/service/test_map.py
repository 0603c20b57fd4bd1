"""Where stories are, analysts' pins, and what the map and GIS programs are given."""

import pytest
from analysts import Console, Room
from stories import TOPICS, scored

from crisis_triage.alerts.messages import update_line
from crisis_triage.alerts.position import position
from crisis_triage.schemas.records import Location, Place
from crisis_triage.support.errors import TriageError


def place(name, kind, lat=None, lon=None):
    return Place(text=name, start=0, end=len(name), kind=kind, name=lat and name, lat=lat, lon=lon)


UTUADO, PONCE = place("Utuado", "town", 18.27, -66.7), place("Ponce", "town", 18.01, -66.61)
ISLAND, SCHOOL = place("Puerto Rico", "country", 18.2, -66.5), place("School", "site", 18.3, -66.7)
HOUSE = place("12 Calle Sol", "address")
IN_UTUADO, IN_PONCE, IN_NEW_YORK = (
    Location(18.26, -66.71),
    Location(17.98, -66.6),
    Location(41, -74),
)
SPOT = {"lat": 18.5, "lon": -66.25}


@pytest.mark.parametrize(
    ("places", "own", "expected"),
    [
        ([], None, None),
        ([HOUSE], None, None),
        ([], IN_UTUADO, (IN_UTUADO, "coordinates", False)),
        ([ISLAND], None, (ISLAND.point, "country", True)),
        ([ISLAND, HOUSE, UTUADO, PONCE], None, (UTUADO.point, "town", True)),
        ([UTUADO, SCHOOL], None, (SCHOOL.point, "site", False)),
        ([UTUADO], IN_UTUADO, (IN_UTUADO, "coordinates", False)),
        ([UTUADO, PONCE], IN_PONCE, (IN_PONCE, "coordinates", False)),
        ([ISLAND], IN_UTUADO, (IN_UTUADO, "coordinates", False)),
        ([UTUADO], IN_NEW_YORK, (UTUADO.point, "town", True)),  # a relative who writes from afar
        ([SCHOOL], IN_UTUADO, (SCHOOL.point, "site", False)),
    ],
)
def test_a_post_is_at_the_finest_point_that_it_gives(places, own, expected):
    found = position(scored(1, "help", places=places, location=own))
    assert (found and (found.location, found.basis, found.is_coarse)) == expected


def published(room):
    return list(TOPICS.alerts.records(room.on(TOPICS.alerts)))[-1]


def test_a_pin_is_set_corrected_removed_and_undone_for_everyone():
    room = Room().score(scored(1, "Trapped in Utuado", places=[UTUADO]))
    ann, bo = Console(room), Console(room, "Bo")
    [row] = ann.rows()
    first = ann.do("pin", row, location=SPOT)
    assert position(published(room)) == (Location(**SPOT), "analyst", None)
    assert update_line(published(room), str).endswith("open, pinned at 18.50000, -66.25000")
    bo.view()
    removal = bo.do("pin", row, location=None)
    assert position(published(room)) is None
    history = [(one["by"], one["what"], one["can_undo"]) for one in ann.row(row["id"])["history"]]
    assert history == [
        ("Ann", "pinned it at 18.50000, -66.25000", False),
        ("Bo", "removed the pin", True),
    ]
    with pytest.raises(TriageError, match="Bo has changed the pin since"):
        ann.do("undo", row, undoes=first)
    bo.do("undo", row, undoes=removal)
    assert position(published(room)).basis == "analyst"
    ann.view()
    ann.do("undo", row, undoes=first)
    assert position(published(room)) == (UTUADO.point, "town", "Utuado")


def test_only_a_story_takes_a_pin():
    ann = Console(Room().score(scored(1, "Rain in Utuado", "medium")))
    with pytest.raises(TriageError, match="not a story"):
        ann.do("pin", ann.rows(show="all")[0], location=SPOT)
