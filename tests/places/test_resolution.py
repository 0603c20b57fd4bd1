"""Pinning mentions with the world's gazetteer."""

import pytest
from marked import Marks, area, pins, places_in, world
from stories import scored

from crisis_triage.places.finder import MAX_PLACES, PlaceFinder, Text
from crisis_triage.schemas.parts import without_deleted_parts
from crisis_triage.schemas.records import Location
from crisis_triage.service.places import with_places


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#[portauprince]", "Port-au-Prince town HT"),
        ("[Ft. McMurray]", "Fort McMurray town CA"),
        ("[KAHRAMANMARAŞ'ta]", "Kahramanmaraş town TR"),
        ("[Antakyada]", "Antakya town TR"),
        ("[Ecuadors|country]", "Ecuador country EC"),
        ("[Northern California|region]", "California region US"),
        ("[Ernakulam district|region]", "Ernākulam region IN"),
        ("[ببيروت]", "Beirut town LB"),
        ("[للكويت|country]", "Kuwait country KW"),
        ("[محافظة حفر_الباطن|region]", "Hafar Al-Batin town SA"),
        ("[Турция|country]", "Türkiye country TR"),
        ("[熊本市]", "Kumamoto town JP"),
        ("[Mexico]", "Mexico country MX"),  # the tagger's kind is only a hint
        ("[Puerto Rico]", "Puerto Rico country PR"),
        ("[Yabucoa|region]", "Yabucoa town PR"),
    ],
)
def test_a_name_is_found_however_it_is_written(text, expected):
    assert pins(text) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "[Springfield]",
        "[San Juan]",
        "[Africa|region]",  # also an old name of a town in Tunisia
        "[South Island|region]",  # "Island" is German for Iceland
        "[Houston Street|site]",
        "[Victoria|address]",
        "[Xyzzyville]",
        "[Rockport, Kenya]",
    ],
)
def test_a_doubtful_place_keeps_its_text_and_gets_no_pin(text):
    [place] = places_in(text)
    assert place.text in text
    assert (place.name, place.country, place.lat, place.lon) == (None,) * 4


@pytest.mark.parametrize(
    ("text", "within", "location", "near"),
    [
        ("[Paris]", None, None, (48.9, 2.3)),
        ("[Paris], [Texas|region]", None, None, (33.7, -95.6)),
        ("[Paris, Texas]", None, None, (33.7, -95.6)),
        ("#[ParisTX]", None, None, (33.7, -95.6)),
        ("[Springfield] [VT|region]", None, None, (43.3, -72.5)),
        ("[Rockport] is worse off than [Corpus Christi]", None, None, (28.0, -97.1)),
        ("[Rockport]", "Houston,350", None, (28.0, -97.1)),
        ("[Rockport]", None, Location(42.6, -70.7), (42.7, -70.6)),
        ("[Rockport], [Maine|region]", "Houston,350", None, (44.2, -69.1)),
        ("[San Juan]", "Puerto Rico", None, (18.5, -66.1)),
        ("[Houston]", "Puerto Rico", None, (29.8, -95.4)),
        ("[Harris County|region]", "Texas", None, (29.8, -95.3)),
    ],
)
def test_the_area_and_the_other_places_settle_a_name(text, within, location, near):
    assert places_in(text, within, location)[0].point.km_to(Location(*near)) < 15


@pytest.mark.parametrize(
    ("text", "within"),
    [
        ("My daughter [Sofia] can't walk", None),
        ("Pray for [Charlotte]", None),
        ("Pray for [Charlotte]", "Houston,80"),
        ("Ask Mrs. [Houston] next door", "Texas"),
        ("[Victoria] is trapped in the attic", "Texas"),
        ("[Austin], 34, is diabetic", "Texas"),
        ("Has anyone seen [Tyler]? He left at noon", "Texas"),
        ("Looking for [Carolina] Quiñones", "Puerto Rico"),
        ("Mi abuela [Mercedes] no tiene agua", "Uruguay"),
        ("Listening to Whitney [Houston]", None),
        ("[Dallas] Okonkwo, 82, can't walk", "Texas"),
        ("Posting for [Sydney], she has no phone", None),
        ("Photo by Gizelle [Puno]", None),
        ("Hurricane [Florence] is close", "South Carolina"),
        ("4 dead - [Miami] Herald", "Florida, US"),
        ("No [Karate] today", None),  # not Kara with a Turkish ending
        ("Boats for the [Coastal Bend]", "Texas"),
    ],
)
def test_a_person_a_storm_or_a_newspaper_gets_no_towns_pin(text, within):
    assert pins(text, within) == [None]


@pytest.mark.parametrize(
    ("text", "within"),
    [
        ("My daughter is trapped in [Victoria], she can't walk", "Texas"),
        ("[Victoria] has no power", "Texas"),
        ("[Mecklenburg County|region], [Charlotte] has no power", None),
        ("[22 Fenwick Dr|address] [Port Arthur]", "Texas"),
        ("[22 Fenwick Dr Port Arthur|address]", "Texas"),
        ("Floods near [Sofia]", None),
        ("Call my son. [Houston] Police can't get there", None),
        ("#hurricane #[Haiti|country]", None),
    ],
)
def test_a_town_keeps_its_pin_though_people_have_its_name(text, within):
    assert pins(text, within)[-1]


def test_a_town_in_the_region_comes_before_one_that_only_its_circle_covers():
    [place] = places_in("Floods in [Ocean City]", "Maryland, US")
    assert place.point.km_to(Location(38.34, -75.08)) < 15


@pytest.mark.parametrize(
    ("site", "within", "town"),
    [
        ("Beira general hospital", "Mozambique", "Beira"),
        ("بمطار الأقصر الدولي", "Egypt", "Luxor"),
        ("Liverpool Hospital", "Kenya", None),
        ("Houston School", "Texas", None),
    ],
)
def test_a_port_or_a_hospital_gives_the_town_in_the_area_that_it_serves(site, within, town):
    names = [place.name for place in places_in(f"[{site}|site]", within)]
    assert names == [None, town][: 1 + bool(town)]


def test_a_region_that_lacks_the_town_takes_its_pin_away():
    assert pins("[Beaumont], [Kenya|country]", "Texas") == [None, "Kenya country KE"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Help for [Puerto Rico|country] and [Florida|region]", "US"),
        ("[Texas|region], [Florida|region], [Puerto Rico|country]", "US"),
        ("No water in [Florida], [Puerto Rico|country]", "PR"),
    ],
)
def test_a_state_is_not_taken_for_its_small_namesake_in_the_area(text, expected):
    assert [p.country for p in places_in(text, "Puerto Rico") if p.text == "Florida"] == [expected]


def test_a_small_town_far_from_the_area_is_taken_for_an_unlisted_namesake():
    assert (pins("[Kaikoura]", "New Zealand"), pins("[Kaikoura]", "Texas")) == (
        ["Kaikoura town NZ"],
        [None],
    )


@pytest.mark.parametrize("text", ["[12 Oak St|address], [Houston]", "[12 Oak St, Houston|address]"])
def test_an_address_does_not_borrow_its_towns_pin(text):
    address, town = places_in(text)
    assert (address.kind, address.point) == ("address", None)
    assert (town.text, town.kind, town.name) == ("Houston", "town", "Houston")


@pytest.mark.parametrize(
    ("address", "town"),
    [
        ("88 elm ave Port Arthur 77640", "Port Arthur"),
        ("88 elm st port arthur tx", "Port Arthur"),
        ("Calle Sol 5 Houston", "Houston"),
        ("88 Houston", None),
        ("88 Avenue Houston", None),
        ("88 Elm St Houston Towers, rear door", None),
    ],
)
@pytest.mark.parametrize("before", ["", "Trapped at "])
def test_a_town_at_the_end_of_an_address_is_pinned_but_not_its_street(before, address, town):
    places = places_in(f"{before}[{address}|address]", "Houston,350")
    assert [place.name for place in places] == [None, town][: 1 + bool(town)]


def test_a_short_word_alone_is_no_address():
    places = places_in("no andar [de|address] cima, [Rua Sol 3|address]")
    assert [place.text for place in places] == ["Rua Sol 3"]


@pytest.mark.parametrize(
    ("text", "within", "expected"),
    [
        ("[Río Grande y Carolina|region]", "Puerto Rico", ["Río Grande", "Carolina"]),
        ("[الفحيحيل والمنقف]", "Kuwait", ["Al Faḩāḩīl", "Al Manqaf"]),
        ("[مدينتي الأقصر وأسوان]", "Egypt", ["Luxor", "Aswān"]),
        ("[Katy and Xyzzyville]", "Texas", ["Katy", None]),
        ("[Trinidad and Tobago|country]", "Cuba", ["Trinidad & Tobago"]),
        ("[Kingston and Richmond|site]", "Texas", [None]),  # a street corner
        ("[倉敷市真備町]", "Japan", [None, "Kurashiki"]),
        ("[岡山県倉敷市真備町有井12|address]", "Japan", [None, "Kurashiki"]),
        ("[四日市市富田]", "Japan", [None, "Yokkaichi"]),
    ],
)
def test_towns_that_the_tagger_ran_together_are_pinned(text, within, expected):
    assert [place.name for place in places_in(text, within)] == expected


@pytest.mark.parametrize(
    ("text", "within", "expected"),
    [
        ("[barrio Buenos Aires]", None, None),
        ("[Colonia Roma]", "Oaxaca", None),
        ("[حي المرج]", "Egypt", None),
        ("[urbanización Levittown]", "Puerto Rico", "PR"),
    ],
)
def test_a_quarter_is_not_taken_for_the_far_city_that_it_is_named_after(text, within, expected):
    assert places_in(text, within)[0].country == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Quake in [Mexico] City", ("Mexico City", "Mexico City")),
        ("[Kansas|region] City is flooded", ("Kansas City", "Kansas City")),
        ("A [Texas|region] city is flooded", ("Texas", "Texas")),
        ("[Houston] city hall", ("Houston", "Houston")),
    ],
)
def test_a_city_is_not_cut_down_to_its_region(text, expected):
    [place] = places_in(text, "Missouri, US" if "Kansas" in text else None)
    assert (place.text, place.name) == expected


def test_copies_are_tagged_once_and_each_has_its_own_offsets():
    finder = PlaceFinder(marks := Marks(), world())
    first = marks.read("🙏 @jo http://t.co/a boats to [Houston] @al [12 Oak St|address]")
    texts = [first, first, "RT @someone: " + first.replace("jo", "joanna").replace("/a", "/abc")]
    for text in texts:
        [places] = finder.places([Text(text)])
        assert [text[p.start : p.end] for p in places] == ["Houston", "12 Oak St"]
    assert len(marks.tagged) == 1


def test_one_text_is_pinned_by_each_events_area():
    finder = PlaceFinder(marks := Marks(), world())
    records = [scored(1, marks.read("Help in [San Juan]"), event=event) for event in "abc"]
    placed = with_places(finder, records, {"a": area("Puerto Rico"), "b": area("Argentina")})
    assert [record.places[0].country for record in placed] == ["PR", "AR", None]


def test_an_irrelevant_post_is_not_even_tagged():
    finder = PlaceFinder(marks := Marks(), world())
    record = scored(1, marks.read("Pizza in [Houston]"), "low", types=["Irrelevant"])
    assert (with_places(finder, [record], {}), marks.tagged) == ([record], [])


def test_a_text_that_breaks_the_tagger_costs_only_its_own_places(caplog):
    def tag(texts):
        assert "poison" not in texts
        return marks(texts)

    marks = Marks()
    texts = [marks.read("[Houston]"), "poison", marks.read("[Beirut]")]
    found = PlaceFinder(tag, world()).places([*map(Text, texts)])
    assert [[place.name for place in places] for places in found] == [["Houston"], [], ["Beirut"]]
    assert "Finding places failed" in caplog.text


def test_a_post_with_too_many_places_keeps_its_address():
    places = places_in("[Houston] " * 3000 + "[12 Oak St|address]")
    assert (len(places), places[-1].text) == (MAX_PLACES, "12 Oak St")


def test_a_deleted_quote_takes_its_places_with_it():
    text = "Worse in [Houston]\n\nQT [12 Oak St|address]"
    record = scored(1, Marks().read(text), places=places_in(text))
    left = without_deleted_parts(record, {"plain:1#quote"})
    assert [place.text for place in left.places] == ["Houston"]
