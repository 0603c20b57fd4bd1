"""An incident as one row of the queue, and what analysts do with it."""

import pytest
from analysts import Console, Room
from stories import DAM, DAM_TOLL, FIRE, groups, scored

from crisis_triage.service.analyst import listing
from crisis_triage.support.errors import TriageError


@pytest.fixture
def room():
    room = Room()
    for id, text in enumerate([*DAM, FIRE]):
        room.score(scored(id, text, hours=id / 1000, priority=0.7 - id / 100))
    return room


@pytest.fixture
def ann(room):
    return Console(room)


def whole(console, action, row, **fields):
    """As the page does it on a row that stands for its incident."""
    return console.do(action, row, incident=(row["incident"] or {}).get("stories", {}), **fields)


def row(console, text):
    return next(row for row in console.rows(show="all") if row["text"] == text)


def states(room):
    return [story.state for story in sorted(room.stories, key=lambda story: story.post.id)]


def test_an_incident_takes_one_row_and_each_of_its_stories_can_be_listed(room, ann):
    assert ann.texts() == [DAM[0], FIRE]
    assert (ann.view()["list"]["counts"]["all"], ann.view()["list"]["folded"]) == (2, 2)
    assert ann.texts(show="all", incident=row(ann, DAM[2])["id"]) == DAM
    assert ann.texts(show="all", incident=row(ann, FIRE)["id"]) == [FIRE]
    assert ann.texts(search="streets") == [DAM[2]]
    assert ann.texts(order="newest") == [FIRE, DAM[2]]
    assert Console(room).texts() == [DAM[0], FIRE]


def test_pages_count_rows_and_a_link_to_a_story_leads_to_its_incidents_row(room, ann, monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 1)
    first = ann.view()["list"]
    second = ann.view(start=first["next"])["list"]
    assert (second["before"], second["next"]) == (1, "")
    assert second["order"] == [row_id := room.stories[3].story]
    linked = ann.view(question={"story": room.stories[2].story}, start=first["next"])["list"]
    assert linked["order"] == first["order"] != [row_id]


def test_a_verdict_covers_the_incident_and_its_later_repeats_until_it_is_undone(room, ann):
    shown = ann.rows()[0]
    id = whole(ann, "handle", shown, state="false_alarm")
    room.score(scored(4, f"{DAM[1]} suddenly"))
    assert ann.texts() == [FIRE]
    assert len(ann.texts(show="handled")) == 1
    assert len(ann.texts(show="labelled")) == 1
    ann.do("undo", shown, undoes=id)
    assert states(room) == ["open"] * 5
    assert ann.texts(show="labelled") == []


def test_a_verdict_can_be_undone_from_any_story_of_the_incident(room, ann):
    whole(ann, "handle", ann.rows()[0], state="false_alarm")
    last = row(ann, DAM[2])
    whole(ann, "undo", last, undoes=last["state_action"])
    assert states(room) == ["open"] * 4
    assert ann.texts(show="labelled") == []


def test_a_verdict_leaves_out_news_that_was_not_shown_and_a_colleagues_claim(room, ann):
    shown, bo = ann.rows()[0], Console(room, "Bo")
    bo.do("handle", row(bo, DAM[1]), state="claimed")
    room.score(scored(4, DAM_TOLL.format(7), priority=0.6))
    assert [one["text"] for one in ann.rows()[0]["incident"]["additions"]] == [DAM_TOLL.format(7)]
    whole(ann, "handle", shown, state="done")
    assert states(room) == ["done", "claimed", "done", "open", "open"]


def test_a_verdict_leaves_out_news_that_the_row_had_no_room_to_quote(room, ann):
    for dead in range(4, 9):
        room.score(scored(dead, DAM_TOLL.format(dead), hours=dead / 1000, priority=0.6))
    whole(ann, "handle", ann.rows()[0], state="claimed")
    assert states(room) == ["claimed"] * 3 + ["open"] + ["claimed"] * 5
    whole(ann, "handle", ann.rows()[0], state="done")
    assert states(room) == ["done"] * 3 + ["open"] + ["claimed"] * 2 + ["done"] * 3
    whole(ann, "handle", next(r for r in ann.rows() if r["incident"]), state="done")
    assert ann.texts() == [FIRE]


def test_a_new_number_reopens_the_incident_with_its_notes(room, ann):
    ann.do("note", ann.rows()[0], note="Told the county")
    whole(ann, "handle", ann.rows()[0], state="done")
    room.score(scored(4, DAM_TOLL.format(7), priority=0.74))
    reopened = ann.rows()[0]
    assert (reopened["text"], len(reopened["incident"]["stories"])) == (DAM_TOLL.format(7), 4)
    assert [note["text"] for note in reopened["notes"]] == ["Told the county"]
    whole(ann, "handle", reopened, state="claimed")
    assert states(room) == ["done", "done", "done", "open", "claimed"]


def test_a_critical_repeat_is_not_announced_but_a_new_figure_is():
    ann = Console(room := Room().score(scored(0, DAM[0], "critical")))
    room.wait(60)
    question = {"laid_at": ann.view()["now"]}
    room.score(scored(1, DAM[1], "critical"))
    view = ann.view(question=question)
    assert (view["pleas"]["count"], view["list"]["arrivals"]["count"]) == (0, 0)
    room.score(scored(2, DAM_TOLL.format(7), "critical"))
    view = ann.view(question=question)
    assert (view["pleas"]["count"], view["list"]["arrivals"]["count"]) == (1, 1)
    assert [row["is_plea"] for row in view["list"]["rows"].values()] == [True]


@pytest.mark.parametrize(
    ("text", "after"), [(DAM[0], ["0", "12", "3"]), (DAM[1], ["02", "1", "3"])]
)
def test_a_split_lasts_until_it_is_undone(room, ann, text, after):
    id = ann.do("split", shown := row(ann, text))
    assert groups(room) == groups(room.compact().restart()) == after
    assert len(Console(room).rows()) == 3
    (ann := Console(room)).do("undo", shown, undoes=id)
    assert groups(room) == ["012", "3"]
    assert ann.texts() == [DAM[0], FIRE]


def test_a_merge_lasts_until_it_is_undone_from_any_of_its_stories(room, ann):
    dam, fire = ann.rows()
    whole(ann, "merge", dam, into=fire["id"])
    assert groups(room) == groups(room.restart()) == ["0123"]
    assert [one["text"] for one in ann.rows()[0]["incident"]["additions"]] == [FIRE]
    [merge] = ann.row((last := row(ann, DAM[2]))["id"])["history"]
    ann.do("undo", last, undoes=merge["id"])
    assert groups(room) == ["012", "3"]


def test_one_story_can_be_moved_and_a_merge_outlives_the_story_that_it_named(room, ann):
    ann.do("merge", row(ann, DAM[0]), into=row(ann, FIRE)["id"])
    assert groups(room) == ["03", "12"]
    whole(ann, "merge", row(ann, DAM[1]), into=row(ann, DAM[0])["id"])
    assert groups(room.delete("plain:3")) == groups(room.restart()) == ["012"]
    assert ann.texts() == Console(room).texts() == [DAM[0]]


def test_what_cannot_be_merged_or_split_is_refused_with_the_reason(room, ann):
    dam, fire = ann.rows()
    with pytest.raises(TriageError, match="one incident already"):
        ann.do("merge", dam, into=row(ann, DAM[1])["id"])
    with pytest.raises(TriageError, match="is gone"):
        ann.do("merge", dam, into="nothing")
    with pytest.raises(TriageError, match="stands alone"):
        ann.do("split", fire)
    id = ann.do("merge", fire, into=dam["id"])
    Console(room, "Bo").do("split", fire)
    ann.view()
    with pytest.raises(TriageError, match="Bo has merged or split it since"):
        ann.do("undo", fire, undoes=id)


def test_a_pin_on_an_incidents_row_and_its_undo_cover_its_stories(room, ann):
    shown = ann.rows()[0]
    pinning = whole(ann, "pin", shown, location={"lat": 18.4, "lon": -66.9})
    assert ann.texts(show="all", at="18,-67,19,-66") == DAM
    whole(ann, "undo", shown, undoes=pinning)
    assert [story.pin for story in room.stories] == [None] * 4


def test_a_pin_on_an_incidents_row_leaves_a_story_that_was_pinned_elsewhere(ann):
    ann.do("pin", row(ann, DAM[1]), location={"lat": 10.5, "lon": 10.5})
    for lat in (18.4, 30.5):  # the second moves those that the first covered
        whole(ann, "pin", ann.rows()[0], location={"lat": lat, "lon": -66.9})
    assert ann.texts(show="all", at="10,10,11,11") == [DAM[1]]
    assert ann.texts(show="all", at="30,-67,31,-66") == [DAM[0], DAM[2]]
