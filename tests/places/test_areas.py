"""An event's area: given by name, matched by places, and as the queue's filter."""

import pytest
from analysts import Console, Room
from marked import Marks, area, places_in, world
from stories import START, TOPICS, scored

from crisis_triage.feeds.matching import EventMatcher
from crisis_triage.places.finder import PlaceFinder
from crisis_triage.schemas.events import Area, EventRule
from crisis_triage.schemas.records import Location, Post
from crisis_triage.service.map.area import lies_outside
from crisis_triage.service.places import named_places
from crisis_triage.support.errors import TriageError

HOUSTON, PONCE = Location(29.76, -95.36), Location(18.01, -66.61)


def test_an_area_is_a_circle_or_a_name():
    assert area("51.5, -0.12, 30 km") == Area(Location(51.5, -0.12), 30)
    island, town = area("puerto rico"), area("Paris, Texas, 80")
    assert (island.name, island.country) == ("Puerto Rico", "PR")
    assert all(map(island.reaches, [PONCE, Location(18.31, -65.3), Location(18.34, -67.25)]))
    assert not island.reaches(Location(18.47, -69.9))
    assert (town.name, town.radius_km) == ("Paris, Texas, United States", 80)
    assert area("Fiji").reaches(Location(-16.8, -179.9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Springfield", 'may be .*"Springfield, Illinois, United States"'),
        ("Xyzzyville", "no town, region or country"),
        ("51.5,-0.12", "LAT,LON,KM"),
        ("95,0,10", "lat"),
        ("Houston,0", "radius"),
    ],
)
def test_an_area_that_is_not_clear_is_refused(text, message):
    with pytest.raises(TriageError, match=message):
        area(text)


def test_a_country_is_not_passed_over_for_its_larger_namesake():
    with pytest.raises(TriageError, match='may be "Georgia, United States" or "Georgia, GE"'):
        area("Georgia")
    names = ["Georgia, US", "Georgia, GE", "Jordan", "Mexico", "Lebanon"]
    assert [area(name).country for name in names] == ["US", "GE", "JO", "MX", "LB"]


def events_of(rules, *marked, location=None):
    finder = PlaceFinder(marks := Marks(), world())
    posts = [Post(id="1", text=marks.read(text), location=location) for text in marked]
    rules = [EventRule(event=event, added_at=START, **fields) for event, fields in rules.items()]
    events = EventMatcher(rules).events_of(posts, lambda asked: named_places(finder, asked))
    return events, marks.tagged


def test_an_area_matches_the_places_in_it_but_not_their_country_or_their_namesakes():
    rules = {"maria": {"area": area("Puerto Rico")}, "tornado": {"area": area("Paris, Texas,300")}}
    expected = {
        "No water in [Utuado]": "maria",
        "[Puerto Rico|country] is dark": "maria",
        "Roofs gone in [Paris], [TX|region]": "tornado",
        "Roofs gone in [Paris]": None,
        "Storms in the [USA|country]": None,
        "Rain in [Punta Cana]": None,
    }
    assert events_of(rules, *expected)[0] == [*expected.values()]


@pytest.mark.parametrize(
    ("within", "point", "expected"),
    [
        ("Spain", (39.47, -0.38), "e"),
        ("Spain", (39.5, 0.9), "e"),  # at sea
        ("Spain", (43.34, -1.79), "e"),  # on the border
        ("Spain", (48.86, 2.35), None),  # Paris is inside the circle around Spain's towns
        ("Spain,1500", (48.86, 2.35), "e"),
        ("USA", (51.5, -0.12), None),
    ],
)
def test_a_post_sent_from_across_the_border_does_not_match(within, point, expected):
    rules = {"e": {"area": area(within)}}
    assert events_of(rules, "Help us", location=Location(*point))[0] == [expected]


def test_places_are_sought_only_where_they_could_change_the_event():
    rules = {
        "maria": {"keywords": ["maria", "hurricane"], "area": area("Puerto Rico")},
        "harvey": {"keywords": ["harvey", "hurricane"], "area": area("Texas")},
    }
    events, tagged = events_of(
        rules, "Maria hurricane", "Hurricane in [Houston]", "Hurricane in [Houston] and [Ponce]"
    )
    assert events == ["maria", "harvey", "maria"]
    assert "Maria hurricane" not in tagged


@pytest.mark.parametrize(
    ("text", "location", "expected"),
    [
        ("We are on the roof", None, False),
        ("[12 Oak St|address]", None, False),
        ("[Xyzzyville]", None, False),
        ("[Texas|region] needs boats", None, False),
        ("[Katy] and [Miami]", None, False),
        ("[12 Oak St|address], says my son in [Florida|region]", None, False),
        ("[12 Oak St|address], my son in [Chicago] is calling for us", None, False),
        ("I'm in [Seattle] and my dad is on his roof at [12 Oak St|address]", None, False),
        ("I'm in [Seattle], my dad is on his roof", PONCE, False),
        ("Mom is trapped in [Xyzzyville], I'm in [New York]", None, False),
        ("Stuck at [Xyzzy Manor|site]. Boats are coming from [Florida|region]", None, False),
        ("Stuck at [12 Oak St|address]! [Chicago] friends, please share", None, False),
        ("Anyone in [Dallas] with a boat? My mom in [Katy] is trapped", None, False),
        ("[Dallas] crews, please! My dad in [Xyzzyville] is on his roof", None, False),
        ("[Louisiana|region] boats needed. My sister in [Houston] is trapped", None, False),
        ("Leaving [Dallas] now with a boat for my parents in [Houston]", PONCE, False),
        ("[Xyzzyville] y [Miami]", None, False),
        ("[Miami]", HOUSTON, False),
        ("[Katy]", PONCE, False),
        ("We are on the roof", PONCE, True),
        ("[Florida|region] needs boats", None, True),
        ("[12 Oak St|address], [Florida|region]", None, True),
        ("[Main Street|address] in [Miami] is flooded", None, True),
        ("[12 Oak St|address], [Xyzzyville], [Miami]", None, True),
        ("[Miami]: [12 Oak St|address]", None, True),
        ("[12 Oak St, Miami|address]", None, True),
        ("[Dallas], [Texas|region]", None, True),
    ],
)
def test_a_story_is_outside_only_on_evidence(text, location, expected):
    places = places_in(text, "Houston,80")
    post = scored(1, Marks().read(text), places=places, location=location)
    assert lies_outside(area("Houston,80"), post, world()) == expected


def test_the_queue_is_confined_to_the_area_as_it_is_now_and_follows_a_pin():
    def set_area(name):
        room.send(TOPICS.events.message(EventRule(event="e", added_at=START, area=area(name))))

    marked = ["Boat needed in [Ponce]", "Trapped in [Houston]", "We are on the roof"]
    ponce, houston, roof = texts = [Marks().read(text) for text in marked]
    posts = (scored(n, texts[n], places=places_in(text)) for n, text in enumerate(marked))
    ann = Console(room := Room().score(*posts))
    assert set(ann.texts(in_area=True)) == set(texts)
    set_area("Puerto Rico")
    assert (set(ann.texts(in_area=True)), set(ann.texts())) == ({ponce, roof}, set(texts))
    set_area("Texas")
    assert set(ann.texts(in_area=True)) == {houston, roof}
    ann.do("pin", ann.rows(search="ponce")[0], location={"lat": 29.7, "lon": -95.4})
    assert set(ann.texts(in_area=True)) == set(texts)
