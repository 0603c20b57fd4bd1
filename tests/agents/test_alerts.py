"""Stories and webhooks, on real Kafka."""

import json
from contextlib import closing

import msgspec
import pytest
import standardwebhooks
from endpoint import serving
from harness import eventually, printed_json
from stories import DAM, DAM_TOLL, START, scored

from crisis_triage.alerts.handling import new_action
from crisis_triage.broker.publisher import Publisher
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Correction
from crisis_triage.schemas.stories import Status, Story
from crisis_triage.service.casework import Casework

ORDER = "evacuate the zone immediately"
SECRET = "whsec_c2hhcmVk"


def stories(deployment):
    latest = {m.key(): m.value() for m in deployment.messages("alerts")}
    return [json.loads(value) for value in latest.values() if value]


def counts(deployment):
    return sorted(story["count"] for story in stories(deployment))


def test_stories_survive_a_kill_a_new_owner_and_a_replay_and_a_deletion_retracts(deployment):
    deployment.worker()
    first = deployment.worker("alert")
    screen = deployment.start("subscribe", "--alerts", "--from-beginning")
    posts = [{"id": i, "text": "RT @a: " * bool(i) + ORDER, "event": "flood"} for i in range(51)]
    deployment.send(
        *posts[:30], {"id": "other", "text": "evacuate the lane immediately", "event": "flood"}
    )
    eventually(lambda: counts(deployment) == [1, 30])
    first.kill()

    second = deployment.worker("alert", TRIAGE_DATA_DIR=str(deployment.folder / "elsewhere"))
    deployment.send(*posts)
    eventually(lambda: counts(deployment) == [1, 51])
    assert sum(json.loads(m.value())["alert"] for m in deployment.messages("alerts")) == 2
    eventually(lambda: screen.stdout.count("evacuate the") == 2)

    deployment.send({"id": 0, "deleted": True})
    eventually(lambda: counts(deployment) == [1])
    eventually(lambda: "RETRACTED" in screen.stdout)

    # The scorer drops this original, so the alert agent learns only its fingerprint.
    gone = {"id": "gone", "text": "evacuate the town immediately", "event": "flood"}
    later = [gone | {"id": "late", "text": f"RT @a: {gone['text']}"}, posts[1] | {"id": "later"}]
    clash = {"id": "other", "text": "trapped roof rescue", "event": "flood"}
    deployment.send({"id": "gone", "deleted": True}, gone, *later, clash, partition=0)
    expected = ["evacuate the lane immediately", clash["text"]]
    eventually(lambda: sorted(s["post"]["text"] for s in stories(deployment)) == expected)
    eventually(lambda: second.metric("triage_id_clashes_total") == 1)


def test_a_story_too_large_for_the_topic_still_alerts_and_stops_nothing(deployment):
    deployment.create("alerts", {"max.message.bytes": "20000", "cleanup.policy": "compact"})
    noise = "".join(f"{n * n * 7919 % 100_003:x}" for n in range(10_000))[:45_000]
    deployment.worker()
    agent = deployment.worker("alert")
    media = [f"https://example.org/{noise[n * 1900 : (n + 1) * 1900]}" for n in range(20)]
    long = {"id": "long", "text": f"{ORDER}. {noise}", "media": media}
    deployment.send(long, {"id": "short", "text": ORDER})
    eventually(lambda: counts(deployment) == [1, 1])
    assert all(s["alert"] and s["post"]["text"].startswith(ORDER) for s in stories(deployment))
    assert agent.popen.poll() is None


@pytest.fixture
def endpoint():
    with serving() as server:
        yield server


def test_a_dead_endpoint_holds_up_nothing_and_gets_its_alerts_later(deployment, endpoint):
    settings = {
        "TRIAGE_WEBHOOK_URL": endpoint.url,
        "TRIAGE_WEBHOOK_SECRET": SECRET,
        "TRIAGE_WEBHOOK_EVENTS": "Flood",
        "TRIAGE_WEBHOOK_TYPES": "MovePeople",
    }
    deployment.worker()
    deployment.worker("alert")
    endpoint.status = 503
    first = deployment.worker("webhook", **settings)
    deployment.send(
        {"id": "other-event", "text": ORDER, "event": "fire"},
        {"id": "other-type", "text": "trapped roof rescue", "event": "flood"},
        {"id": "1", "text": ORDER, "event": "flood"},
        partition=0,
    )
    eventually(lambda: first.metric("triage_webhook_requests_total", outcome="failed") >= 2)
    first.wait_for(r"The webhook failed \(status 503\)")
    texts = {"2": "evacuate the lane immediately", "gone": "evacuate the town immediately"}
    deployment.send(*({"id": id, "text": text, "event": "flood"} for id, text in texts.items()))
    eventually(lambda: len(stories(deployment)) == 5)
    first.kill()
    deployment.send({"id": "gone", "deleted": True})
    eventually(lambda: len(stories(deployment)) == 4)

    endpoint.status = 204
    endpoint.may_answer.clear()
    second = deployment.worker("webhook", **settings)
    eventually(lambda: second.metric("triage_webhook_waiting_stories") >= 2)  # even mid-request
    endpoint.may_answer.set()
    eventually(lambda: len(endpoint.received) >= 2 and second.metric("triage_lag_messages") == 0)
    sent = [story for body in endpoint.bodies for story in body.get("top", [body])]
    told = {story["post"]["id"]: story["story"] for story in sent if "post" in story}
    assert told.keys() == {"1", "2"}
    assert "hidden-path" not in first.stderr

    deployment.send({"id": "1", "deleted": True})
    eventually(lambda: endpoint.bodies[-1].get("stories") == [{"story": told["1"]}])
    headers, body = endpoint.received[-1]
    assert standardwebhooks.Webhook(SECRET).verify(body, headers)["type"] == "retraction"


def test_a_story_that_is_done_expires_without_a_retraction_and_an_open_one_stays(deployment):
    deployment.admin.ensure(deployment.settings.topics.fixed)
    deployment.worker("alert", TRIAGE_RETENTION_HOURS="0.0005")
    screen = deployment.start("subscribe", "--alerts", "--from-beginning", "--json")
    topics, publisher = deployment.settings.topics, Publisher(deployment.settings)
    publisher.publish(topics.scored.message(scored(id, f"fire at {id}")) for id in (1, 2))
    eventually(lambda: screen.stdout.count("fire at") == len(stories(deployment)) == 2)
    done, kept = stories(deployment)
    status = Status(story=done["story"], state="done", by="Bo", at=START, level=Level.HIGH)
    publisher.publish([topics.status.message(status)])
    eventually(lambda: stories(deployment) == [kept] and len(deployment.messages("status")) == 2)
    publisher.publish([topics.scored.message(scored(3, "fire at 3"))])
    eventually(lambda: "fire at 3" in screen.stdout)
    assert "retracted" not in screen.stdout


def test_casework_reaches_subscribers_a_webhook_and_the_export(deployment, endpoint):
    deployment.create("actions", {"cleanup.policy": "compact"}, partitions=6)
    topics, publisher = deployment.settings.topics, Publisher(deployment.settings)
    deployment.admin.ensure([*topics.fixed, *topics.of_event("e")])
    hook = {"URL": endpoint.url, "SECRET": SECRET, "VERIFIED_ONLY": "true", "PER_MINUTE": "600"}
    env = {f"TRIAGE_WEBHOOK_{name}": value for name, value in hook.items()}
    deployment.start("worker", "--role", "webhook", **env)
    screen = deployment.start("subscribe", "--alerts", "--from-beginning")
    assert deployment.run("events", "watch", "e", "--add", "Dialysis").stdout == "Dialysis\n"
    deployment.start("worker", "--role", "alert")
    posts = scored(1, ORDER, "critical"), scored(2, "needs dialysis", "low"), scored(3, "x", "low")
    publisher.publish(message for post in posts for message in topics.route(post))
    eventually(lambda: "watchlist: Dialysis" in screen.stdout)
    [found] = eventually(lambda: [s for s in stories(deployment) if s["level"] == "critical"])
    story = msgspec.convert(found, Story)

    def act(kind, by):
        return topics.actions.message(new_action(kind, story, by, START))

    publisher.publish([*(act("claimed", f"n{n}") for n in range(20)), act("verified", "Bo")])
    eventually(lambda: endpoint.bodies and "CRITICAL, claimed by n0, verified" in screen.stdout)
    eventually(lambda: [m.partition() for m in deployment.messages("actions")] == [0] * 21)
    with closing(Casework.from_settings(deployment.settings)) as casework:
        publisher.publish(casework.relabel(story, Correction(priority=Level.LOW), START))
        publisher.publish(casework.relabel(posts[2], Correction(priority=Level.HIGH), START))
    by_post = deployment.start("subscribe", "--from-beginning", "--min-level", "low", "--json")
    eventually(lambda: len(endpoint.bodies) == 2 and ": LOW, claimed by n0" in screen.stdout)
    alert, update = endpoint.bodies
    assert (alert["by"], update["type"], update["stories"][0]["level"]) == ("n0", "update", "low")
    assert screen.stdout.count(ORDER) == 1
    eventually(lambda: len(stories(deployment)) == 3 and by_post.stdout.count("\n") >= 3)

    rows = printed_json(deployment.run("export", "E", "--format", "jsonl"))
    truth = [("plain:1", "low"), ("plain:2", "low"), ("plain:3", "high")]
    assert sorted((row["post"], row["level"]) for row in rows) == sorted(truth * 2)
    assert sorted((f"plain:{p['id']}", p["level"]) for p in printed_json(by_post)) == truth
    assert json.loads(deployment.messages("status")[-1].value())["by"] == "n0"


def test_a_subscriber_and_a_webhook_can_ask_for_one_alert_an_incident(deployment, endpoint):
    deployment.worker("alert")
    settings = {"TRIAGE_WEBHOOK_URL": endpoint.url, "TRIAGE_WEBHOOK_SECRET": SECRET}
    deployment.worker("webhook", TRIAGE_WEBHOOK_INCIDENTS="true", **settings)
    screen = deployment.start("subscribe", "--incidents", "--from-beginning", "--json")
    posts = map(scored, range(4), [*DAM, DAM_TOLL.format(3)])
    Publisher(deployment.settings).publish(map(deployment.settings.topics.scored.message, posts))

    def sent():
        return [story for body in endpoint.bodies for story in body.get("top", [body])]

    eventually(lambda: "3 dead" in screen.stdout and "3 dead" in str(sent()))
    for told in (sent(), [json.loads(line) for line in screen.stdout.splitlines()]):
        assert sorted(story["post"]["id"] for story in told) == ["0", "3"]
        assert len({story["incident"] for story in told}) == 1
