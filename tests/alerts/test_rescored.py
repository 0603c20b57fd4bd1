"""What a post that is scored again does to its story."""

from contextlib import suppress

import pytest
from analysts import Console, Room
from msgspec.structs import replace
from stories import START, TOPICS, Crash, Desk, scored

from crisis_triage.alerts.outbox import Outbox
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Rescored
from crisis_triage.schemas.stories import EXPIRED

ROOF = "Four people on the roof at Mill Lane"


def again(level, id=1, text=ROOF, event="e", **marks):
    marks = Rescored(**{"at": START, "highest": Level.LOW} | marks)
    return scored(id, text, level, event=event, model="later", rescored=marks)


def test_a_story_falls_and_rises_back_without_a_second_alert():
    desk = Desk().feed(scored(1, ROOF, "critical"))
    first = desk.one
    assert desk.feed(again("high")).one.level == Level.HIGH
    assert desk.feed(again("low")).restart().one.is_put_away
    back = desk.feed(again("critical")).one
    assert (back.level, back.alerted_at, back.count) == (Level.CRITICAL, first.alerted_at, 1)
    assert (desk.counts["alert"], desk.counts["retraction"]) == (1, 0)


def test_a_missed_plea_alerts_once():
    desk = Desk().feed(scored(1, ROOF, "low"), again("critical")).feed(again("critical"))
    assert (desk.one.level, desk.counts["alert"]) == (Level.CRITICAL, 1)


def test_a_story_falls_though_its_agent_dies_between_the_member_and_the_story():
    desk = Desk().feed(scored(1, ROOF, "critical"))
    desk.writes_left = 1
    with suppress(Crash):
        desk.feed(again("medium"))
    assert desk.one.level == Level.CRITICAL
    assert desk.restart().one.level == Level.MEDIUM


@pytest.mark.parametrize("state", ["done", "false_alarm"])
def test_a_story_that_was_put_away_is_not_opened_again(state):
    desk = Desk().feed(scored(1, ROOF))
    desk.act(state)
    desk.feed(again("critical"), again("critical", 2, f"RT @jo: {ROOF}"))
    assert (desk.one.state, desk.one.level, desk.counts["alert"]) == (state, Level.HIGH, 1)


@pytest.mark.parametrize("kind", ["claimed", "verified", "note"])
def test_a_story_that_an_analyst_has_taken_up_does_not_fall(kind):
    desk = Desk().feed(scored(1, ROOF, "critical"))
    desk.act(kind)
    assert desk.feed(again("low")).one.level == Level.CRITICAL


@pytest.mark.parametrize(("said", "model"), [("medium", "critical"), ("critical", "low")])
def test_an_analysts_level_stands(said, model):
    desk = Desk().feed(scored(1, ROOF)).label(priority=Level(said))
    alerts = desk.counts["alert"]
    story = desk.feed(again(model)).one
    assert (story.level, story.assessed.level, desk.counts["alert"]) == (said, model, alerts)


def test_scores_of_words_that_were_edited_away_or_deleted_change_nothing():
    edit = scored(1, "Now six people on the roof", hours=1, edited_at=START)
    room = Room().score(scored(1, ROOF)).score(edit).score(again("critical"))
    assert [(row["text"], row["level"]) for row in Console(room).rows()] == [(edit.text, "high")]
    assert Desk().delete("plain:1").feed(again("critical")).stories == []


def test_the_console_counts_a_post_once_and_announces_a_plea_once():
    ann = Console(room := Room())
    ann.view()
    room.score(scored(1, ROOF, "low")).score(again("critical"))
    view = ann.view()
    assert (view["pleas"]["count"], sum(map(sum, view["volume"]))) == (1, 1)
    ann.marks["seen"] = {view["pleas"]["first"]["id"]: view["now"]}
    room.score(again("low"))
    assert ann.rows() == []
    laid_at = ann.view()["now"]
    room.score(again("critical"))
    view = ann.view(question={"laid_at": laid_at})
    assert (view["list"]["arrivals"]["count"], view["pleas"]["count"]) == (1, 0)


@pytest.mark.parametrize("ends_first", [False, True])
@pytest.mark.parametrize("was_sent", [False, True])
def test_a_story_that_is_taken_in_alerts_only_those_who_lacked_it(tmp_path, was_sent, ends_first):
    desk = Desk().feed(scored(1, ROOF, "critical", event="unassigned"))
    old, outbox = desk.one, Outbox(tmp_path / "db", 30, lambda: 0)
    taken = again("critical", highest=Level.CRITICAL, is_taken_in=True, story=old.story)
    new = desk.feed(taken, again("critical", event="unassigned", moved_to="e")).one
    assert (new.event, new.moved_from, new.alert) == ("e", old.story, False)
    assert EXPIRED in desk.on(TOPICS.alerts)[-1].headers

    if was_sent:
        outbox._db.execute("INSERT INTO sent VALUES (?, 3, ?)", [old.story, 0])
    if ends_first:
        outbox.forget(old.story)
    outbox.offer(replace(new, count=2))
    assert len(outbox) == (not was_sent)
