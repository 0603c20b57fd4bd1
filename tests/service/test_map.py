"""Where stories are, analysts' pins, and what the map and GIS programs are given."""

import math
import random
import re
from itertools import combinations

import numpy as np
import pytest
from analysts import Console, Room
from marked import Marks, places_in
from matplotlib.path import Path
from msgspec.structs import replace
from pydantic import ValidationError
from stories import TOPICS, scored

from crisis_triage.alerts.messages import update_line
from crisis_triage.alerts.position import position
from crisis_triage.schemas.records import Deletion, Location, Place
from crisis_triage.schemas.settings import Settings
from crisis_triage.service.analyst.filters import QueueFilter
from crisis_triage.service.map.outlines import outlines
from crisis_triage.service.map.window import Window
from crisis_triage.support.errors import TriageError


def place(name, kind, lat=None, lon=None):
    return Place(text=name, start=0, end=len(name), kind=kind, name=lat and name, lat=lat, lon=lon)


def moved(place, start):
    return replace(place, start=start, end=start + len(place.text))


UTUADO, PONCE = place("Utuado", "town", 18.27, -66.7), place("Ponce", "town", 18.01, -66.61)
ISLAND, SCHOOL = place("Puerto Rico", "country", 18.2, -66.5), place("School", "site", 18.3, -66.7)
HOUSE = moved(place("12 Calle Sol", "address"), 50)
STREET = replace(moved(place("Calle Sol", "site", 18.28, -66.72), 53), is_street=True)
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
        ([PONCE, SCHOOL, HOUSE, moved(UTUADO, 64)], None, (UTUADO.point, "town", True)),
        ([UTUADO, HOUSE, moved(ISLAND, 64)], None, (UTUADO.point, "town", True)),
        ([UTUADO, moved(SCHOOL, 40)], None, (UTUADO.point, "town", True)),
        ([UTUADO], IN_UTUADO, (IN_UTUADO, "coordinates", False)),
        ([UTUADO, PONCE], IN_PONCE, (IN_PONCE, "coordinates", False)),
        ([ISLAND], IN_UTUADO, (IN_UTUADO, "coordinates", False)),
        ([UTUADO], IN_NEW_YORK, (UTUADO.point, "town", True)),  # a relative who writes from afar
        ([HOUSE, ISLAND], IN_NEW_YORK, (ISLAND.point, "country", True)),
        ([replace(ISLAND, kind="region")], IN_NEW_YORK, (ISLAND.point, "region", True)),
        ([SCHOOL], IN_UTUADO, (SCHOOL.point, "site", False)),
        ([HOUSE, STREET, moved(UTUADO, 64)], None, (STREET.point, "street", True)),
        ([UTUADO, STREET], None, (UTUADO.point, "town", True)),  # where the shelter is
        ([STREET], None, (STREET.point, "street", True)),
        ([SCHOOL, HOUSE], None, (SCHOOL.point, "site", False)),
    ],
)
def test_a_post_is_at_the_finest_point_that_it_gives(places, own, expected):
    found = position(scored(1, "x" * 62 + ", Utuado", places=places, location=own))
    assert (found and (found.location, found.basis, found.is_coarse)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[12 Oak St|address], my son in [Chicago]", None),
        ("Stuck at [12 Oak St|address], my sister is calling from [Chicago]", None),
        ("Stuck at [12 Oak St|address]! [Chicago] people, please share", None),
        ("Stuck at [12 Oak St|address], we need a ride to [Chicago]", None),
        ("Atrapados en [Calle Luna 12|address], mi hija vive en [Chicago]", None),
        ("My son in [Chicago] posted this for us: [12 Oak St|address]", None),
        ("I'm in [Chicago] and can't reach the family at [12 Oak St|address]", None),
        ("I'm in [Chicago], my mom is on her roof", None),
        ("Boats are coming from [Chicago] for those in [Xyzzyville]", None),
        ("The eye is 300 km east of [Miami]", None),
        ("I'm in [Chicago], my mom is on her roof in [Houston]", "Houston"),
        ("My mom in [Chicago] says [Houston] is under water", "Houston"),
        ("[SYDNEY] (Reuters) - A quake hit [Chile|country]", "Chile"),
        ("Prayers from [Jakarta] for [Nepal|country]", "Nepal"),
        ("The eye is 300 km east of [Miami], [Florida|region]", "Florida"),
        ("My mom in [Houston] needs a boat. [12 Oak St|address]", "Houston"),
        ("[12 Oak St|address], [Houston], my son in [Chicago] says", "Houston"),
        ("Family at [12 Oak St|address] needs a boat. #[Houston] please share", "Houston"),
        ("Family at [12 Oak St|address] is on a roof in [Houston] right now", "Houston"),
        ("I'm in [Houston], my mom and me are on her roof", "Houston"),
        ("I'm in [Houston], my baby can't breathe", "Houston"),
        ("I'm in [Houston] and the water is rising", "Houston"),
        ("[Texas|region] floods: boats sent from [Houston]", "Houston"),
        ("Death toll from [Houston] rises, [China|country] offers aid", "Houston"),
    ],
)
def test_a_place_that_is_named_in_passing_is_not_where_it_happens(text, expected):
    found = position(scored(1, Marks().read(text), places=places_in(text)))
    assert (found and found.name) == expected


@pytest.mark.parametrize(
    "text", ["I'm in [Xyzzyville], my mom is on her roof", "[12 Oak St|address], I'm in [New York]"]
)
def test_the_coordinates_of_one_who_writes_from_elsewhere_are_not_the_pleas(text):
    post = scored(1, Marks().read(text), places=places_in(text), location=Location(40.7, -74))
    assert position(post) is None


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


@pytest.mark.parametrize("has_original", [True, False])
def test_a_plea_is_not_placed_where_someone_passed_it_on(has_original):
    plea = scored(1, "We are trapped on the roof at 12 Calle Sol, please send a boat")
    retweet = scored(2, f"RT @ana: {plea.text}", location=IN_NEW_YORK)
    room = Room().define(area={"centre": SPOT, "radius_km": 50})
    [row] = Console(room.score(*[plea] * has_original, retweet)).rows(in_area=True)
    assert (row["count"], row["position"]) == (1 + has_original, None)


def test_deleted_parts_leave_the_map_before_the_alert_agent_has_heard():
    text = "Please help them\n\nQT @a: Stuck in Ponce"
    room = Room().score(at(1, 18.28, -66.69), scored(2, text, places=[moved(PONCE, 34)]))
    ann = Console(room)
    assert drawn(ann)["pinned"] == 2
    for id in ("1#location", "2#quote"):
        room.write(TOPICS.deletions.message(Deletion(id=id)))
    for console in (ann, Console(room)):
        assert drawn(console)["pinned"] == 0
        exported = [*console.state.export(QueueFilter(event="e"))]
        assert len(exported) == 2
        assert not re.search(r"18\.28|Ponce", f"{exported} {console.rows()}")


def test_only_a_story_takes_a_pin():
    ann = Console(Room().score(scored(1, "Rain in Utuado", "medium")))
    with pytest.raises(TriageError, match="not a story"):
        ann.do("pin", ann.rows(show="all")[0], location=SPOT)


def at(number, lat, lon, level="high", **fields):
    return scored(number, f"Report {number}", level, location=Location(lat, lon), **fields)


def naming(number, *places, level="high", **fields):
    return scored(number, f"Report {number}", level, places=list(places), **fields)


def drawn(console, lat=18.2, lon=-66.5, zoom=9, **wanted):
    window = {"lat": lat, "lon": lon, "zoom": zoom, "width": 900, "height": 700}
    return console.view("map", {"window": window}, **wanted)["map"]


def test_every_row_is_in_a_cluster_out_of_view_or_unpinned():
    room = Room().score(
        naming(1, UTUADO, needs=["water"]),
        naming(2, UTUADO, level="critical", needs=["rescue", "water"]),
        at(3, 18.28, -66.69),
        at(4, 18.0, -66.0),
        naming(5, place("Puerto Rico", "country", 18.27, -66.7)),
        at(6, 41, -74),
        naming(7, HOUSE),
        naming(8, PONCE, level="low"),
    )
    shown = drawn(ann := Console(room))
    assert [shown[name] for name in ("pinned", "outside", "unpinned")] == [6, 1, 1]
    town, exact, country = shown["clusters"]
    assert (town["name"], town["count"], town["coarse"], town["text"]) == (
        "Utuado",
        3,
        2,
        "Report 2",
    )
    assert [*town["levels"].items()] == [("critical", 1), ("high", 2)]
    assert [*town["needs"].items()] == [("water", 2), ("rescue", 1)]
    assert (exact["lat"], exact["lon"], exact["basis"]) == (18, -66, "coordinates")
    assert (country["count"], country["basis"]) == (1, "country")  # apart, though at the same point
    assert (shown["main"], shown["whole"]) == ([18, -66.7, 18.28, -66], [18, -74, 41, -66])
    assert [one["count"] for one in drawn(ann, 18.27, -66.7, 15)["clusters"]] == [2, 1, 1]

    assert drawn(Console(Room().score(naming(1, HOUSE, STREET))))["clusters"][0]["coarse"] == 1
    assert drawn(ann, need="rescue")["pinned"] == 1
    assert [one["name"] for one in drawn(ann, show="low")["clusters"]] == ["Ponce"]
    assert ann.texts("map", at="none") == ["Report 7"]
    assert ann.texts("map", at="17.9,-66.1,18.1,-65.9") == ["Report 4"]
    assert drawn(ann, at="none") == shown  # choosing a pin hides no other
    [row] = ann.rows(at="none")
    Console(room, "Bo").do("pin", row, location=SPOT)
    assert drawn(ann)["unpinned"] == 0
    assert ann.row(row["id"])["position"]["location"] == SPOT
    room.send(TOPICS.deletions.message(Deletion(id="2")))
    assert "Report 2" not in str(drawn(ann))


def test_clusters_never_overlap_and_lose_no_pin():
    chance = random.Random(0)
    posts = [at(n, chance.gauss(18.2, 0.2), chance.gauss(-66.5, 0.3)) for n in range(150)]
    shown = drawn(Console(Room().score(*posts)), zoom=8)
    assert (sum(one["count"] for one in shown["clusters"]), shown["outside"]) == (150, 0)
    points = [(one["lat"], one["lon"]) for one in shown["clusters"]]
    assert len(points) > 3
    assert set(points) <= {(post.location.lat, post.location.lon) for post in posts}
    pixels = Window(18.2, -66.5, 8, 900, 700).pixels(np.array(points))
    assert min(math.dist(*pair) for pair in combinations(pixels, 2)) > 60


def test_islands_on_both_sides_of_the_date_line_are_shown_together():
    ann = Console(Room().score(at(1, -18, 179.5), at(2, -17.5, -179.75), at(3, -18, 179.75)))
    shown = drawn(ann, -17.5, 180, 7)
    assert (shown["outside"], shown["main"]) == (0, [-18, 179.5, -17.5, 180.25])
    around = outlines(Window(-17.5, 180, 7, 900, 700))
    longitudes = [lon for shape in around.layers["land"] for _, lon in shape]
    assert min(longitudes) < 178 < 181 < max(longitudes)
    assert "Nasinu" in [town.name for town in around.towns]


@pytest.mark.parametrize("zoom", [3, 6, 9, 16])
def test_the_outlines_tell_land_from_sea(zoom):
    def is_on_land(*point):
        shapes = outlines(Window(*point, zoom, 300, 300)).layers["land"]
        return any(Path(shape).contains_point(point) for shape in shapes)

    madrid, kathmandu, biscay = (40.4, -3.7), (27.7, 85.3), (45.5, -4.5)
    assert [is_on_land(*point) for point in (madrid, kathmandu, biscay)] == [True, True, False]


@pytest.mark.parametrize(
    "url",
    [
        "tiles.example.org/{z}/{x}/{y}.png",
        "https://example.org/tiles",
        "https://{s}.example.org/{z}/{x}/{y}.png",
        "https://example.org;script-src/{z}/{x}/{y}.png",
        "https://ann:secret@example.org/{z}/{x}/{y}.png",
        "https://example.org/{z}/{x}/{y}.png?key={key}",
    ],
)
def test_a_tile_url_names_one_host_and_a_tile(url):
    with pytest.raises(ValidationError, match="write it as"):
        Settings(map_tiles=url)
