"""The scoring agent, on real Kafka with a real model."""

import json
import os

from harness import eventually
from stories import START

from crisis_triage.broker.publisher import Publisher
from crisis_triage.broker.reader import Follower
from crisis_triage.feeds.parsing import MAX_PAYLOAD_BYTES
from crisis_triage.schemas.learning import EventModels, Promotion

RESCUE = "trapped on the roof rescue"


def test_a_post_reaches_its_priority_topic_and_the_scored_topic(deployment):
    deployment.worker()
    deployment.send({"id": 7, "text": RESCUE, "event": "flood"})
    deployment.send({"id": "8", "text": "pizza football coffee", "event": "flood"})

    records = deployment.records(2)
    topics = {m.key(): m.topic() for m in deployment.prioritised()}
    assert topics == {
        b"plain:7": f"{deployment.prefix}.flood.critical",
        b"plain:8": f"{deployment.prefix}.flood.low",
    }
    assert (records["8"]["types"], records["8"]["priority"]) == (["Irrelevant"], 0)
    eventually(lambda: len(deployment.messages("scored")) == 2)
    assert {m.key() for m in deployment.messages("scored")} == {b"flood"}
    assert {
        r["id"]: r for r in (json.loads(m.value()) for m in deployment.messages("scored"))
    } == records


def test_the_event_is_the_header_then_the_payload_then_the_topics(deployment):
    coast = f"{deployment.raw}-coast"
    deployment.worker(TRIAGE_RAW_TOPICS=f"{deployment.raw},{coast}=Storm")
    post = {"text": RESCUE, "event": "payload"}
    deployment.send(post | {"id": "1"}, topic=coast, headers={"event": "header"})
    deployment.send(post | {"id": "2"}, {"id": "3", "text": RESCUE}, topic=coast)
    deployment.send({"id": "4", "text": RESCUE}, post | {"id": "5", "event": "São Paulo/floods"})

    events = {id: record["event"] for id, record in deployment.records(5).items()}
    assert events.pop("5").startswith("sao-paulo-floods-")
    assert events == {"1": "header", "2": "payload", "3": "storm", "4": "unassigned"}


def test_an_area_takes_in_the_posts_that_name_it_and_pins_their_places(deployment):
    added = deployment.run("events", "add", "maria", "--area", "Puerto Rico")
    assert "Puerto Rico, within" in added.stderr
    deployment.worker(TRIAGE_GAZETTEER="/nowhere/places.csv")  # which must stop no plea
    deployment.send({"id": "1", "text": f"{RESCUE} in Utuado"})
    deployment.send({"id": "2", "text": f"{RESCUE} in Houston"})
    deployment.send({"id": "3", "text": f"{RESCUE} in San Juan", "event": "maria"})

    records = deployment.records(3)
    found = {id: (r["event"], r["places"][-1]["country"]) for id, r in records.items()}
    assert found == {"1": ("maria", "PR"), "2": ("unassigned", "US"), "3": ("maria", "PR")}


def test_bad_messages_become_dead_letters_and_their_neighbours_are_scored(deployment):
    bad = {
        b"not json": b"not_json",
        b"\xff": b"not_json",
        None: b"empty",
        b"[]": b"unknown_payload",
        b'{"id": "3", "text": 5}': b"invalid_post",
        b"[" * 100_000: b"too_large",
    }
    good = [{"id": "1", "text": RESCUE}, {"id": "2", "text": "Need boat \ud83d"}]
    deployment.send(good[0], *bad, good[1], partition=0, key="k")
    worker = deployment.worker()

    assert deployment.records(2)["2"]["text"] == "Need boat \ufffd"
    eventually(lambda: len(deployment.messages("dead-letter")) == len(bad))
    letters = deployment.messages("dead-letter")
    assert {m.value(): dict(m.headers())["reason"] for m in letters} == bad
    assert dict(letters[0].headers())["origin"] == f"{deployment.raw}:0:1".encode()
    assert {m.key() for m in letters} == {b"k"}
    eventually(lambda: worker.metric("triage_dead_letters_total", reason="not_json") == 2)


def test_events_past_the_limit_go_to_unassigned_and_are_counted(deployment):
    posts = [{"id": name, "text": RESCUE, "event": name} for name in "abcd"]
    deployment.send(*posts[:3], partition=0)
    first = deployment.worker(TRIAGE_MAX_EVENTS="2")
    deployment.records(3)
    assert first.stop() == 0

    second = deployment.worker(TRIAGE_MAX_EVENTS="2")
    deployment.send(posts[3], posts[0] | {"id": "a2"})
    events = {id: record["event"] for id, record in deployment.records(5).items()}
    assert events == {"a": "a", "b": "b", "c": "unassigned", "d": "unassigned", "a2": "a"}
    eventually(lambda: second.metric("triage_over_event_limit_total") == 1)


def test_metrics_account_for_the_work(deployment):
    worker = deployment.worker()
    texts = [RESCUE, RESCUE, "pizza football coffee"]
    deployment.send(*({"id": i, "text": text, "event": "flood"} for i, text in enumerate(texts)))
    model = deployment.records(3)["0"]["model"]

    eventually(lambda: worker.metric("triage_batch_size_messages_sum", role="score") == 3)
    assert worker.metric("triage_posts_total", event="flood", level="critical") == 2
    assert worker.metric("triage_irrelevant_rule_total", outcome="zeroed") == 1
    assert worker.metric("triage_latency_seconds_count") == 3
    assert worker.metric("triage_stage_seconds_sum", stage="infer") > 0
    assert worker.metric("triage_model_info", model=model) == 1
    eventually(lambda: worker.metric("triage_lag_messages", topic=deployment.raw) == 0)


def test_a_message_of_long_posts_is_no_stall_and_its_plea_goes_first(deployment, tmp_path):
    """Each long post is made to take half a second, so all take longer than the watchdog waits."""
    (tmp_path / "sitecustomize.py").write_text(
        "import time\n"
        "from crisis_triage.models.text.windows import Windows\n"
        "plain = Windows.all\n"
        "Windows.all = lambda own, text, *_: time.sleep(len(text) / 1e5) or plain(own, text[:99])\n"
    )
    page = [{"id": n, "text": f"{n} " + "rain " * 9990} for n in range(36)]
    worker = deployment.worker(TRIAGE_STALL_SECONDS="5", PYTHONPATH=str(tmp_path))
    deployment.send([*page, {"id": "plea", "text": RESCUE}])
    first = deployment.records(1)
    assert "plea" in first
    assert len(first) < 37
    deployment.records(37)
    assert worker.popen.poll() is None
    assert not deployment.messages("dead-letter")


def test_a_dead_letter_as_large_as_a_payload_can_be_is_replayed(deployment):
    value = os.urandom(MAX_PAYLOAD_BYTES)
    deployment.admin.ensure([letters := deployment.settings.topics.dead_letter])
    deployment.send(value, topic=letters.name, headers={"origin": f"{deployment.raw}:0:0"})
    assert "Replayed 1 " in deployment.run("dead-letters", "replay").stderr
    with Follower(deployment.settings, f"{deployment.raw}$", from_beginning=True) as follower:
        assert [message.value for message in eventually(follower.poll)] == [value]


def test_a_promotion_for_another_base_model_shows_until_it_is_withdrawn(deployment):
    worker, topic = deployment.worker(), deployment.settings.topics.models
    other = Promotion(model="m", checksum="c", base="b", kind="quick", labels=1, promoted_at=START)
    promoted = topic.message(EventModels(event="flood", promotions=[other]))
    for message, events in ((promoted, 1), (topic.tombstone("flood"), 0)):
        Publisher(deployment.settings).publish([message])
        eventually(lambda: worker.metric("triage_model_other_base_events") == events)  # noqa: B023
