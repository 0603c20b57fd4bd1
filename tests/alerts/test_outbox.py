"""Delivery to a webhook, on a clock that the test turns."""

import json
import re
from contextlib import suppress
from datetime import timedelta

import pytest
from msgspec.structs import replace
from stories import START, scored, story_of

from crisis_triage.alerts.outbox import Outbox, Undelivered
from crisis_triage.alerts.webhook import Webhook
from crisis_triage.schemas.ontology import TYPES, Level
from crisis_triage.schemas.records import Correction
from crisis_triage.schemas.settings import Settings

STORY = story_of(scored(1, "Bridge down", type_scores=dict.fromkeys(TYPES, 0.1234)))
PLEA = "Four of us are trapped on the roof and the water is still rising, please send a boat to {}"
SLACK, DISCORD = "https://hooks.slack.com/services/x", "https://discord.com/api/webhooks/1/x/slack"
REFUSED = Undelivered("status 400", may_be_the_body=True)
HUNG_UP = Undelivered("ConnectionError", is_down=True, may_be_the_body=True)
DOWN = Undelivered("status 503", is_down=True)


def story(id, level="critical", text=PLEA, **post):
    post = replace(STORY.post, text=text.format(f"house-{id}."), **post)
    return replace(STORY, story=f"{id:0>16}", incident=f"{id:0>16}", level=Level(level), post=post)


class Receiver:
    """Takes the real bodies in place of the network. `answer` may give an error for one."""

    def __init__(self, folder, url=None, per_minute=30, seconds=0.0, answer=lambda _: None):
        format = "slack" if url else "json"
        settings = {"webhook_url": url or "http://127.0.0.1/", "webhook_secret": "whsec_a2V5"}
        self.pack = Webhook(Settings(webhook_format=format, **settings)).pack
        self.now, self.seconds, self.answer = 0.0, seconds, answer
        self.tried, self.got, self.ids = [], [], []
        self.outbox = Outbox(folder / "db", per_minute, lambda: self.now)

    def send(self, request):
        self.tried.append(self.now)
        self.ids.append(request.id)
        self.now += self.seconds
        if error := self.answer(request.body.decode()):
            raise error
        self.got.append((self.now, request.body.decode()))

    def offer(self, *stories):
        for one in stories:
            self.outbox.offer(one)
        return self

    def run(self, seconds, holds_deleted=lambda _: False):
        end = self.now + seconds
        while self.now < end:
            with suppress(Undelivered):
                self.outbox.deliver(self, holds_deleted)
            self.now += 0.25
        return self

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.got]

    @property
    def told(self):
        """When each story's text arrived."""
        return [(id, at) for at, body in self.got for id in re.findall(r"house-(\w+)\.", body)]

    @property
    def busiest_minute(self):
        return max(sum(start <= at < start + 60 for at in self.tried) for start in self.tried)


@pytest.mark.parametrize(
    ("url", "seconds", "limit", "within"),
    [(None, 0, 100_000, 2), (None, 5, 100_000, 20), (SLACK, 0, 4000, 5), (DISCORD, 0, 2000, 15)],
)
def test_every_critical_story_of_a_surge_arrives_in_full(tmp_path, url, seconds, limit, within):
    receiver = Receiver(tmp_path, url, seconds=seconds).offer(*map(story, range(200))).run(within)
    assert sorted(int(id) for id, _ in receiver.told) == list(range(200))
    assert (
        max(len(body.get("text") or json.dumps(body, separators=",:")) for body in receiver.bodies)
        <= limit
    )
    assert len(receiver.outbox) == 0


@pytest.mark.parametrize("url", [None, DISCORD])
def test_every_high_story_is_at_least_named_and_none_goes_before_a_critical_one(tmp_path, url):
    stories = [*(story(id, "high") for id in range(300)), story("x")]
    receiver = Receiver(tmp_path, url).offer(*stories).run(30)
    everything = "".join(body for _, body in receiver.got)
    assert all(one.story in everything for one in stories)
    assert receiver.told[0] == ("x", 0)


@pytest.mark.parametrize("seconds", [0, 5])
def test_a_long_surge_stays_under_the_cap_and_no_story_waits_long(tmp_path, seconds):
    receiver, offered = Receiver(tmp_path, per_minute=10, seconds=seconds), {}
    for second in range(150):
        for id in range(3 * second, 3 * second + 3):
            offered[str(id)] = second
            receiver.offer(story(id))
        receiver.run(second + 1 - receiver.now)
    told = receiver.run(60).told
    assert len(told) == len(dict(told)) == 450
    assert receiver.busiest_minute <= 10
    assert max(at - offered[id] for id, at in told) <= 13 + seconds


def test_a_few_alerts_go_singly(tmp_path):
    bodies = Receiver(tmp_path).offer(story(1), story(2)).run(1).bodies
    assert [(body["type"], body["count"]) for body in bodies] == [("alert", 1)] * 2


@pytest.mark.parametrize("text", ["long road <b> & " * 3000, "🆘" * 5000], ids=["words", "emoji"])
def test_a_long_critical_post_goes_whole_in_parts_that_hold_up_no_other(tmp_path, text):
    receiver = Receiver(tmp_path, DISCORD).offer(story(1, text=text + "{}")).run(0.5)
    texts = [body["text"] for body in receiver.offer(story(2)).run(150).bodies]
    assert "house-2" in texts.pop(2)
    assert max(len(text.encode("utf-16-le")) for text in texts) <= 2 * 2000
    whole = "".join(re.search("“(.*)”", text)[1] for text in texts)
    assert whole == text.replace("&", "&amp;").replace("<b>", "&lt;b&gt;") + "house-1."
    assert len(set(receiver.ids)) == len(receiver.ids)


def test_the_last_part_of_a_long_post_does_not_wait_for_a_surge_to_end(tmp_path):
    receiver = Receiver(tmp_path, DISCORD, per_minute=10)
    receiver.offer(*map(story, range(5))).run(2).offer(story("long", text="road " * 500 + "{}"))
    for second in range(60):
        receiver.offer(story(f"new{second}")).run(1)
    assert "long" in dict(receiver.told)


def test_only_a_rise_or_a_revision_is_sent_again_even_after_a_restart(tmp_path):
    risen = replace(STORY, level=Level.CRITICAL)
    revised = replace(risen, alerted_at=(at := START + timedelta(hours=1)), revised_at=at)
    versions = STORY, replace(STORY, count=9), risen, revised, replace(revised, count=9)
    sent = [len(Receiver(tmp_path).offer(version).run(1).got) for version in versions]
    assert sent == [1, 0, 1, 1, 0]


def test_a_failure_is_retried_when_asked_and_under_the_same_id(tmp_path):
    busy = Undelivered("status 429", is_down=True, retry_after=30)
    receiver = Receiver(tmp_path, answer=lambda _: busy).offer(story(1)).run(1)
    receiver.answer = lambda _: None
    assert (receiver.run(60).tried, len(set(receiver.ids))) == ([0, 30], 1)


@pytest.mark.parametrize(
    ("error", "outage"), [(DOWN, 3600), *((REFUSED, outage) for outage in (2, 20, 120, 600, 3600))]
)
def test_an_endpoint_that_was_failing_gets_everything_soon_after(tmp_path, error, outage):
    receiver = Receiver(tmp_path, answer=lambda _: error).offer(*map(story, range(200))).run(outage)
    receiver.answer = lambda _: None
    assert len(receiver.run(30).told) == 200
    assert receiver.busiest_minute <= 30


@pytest.mark.parametrize("failed", [1, 40])
@pytest.mark.parametrize("level", ["high", "critical"])
def test_a_surge_of_new_alerts_does_not_starve_those_that_failed_once(tmp_path, failed, level):
    receiver = Receiver(tmp_path).offer(*map(story, range(100, 115))).run(10)  # half of the cap
    receiver.answer = lambda _: len(receiver.tried) == 16 and REFUSED
    receiver.offer(*map(story, range(failed))).run(0.25)
    for second in range(30):
        receiver.offer(story(f"new{second}", level)).run(1)
    assert dict(receiver.told).keys() >= set(map(str, range(failed)))


def test_many_refused_stories_do_not_starve_the_others(tmp_path):
    receiver = Receiver(tmp_path, answer=lambda body: "house-bad" in body and REFUSED)
    at = receiver.offer(*(story(f"bad{n}") for n in range(40))).run(900).now
    assert receiver.offer(story("next", "high")).run(5).told == [("next", pytest.approx(at, abs=5))]
    assert len(receiver.offer(story("bad"), *map(story, range(30))).run(120).told) == 31


@pytest.mark.parametrize("others", [0, 200])
def test_a_refused_story_holds_up_no_other_and_is_not_given_up(tmp_path, others):
    receiver = Receiver(tmp_path, answer=lambda body: "house-bad" in body and REFUSED)
    receiver.offer(story("bad"), *map(story, range(others))).run(20)
    assert len(receiver.told) == others
    at = receiver.run(300).now
    assert receiver.offer(story("next")).run(1).told[-1] == ("next", at)
    receiver.answer = lambda _: None
    assert receiver.run(61).told[-1][0] == "bad"


def test_a_receiver_with_a_small_limit_gets_smaller_requests(tmp_path):
    receiver = Receiver(tmp_path, answer=lambda body: len(body) > 30_000 and REFUSED)
    assert len(receiver.offer(*map(story, range(200))).run(60).told) == 200


@pytest.mark.parametrize("url", [None, SLACK])
def test_a_receiver_is_told_once_of_a_retraction_if_it_had_the_alert(tmp_path, url):
    Receiver(tmp_path, url).offer(sent := story(1), expired := story(2)).run(1)
    receiver = Receiver(tmp_path, url).offer(unsent := story(3))
    receiver.outbox.forget(expired.story)
    for _ in range(2):
        for one in (sent, expired, unsent):
            receiver.outbox.retract(one.story)
        receiver.run(1)
    [body] = receiver.bodies
    if url:
        assert body["text"].startswith(f"RETRACTED {sent.story}")
    else:
        assert (body["type"], body["stories"]) == ("retraction", [{"story": sent.story}])


@pytest.mark.parametrize(
    ("error", "retractions"), [(DOWN, 0), (Undelivered("ReadTimeout", may_have_arrived=True), 1)]
)
def test_an_alert_that_may_have_arrived_is_retracted_too(tmp_path, error, retractions):
    receiver = Receiver(tmp_path, answer=lambda _: error).offer(STORY).run(0.25)
    receiver.answer = lambda _: None
    receiver.outbox.retract(STORY.story)
    assert [body["type"] for body in receiver.run(5).bodies] == ["retraction"] * retractions


def test_a_story_retracted_while_its_alert_is_on_the_way_is_retracted_after_it(tmp_path):
    receiver = Receiver(tmp_path).offer(STORY)
    receiver.answer = lambda body: "Bridge" in body and receiver.outbox.retract(STORY.story)
    assert [body["type"] for body in receiver.run(5).bodies] == ["alert", "retraction"]


def test_a_post_that_is_deleted_while_it_waits_is_not_sent(tmp_path):
    receiver = Receiver(tmp_path).offer(story(1), story(2))
    receiver.run(5, holds_deleted=lambda story: "house-1" in story.post.text)
    assert ([id for id, _ in receiver.told], len(receiver.outbox)) == (["2"], 0)


def test_post_text_triggers_no_mention_or_markup_in_slack(tmp_path):
    text = "<!channel> @everyone <@U1> *bold* `x` [a](https://example.org) #general :fire:"
    hostile = story(1, text=text, url="https://example.org/<!here>")
    [message] = Receiver(tmp_path, SLACK).offer(hostile).run(1).bodies
    assert message["mrkdwn"] is False
    assert not set(message["text"]) & set("<>@*`[]#")
    assert "example.org" not in message["text"]
    assert ":fire:" not in message["text"]


CLAIMED = replace(STORY, state="claimed", by="Ann")
LOWERED = replace(STORY, level=Level.LOW, label=Correction(priority=Level.LOW))


def test_each_change_by_analysts_is_one_update_and_never_a_second_alert(tmp_path):
    bodies, ids = [], []
    for version in (STORY, CLAIMED, CLAIMED, LOWERED, STORY, replace(STORY, count=5), CLAIMED):
        receiver = Receiver(tmp_path)  # a restart
        receiver.outbox.offer(version, is_wanted=version is not LOWERED)
        bodies += receiver.run(1).bodies
        ids += receiver.ids
    assert [body["type"] for body in bodies] == ["alert", *["update"] * 4]
    told = [(one["level"], one["by"]) for body in bodies[1:] for one in body["stories"]]
    assert told == [("high", "Ann"), ("low", None), ("high", None), ("high", "Ann")]
    assert len(set(ids)) == 5
    # A receiver for 0.1.0 that takes all but an alert for a summary finds nothing to show.
    assert (bodies[1]["top"], "Bridge" in str(bodies[1:])) == ([], False)


def test_no_update_goes_for_a_story_that_never_alerted_or_where_they_are_off(tmp_path):
    receiver = Receiver(tmp_path).offer(STORY)
    receiver.outbox.offer(LOWERED, is_wanted=False)
    assert receiver.run(5).got == []
    receiver.outbox = Outbox(tmp_path / "db", 30, lambda: receiver.now, updates=False)
    assert len(receiver.offer(STORY).run(1).offer(CLAIMED).run(60).got) == 1


@pytest.mark.parametrize("version", [CLAIMED, LOWERED])
def test_a_change_while_its_alert_is_on_the_way_follows_it(tmp_path, version):
    receiver = Receiver(tmp_path).offer(STORY)
    receiver.answer = lambda b: "Bridge" in b and receiver.outbox.offer(version, version is CLAIMED)
    assert [body["type"] for body in receiver.run(30).bodies] == ["alert", "update"]


def test_an_update_that_may_have_arrived_is_put_right(tmp_path):
    receiver = Receiver(tmp_path).offer(STORY).run(1).offer(CLAIMED)
    receiver.answer = lambda _: Undelivered("ReadTimeout", may_have_arrived=True)
    receiver.run(1).offer(STORY).answer = lambda _: None
    assert receiver.run(30).bodies[-1]["stories"][0]["state"] == "open"


@pytest.mark.parametrize("error", [None, REFUSED, HUNG_UP])
def test_busy_analysts_hold_up_no_alert_even_if_the_receiver_refuses_updates(tmp_path, error):
    receiver = Receiver(tmp_path, answer=lambda body: '"update"' in body and error)
    receiver.offer(*map(story, range(100))).run(70)
    for second in range(100):
        receiver.offer(replace(story(second), verified=True)).run(1)
        if second % 10 == 0:
            at = receiver.now
            assert receiver.offer(story(f"new{second}")).run(0.5).told[-1][1] - at <= 0.25
    receiver.run(80)
    assert (len(receiver.outbox), receiver.outbox.holds_offsets()) == (100 * bool(error), False)
    receiver.answer = lambda _: None
    assert sum(b["count"] for b in receiver.run(80).bodies if b["type"] == "update") == 100


def test_an_analysts_name_is_inert_in_an_update_for_slack(tmp_path):
    receiver = Receiver(tmp_path, SLACK).offer(STORY).run(1)
    text = receiver.offer(replace(CLAIMED, by="<!here>", verified=True)).run(1).bodies[1]["text"]
    assert text == f"UPDATE {STORY.story} in e: HIGH, claimed by &lt;!here&gt;, verified"


def test_a_watched_story_alerts_again_only_once_it_is_high(tmp_path):
    versions = (replace(STORY, level=level, watched=["bridge"]) for level in Level)
    assert [len(Receiver(tmp_path).offer(one).run(1).got) for one in versions] == [1, 0, 1, 1]
