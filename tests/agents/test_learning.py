"""The whole loop of learning, on real Kafka."""

import itertools
import json
import shutil

import psutil
import tiny
from harness import eventually, printed_json, write_lines

WEATHER = "rain forecast wind"
_probes = itertools.count()


def send_labels(deployment, rows):
    result = deployment.run("label", write_lines(deployment.folder / "labels.jsonl", rows))
    assert result.returncode == 0, result.stderr


def score_on_every_partition(deployment, event):
    ids = [f"probe-{next(_probes)}" for _ in range(6)]
    for partition, id in enumerate(ids):
        deployment.send({"id": id, "text": WEATHER, "event": event}, partition=partition)
    eventually(lambda: deployment.records(1).keys() >= set(ids))
    records = deployment.records(1)
    return [records[id] for id in ids]


def models_serving(deployment, event):
    return {record["model"] for record in score_on_every_partition(deployment, event)}


def latest(deployment, key, topic="models"):
    values = [m.value() for m in deployment.messages(topic) if m.key() == key.encode()]
    return json.loads(values[-1]) if values and values[-1] else None


def decisions(deployment, kind):
    record = latest(deployment, "flood/decisions") or {"decisions": []}
    return [decision for decision in record["decisions"] if decision["kind"] == kind]


def promoted(deployment):
    return eventually(lambda: latest(deployment, "flood"))["promotions"][-1]["model"]


def test_labels_change_later_records_on_every_worker_until_rolled_back(deployment):
    deployment.worker("train", TRIAGE_TRAIN_MIN_POSTS="100000")  # so only the labels bring a model
    deployment.worker()
    deployment.worker()
    [base] = models_serving(deployment, "flood")
    rows, stream = tiny.habit_posts("flood", 90), tiny.labelled_posts(["flood"], 3000, seed=9)
    send_labels(deployment, rows[:60])
    for start in range(0, len(stream), 100):  # across the swap
        deployment.send(*stream[start : start + 100])

    model = promoted(deployment)
    eventually(lambda: models_serving(deployment, "flood") == {model})
    record = score_on_every_partition(deployment, "flood")[0]
    assert ("Advice" in record["types"], record["category"]) == (True, "other")
    assert models_serving(deployment, "other") == {base}
    assert deployment.records(len(stream)).keys() >= {post["id"] for post in stream}
    assert deployment.worker().metric("triage_model_info", event="flood", model=model) == 1
    [listed] = printed_json(deployment.run("models", "list", "--json"))
    assert listed["model"] == model
    assert (
        listed["decisions"][0]["figures"]["loss"]
        < listed["decisions"][0]["figures"]["current_loss"]
    )

    assert deployment.run("models", "rollback", "Flood").returncode == 0
    eventually(lambda: models_serving(deployment, "flood") == {base})
    send_labels(deployment, rows[:62])
    send_labels(deployment, tiny.habit_posts("fire", 30))
    eventually(lambda: latest(deployment, "fire"))  # so the trainer has been round again
    assert latest(deployment, "flood")["promotions"] == []
    assert "(rolled back)" in deployment.run("models", "list").stdout
    send_labels(deployment, rows[62:])
    eventually(lambda: latest(deployment, "flood")["promotions"])


def test_rescore_takes_in_what_a_new_rule_matches_and_earlier_posts_follow_the_model(deployment):
    def scored(id):
        records = (json.loads(message.value()) for message in deployment.messages("scored"))
        return [record for record in records if (record["id"], record["event"]) == (id, "flood")]

    worker = deployment.start("worker", "--role", "score", "--role", "train")
    early = {"id": "early", "text": WEATHER, "event": "flood"}
    deployment.send(early, {"id": "missed", "text": "trapped roof rescue lane"})
    deployment.records(2)
    worker.wait_for("The train agent has")
    assert "no event fire" in deployment.run("rescore", "fire").stderr
    assert deployment.run("events", "add", "flood", "--keyword", "lane").returncode == 0
    assert "1 post came from unassigned" in deployment.run("rescore", "Flood").stdout

    send_labels(deployment, tiny.habit_posts("flood", 60))
    model = promoted(deployment)
    eventually(lambda: scored("early")[-1]["model"] == model)
    assert "Advice" in scored("early")[-1]["types"]
    assert len({record["scored_at"] for record in scored("early")}) == 1
    assert len(deployment.messages(r"flood\.\w+")) == 2


def test_a_damaged_or_missing_bundle_leaves_the_old_model_serving(deployment):
    trainer, worker = deployment.worker("train"), deployment.worker()
    send_labels(deployment, tiny.habit_posts("flood", 60))
    model = promoted(deployment)
    eventually(lambda: models_serving(deployment, "flood") == {model})
    trainer.stop()

    folder = deployment.folder / "data/models" / deployment.prefix / "flood"
    (shutil.copytree(folder / model, folder / "damaged") / "heads.npz").write_bytes(b"cut")
    announcement = latest(deployment, "flood")
    for failures, name in enumerate(("damaged", "missing"), start=1):
        announcement["promotions"][-1]["model"] = name
        deployment.send(announcement, topic=f"{deployment.prefix}.models", key="flood")
        eventually(lambda n=failures: worker.metric("triage_model_load_failures_total") >= n)
        assert models_serving(deployment, "flood") == {model}


def test_the_sample_is_rebuilt_from_kafka_and_deleted_posts_leave_it(deployment):
    deployment.worker()
    trainer = deployment.worker("train")
    posts = [{"id": i, "text": f"rain {i}", "event": "flood"} for i in range(15)]
    deployment.send(*posts)
    eventually(lambda: trainer.metric("triage_sample_posts", event="flood") == 15)
    gone = eventually(lambda: latest(deployment, "flood", "suggestions"))["posts"][0]
    assert printed_json(deployment.run("suggest", "flood"))
    send_labels(deployment, [gone | {"priority": "Low"}])
    eventually(lambda: trainer.metric("triage_labels", event="flood") == 1)

    deployment.send({}, topic=f"{deployment.prefix}.deletions", key=f"plain:{gone['id']}")
    eventually(lambda: trainer.metric("triage_sample_posts", event="flood") == 14)
    eventually(lambda: latest(deployment, f"plain:{gone['id']}", "labels") is None)
    eventually(lambda: gone not in latest(deployment, "flood", "suggestions")["posts"])

    eventually(lambda: trainer.metric("triage_lag_messages") == 0)
    trainer.stop()
    next(deployment.folder.rglob("*.sample.sqlite")).unlink()
    rebuilt = deployment.worker("train")
    assert eventually(lambda: rebuilt.metric("triage_sample_posts", event="flood")) == 14


def test_a_bad_label_is_a_dead_letter_once(deployment):
    trainer = deployment.worker("train")
    label = {"id": "1", "event": "flood", "text": "rain", "types": ["Wether"]}
    deployment.send(label, topic=f"{deployment.prefix}.labels", key="plain:1")
    [letter] = eventually(lambda: deployment.messages("dead-letter"))
    assert b"'Wether' is not one of the 25" in dict(letter.headers())["detail"]
    trainer.stop()
    deployment.worker("train")
    assert len(deployment.messages("dead-letter")) == 1


def test_a_stream_with_no_labels_is_learned_from_even_after_the_trainer_is_killed(deployment):
    worker = deployment.start(
        "worker", TRIAGE_TRAIN_INTERVAL_SECONDS="1", TRIAGE_TRAIN_MIN_POSTS="20"
    )
    sent = []

    def feed():
        posts = tiny.labelled_posts(["flood"], 300, seed=len(sent))
        sent.extend(post | {"id": f"{len(sent)}-{post['id']}"} for post in posts)
        deployment.send(*sent[-len(posts) :])

    feed()
    eventually(lambda: decisions(deployment, "crisismatch"))
    family = psutil.Process(worker.popen.pid).children()
    [trainer] = (process for process in family if "train" in process.cmdline())
    trainer.kill()
    worker.wait_for("(?s)The train agent has.*The train agent has")
    earlier = len(decisions(deployment, "crisismatch"))
    feed()
    eventually(lambda: len(decisions(deployment, "crisismatch")) > earlier)
    assert decisions(deployment, "crisismatch")[-1]["figures"]["accepted"] > 0
    assert deployment.records(len(sent)).keys() == {post["id"] for post in sent}
    assert worker.metric("triage_role_restarts_total", role="train") == 1
    assert worker.metric("triage_role_restarts_total", role="score") == 0
    eventually(
        lambda: worker.metric("triage_pseudo_labels_total", outcome="accepted", role="train")
    )
    eventually(lambda: worker.metric("triage_posts_total", role="score") == len(sent))


def test_roles_end_with_a_killed_supervisor(deployment):
    worker = deployment.start("worker")
    worker.wait_for("The score agent has")
    children = psutil.Process(worker.popen.pid).children()
    worker.kill()
    assert len(children) >= 2
    eventually(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
