"""The scoring agent, on real Kafka with a real model."""

import json

from harness import eventually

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
