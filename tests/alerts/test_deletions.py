"""What a deletion takes out of stories, and what it must leave."""

import pytest
from stories import TOPICS, Desk, scored

from crisis_triage.alerts.reading import StoryReader
from crisis_triage.alerts.wording import fingerprint
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Location, Post
from crisis_triage.schemas.stories import DeletedWords

PLEA = "We are trapped on the roof"
NEWS = (
    "The bridge at Mill Lane is down and two cars have gone into the river below it, "
    "and the police have closed both ends while divers search the water by the weir"
)
RETWEETS = [f"RT @ann: {NEWS}", f"RT @ann: {NEWS[:129]}…", f"RT @cy: RT @Ann: {NEWS}"]


@pytest.fixture
def desk():
    return Desk()


def test_deleting_the_original_retracts_the_story_with_its_retweets(desk):
    desk.feed(*(scored(i, "RT @a: " * bool(i) + PLEA) for i in range(6)))
    assert desk.delete("plain:5").sizes == [5]
    assert (desk.delete("plain:0").stories, desk.holds("trapped")) == ([], False)


def test_a_story_outlives_all_but_the_last_of_its_retweets(desk):
    desk.feed(*(scored(i, f"RT @a: {PLEA}", hours=i / 100) for i in range(300)))
    story = desk.delete(*(f"plain:{i}" for i in range(5))).one
    assert (story.count, story.post.id, story.alert) == (295, "5", False)
    assert desk.restart().delete(*(f"plain:{i}" for i in range(299))).one.post.id == "299"
    assert desk.delete("plain:299").stories == []


def test_someone_elses_report_outlives_a_deleted_one_but_its_coordinates_do_not(desk):
    first = scored("at://did:a/p/1", NEWS, source="bluesky", location=Location(51.25, 0))
    story = desk.feed(first, scored(2, f"{NEWS}!", hours=1)).delete("bluesky:at://did:a").one
    assert (story.post.id, story.count, story.location, story.alert) == ("2", 1, None, False)
    assert not desk.holds("51.25")


@pytest.mark.parametrize("text", RETWEETS)
@pytest.mark.parametrize("author", ["ann", None, "1234", "Ann Lee"])
def test_a_later_retweet_does_not_bring_deleted_text_back(desk, text, author):
    desk.feed(scored(1, NEWS, author=author)).delete("plain:1").compact().restart()
    assert (desk.feed(scored(2, text)).stories, desk.holds("Mill")) == ([], False)


def test_nor_when_the_deletion_overtakes_the_original(desk):
    desk.feed(scored(2, RETWEETS[0])).delete("plain:1")
    assert desk.feed(scored(1, NEWS, author="ann"), scored(3, RETWEETS[1])).stories == []


def test_nor_when_the_original_never_got_past_the_scorer(desk):
    desk.feed(scored(2, RETWEETS[0]))
    words = DeletedWords.of(fingerprint(Post(id="1", text=NEWS, author="ann")))
    desk.write(TOPICS.deletions.message(words))
    assert desk.feed(scored(3, RETWEETS[1])).stories == []


def test_nor_when_the_original_is_known_only_by_its_id(desk):
    desk.feed(scored(2, RETWEETS[0], retweet_of="1")).delete("plain:1")
    assert desk.feed(scored(3, RETWEETS[0], retweet_of="1")).stories == []


def test_retweets_in_other_stories_go_too(desk):
    elsewhere = scored(2, RETWEETS[0], hours=13), scored(3, RETWEETS[1], event="other")
    assert desk.feed(scored(1, NEWS, author="ann"), *elsewhere).sizes == [1, 1, 1]
    assert desk.delete("plain:1").stories == []


@pytest.mark.parametrize(
    "posts",
    [
        [{"text": PLEA, "author": "bo"}],
        [{"text": f"RT @bo: {PLEA}"}],
        [{"text": f"RT @ann: {PLEA} at 12 Mill Lane"}],
        [{"text": f"RT @ann: {PLEA} https://t.co/another-pin"}],
        [{"text": f"RT @ann: {PLEA}", "retweet_of": "a-later-post"}],
        [{"text": PLEA, "author": "ann"}, {"text": f"RT @ann: {PLEA}"}],
    ],
)
@pytest.mark.parametrize("author", ["ann", None])
def test_a_deletion_silences_no_other_plea(desk, posts, author):
    desk.feed(scored("gone", PLEA, author=author), scored("rt", f"RT @ann: {PLEA}"))
    desk.delete("plain:gone").feed(*(scored(id, **post) for id, post in enumerate(posts)))
    assert desk.restart().sizes == [len(posts)]


def test_a_cut_retweet_of_a_corrected_post_is_not_taken_for_the_deleted_one(desk):
    desk.feed(scored(1, NEWS, author="ann")).delete("plain:1")
    assert desk.feed(scored(2, RETWEETS[1].replace("both ends", "north end"))).sizes == [1]


def test_coordinates_or_a_quote_can_be_deleted_alone(desk):
    post = scored(1, f"Is this true?\n\nQT @ann: {PLEA}", location=Location(51.25, 0))
    story = desk.feed(post).delete("plain:1#location", "plain:1#quote").feed(post).one
    assert (story.post.text, story.location, story.alert) == ("Is this true?", None, False)
    assert (desk.holds("51.25"), desk.holds("trapped")) == (False, False)


def test_a_deletion_made_while_no_agent_ran_is_applied_at_its_start(desk):
    held = desk.feed(scored(1, PLEA), scored(2, f"RT @a: {PLEA}")).logs.values()
    held = [message for log in held for message in log]
    assert Desk([*held, *Desk().delete("plain:1").on(TOPICS.deletions)]).stories == []


def test_a_reader_that_starts_late_meets_no_deleted_or_replaced_text(desk):
    desk.feed(scored(1, PLEA), scored(2, f"{NEWS} via @secret")).delete("plain:1")
    held = desk.feed(scored(2, NEWS, hours=1)).on(TOPICS.alerts)
    reader = StoryReader(TOPICS.alerts, held)
    retraction, edited = reader.read(held)
    assert (retraction.story, edited.story.post.text, edited.story.alert) == (None, NEWS, True)
    later = desk.feed(scored(3, f"RT @a: {NEWS}")).on(TOPICS.alerts)[-1]
    for message in (later, later._replace(offset=0)):  # as on a topic that was made anew
        assert [change.story.count for change in reader.read([message])] == [2]


def test_a_deletion_is_remembered_for_the_retention_however_many_follow():
    now = 0
    deleted = DeletedKeys(hours=1, clock=lambda: now)
    deleted.add(["plain:first"])
    now = 3000
    deleted.add(f"x:{number}" for number in range(200_001))
    assert "plain:first" in deleted
    now = 3700
    deleted.add([])
    assert ("plain:first" in deleted, "x:0" in deleted) == (False, True)


@pytest.mark.parametrize("fields", [{}, {"retweet_of": "1"}])
def test_a_label_on_a_retweet_goes_with_the_deleted_words(fields):
    words = "Four of us are on the roof at 9 Weir Lane and the water is rising"
    retweet = scored(2, f"RT @jo: {words}", **fields)
    desk = Desk().feed(retweet).label(priority=Level.CRITICAL).feed(scored(1, words, author="jo"))
    assert desk.casework.label("plain:2")
    assert desk.delete("plain:1").feed().casework.label("plain:2") is None
