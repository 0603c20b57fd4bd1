"""Which posts share a story."""

import pytest
from harness import ROOT, read_lines
from stories import TOPICS, Desk, scored

from crisis_triage.schemas.records import Location

BRIDGE = "Bridge down at Mill Lane"
LONG = (
    "The bridge at Mill Lane is down and two cars have gone into the river below it, "
    "and the police have closed both ends while divers search the water by the weir"
)
CUT = f"RT @a: {LONG[:131]}…"
PLEA = {"text": "Help, we are trapped on the roof", "types": ["SearchAndRescue"]}


@pytest.fixture
def desk():
    return Desk()


@pytest.mark.parametrize("size", [1, 7, 100])
def test_retweets_make_one_alert_and_a_replay_or_restart_changes_nothing(desk, size):
    posts = [scored(0, BRIDGE), *(scored(i, f"RT @a: {BRIDGE}") for i in range(1, 51))]
    posts += [scored("other", "Bridge down at Oak Road"), scored("calm", "Nice day", "medium")]
    for start in range(0, len(posts), size):
        desk.feed(*posts[start : start + size] * 2)
    assert (desk.sizes, desk.counts["alert"], desk.counts["clash"]) == ([1, 51], 2, 0)

    before = desk.on(TOPICS.alerts), desk.on(TOPICS.members)
    desk.restart().feed(*posts)
    assert (desk.on(TOPICS.alerts), desk.on(TOPICS.members)) == before


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "copy",
    [
        f"BREAKING: {LONG.upper()}!!! 😱 https://t.co/abc",
        f"{LONG}, please RT via @news",
        f"RT @b: RT @a: {LONG}",
        CUT,
        f"RT @a: {LONG} http://t.…",
        f"RT @a: {LONG}, plea…",
    ],
)
def test_near_copies_join_in_either_order(desk, copy, order):
    for post in [scored(1, f"{LONG} https://t.co/xyz"), scored(2, copy)][::order]:
        desk.feed(post)
    assert desk.sizes == [2]
    # Only the ending that a cut retweet lacked is news.
    assert desk.counts["alert"] == (2 if (copy, order) == (CUT, -1) else 1)


def test_a_headline_that_several_people_share_is_one_story(desk):
    desk.feed(*(scored(name, f"{LONG} https://t.co/{name}", author=name) for name in "abc"))
    assert desk.sizes == [3]


@pytest.mark.parametrize("pair", read_lines(ROOT / "tests/data/near-misses.jsonl"))
def test_posts_that_differ_in_a_place_or_a_number_never_join(desk, pair):
    assert desk.feed(*(scored(id, text) for id, text in enumerate(pair))).sizes == [1, 1]


def by_two_people(text, **fields):
    return [{"text": text.format(name), "author": name} | fields for name in ("ann", "bo")]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        by_two_people(**PLEA),
        (PLEA, PLEA),
        by_two_people(LONG, types=["SearchAndRescue", "Location"]),
        by_two_people(LONG, types=["FirstPartyObservation"]),
        by_two_people(LONG, needs=["medical"]),
        by_two_people("Our building just collapsed https://t.co/{}"),
        by_two_people("Our building just collapsed https://t.co/{}", author=None),
        by_two_people("RT @{0}: Our building just collapsed https://t.co/{0}"),
        by_two_people("Binamız az önce çöktü"),
        by_two_people("Building just collapsed https://t.co/{}", author=None),
        by_two_people(f"{LONG}, right outside my house"),
        ({"text": LONG, "author": "b"}, {"text": CUT}),
        ({"text": CUT}, {"text": LONG, "author": "b"}),
        (PLEA | {"author": "ann"}, PLEA | {"text": f"RT @bo: {PLEA['text']}"}),
        (
            {"text": BRIDGE, "location": Location(51, 0)},
            {"text": BRIDGE, "location": Location(51.01, 0)},
        ),
        ({"text": BRIDGE}, {"text": BRIDGE, "event": "other"}),
        ({"text": BRIDGE}, {"text": BRIDGE, "hours": 13}),
        ({"text": "🆘"}, {"text": "🆘"}),
    ],
)
def test_the_same_words_may_be_other_people(desk, first, second):
    assert desk.feed(scored(1, **first), scored(2, **second)).sizes == [1, 1]


def test_retweets_say_whose_plea_it_is_when_the_original_does_not(desk):
    retweets = [scored(name, **PLEA | {"text": f"RT @{name}: {PLEA['text']}"}) for name in "ab"]
    assert desk.feed(scored(1, **PLEA), *retweets).sizes == [1, 2]


def test_a_boost_joins_the_plea_that_it_names_and_no_other(desk):
    boosts = [
        scored(f"boost-{n}", **PLEA, author="cy", retweet_of=id) for n, id in enumerate("2211")
    ]
    assert desk.feed(scored(1, **PLEA, author="ann"), *boosts).sizes == [2, 3]


def test_a_cut_retweet_of_either_of_two_posts_joins_neither(desk):
    desk.feed(scored(1, LONG, author="a"), scored(2, f"{LONG} at Oak Road", author="a"))
    assert desk.feed(scored(3, CUT)).sizes == [1, 1, 1]


def test_a_plea_gathers_its_own_retweets_and_shows_the_original(desk):
    desk.feed(scored(1, **PLEA | {"text": f"RT @Ann: {PLEA['text']}"}, author="bo"))
    story = desk.feed(scored(2, **PLEA, author="@ann")).one
    assert (story.count, story.post.id, story.shown_before) == (2, "2", ["plain:1"])
    assert not story.alert


def test_a_story_alerts_again_only_when_its_level_rises(desk):
    levels = ["high", "high", "critical", "high", "critical"]
    alerts = [desk.feed(scored(id, BRIDGE, level)).one.alert for id, level in enumerate(levels)]
    assert (alerts, desk.one.level) == ([True, False, True, False, False], "critical")


def test_a_story_has_the_types_and_needs_of_any_of_its_posts(desk):
    desk.feed(scored(1, BRIDGE), scored(2, BRIDGE, types=["News"], needs=["access"], hours=1))
    assert (desk.one.types, desk.one.needs) == (["EmergingThreats", "News"], ["access"])
    assert (desk.delete("plain:2").one.types, desk.one.needs) == (["EmergingThreats"], [])


def test_coordinates_count_even_if_the_best_post_has_none(desk):
    placed = [scored(lat, BRIDGE, location=Location(lat, 0)) for lat in (1, 9)]
    assert desk.feed(scored(0, BRIDGE, "critical"), *placed).sizes == [1, 2]


def test_a_retweet_of_a_viral_story_writes_as_little_as_the_first(desk):
    def written_for(id):
        desk.logs.clear()
        desk.feed(scored(id, f"RT @a: {BRIDGE}"))
        return sum(len(message.value) for log in desk.logs.values() for message in log)

    desk.feed(scored(0, BRIDGE))
    first = written_for(1000)
    desk.feed(*(scored(i, f"RT @a: {BRIDGE}") for i in range(2000, 4500)))
    assert written_for(1001) < first + 20 < 2000
    assert desk.one.count == 2503
