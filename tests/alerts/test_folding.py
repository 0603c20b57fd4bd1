import pytest
from harness import ROOT, read_lines
from stories import START, scored

from crisis_triage.alerts.folding import fold
from crisis_triage.alerts.index import StoryIndex
from crisis_triage.schemas.records import Location

BRIDGE = "Bridge down at Mill Lane"
LONG = (
    "The bridge at Mill Lane is down and two cars have gone into the river below it, "
    "and the police have closed both ends while divers search the water by the weir"
)
PLEA = {"text": "Help, we are trapped on the roof", "types": ["SearchAndRescue"]}


class Topic:
    """Folds batches, and keeps what a subscriber would."""

    def __init__(self):
        self.index, self.stories, self.alerts = StoryIndex(), {}, 0

    def feed(self, *posts, deleted=()):
        changes = fold(self.index, posts, deleted, START)
        self.alerts += sum(story.alert for story in changes.values() if story)
        self.stories = {id: story for id, story in (self.stories | changes).items() if story}
        return changes

    def counts(self):
        return sorted(story.count for story in self.stories.values())


@pytest.fixture
def topic():
    return Topic()


@pytest.mark.parametrize("size", [1, 7, 100])
def test_retweets_make_one_alert_and_a_replay_or_restart_changes_nothing(topic, size):
    posts = [scored(0, BRIDGE), *(scored(i, f"RT @a: {BRIDGE}") for i in range(1, 51))]
    posts += [scored("other", "Bridge down at Oak Road"), scored("calm", "Nice day", "medium")]
    for start in range(0, len(posts), size):
        topic.feed(*posts[start : start + size] * 2)
    assert (topic.counts(), topic.alerts) == ([1, 51], 2)

    topic.index = StoryIndex()
    topic.index.save(topic.stories.items())
    assert topic.feed(*posts) == {}


@pytest.mark.parametrize(
    "copy",
    [
        f"BREAKING: {LONG.upper()}!!! 😱 https://t.co/abc",
        f"{LONG}, please RT via @news",
        f"RT @b: RT @a: {LONG}",
        f"RT @a: {LONG[:131]}…",
        f"RT @a: {LONG} http://t.…",
    ],
)
def test_near_copies_join(topic, copy):
    topic.feed(scored(1, f"{LONG} https://t.co/xyz"))
    topic.feed(scored(2, copy))
    assert (topic.counts(), topic.alerts) == ([2], 1)


@pytest.mark.parametrize("pair", read_lines(ROOT / "tests/data/near-misses.jsonl"), ids=range(29))
def test_posts_that_differ_in_a_place_or_a_number_never_join(topic, pair):
    topic.feed(*(scored(id, text) for id, text in enumerate(pair)))
    assert topic.counts() == [1, 1]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PLEA | {"author": "ann"}, PLEA | {"author": "bo"}),
        (PLEA, PLEA),
        *[
            [
                PLEA | {"text": LONG, "types": ["SearchAndRescue", "Location"], "author": a}
                for a in "ab"
            ]
        ],
        ({"text": LONG, "author": "a"}, {"text": f"RT @b: {LONG[:131]}…"}),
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
def test_the_same_words_may_be_other_people(topic, first, second):
    topic.feed(scored(1, **first), scored(2, **second))
    assert topic.counts() == [1, 1]


def test_a_plea_gathers_its_own_retweets_and_shows_the_original(topic):
    topic.feed(scored(1, **PLEA | {"text": f"RT @Ann: {PLEA['text']}"}, author="bo"))
    topic.feed(scored(2, **PLEA, author="ann"))
    [story] = topic.stories.values()
    assert (story.count, story.post.id) == (2, "2")


def test_a_story_alerts_again_only_when_its_level_rises(topic):
    alerts = []
    for id, level in enumerate(["high", "high", "critical", "high", "critical"]):
        [story] = topic.feed(scored(id, BRIDGE, level)).values()
        alerts.append(story.alert)
    assert (alerts, story.level) == ([True, False, True, False, False], "critical")


def test_deleting_the_original_retracts_the_story_with_its_retweets(topic):
    topic.feed(*(scored(i, "RT @a: " * bool(i) + BRIDGE) for i in range(6)))
    topic.feed(deleted=["plain:5"])
    assert topic.counts() == [5]
    assert list(topic.feed(deleted=["plain:0"]).values()) == [None]


def test_someone_elses_report_outlives_a_deleted_one(topic):
    topic.feed(scored("at://did:a/p/1", BRIDGE, source="bluesky"), scored(2, f"{BRIDGE}!", hours=1))
    [story] = topic.feed(deleted=["bluesky:at://did:a"]).values()
    assert (story.post.id, story.count, story.runners_up, story.alert) == ("2", 1, [], False)


def test_an_edit_that_changes_the_place_is_a_new_alert(topic):
    topic.feed(scored(1, BRIDGE))
    topic.feed(scored(1, "Bridge down at Oak Road"))
    assert [story.post.text for story in topic.stories.values()] == ["Bridge down at Oak Road"]
    topic.feed(scored(1, "Sorry, false rumour", "low"))
    assert topic.stories == {}


def test_coordinates_count_even_if_the_best_post_has_none(topic):
    placed = [scored(lat, BRIDGE, location=Location(lat, 0)) for lat in (1, 9)]
    topic.feed(scored(0, BRIDGE, "critical"), *placed)
    assert topic.counts() == [1, 2]


def test_a_small_edit_is_shown_quietly_and_a_replay_does_not_undo_it(topic):
    versions = [scored(1, f"{BRIDGE} via @secret"), scored(1, BRIDGE, hours=1)]
    for post in versions * 2:
        topic.feed(post)
    assert ([story.post.text for story in topic.stories.values()], topic.alerts) == ([BRIDGE], 1)


def test_the_index_is_bounded(topic):
    topic.feed(*(scored(i, f"fire at {i}", hours=i) for i in range(10)))
    topic.index.forget(before=START, keep_at_most=3)
    assert [i for i in range(10) if topic.index.with_words("e", f"fire at {i}", False)] == [7, 8, 9]
