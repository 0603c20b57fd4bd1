"""A pass over an event's recent posts, beside an alert agent and a console, in memory."""

from contextlib import suppress
from datetime import timedelta

import pytest
from analysts import Console, Deletions, Room
from marked import Marks, area, world
from stories import START, TOPICS, Crash, Streams, scored

from crisis_triage.feeds.matching import EventMatcher
from crisis_triage.places.finder import PlaceFinder
from crisis_triage.schemas.events import EventRule
from crisis_triage.schemas.learning import Rescoring
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Location, Rescored
from crisis_triage.service.analyst import live_state
from crisis_triage.service.event_record import EventRecord
from crisis_triage.service.learning.rescoring import RescoringPass, Scope
from crisis_triage.service.learning.streams import ScoredRecords
from crisis_triage.service.places import with_places

ROOF, GAUGE = "Four of us on the roof in Weirton", "The gauge at Mill Lane reads 4 m"


class Event(Room):
    def arrive(self, *posts):
        return self.send(*(message for post in posts for message in TOPICS.route(post)))

    def rescore(self, levels, since=0, between_steps=lambda: None, finder=None, most=None):
        """By a model that gives each text its level in `levels`, and Low to the rest."""

        def score(posts):
            new = [scored(p.id, p.text, levels.get(p.text, "low"), model="later") for p in posts]
            return with_places(finder, new, {}) if finder else new

        deleted = Deletions(self.logs[TOPICS.deletions.name])
        parts = TOPICS, Streams(self.logs, self.posts), self, deleted, self.casework.labels
        work = RescoringPass("e", *parts, score, self.now.timestamp, finder)
        for _ in work.steps(Scope(since, most, matcher=EventMatcher(self.casework.rules.values()))):
            between_steps()
            work.note_deleted(deleted.refresh())
        self.send()
        row = {"model": "later", "rolled_back_at": None, "request": None, "started_at": self.now}
        self.write(TOPICS.rescorings.message(Rescoring(event="e", **row, result=work.result)))
        return work.result

    def alerted(self, event="e"):
        topics = (TOPICS.priority(event, level) for level in (Level.HIGH, Level.CRITICAL))
        return [(p.id, p.level) for topic in topics for p in topic.records(self.on(topic))]

    def exported(self, event="e"):
        record = EventRecord(TOPICS, event)
        record.add_posts(message for message in self.posts if message.key_text == event)
        rows = record.rows(self.casework, Deletions(self.logs[TOPICS.deletions.name]))
        return [(row.text, row.level) for row in rows]


def test_a_missed_plea_surfaces_once_however_often_the_model_changes():
    event = Event().arrive(scored(1, ROOF, "low"), scored(2, GAUGE), scored(3, "Lunch", "low"))
    result = event.rescore({ROOF: "critical"})
    assert (result.posts, result.became_alerts, result.ceased_alerts) == (3, 1, 1)
    assert Console(event).texts() == [ROOF]
    assert len(event.posts) == 5  # nothing is published of a post that is as it was
    event.rescore({GAUGE: "high"})
    assert Console(event).texts() == [GAUGE]
    event.rescore({ROOF: "critical"})
    assert (event.alerted(), event.counts["alert"]) == ([("2", "high"), ("1", "critical")], 2)
    assert event.exported() == [(ROOF, "critical"), (GAUGE, "low"), ("Lunch", "low")]
    assert sum(map(sum, Console(event).view()["volume"])) == 3


def test_an_area_takes_in_the_posts_that_name_it_and_a_broken_finder_keeps_their_pins():
    text = (marks := Marks()).read("Four of us on a roof in [Utuado]")
    event = Event().arrive(scored(1, text, event="unassigned"), scored(2, ROOF, event="unassigned"))
    event.send(TOPICS.events.message(EventRule(event="e", added_at=START, area=area("PR"))))
    event.rescore({text: "high"}, finder=PlaceFinder(marks, world()))
    event.rescore({text: "critical"}, finder=PlaceFinder(None, world()))
    last = [post for post in TOPICS.scored.records(event.posts) if post.event == "e"][-1]
    assert event.exported() == [(text, "critical")]
    assert [place.name for place in last.places] == ["Utuado"]


def test_an_open_story_is_ranked_again_however_old_it_is():
    event = Event().arrive(scored(1, GAUGE), scored(2, ROOF, "low"))
    event.rescore({GAUGE: "critical", ROOF: "critical"}, since=event.now.timestamp() + 1)
    assert (event.one.post.text, event.one.level) == (GAUGE, "critical")


def test_rescoring_does_not_keep_a_post_recent():
    event = Event().arrive(scored(1, GAUGE, "low"))
    event.wait(3600)
    event.rescore({GAUGE: "medium"})
    assert event.rescore({GAUGE: "low"}, since=START.timestamp() + 60).posts == 0


def test_the_posts_of_many_stories_leave_room_for_a_missed_plea():
    event = Event().arrive(scored(1, GAUGE), scored(2, "Road shut"), scored(3, ROOF, "medium"))
    event.arrive(scored(4, "Lunch", "low"))
    result = event.rescore({ROOF: "critical"}, most=1)
    assert (Console(event).texts(), result.posts) == ([ROOF], 3)


def test_nothing_is_written_again_of_a_story_or_a_low_post_that_is_much_as_it_was():
    event = Event().arrive(scored(1, GAUGE), scored(2, "Lunch", "low", priority=0.18))
    event.arrive(scored(3, ROOF, "critical", model="analyst"))  # as release 0.1.0 raised a post
    written = len(event.posts), len(event.on(TOPICS.alerts))
    assert event.rescore({GAUGE: "high"}).risen == []
    assert (len(event.posts), len(event.on(TOPICS.alerts))) == written


def test_a_level_given_to_a_story_holds_for_its_cut_retweets():
    text = f"{GAUGE} and is still rising slowly, as it has done all week"
    text += ", and the council says that the footpath by the weir is shut"
    cut = f"RT @jo: {text}"[:139] + "…"
    event = Event().arrive(scored(1, text, author="jo"), scored(2, cut))
    before = event.label(priority=Level.LOW).alerted()
    event.rescore({text: "critical", cut: "critical"})
    assert (event.one.count, event.alerted()) == (2, before)


def test_an_analyst_can_raise_a_rescored_copy_of_a_finished_story():
    event = Event().arrive(scored(1, GAUGE, author="jo"), scored(2, f"RT @jo: {GAUGE}", "low"))
    event.act("done")
    event.rescore({f"RT @jo: {GAUGE}": "medium"})
    event.label([*TOPICS.scored.records(event.posts)][-1], priority=Level.CRITICAL)
    assert (event.one.level, event.one.state) == (Level.CRITICAL, "open")


@pytest.mark.parametrize("level", ["low", "high"])
def test_words_that_are_deleted_during_a_pass_do_not_come_back_with_a_retweet(level):
    event = Event().arrive(scored(1, ROOF, level), scored(2, f"RT @jo: {ROOF}", level))
    event.rescore({f"RT @jo: {ROOF}": "critical"}, between_steps=lambda: event.delete("plain:1"))
    assert len(event.posts) == 2


def test_no_topic_alerts_what_an_analyst_has_lowered_raised_or_finished():
    lowered, raised = scored(1, GAUGE, "medium"), scored(2, ROOF, "low")
    event = Event().arrive(lowered, raised, scored(3, "Road shut"))
    event.act("done")
    event.arrive(scored(4, f"RT @jo: {GAUGE}", "medium"))
    event.label(lowered, priority=Level.LOW).label(raised, priority=Level.CRITICAL)
    before = event.alerted(), event.counts["alert"]
    texts = GAUGE, f"RT @jo: {GAUGE}", ROOF, "Road shut"
    event.rescore(dict.fromkeys(texts, "critical"))
    assert (event.alerted(), event.counts["alert"]) == before
    assert Console(event).texts() == [ROOF]


@pytest.mark.parametrize("is_meanwhile", [False, True])
@pytest.mark.parametrize("change", ["edit", "deletion"])
def test_an_edited_or_deleted_post_does_not_come_back(change, is_meanwhile):
    event = Event().arrive(scored(1, ROOF, "low", author="ann"))
    edit = scored(1, "All safe now", "low", hours=0.001, author="ann")
    act = {"edit": lambda: event.arrive(edit), "deletion": lambda: event.delete("plain:1")}[change]
    if not is_meanwhile:
        act()
    event.rescore({ROOF: "critical"}, between_steps=act if is_meanwhile else lambda: None)
    assert (event.alerted(), event.stories) == ([], [])


def test_deleted_words_and_parts_do_not_come_back_with_another_post():
    quoting = scored(3, "Help them\n\nQT at 4 Weir Lane", "low", location=Location(1, 2))
    event = Event().arrive(scored(1, ROOF, "low"), scored(2, f"RT @jo: {ROOF}", "low"), quoting)
    event.delete("plain:1", "plain:3#quote", "plain:3#location")
    event.rescore(dict.fromkeys([f"RT @jo: {ROOF}", "Help them", quoting.text], "high"))
    [post] = TOPICS.scored.records(event.on(TOPICS.priority("e", Level.HIGH)))
    assert (post.text, post.location) == ("Help them", None)


def test_two_posts_under_one_id_are_each_scored():
    event = Event().arrive(scored(1, ROOF, "low", author="a"), scored(1, GAUGE, "low", author="b"))
    event.rescore({ROOF: "critical", GAUGE: "high"})
    assert event.texts == [ROOF, GAUGE]


def missed(*posts):
    return Event().arrive(*posts).define(keywords=["Weirton"])


@pytest.mark.parametrize("crash_after", [None, 0, 2])
def test_a_new_rule_takes_in_its_posts_once(crash_after):
    event = missed(scored(1, ROOF, "critical", event="unassigned"))
    event.arrive(scored(2, "Lunch", "low", event="unassigned"))
    event.writes_left = crash_after
    with suppress(Crash):
        assert event.rescore({ROOF: "critical"}).taken_in_alerts == 1
    for _ in range(2):
        event.rescore({ROOF: "critical"})
    assert (event.alerted(), event.one.event, event.counts["alert"]) == (
        [("1", "critical")],
        "e",
        1,
    )
    assert (event.exported(), event.exported("unassigned")) == (
        [(ROOF, "critical")],
        [("Lunch", "low")],
    )
    assert Console(event).texts(event="unassigned", show="all") == ["Lunch"]


@pytest.mark.parametrize(
    ("kind", "level"), [("claimed", "critical"), ("note", "critical"), ("verified", "medium")]
)
def test_a_post_that_an_analyst_has_worked_on_stays_in_unassigned(kind, level):
    event = missed(post := scored(1, ROOF, level, event="unassigned"))
    event.act(kind, on=None if event.stories else post)
    before = event.stories
    assert (event.rescore({ROOF: level}).left, event.stories) == (1, before)


@pytest.mark.parametrize("has_seen", ["nothing", "it", "all"])
def test_a_plea_that_is_taken_in_is_new_to_the_list_and_announced_until_it_is_seen(has_seen):
    ann = Console(event := missed())
    ann.view()
    event.arrive(scored(1, ROOF, "critical", event="unassigned"))
    view = ann.view()
    ann.marks |= {
        "nothing": {},
        "it": {"seen": {view["pleas"]["first"]["id"]: view["now"]}},
        "all": {"since": view["now"]},
    }[has_seen]
    event.rescore({ROOF: "critical"})
    view = ann.view(question={"laid_at": view["now"]})
    assert view["pleas"]["events"] == ({"e": 1} if has_seen == "nothing" else {})
    assert view["list"]["arrivals"]["count"] == 1


def test_the_model_view_shows_what_rose_and_fell_until_it_is_deleted_or_edited():
    def examples():
        model = ann.view("model")["model"]
        return [(one["move"], one["text"]) for one in (*model["risen"], *model["fallen"])]

    event = Event().arrive(scored(1, ROOF, "low"), scored(2, GAUGE))
    event.rescore({ROOF: "critical"})
    ann = Console(event)
    assert examples() == [("Rose from Low to Critical", ROOF), ("Fell from High to Low", GAUGE)]
    assert "1 rose in level and 1 fell" in ann.view("model")["model"]["changes"]
    assert not any(b"Weirton" in message.value for message in event.on(TOPICS.models))
    event.delete("plain:1").arrive(scored(2, "It reads 2 m", "low", hours=1, edited_at=START))
    assert examples() == []


class Partition:
    """Like a real reader, it runs past the end that it is given."""

    def __init__(self, *posts):
        room = Room()
        for post in posts:
            room.now = post.rescored.at if post.rescored else post.scored_at
            room.write(TOPICS.scored.message(post))
        self.log = [message._replace(offset=n) for n, message in enumerate(room.posts)]

    def seek(self, offset):
        self._next = offset

    def end(self):
        return len(self.log)

    def offset_at(self, time):
        return sum(message.timestamp < time for message in self.log)

    def batches_to(self, end):
        batch, self._next = self.log[self._next : end + 1], end + 1
        return [batch]


AGAIN = scored(
    4, GAUGE, hours=3, rescored=Rescored(at=START + timedelta(hours=3), highest=Level.LOW)
)


def test_other_events_and_earlier_passes_do_not_push_posts_out_of_a_pass():
    posts = [scored(id, ROOF, "low") for id in range(5)]
    others = [scored(9, ROOF, event="other")] * 5
    records = ScoredRecords(Partition(*posts, *others, *[AGAIN] * 5), "e", 0)
    [*records.skip_oldest(most=3, block=1)]
    [messages] = records.batches()
    assert [post.id for post in TOPICS.scored.records(messages)] == [*"234", *"44444"]


def test_a_console_that_starts_after_a_large_pass_reads_all_that_its_chart_covers(monkeypatch):
    monkeypatch.setattr(live_state, "MAX_POSTS", 3)
    partition = Partition(scored(1, ROOF), scored(2, ROOF, hours=2), *[AGAIN] * 5)
    assert live_state.first_offset(partition, AGAIN.scored_at.timestamp()) == 1
