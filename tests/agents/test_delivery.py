"""No post is lost: offsets move only after the output is confirmed."""

import json

import jsonschema
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from harness import ROOT, eventually, read_lines, research_data
from tiny import labelled_posts

from crisis_triage.broker.lag import LagProbe
from crisis_triage.schemas.ontology import Level


def lag(deployment):
    probe = LagProbe(deployment.settings, f"{deployment.prefix}.score")
    return probe.by_topic([(deployment.raw, index) for index in range(6)]).total()


def test_real_posts_all_arrive_though_the_worker_is_killed_three_times(deployment):
    gold = research_data("trecis/test.jsonl")
    assert deployment.run("produce", gold).returncode == 0
    for progress in (500, 1800, 3100):
        worker = deployment.worker(TRIAGE_MODEL="", TRIAGE_BATCH_SIZE="128")
        eventually(lambda: len({m.key() for m in deployment.prioritised()}) > progress)  # noqa: B023
        worker.kill()
        assert lag(deployment) > 0
    deployment.worker(TRIAGE_MODEL="")

    events = {post["id"]: post["event"].lower() for post in read_lines(gold)}
    records = deployment.records(5502)
    assert records.keys() == events.keys()
    schema = json.loads((ROOT / "schemas/json/scored-post.schema.json").read_text())
    validator = jsonschema.Draft202012Validator(schema)
    for message in deployment.prioritised():
        record = json.loads(message.value())
        validator.validate(record)
        level = Level.of(records[record["id"]]["priority"])  # so repeats agree too
        assert message.topic() == f"{deployment.prefix}.{events[record['id']]}.{level}"
        assert message.key() == f"plain:{record['id']}".encode()


def test_a_refused_output_stops_the_worker_and_holds_the_offsets(deployment):
    admin = AdminClient(deployment.client)
    topic = deployment.create("flood.critical", {"max.message.bytes": "100"})
    deployment.send(*({"id": i, "text": "trapped roof rescue", "event": "flood"} for i in range(3)))

    worker = deployment.start("worker", "--role", "score")
    assert worker.popen.wait(120) == 1
    assert topic in worker.stderr
    assert lag(deployment) == 3

    admin.delete_topics([topic])[topic].result()
    eventually(lambda: topic not in deployment.admin.partition_counts())
    deployment.worker()
    assert deployment.records(3).keys() == {"0", "1", "2"}


def test_nothing_is_lost_when_workers_join_and_leave(deployment):
    posts = labelled_posts(["flood"], each=24_000)
    first = deployment.worker()
    deployment.send(*posts[:8000])
    second = deployment.start("worker", "--role", "score")
    deployment.send(*posts[8000:16_000])
    second.wait_for("agent has 3 partitions")
    deployment.send(*posts[16_000:])
    assert first.stop() == 0

    assert deployment.records(len(posts)).keys() == {post["id"] for post in posts}
    eventually(lambda: lag(deployment) == 0)


def test_a_clean_stop_repeats_nothing(deployment):
    posts = labelled_posts(["flood"], each=6000)
    deployment.send(*posts)
    worker = deployment.worker(TRIAGE_BATCH_SIZE="16")
    eventually(deployment.prioritised)
    assert worker.stop() == 0
    deployment.worker()

    deployment.records(len(posts))
    assert len(deployment.prioritised()) == len(posts)


def test_offsets_pass_the_gaps_that_transactions_leave(deployment):
    producer = Producer(deployment.client | {"transactional.id": deployment.prefix})
    producer.init_transactions(60)
    for index in range(3):
        producer.begin_transaction()
        producer.produce(deployment.raw, json.dumps({"id": index, "text": "rain"}), partition=0)
        producer.commit_transaction(60)
    deployment.worker()

    deployment.records(3)
    eventually(lambda: lag(deployment) == 1)  # the last transaction's marker


def test_producers_may_use_any_compression(deployment):
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        producer = Producer(deployment.client | {"compression.type": codec})
        producer.produce(deployment.raw, json.dumps({"id": codec, "text": "rain " * 200}))
        assert producer.flush(60) == 0
    deployment.worker()
    assert deployment.records(4).keys() == set(codecs)
