"""How long stories last, and what they are rebuilt from."""

import json
from contextlib import suppress
from datetime import timedelta

import msgspec
import pytest
from stories import START, TOPICS, WEEK, Crash, Desk, scored, story_of

from crisis_triage.alerts.reading import StoryReader
from crisis_triage.alerts.wording import digest
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Location
from crisis_triage.schemas.stories import Status
from crisis_triage.schemas.topics import Incoming

BRIDGE = "Bridge down at Mill Lane"
MONTH_LATER = START + timedelta(days=30)
RETWEETS = [scored(i, f"RT @a: {BRIDGE}", hours=i / 1000) for i in range(1, 2500)]


def status(story, state, at=START, level=Level.CRITICAL):
    return Status(story=story.story, state=state, by="Bo", at=at, level=level)


def test_kafka_expires_neither_stories_nor_their_statuses():
    topics = TOPICS.alerts, TOPICS.status, TOPICS.actions, TOPICS.members
    assert {topic.config["cleanup.policy"] for topic in topics} == {"compact"}


@pytest.mark.parametrize(
    ("handled", "closed", "stays"),
    [
        (None, {}, True),
        ({"state": "open"}, {}, True),
        ({"state": "claimed"}, {"other": START}, True),
        ({"state": "done", "level": Level.HIGH}, {}, True),
        ({"state": "done", "at": MONTH_LATER - WEEK / 2}, {}, True),
        (None, {"e": MONTH_LATER - WEEK / 2}, True),
        ({"state": "done"}, {}, False),
        ({"state": "false_alarm"}, {}, False),
        (None, {"e": START}, False),
    ],
)
def test_only_a_story_that_was_put_away_long_ago_expires(handled, closed, stays):
    desk = Desk().feed(scored(1, BRIDGE, "critical"))
    if handled:
        desk.send(TOPICS.status.message(status(desk.one, **handled)))
    for event, at in closed.items():
        desk.now = at + timedelta(minutes=1)
        desk.define(event, closed=True)
    desk.feed().agent.expire(MONTH_LATER)
    *_, last = StoryReader(TOPICS.alerts, []).read(desk.on(TOPICS.alerts))
    assert last.has_expired == (not stays)
    kept = desk.table(TOPICS.status), desk.table(TOPICS.actions)
    assert [len(table) for table in kept] == [bool(handled) and stays] * 2
    assert (bool(desk.restart().stories), desk.holds(BRIDGE)) == (stays, stays)


def test_a_story_that_is_done_but_still_retweeted_stays():
    desk = Desk().feed(scored(1, BRIDGE))
    desk.send(TOPICS.status.message(status(desk.one, "done", START - 2 * WEEK)))
    desk.agent.expire(START + WEEK / 2)
    assert desk.sizes == [1]


def test_an_old_open_story_keeps_its_count_but_not_the_text_of_every_copy():
    placed = scored("placed", f"RT @a: {BRIDGE}", hours=1, location=Location(51, 0))
    desk = Desk().feed(*(msgspec.structs.replace(p, level=Level.CRITICAL) for p in RETWEETS[:50]))
    before = desk.feed(placed).one
    desk.agent.expire(MONTH_LATER)
    assert desk.compact().restart().one == before
    assert sum(bool(member.post) for member in desk.table(TOPICS.members).values()) == 10
    story = desk.delete("plain:1", "plain:placed").one
    assert (story.count, story.location) == (49, None)


@pytest.mark.parametrize("lost", [TOPICS.alerts, TOPICS.members])
def test_either_topic_is_rebuilt_from_the_other(lost):
    desk = Desk().feed(scored(0, BRIDGE), *RETWEETS[:9])
    before = desk.one
    del desk.logs[lost.name]
    after = desk.restart().feed(RETWEETS[9]).one
    assert (after.story, after.post, after.count) == (before.story, before.post, 11)


@pytest.mark.parametrize("crash_after", [0, 1, 2])
def test_a_crash_while_lost_members_are_rebuilt_retracts_nothing(crash_after):
    desk = Desk().feed(scored(0, BRIDGE), *RETWEETS[:9])
    before, desk.writes_left = desk.one, crash_after
    del desk.logs[TOPICS.members.name]
    with suppress(Crash):
        desk.restart()
    desk.writes_left = None
    assert desk.restart().one == before


def as_released(posts, **fields):
    """A story as 0.1.0 wrote it."""
    record = msgspec.to_builtins(story_of(posts[0])) | {
        "story": "0123456789abcdef",
        "count": len(posts),
        "types": ["EmergingThreats", "News"],
        "last_seen": posts[-1].scored_at,
        "runners_up": posts[1:5],
        "members": [digest(post.key, length=14) for post in posts[-2000:]],
    }
    for name in ("needs", "revised_at", "shown_before", "incident", "repeats", "regrouped"):
        del record[name]
    value = msgspec.json.encode(record | fields)
    return Incoming(TOPICS.alerts.name, 0, 0, 0, b"0123456789abcdef", value, {})


@pytest.mark.parametrize("crash_after", [None, 0, 1, 700, 2005, 2006])
def test_a_viral_story_of_release_0_1_0_is_migrated_whole_and_quietly(crash_after):
    desk = Desk()
    desk.logs[TOPICS.alerts.name] = [
        old := as_released([scored(0, BRIDGE), *RETWEETS], location=Location(51.25, 0))
    ]
    before, desk.writes_left = desk.one, crash_after
    if crash_after is not None:
        with pytest.raises(Crash):
            desk.restart()
    assert desk.restart().one == msgspec.structs.replace(before, alert=False)
    [_, new] = desk.on(TOPICS.alerts)
    assert json.loads(old.value).keys() - json.loads(new.value).keys() == {"runners_up", "members"}

    assert desk.feed(*RETWEETS[-100:]).one.count == 2500  # a replay of what 0.1.0 had counted
    story = desk.delete("plain:2000").one  # the coordinates may have been that post's
    assert (story.count, story.location) == (2499, None)
    assert (desk.delete("plain:0").stories, desk.compact().on(TOPICS.members)) == ([], [])


def test_the_reserve_of_release_0_1_0_is_still_shown_when_the_best_post_is_deleted():
    desk = Desk([as_released([scored(1, BRIDGE), scored(2, f"{BRIDGE}!", hours=1)])])
    assert (desk.delete("plain:1").texts, desk.counts["alert"]) == ([f"{BRIDGE}!"], 0)
