"""What release 0.1.0 stored opens whole, and its models give the scores that they gave."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from analysts import Console, Room
from harness import printed_json, read_lines, run
from stories import Desk, scored

from crisis_triage.adaptation.evidence import digest
from crisis_triage.adaptation.sample import Sample
from crisis_triage.adaptation.store import ModelStore
from crisis_triage.agents.process.identity import Slot
from crisis_triage.agents.score.crash_guard import CrashGuard
from crisis_triage.alerts.corrections import uncorrected
from crisis_triage.alerts.messages import json_request
from crisis_triage.alerts.migration import StoredStory
from crisis_triage.alerts.outbox import Outbox
from crisis_triage.feeds.live.progress import Progress
from crisis_triage.feeds.payloads import decode
from crisis_triage.models.bundle.base import Bundle
from crisis_triage.models.bundle.update import UpdateBundle
from crisis_triage.models.scorer import Scorer
from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Correction
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Incoming
from crisis_triage.service.event_record import EventRecord
from crisis_triage.service.labels import LabelTable
from crisis_triage.service.report.formats import as_text
from crisis_triage.service.report.layout import laid_out
from crisis_triage.service.report.period import Period
from crisis_triage.service.report.situation import Situation
from crisis_triage.service.report.volume import PostCounter, Sighting
from crisis_triage.support.errors import TriageError

RELEASE = Path(__file__).parent / "release-0.1.0"
TOPICS = Settings().topics
MESSAGES = [
    Incoming(
        **row
        | {name: row[name] and row[name].encode() for name in ("key", "value")}
        | {"headers": {name: value.encode() for name, value in row["headers"].items()}}
    )
    for row in read_lines(RELEASE / "topics.jsonl")
]
RECORD_TOPICS = [
    *(getattr(TOPICS, name) for name in ("scored", "status", "deletions", "events")),
    replace(TOPICS.alerts, record=StoredStory),  # as the alert agent reads it
    *(TOPICS.suggestions, TOPICS.models, TOPICS.decisions),
    *(TOPICS.priority("flood", level) for level in (Level.CRITICAL, Level.HIGH, Level.LOW)),
    TOPICS.priority("unassigned", Level.LOW),
]


@pytest.fixture
def old(tmp_path):
    """A copy, since opening a store may write to it."""
    return shutil.copytree(RELEASE, tmp_path / "old")


def on(topic):
    return [message for message in MESSAGES if message.topic == str(topic)]


def latest(topic):
    return {key: record for key, record in dict(topic.read(on(topic))).items() if record}


def like(written, read):
    """What was read, less any fields that later releases have added."""
    if isinstance(written, dict):
        return {name: like(value, read[name]) for name, value in written.items()}
    if isinstance(written, list):
        return [like(*pair) for pair in zip(written, read, strict=True)]
    return read


def assert_whole(value, record):
    written = value and json.loads(value)
    assert like(written, json.loads(msgspec.json.encode(record))) == written


def test_every_topic_is_covered():
    others = {"triage.raw", "triage.labels", "triage.dead-letter"}
    assert {m.topic for m in MESSAGES} == others | {topic.name for topic in RECORD_TOPICS}


@pytest.mark.parametrize("topic", RECORD_TOPICS, ids=lambda t: f"{t}-{t.record.__name__}")
def test_records_are_read_whole_and_keyed_as_before(topic):
    messages = [message for message in on(topic) if topic.holds(message.key_text)]
    assert messages
    for message, (_, record) in zip(messages, topic.read(messages), strict=True):
        assert_whole(message.value, record)
        assert not record or topic.message(record).key == message.key


def test_raw_posts_are_read_whole_and_the_dead_letter_leads_to_its_origin():
    [letter] = on(TOPICS.dead_letter)
    raw = {f"{m.topic}:{m.partition}:{m.offset}": m for m in on("triage.raw")}
    [error] = decode(raw.pop(letter.header("origin")).value)
    assert (letter.value, letter.header("reason")) == (b"{not json", error.reason)
    assert len(raw) == 8
    for message in raw.values():
        assert_whole(message.value, *decode(message.value))


def test_labels_are_read_whole():
    table = LabelTable()
    assert table.read(on(TOPICS.labels), now=1)[1] == []
    assert [len(table.of_event(event)) for event in ("flood", "fire")] == [21, 20]
    for message in on(TOPICS.labels):
        assert_whole(message.value, table.get(message.key_text))


def test_a_story_keeps_its_claim_and_goes_on_folding():
    desk, [id] = Desk(MESSAGES), latest(TOPICS.status)
    stories = desk.table(TOPICS.alerts)
    quiet = {id: msgspec.structs.replace(s, alert=False) for id, s in latest(TOPICS.alerts).items()}
    quiet[id] = msgspec.structs.replace(quiet[id], state="claimed", by="Bo")
    [raised] = (story.story for story in stories.values() if story.label)
    assert stories[raised].label == Correction(priority=Level.HIGH, types=["Weather"])
    stories[raised] = msgspec.structs.replace(uncorrected(stories[raised]), labelled=[])
    assert (stories, desk.on(TOPICS.status)) == (quiet, on(TOPICS.status))
    assert not desk.holds("runners_up")
    shown = Console(Room(MESSAGES)).rows(event="flood")
    rows = {row["key"].partition(":")[2]: (row["count"], row["state"], row["by"]) for row in shown}
    assert rows == {"1": (2, "claimed", "Bo")} | dict.fromkeys("346", (1, "open", None))

    post, now = stories[id].post, stories[id].last_seen
    retweet = scored(9, f"RT @ann: {post.text}", "critical", event="flood", scored_at=now)
    story = desk.restart().feed(post, retweet).table(TOPICS.alerts)[id]
    assert (story.count, story.alert, len(desk.stories)) == (3, False, 4)


def test_a_report_and_the_map_hold_every_story():
    room, record, deleted = Room(MESSAGES), EventRecord(TOPICS, "flood"), DeletedKeys()
    record.add_stories(on(TOPICS.alerts))
    period, posts = Period.parse(None, "UTC", room.now), PostCounter(deleted)
    counted = replace(TOPICS.priority("flood", Level.CRITICAL), record=Sighting)
    posts.add(counted.records(on(counted)))
    volume = posts.volume(period)
    assert volume.in_all == len({message.key for message in on(counted)}) > 0
    situation = Situation.of(
        "flood", record, period, room.casework, deleted, volume, [], lambda: Gazetteer([])
    )
    text = as_text(laid_out(situation))
    assert "Claimed by Bo" in text
    assert all(f"story {story.story}" in text for story in record.stories(deleted))
    shown = Console(room).view("map", event="flood")["map"]
    assert shown["pinned"] + shown["unpinned"] == 4


@pytest.mark.parametrize("name", ["base", "update", "update-with-top"])
def test_bundles_give_the_scores_that_they_gave(old, name):
    if name != "base":
        shutil.copytree(old / "base", old / name / "base")
    records = printed_json(run("score", old / "posts.jsonl", "--model", old / name))
    for then, now in zip(read_lines(old / f"{name}.scores.jsonl"), records, strict=True):
        del then["scored_at"]
        for field in ("priority", "type_scores"):  # another CPU may round the last digit otherwise
            assert now[field] == pytest.approx(then.pop(field), abs=1.01e-4)
        assert like(then, now) == then


def test_a_base_bundles_manifest_is_read_whole():
    manifest = (RELEASE / "base/manifest.json").read_bytes()
    assert_whole(manifest, Bundle.open(RELEASE / "base").manifest)


@pytest.mark.parametrize("name", ["update", "update-with-top"])
def test_an_update_is_read_whole(name, tmp_path):
    bundle, folder = UpdateBundle.open(RELEASE / name), RELEASE / name
    assert bool(bundle.update.top) == (name == "update-with-top")
    bundle.update.write(tmp_path / "again", "flood", bundle.base)
    then, now = (
        json.loads((f / "manifest.json").read_text()) for f in (folder, tmp_path / "again")
    )
    del then["files"]["heads.npz"], then["format_version"]
    assert like(then, now) == then
    with np.load(folder / "heads.npz") as before, np.load(tmp_path / "again/heads.npz") as after:
        assert all(np.array_equal(before[array], after[array]) for array in before)


def test_an_update_whose_base_is_not_shipped_names_the_step_that_mends_it(old):
    with pytest.raises(TriageError, match=r"copy .*models/default") as error:
        Scorer.from_folder(old / "update")
    assert str(error.value).endswith(str(old / "update/base"))
    shutil.copytree(old / "base", old / "update/base")
    assert Scorer.from_folder(old / "update").default.id == UpdateBundle.open(old / "update").id


def test_the_store_serves_what_was_promoted(old):
    models = latest(TOPICS.models)
    assert (models["fire"].current, bool(models["fire"].rolled_back_at)) == (None, True)
    store = ModelStore(Settings(data_dir=old / "data").store_url)
    bundle = store.fetch("flood", models["flood"].current, old / "fetched")
    labels = [json.loads(message.value) for message in on(TOPICS.labels)]
    taught = {digest(label["text"]) for label in labels if label["event"] == "flood"}
    assert bundle.update.held_out.keys() == taught
    assert Scorer.from_folder(old / "base").event_model(bundle).id == models["flood"].current.model


def table(path, query):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        return db.execute(query).fetchall()


def test_the_sample_keeps_its_posts_their_order_and_its_place(old):
    path = "data/workers/train-0/triage.sample.sqlite"
    sample, query = Sample(old / path, 100), "SELECT event, key, text FROM posts"
    written = table(RELEASE / path, f"{query} ORDER BY event, rank DESC")
    positions = table(RELEASE / path, "SELECT * FROM positions")
    assert positions
    assert [(name, sample.position(name)) for name, _ in positions] == positions
    for _ in range(2):  # reading the topic again changes nothing
        posts = [post for event in ("flood", "unassigned") for post in sample.posts(event)]
        assert [(post.event, post.key, post.text) for post in posts] == written
        sample.add([p for p in TOPICS.scored.records(on(TOPICS.scored)) if p.id != "7"], {})
    assert sample.counts() == {"flood": 4, "unassigned": 1}


def test_a_webhook_is_not_sent_its_stories_again(old):
    outbox = Outbox(old / "data/workers/webhook-default-0/triage.sent.sqlite", 30, time.time)
    stories = Desk(MESSAGES).stories
    for story in stories:
        outbox.offer(story)
    update = outbox.deliver(SimpleNamespace(pack=json_request, send=id), lambda _: False)
    assert (update.kind, len(update.notices), len(outbox)) == ("update", 2, 0)  # a claim, a label
    for story in stories:
        outbox.offer(msgspec.structs.replace(story, level=Level.CRITICAL))
    assert len(outbox) == 2  # those that had been sent as High
    for story in stories:
        outbox.retract(story.story)
    assert len(outbox) == 4


def test_a_connector_goes_on_from_its_cursor(old):
    progress = Progress(old / "data/triage.connectors.sqlite", "bluesky")
    assert progress.cursor() == 1772352900000000
    assert progress.event_of("bluesky:at://did:plc:invented/app.bsky.feed.post/1") == "flood"


def test_a_worker_keeps_its_identity_and_knows_the_message_that_killed_it(old):
    fatal, other = (Incoming("triage.raw", 0, n, 1772352900.0, None, b"", {}) for n in (41, 42))
    slot = Slot(old / "data", "score")
    assert slot.instance_id(["triage.raw"]) == "2449cbfcf0785dac893f327485737bb3"
    notes = CrashGuard(slot.folder)
    assert (notes.is_fatal([fatal]), notes.is_fatal([other])) == (True, False)
