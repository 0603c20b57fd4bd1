from datetime import UTC, datetime

import pytest

from crisis_triage.feeds.matching import EventMatcher
from crisis_triage.schemas.events import Area, EventRule
from crisis_triage.schemas.records import Location, Post


def rule(event, day=1, **fields):
    return EventRule(event=event, added_at=datetime(2026, 3, day, tzinfo=UTC), **fields)


def event_of(rules, text="", **fields):
    return EventMatcher(rules).events_of([Post(id="1", text=text, **fields)])[0]


@pytest.mark.parametrize(
    ("keyword", "text", "matches"),
    [
        ("inundación", "INUNDACION en el centro", True),
        ("sao paulo", "Chuva em São\nPaulo!", True),
        ("izmir", "İZMİR'de deprem", True),
        ("straße", "STRASSE gesperrt", True),
        ("fire", "ceasefire and fireworks", False),
        ("fire", "see https://example.org/fire or ask @fire", False),
        ("alder flood", "#AlderFlood", True),
        ("a.b", "axb", False),
        ("地震", "東京で地震が起きた", True),
        ("nhk", "速報はNHKで", True),
        ("น้ำท่วม", "บ้านโดนน้ำท่วมแล้ว", True),
        ("지진", "지진이 났어요", True),
        ("आग", "घर में आग लगी", True),
        ("आग", "आगे बढ़ो", False),
        ("ガス", "カス", False),
        ("زلزال", "زِلْزَال قوي", True),
    ],
)
def test_keywords(keyword, text, matches):
    assert (event_of([rule("e", keywords=[keyword])], text) == "e") == matches


def test_a_hashtag_needs_its_sign_and_its_whole_length():
    rules = [rule("e", hashtags=["Alder"])]
    assert [event_of(rules, t) for t in ("#ALDER!", "＃alder", "alder", "#alderman")] == [
        "e",
        "e",
        None,
        None,
    ]


def test_an_area_may_cross_the_date_line():
    rules = [rule("e", area=Area(Location(-17, 179.9), 50))]
    assert event_of(rules, location=Location(-17, -179.9)) == "e"
    assert event_of(rules, location=Location(-17, 179)) is None


def test_a_rule_tag_then_the_most_terms_then_the_newest_event_wins():
    rules = [
        rule("old", 1, keywords=["flood", "alder"]),
        rule("new", 2, keywords=["flood"]),
        rule("closed", 3, keywords=["flood"], closed=True),
    ]
    assert event_of(rules, "flood flood") == "new"
    assert event_of(rules, "alder flood") == "old"
    assert event_of(rules, "alder flood", rule_tags=["other", "closed", "New"]) == "new"
