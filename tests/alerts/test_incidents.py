"""Grouping stories into incidents, in the alert agent and for those who read its records."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest
from marked import Marks, places_in, world
from msgspec.structs import replace
from stories import DAM, DAM_TOLL, FIRE, TOPICS, WEEK, Crash, Desk, groups, scored

from crisis_triage.agents import alert
from crisis_triage.agents.train.agent import TrainAgent
from crisis_triage.alerts.incidents import grouping
from crisis_triage.alerts.incidents.one_alert import OneAlertAnIncident
from crisis_triage.broker.admin import Admin
from crisis_triage.places.finder import PlaceFinder
from crisis_triage.places.tagger import Tagger
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Location, Place, Rescored
from crisis_triage.schemas.settings import Settings
from crisis_triage.service.places import with_places

PAIRS = (Path(__file__).parents[1] / "data/near-misses.jsonl").read_text("utf-8").splitlines()
CONFIRMED = f"Officials confirm {DAM_TOLL.format(3)}"


def told(*texts, **fields):
    desk = Desk()
    for id, text in enumerate(texts):
        desk.feed(scored(id, text, hours=id / 100, **fields))
    return desk


def story(desk, id):
    return next(story for story in desk.stories if story.post.id == str(id))


def placed(text, written, **pin):
    start = text.index(written)
    return [Place(text=written, start=start, end=start + len(written), kind="town", **pin)]


def test_the_same_news_in_other_words_is_one_incident_of_separate_stories():
    desk = told(*DAM, FIRE)
    assert groups(desk) == ["012", "3"]
    assert [story.repeats for story in desk.stories] == [False, True, True, False]
    assert desk.counts["alert"] == 4
    together = Desk().feed(*(scored(id, text) for id, text in enumerate([*DAM, FIRE])))
    assert groups(together) == ["012", "3"]


@pytest.mark.parametrize("pair", [*map(json.loads, PAIRS)], ids=lambda pair: pair[1])
def test_near_misses_stay_apart_though_no_place_was_tagged_and_none_is_typed_a_plea(pair):
    assert groups(told(*pair)) == groups(told(*pair[::-1])) == ["0", "1"]


@pytest.fixture(scope="module")
def finder():
    return PlaceFinder(Tagger.load().mentions, world())


def test_near_misses_stay_apart_with_the_places_that_the_tagger_finds(finder):
    grouped = []
    for pair in map(json.loads, PAIRS):
        posts = with_places(finder, [*map(scored, "01", pair)], {})
        if any(len(groups(Desk().feed(*order))) == 1 for order in (posts, posts[::-1])):
            grouped.append(pair)
    assert grouped == []


def marked(*texts):
    posts = (scored(id, Marks().read(t), places=places_in(t)) for id, t in enumerate(texts))
    return Desk().feed(*posts)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("a [California|region] synagogue", "a synagogue in [Poway]", ["01"]),
        ("a [Calif|region] synagogue", "a synagogue in [California|region]", ["01"]),
        ("a [Florida|region] school", "the high school", ["01"]),
        ("a [Kern County|region] synagogue", "a synagogue in [Poway]", ["0", "1"]),
        ("a camp on the [Ohio|region]", "a camp on the [Wabash]", ["0", "1"]),
    ],
)
def test_a_state_is_no_other_place_than_a_town_but_a_county_or_a_river_is(first, second, expected):
    desk = marked(
        f"Police detain a man after a shooting at {first} leaves several injured",
        f"Several injured in shooting at {second}, man detained, police say",
    )
    assert groups(desk) == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [("Do not drive unless the trip is vital", ["01"]), ("Not true", ["0", "1"])],
)
def test_a_not_keeps_stories_apart_only_if_it_may_deny_the_news(more, expected):
    assert groups(told(DAM[0], f"{DAM[1]}. {more}")) == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("hundreds stranded", ["01"]),
        ("avoid I-25", ["01"]),
        ("hundreds stranded, please come", ["0", "1"]),
        ("rescuers say a child is trapped", ["0", "1"]),
        ("dozens trapped, help us", ["0", "1"]),
        ("dozens trapped, \U0001d5e6\U0001d5e2\U0001d5e6", ["0", "1"]),  # SOS in bold letters
        ("\U0001d5ea\U0001d5f2 are here", ["0", "1"]),  # We
        ("#we_are_here", ["0", "1"]),
    ],
)
def test_a_report_of_many_people_is_no_plea(more, expected):
    assert groups(told(DAM[0], f"{DAM[1]}, {more}")) == expected


@pytest.mark.parametrize(
    "pair",
    [
        ("@ann Shots fired at a market in Marwick", "@bo Shots fired at a market in Marwick"),
        (
            "Shots fired at a market in Marwick, sho…",
            "Shots fired at a market in Marwick, shoppers",
        ),
        ("Shots fired at a crowded market in Port Alder", "#portalder: shots at crowded market"),
        ("Shots fired at a crowded market in Marwick", "Crowded market hit by shots in Marwi..."),
        (
            "Police in Marwick hold a man for questioning over the market shooting",
            "Market shooting in Marwick near Kelderby: police hold man",
        ),
    ],
)
def test_a_hashtag_a_reply_or_a_cut_word_is_no_other_place(pair):
    assert groups(told(*pair)) == groups(told(*pair[::-1])) == ["01"]


def test_a_vague_story_does_not_link_two_towns():
    vague = "Mandatory evacuation ordered tonight as the wildfire moves closer to homes"
    towns = [
        f"Wildfire moving closer, so {t} homes are ordered to evacuate" for t in ("Ulm", "Ayr")
    ]
    assert groups(told(vague, towns[0])) == groups(told(vague, towns[1])) == ["01"]
    assert groups(told(vague, *towns)) == ["01", "2"]


def test_tagged_places_forbid_a_group_where_the_words_alone_would_not():
    texts = [
        "Police say hope residents must evacuate tonight, wildfire crossing ridge #RidgeFire",
        "Wildfire crossing the ridge tonight, liberty evacuating now say Police #RidgeFire",
    ]
    assert groups(told(*texts)) == ["01"]
    posts = map(scored, "01", texts)
    tagged = [
        replace(p, places=placed(p.text, n))
        for p, n in zip(posts, ["hope", "liberty"], strict=True)
    ]
    assert groups(Desk().feed(*tagged)) == ["0", "1"]


def test_a_tagged_house_number_forbids_a_group_though_the_other_post_has_that_number():
    def at(id, text):
        start = text.index(" Osier") - 2
        address = Place(text=text[start : start + 13], start=start, end=start + 13, kind="address")
        return scored(id, text, places=[address])

    first = at(0, "Gas leak at 14 Osier Mews, engines on scene: 16")
    for number, expected in ((14, ["01"]), (16, ["0", "1"])):
        second = at(1, f"Engines on scene after a gas leak at {number} Osier Mews")
        assert groups(Desk().feed(first, second)) == expected


@pytest.mark.parametrize(("lat", "expected"), [(51, ["01"]), (53, ["0", "1"])])
def test_two_towns_of_one_name_are_told_apart_by_their_pins(lat, expected):
    def at(id, lat):
        return scored(
            id, DAM[id], places=placed(DAM[id], "Marwick", name="Marwick", lat=lat, lon=0)
        )

    assert groups(Desk().feed(at(0, 51), at(1, lat))) == expected


@pytest.mark.parametrize(
    "other",
    [
        {"types": ["SearchAndRescue"]},
        {"needs": ["water"]},
        {"text": f"{DAM[1]}, we are on the roof"},
        {"text": f"{DAM[1]}, family trapped"},
        {"text": DAM[1] + " water" * 200},
        {"location": Location(51.5, 0)},
        {"event": "another"},
        {"hours": 13},
    ],
    ids=lambda other: str(other)[-40:],
)
def test_a_plea_and_what_is_elsewhere_or_much_later_stand_alone(other):
    first = scored(0, DAM[0], location=Location(51, 0))
    assert groups(Desk().feed(first, scored(1, **{"text": DAM[1]} | other))) == ["0", "1"]


def test_two_peoples_pleas_in_the_same_words_stay_apart():
    plea = scored(0, "On the roof of Alder school in Marwick, water rising", needs=["rescue"])
    desk = Desk().feed(replace(plea, author="ann"), replace(plea, id="1", author="bo"))
    assert groups(desk) == ["0", "1"]


def test_a_story_that_an_analyst_finds_to_be_a_plea_leaves():
    desk = told(*DAM)
    assert groups(desk.label(story(desk, 0), needs=["rescue"])) == ["0", "12"]


@pytest.mark.parametrize("verdict", ["done", "false_alarm", "claimed"])
def test_a_repeat_shares_its_incidents_state_but_news_is_open(verdict):
    desk = told(CONFIRMED)
    desk.act(verdict)
    desk.feed(scored(1, DAM[0])).restart().feed(scored(2, DAM[1]))
    assert [(one.state, one.by) for one in desk.stories] == [(verdict, "Ann")] * 3
    assert all(one.state == verdict for one in TOPICS.alerts.records(desk.on(TOPICS.alerts)[1:]))
    assert [status.state for status in desk.table(TOPICS.status).values()] == [verdict] * 3


@pytest.mark.parametrize(
    ("text", "level"),
    [
        (DAM_TOLL.format(5), "high"),
        ("Alder dam burst: 3 missing as water pours through Marwick streets", "high"),
        (DAM[0], "critical"),
        (f"{DAM[0]}. Kelderby could be next, say engineers", "high"),
        (f"{DAM[0]}. The dialysis clinic stands nearby", "high"),
    ],
)
def test_a_new_number_level_place_or_watched_term_reopens_an_incident(text, level):
    desk = told(CONFIRMED).define(watchlist=["dialysis"])
    desk.act("done")
    desk.feed(scored(1, text, level))
    assert groups(desk) == ["01"]
    assert (story(desk, 1).state, story(desk, 1).repeats) == ("open", False)


@pytest.mark.parametrize("verdict", ["done", "false_alarm"])
@pytest.mark.parametrize(
    "more",
    [
        "Gas is leaking",
        "Dozens dead",
        "Children on a roof",
        "The hospital is next",
        "Grandma sits upstairs, door jammed, phone dying",
    ],
)
def test_a_new_danger_is_open_and_is_sent_though_it_has_no_number_or_name(more, verdict):
    desk = told(CONFIRMED)
    desk.act(verdict)
    assert story(desk.feed(scored(1, DAM[1])), 1).state == verdict
    desk.feed(scored(2, f"{DAM[0]}. {more}"))
    assert groups(desk) == ["012"]
    assert (story(desk, 2).state, story(desk, 2).repeats) == ("open", False)
    assert "2" in alerts(desk, OneAlertAnIncident())


def test_a_confirmation_is_not_taken_for_the_false_alarm_before_it():
    desk = told(DAM[2])
    desk.act("false_alarm")
    desk.feed(scored(1, "Confirmed: Alder dam burst, water pouring through streets of Marwick"))
    assert (groups(desk), story(desk, 1).state) == (["01"], "open")


@pytest.mark.parametrize("by", ["model", "analyst"])
def test_a_repeat_that_nobody_read_is_open_once_it_is_found_to_be_a_plea(by):
    desk = told(DAM[0])
    desk.act("done")
    desk.feed(scored(1, DAM[1]))
    if by == "model":
        marks = Rescored(at=desk.now, highest=Level.HIGH)
        desk.feed(*(scored(id, DAM[id], needs=["rescue"], rescored=marks) for id in (0, 1)))
    else:
        desk.label(story(desk, 1), needs=["rescue"])
    for _ in range(2):
        assert groups(desk) == ["0", "1"]
        assert [story(desk, id).state for id in (0, 1)] == ["done", "open"]
        desk.restart()


def test_a_repeat_that_rises_reopens_its_incident():
    desk = told(DAM[0])
    desk.act("done")
    desk.feed(scored(1, DAM[1])).feed(scored(2, f"RT @a: {DAM[1]}", "critical"))
    assert (story(desk, 1).state, story(desk, 1).repeats) == ("open", False)


def test_a_restart_changes_nothing_and_later_stories_still_join():
    desk = told(DAM[0], DAM[1], FIRE).compact()
    before = desk.on(TOPICS.alerts)
    assert desk.restart().on(TOPICS.alerts) == before
    assert groups(desk.feed(scored(3, DAM[2]))) == ["013", "2"]
    desk.logs[TOPICS.alerts.name].clear()
    assert groups(desk.restart()) == ["013", "2"]


@pytest.mark.parametrize("writes", [None, 0, 1, 2, 3, 5])
def test_an_incident_outlives_its_first_story_even_through_a_crash(writes):
    desk = told(*DAM)
    desk.writes_left = writes
    try:
        desk.delete("plain:0")
    except Crash:
        desk.restart()
    assert groups(desk) == ["12"]
    assert [story(desk, id).repeats for id in (1, 2)] == [False, True]
    assert desk.counts["alert"] == 3
    assert not desk.holds(DAM[0])
    assert groups(desk.feed(scored(3, DAM_TOLL.format(2)))) == ["123"]


def test_a_crash_while_an_incident_is_renamed_at_worst_parts_it():
    desk = told(*DAM)
    desk.writes_left = 4
    with pytest.raises(Crash):
        desk.delete("plain:0")
    assert groups(desk.restart()) == ["1", "2"]
    assert not any(story.repeats for story in desk.stories)


@pytest.mark.parametrize(("edited", "rest"), [(0, "12"), (1, "02")])
def test_an_edit_that_says_something_else_leaves_and_may_come_back(edited, rest):
    desk = told(*DAM, author="ann")
    desk.feed(scored(edited, DAM[edited].replace("Marwick", "Ulm"), author="ann", hours=1))
    assert groups(desk) == sorted([str(edited), rest])
    assert groups(desk.feed(scored(edited, DAM[edited], author="ann", hours=2))) == ["012"]


def test_an_open_story_stands_alone_once_the_rest_have_expired():
    desk = told(*DAM[:2])
    desk.act("done", on=story(desk, 0))
    desk.agent.expire(desk.now + 2 * WEEK)
    assert groups(desk) == ["1"]


def test_an_incident_and_the_agents_memory_are_bounded(monkeypatch):
    monkeypatch.setattr(grouping, "MAX_STORIES", 3)
    monkeypatch.setattr(grouping, "_RECENT_STORIES", 4)
    assert groups(told(*map(DAM_TOLL.format, range(5)))) == ["012", "34"]
    others = [f"Fire at {number} Mill Lane" for number in range(4)]
    assert groups(told(DAM[0], *others[:3], DAM[1]))[0] == "04"
    assert groups(told(DAM[0], *others, DAM[1]))[0] == "0"


def test_in_a_hurry_stories_alert_alone_and_are_grouped_quietly_later():
    desk = told(DAM[0])
    desk.agent.add(map(scored, range(1, 5), [*DAM[1:], FIRE, DAM_TOLL.format(3)]), desk.now, False)
    assert groups(desk.delete("plain:4")) == ["0", "1", "2", "3"]
    desk.agent.group_later()
    assert groups(desk) == ["012", "3"]
    assert (desk.counts["alert"], desk.counts["quiet"]) == (5, 2)


class WithoutTopics(Admin):
    """As if they were deleted during a rebalance."""

    def __init__(self):
        self.partition_counts, self.topic_id = dict, str


def test_the_training_agent_outlives_a_topic_that_is_deleted_during_a_rebalance():
    settings, trainer = Settings.model_construct(), MagicMock()
    parts = Mock(), trainer, Mock(), WithoutTopics(), MagicMock(), Mock()
    agent = TrainAgent(settings, *parts)
    agent.take_over(())
    assert agent._partitions == settings.topics.scored.partitions


def test_the_agent_puts_grouping_off_only_while_large_batches_keep_coming(monkeypatch):
    desk, clock = Desk(), SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(alert, "time", clock)
    settings = Settings.model_construct(batch_size=1)
    agent = alert.AlertAgent(settings, Mock(), WithoutTopics(), desk, lambda _: MagicMock())
    agent.refused = desk.refused
    agent.take_over(range(settings.partitions))
    for now, text in enumerate(DAM, 1):
        desk.write(TOPICS.scored.message(scored(now, text)))
        agent.handle(desk.on(TOPICS.scored)[-1:])
        agent.tick()
    assert groups(desk) == ["12", "3"]
    now += 3
    agent.tick()
    assert groups(desk) == ["123"]


def alerts(desk, once, wants=lambda story: True, start=0):
    """The posts of the stories that are let through."""
    records = TOPICS.alerts.read(desk.on(TOPICS.alerts)[start:])
    through = (s for id, s in records if once.lets_through(id, s if s and wants(s) else None))
    return "".join(dict.fromkeys(story.post.id for story in through))


def test_one_alert_an_incident_and_one_for_each_new_figure_or_level(tmp_path):
    desk = told(*DAM[:2], DAM_TOLL.format(3), FIRE, f"{DAM[2]}, killing three")
    assert alerts(desk, OneAlertAnIncident(tmp_path / "told")) == "023"
    start = len(desk.on(TOPICS.alerts))
    desk.feed(scored(5, DAM[2]), scored(6, f"RT @a: {DAM[1]}", "critical"))
    assert alerts(desk, OneAlertAnIncident(tmp_path / "told"), start=start) == "1"


def test_a_story_that_the_reader_filtered_out_or_lost_stands_for_no_other():
    desk = told(*DAM)
    assert alerts(desk, OneAlertAnIncident(), lambda story: story.post.id != "0") == "1"
    assert alerts(desk.delete("plain:0"), OneAlertAnIncident()) == "01"
    desk = told(DAM[0], DAM_TOLL.format(3), f"{DAM[2]}, killing three")
    assert alerts(desk.delete("plain:1"), OneAlertAnIncident()) == "012"
