"""What analysts do, on two consoles and an alert agent in memory."""

import pytest
from analysts import Console, Room
from stories import TOPICS, scored

from crisis_triage.schemas.topics import Outgoing
from crisis_triage.support.errors import TriageError

PLEA, ORDER, CHAT = "Boat needed at 12 Mill Lane", "Leave the east bank now", "Lovely pizza"


@pytest.fixture
def room():
    return Room().score(scored(1, PLEA, "critical"), scored(2, ORDER), scored(3, CHAT, "low"))


@pytest.fixture
def ann(room):
    return Console(room, "Ann")


@pytest.fixture
def bo(room):
    return Console(room, "Bo")


def labels(room):
    room.casework.refresh()
    return {label.id: label for label in room.casework.labels.of_event("e")}


@pytest.mark.parametrize("verdict", ["done", "false_alarm"])
def test_undoing_a_verdict_restores_the_claim_and_the_label(room, ann, bo, verdict):
    plea = ann.rows()[0]
    ann.do("handle", plea, state="claimed")
    ann.do("label", plea, priority="high", types={"add": ["Advice"]})
    before = bo.row(plea["id"])
    action = ann.do("handle", plea, state=verdict)
    assert (bo.texts(), bo.texts(show="handled")) == ([ORDER], [PLEA])
    assert labels(room)["1"].priority == ("high" if verdict == "done" else "low")
    ann.do("undo", plea, undoes=action)
    after = bo.row(plea["id"])
    assert after | {"history": None} == before | {"history": None}
    assert (after["by"], labels(room)["1"].priority) == ("Ann", "high")
    assert after["history"][-1]["undone"]["by"] == "Ann"


def test_the_first_on_the_log_wins_and_the_losers_false_alarm_labels_nothing(room, ann, bo):
    plea = bo.rows()[0]
    ann.do("handle", ann.rows()[0], state="claimed")
    with pytest.raises(TriageError, match="Ann has claimed it"):
        bo.do("handle", plea, state="false_alarm")  # his console has not heard of her claim
    assert (len(room.on(TOPICS.actions)), labels(room)) == (2, {})
    assert [console.rows()[0]["by"] for console in (ann, bo)] == ["Ann", "Ann"]
    bo.do("handle", plea, state="done", takes_over_from="Ann")
    assert ann.row(plea["id"])["history"][-1]["what"] == "marked it done, taking over from Ann"


def test_a_command_that_is_sent_again_counts_once_even_after_its_undo(room, ann):
    plea = ann.rows()[0]
    for _ in range(2):
        ann.do("note", plea, id="n", note="Boat 3 is on its way")
        ann.do("label", plea, id="l", priority="low")
    ann.do("undo", plea, undoes="l")
    Console(room).do("label", plea, id="l", priority="low")
    row = ann.row(plea["id"])
    assert (len(row["notes"]), row["level"], labels(room)) == (1, "critical", {})


def test_a_verdict_does_not_cover_what_the_analyst_has_not_read(room, ann):
    seen = ann.rows()[1]
    room.score(scored(2, "Leave the west bank now", edited_at=room.now, hours=1))
    ann.view()
    with pytest.raises(TriageError, match="just changed"):
        ann.do("handle", seen, state="done")
    ann.do("handle", ann.row(seen["id"]), state="done")
    assert ann.texts() == [PLEA]


def test_a_label_is_the_truth_in_the_order_the_filters_and_the_export(room, ann, bo):
    plea, order = ann.rows()
    ann.do("handle", plea, state="claimed")
    ann.do("label", plea, priority="low")
    types = {"add": ["MovePeople"], "remove": ["EmergingThreats"]}
    ann.do("label", order, types=types, needs={"add": ["shelter"]}, category="East Bank")
    assert [(row["text"], row["level"]) for row in bo.rows()] == [(ORDER, "high"), (PLEA, "low")]
    for wanted in ({"type": "MovePeople"}, {"need": "shelter"}, {"category": "East Bank"}):
        assert bo.texts(**wanted) == [ORDER]
    assert (bo.texts(type="EmergingThreats"), bo.texts(level="critical")) == ([PLEA], [])
    ann.do("handle", plea, state="open")
    assert (bo.texts(), bo.texts(show="low")) == ([ORDER], [PLEA, CHAT])
    assert sorted(story.level for story in room.stories) == ["high", "low"]


def test_a_colleagues_change_stays_and_a_category_is_made_once(room, ann, bo):
    plea = bo.rows()[0]
    ann.do("label", ann.rows()[0], types={"add": ["Advice"]}, category="Boat needed")
    bo.do("label", plea, types={"add": ["Location"]})
    bo.do("label", bo.rows()[1], category="boat  NEEDED")
    assert labels(room)["1"].types == ["EmergingThreats", "Advice", "Location"]
    assert ann.view()["categories"] == ann.view()["settings"]["categories"] == ["Boat needed"]
    assert ann.texts(category="Boat needed") == [PLEA, ORDER]


def test_corrections_that_are_saved_at_the_same_moment_both_stand(room, ann, bo):
    def publish_after_ann(messages):
        if messages[0].topic == TOPICS.labels:
            del bo.publish
            ann.do("label", plea, types={"add": ["Advice"], "remove": ["EmergingThreats"]})
        room.send(*messages)

    [plea, _], _, bo.publish = ann.rows(), bo.view(), publish_after_ann
    bo.do("label", plea, types={"add": ["Location"]}, priority="high")
    saved = labels(room)["1"]
    assert (saved.priority, sorted(saved.types)) == ("high", ["Advice", "Location"])


def test_a_correction_does_not_bring_back_a_verdict_on_other_words(room, ann):
    ann.do("handle", ann.rows()[0], state="false_alarm")
    room.score(scored(1, "Now at 9 Oak Road", "critical", edited_at=room.now, hours=1))
    ann.do("label", ann.rows()[0], types={"add": ["Advice"]})
    assert ann.rows()[0]["level"] == "critical"


def test_notes_on_a_lower_post_go_with_its_authors_account(room, ann):
    room.score(scored("at://did:plc:jo/post/1", "Tea at my place", "low", source="bluesky"))
    ann.do("note", ann.rows(show="low", search="tea")[0], note="She lives at the mill")
    assert not room.delete("bluesky:at://did:plc:jo").holds("at the mill")


def test_a_raise_survives_a_repeat_is_no_traffic_and_can_be_taken_back(room, ann, bo):
    [chat], before = ann.rows(show="low"), bo.view()
    room.wait(20)
    action = ann.do("label", chat, priority="critical")
    room.score(scored(3, CHAT, "low"))
    assert (bo.texts(), bo.texts(show="low")) == ([CHAT, PLEA, ORDER], [])
    assert bo.texts(show="all") == bo.texts()
    assert [bo.view()[n] for n in ("volume", "last_post_at")] == [
        before[n] for n in ("volume", "last_post_at")
    ]
    assert [console.view()["pleas"]["count"] for console in (ann, bo)] == [0, 1]
    ann.do("undo", ann.row(chat["id"]), undoes=action)
    assert (bo.texts(), bo.texts(show="low"), room.texts) == ([PLEA, ORDER], [CHAT], [PLEA, ORDER])


def test_a_label_is_listed_withdrawn_and_brought_back(room, ann):
    ann.do("label", ann.rows(show="low")[0], priority="high")
    [story] = ann.rows(show="labelled")
    action = ann.do("withdraw", story)
    assert (ann.rows(show="labelled"), labels(room), len(room.stories)) == ([], {}, 2)
    ann.do("undo", story, undoes=action)
    assert [row["id"] for row in ann.rows(show="labelled")] == [story["id"]]


@pytest.mark.parametrize("is_recent", [True, False])
def test_teach_saves_after_its_suggestions_moved_on_and_raises_the_story(room, ann, is_recent):
    retweet = scored("rt", f"RT @jo: {ORDER}", author="kim")
    room.score(retweet).suggest(retweet, scored(1, PLEA, "critical"), scored(3, CHAT, "low"))
    if not is_recent:
        room.posts.clear()
    shown = ann.rows("teach")
    room.suggest()
    for row in shown:
        ann.do("label", row, priority="critical")
    assert [(row["level"], row["count"]) for row in ann.rows() if row["text"] == ORDER] == [
        ("critical", 2)
    ]
    assert sorted(ann.texts(show="labelled")) == sorted(ann.texts()) == [PLEA, ORDER, CHAT]
    assert "kim" in [member.post.author for member in room.table(TOPICS.members).values()]


@pytest.mark.parametrize("key", [b"plain:7", b"the producer's own key"])
def test_another_producers_label_is_listed_and_a_correction_keeps_the_rest(room, key):
    value = b"""{"id": "7", "event": "e", "text": "Boat needed", "priority": "Medium",
                 "types": ["SearchAndRescue"], "category": "boat"}"""
    room.send(Outgoing(TOPICS.labels, b"x", b"not a label"), Outgoing(TOPICS.labels, key, value))
    ann = Console(room)
    [row] = ann.rows(show="labelled")
    ann.do("label", row, priority="low")
    saved = labels(room)["7"]
    assert (saved.priority, saved.types, saved.category) == ("low", ["SearchAndRescue"], "boat")
    ann.do("withdraw", row)
    assert (labels(room), ann.texts(show="all")) == ({}, [PLEA, ORDER, CHAT])


def test_a_claim_and_a_correction_outlast_a_late_original_and_its_edit():
    def after(post):
        room.score(post)
        [row] = ann.rows()
        return row["text"], row["by"], row["types"]

    ann = Console(room := Room().score(scored("rt", f"RT @ann: {PLEA}")))
    ann.do("handle", ann.rows()[0], state="claimed")
    ann.do("label", ann.rows()[0], types={"add": ["Advice"], "remove": ["EmergingThreats"]})
    assert after(scored(1, PLEA, author="ann")) == (PLEA, "Ann", ["Advice"])
    assert after(scored(1, "Now at 9 Oak Road", author="ann", hours=1))[1:] == ("Ann", ["Advice"])
    ann.do("label", ann.rows()[0], priority="medium")
    [saved] = labels(room).values()
    assert (saved.key, saved.types, saved.priority) == ("plain:1", ["Advice"], "medium")


def test_a_watched_term_brings_up_earlier_and_later_posts_until_it_is_removed(room, ann, bo):
    ann.view()
    ann.do("event", watchlist={"add": ["Pizza"]})
    room.score(scored(4, "No pizzas here", "low"), scored(5, "Cold PIZZA again", "medium"))
    rows = bo.rows()
    assert [(row["text"], row["watched"]) for row in rows] == [
        (PLEA, []),
        ("Cold PIZZA again", ["Pizza"]),
        (CHAT, ["Pizza"]),
        (ORDER, []),
    ]
    assert sum(map(sum, bo.view()["volume"])) == 5
    bo.do("handle", rows[1], state="done")
    assert ann.texts() == [PLEA, CHAT, ORDER]
    ann.do("event", watchlist={"remove": ["pizza"]})
    assert bo.texts() == [PLEA, ORDER]


def test_two_consoles_that_edit_a_watchlist_at_once_keep_both_edits(ann, bo):
    ann.do("event", watchlist={"add": ["insulin"]})
    bo.do("event", watchlist={"add": ["dialysis"]})  # which has not read Ann's yet
    ann.do("event", watchlist={"remove": ["insulin"], "add": ["oxygen"]})
    bo.do("event", categories={"add": ["boat"]})
    for console in (ann, bo):
        settings = console.view()["settings"]
        assert (settings["watchlist"], settings["categories"]) == (["dialysis", "oxygen"], ["boat"])


def test_a_closed_event_leaves_the_picker_until_a_plea_comes(room, ann):
    ann.do("event", closed=True)
    assert ann.view()["events"] == [
        {"name": "e", "open": 0, "is_closed": True, "is_offered": False}
    ]
    room.score(scored(4, "We are still on the roof", "critical"))
    view = ann.view()
    assert (view["events"][0]["is_offered"], view["pleas"]["count"]) == (True, 1)
