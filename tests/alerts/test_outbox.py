import json

import pytest
from msgspec.structs import replace
from stories import scored, story_of

from crisis_triage.alerts.messages import json_body, signature_headers, slack_body
from crisis_triage.alerts.outbox import Outbox, Undelivered
from crisis_triage.schemas.ontology import Level

STORY = story_of(scored(1, "Bridge down"))


def test_a_surge_stays_under_the_cap_and_every_story_is_told(tmp_path):
    outbox, sent = Outbox(tmp_path / "db", 10, 1e9), []
    for second in range(200):
        for index in range(3 * (second < 150)):
            outbox.offer(id := f"s{second}-{index}", replace(STORY, story=id))
        while outbox.deliver(lambda stories, at=second: sent.append((at, stories)), second):
            pass
    told = [(at, story.story) for at, stories in sent for story in stories]
    assert len(told) == len({id for _, id in told}) == 450
    assert max(sum(start <= at < start + 60 for at, _ in sent) for start in range(200)) <= 10
    assert max(at - int(id[1:].split("-")[0]) for at, id in told) <= 15
    assert len(json.loads(json_body(sent[8][1]))["stories"]) == len(sent[8][1]) > 10


def test_only_a_rise_is_sent_again_even_after_a_restart(tmp_path):
    sent = []
    for story in (STORY, replace(STORY, count=9), replace(STORY, level=Level.CRITICAL)):
        outbox = Outbox(tmp_path / "db", 10, 1e9)
        outbox.offer(story.story, story)
        outbox.deliver(sent.extend, 0)
    assert [story.level for story in sent] == ["high", "critical"]


def test_a_failure_is_retried_when_asked_unless_the_story_is_retracted(tmp_path):
    def refuse(_):
        raise Undelivered("status 429", retry_after=30)

    outbox, sent = Outbox(tmp_path / "db", 10, 1e9), []
    outbox.offer("gone", replace(STORY, story="gone"))
    outbox.offer(STORY.story, STORY)
    with pytest.raises(Undelivered):
        outbox.deliver(refuse, 0)
    outbox.offer("gone", None)
    assert [outbox.deliver(sent.extend, now) for now in (29, 30, 31)] == [0, 1, 0]
    assert sent == [STORY]


def test_one_refused_alert_blocks_no_other(tmp_path):
    def refuse(_):
        raise Undelivered("status 400")

    outbox, sent = Outbox(tmp_path / "db", 10, 1e9), []
    for id in ("refused", "next"):
        outbox.offer(id, replace(STORY, story=id))
    with pytest.raises(Undelivered):
        outbox.deliver(refuse, 0)
    outbox.deliver(sent.extend, 5)
    assert ([story.story for story in sent], len(outbox)) == (["next"], 1)


def test_post_text_triggers_no_mention_or_markup_in_slack():
    text = "<!channel> @everyone <@U1> *bold* `x` [a](https://example.org) #general :fire:"
    post = scored(1, text, url="https://example.org/<!here>")
    message = json.loads(slack_body([story_of(post)]))
    assert message["mrkdwn"] is False
    assert not set(message["text"]) & set("<>@*`[]#")
    assert "example.org" not in message["text"]
    assert ":fire:" not in message["text"]


def test_the_signature_matches_the_standard_webhooks_example():
    secret, id = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek"
    headers = signature_headers(secret, id, b'{"test": 2432232314}', 1614265330)
    assert headers["webhook-signature"] == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
