"""Live updates with real models and a real store, on topics held in memory."""

import json
import shutil
from collections import defaultdict
from datetime import UTC, datetime

import pytest
import tiny
from prometheus_client import REGISTRY
from stories import START, Reader, Streams, scored

from crisis_triage.adaptation.evidence import digest
from crisis_triage.adaptation.proposer import Proposal, UpdateProposer
from crisis_triage.adaptation.sample import Sample
from crisis_triage.adaptation.store import ModelStore
from crisis_triage.agents.train import metrics
from crisis_triage.broker.control import ControlTable
from crisis_triage.models.bundle.update import Update
from crisis_triage.models.scorer import Scorer
from crisis_triage.places.finder import PlaceFinder
from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Incoming, Outgoing
from crisis_triage.service.learning.models import ModelHistory, Promoter
from crisis_triage.service.learning.rescorer import Rescorer
from crisis_triage.service.learning.status import model_status
from crisis_triage.service.learning.trainer import Trainer
from crisis_triage.service.learning.training_data import TrainingData
from crisis_triage.support.errors import TriageError

ROWS = tiny.habit_posts("flood", 90)


class Cluster:
    """Stands in for Kafka and for the clock, and outlives a trainer."""

    def __init__(self, folder):
        self.folder, self.settings = folder, Settings(data_dir=folder)
        self.topics, self.logs, self.now = (
            self.settings.topics,
            defaultdict(list),
            START.timestamp(),
        )

    def publish(self, messages):
        for topic, key, value, *_ in messages:
            log = self.logs[topic.name]
            log.append(Incoming(topic.name, 0, len(log), self.now, key, value, {}))

    def label(self, rows):
        self.now += 1
        keyed = ((f"plain:{row['id']}".encode(), json.dumps(row).encode()) for row in rows)
        self.publish(Outgoing(self.topics.labels, *pair) for pair in keyed)

    def withdraw(self, rows):
        self.publish(self.topics.labels.tombstone(f"plain:{row['id']}") for row in rows)

    def history(self):
        return ModelHistory(self.topics, Reader(self.logs[self.topics.models.name]))

    def roll_back(self):
        models = self.history().rolled_back("flood", datetime.fromtimestamp(self.now, UTC))
        self.publish([self.topics.models.message(models)])

    def stored(self):
        return {path.name for path in (self.folder / "models/triage/flood").iterdir()}


class Table(ControlTable):
    def __init__(self, cluster, topic):
        self.rows, self._topic, self._log, self._next = {}, topic, cluster.logs[topic.name], 0
        self.refresh()

    def read(self, to_end=False):
        new, self._next = self._log[self._next :], len(self._log)
        return new


class Worker:
    def __init__(self, cluster, bundle):
        settings, topics = cluster.settings, cluster.topics
        scorer = Scorer.from_folder(bundle)
        self.cluster, self.proposer = cluster, UpdateProposer(scorer, 10)
        sample = Sample(cluster.folder / "sample", 300)
        self.data = TrainingData(topics, sample, DeletedKeys(), cluster)
        store, base = ModelStore(settings.store_url), self.proposer.base
        promoter = Promoter(topics, cluster.history(), store, base, cluster)
        parts = settings, self.proposer, self.data, promoter
        parts += Table(cluster, topics.suggestions), cluster
        self.trainer = Trainer(*parts, self.report, lambda: cluster.now)
        self.read, self.outcomes = 0, []
        self.streams = Streams(cluster.logs, cluster.logs[topics.scored.name])
        parts = settings, scorer, self.data, promoter, Table(cluster, topics.events), self.streams
        parts += PlaceFinder(None, Gazetteer([])), metrics.count_rescoring
        self.rescorer = Rescorer(*parts, lambda: cluster.now)

    def follow(self, seconds):
        """Returns the models that the rescored records name by then."""
        for _ in range(seconds):
            self.rescorer.step()
            self.run(1)
            self.rescorer.start_due(lambda event: True)
        scored = self.cluster.topics.scored
        return [p.model for p in scored.records(self.cluster.logs[scored.name]) if p.rescored]

    def status(self):
        return model_status("flood", self.cluster.history(), self.data.labels, 10, lambda _: [])

    def taught(self):
        """The ids of the labelled rows that the event's model learned from."""
        with self.trainer.promoter.current(self.cluster.history().models("flood")) as update:
            return {row["id"] for row in ROWS if update and digest(row["text"]) in update.held_out}

    def report(self, decision, *_):
        self.outcomes.append(decision.outcome)

    def run(self, seconds=2, owns=lambda event: True):
        """Returns the outcomes of the updates that ran."""
        log = self.cluster.logs[self.cluster.topics.labels.name]
        self.data.add_labels(log[self.read :], self.cluster.now)
        self.read, self.outcomes = len(log), []
        self.cluster.now += seconds
        self.trainer.update_models(owns)
        return self.outcomes


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    cluster.label(ROWS[:20])
    return cluster


@pytest.fixture
def worker(cluster, tiny_bundle):
    return Worker(cluster, tiny_bundle)


@pytest.fixture
def new_base(tiny_bundle, tmp_path):
    manifest = shutil.copytree(tiny_bundle, tmp_path / "next") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"name": "next"}))
    return manifest.parent


def test_only_the_owner_promotes_and_only_once(cluster, worker):
    assert worker.run(owns=lambda event: False) == []
    assert (worker.run(), worker.run()) == (["promoted"], [])
    [promotion] = cluster.history().models("flood").promotions
    [decision] = cluster.history().decisions("flood").decisions
    assert (promotion.labels, promotion.base) == (20, worker.proposer.base.checksum)
    assert cluster.stored() == {promotion.model} == {decision.model}


def test_a_rollback_holds_until_ten_labels_are_new(cluster, worker):
    worker.run()
    with pytest.raises(TriageError, match="no longer the event's model"):
        cluster.history().rolled_back("flood", START, seen="flood-earlier")
    cluster.roll_back()
    with pytest.raises(TriageError, match="nothing to roll back"):
        cluster.roll_back()
    cluster.label(ROWS[:29])
    assert worker.run() == []
    cluster.label(ROWS[29:30])
    assert worker.run() == ["promoted"]


def test_a_rollback_during_a_fit_is_not_overwritten(cluster, worker):
    worker.run()
    quick = worker.proposer.quick
    worker.proposer.quick = lambda *arguments: (cluster.roll_back(), quick(*arguments))[1]
    cluster.label(ROWS)
    assert worker.run() == ["refused"]
    assert cluster.history().models("flood").promotions == []
    assert "changed meanwhile" in cluster.history().decisions("flood").decisions[-1].reason


def ids(rows):
    return {row["id"] for row in rows}


def test_one_withdrawn_label_stops_steering_at_once(cluster, worker):
    worker.run()
    cluster.withdraw(ROWS[:1])
    assert (worker.run(0), worker.run()) == (["promoted"], [])
    assert worker.taught() == ids(ROWS[1:20])
    assert len(cluster.history().models("flood").promotions) == 1
    cluster.withdraw(ROWS[:20])
    worker.run(0)
    assert cluster.history().models("flood").current is None
    assert worker.status().history[0].headline.startswith("Withdrew flood-")


def test_a_changed_label_stops_steering_though_learning_is_paused(cluster, worker):
    worker.run()
    cluster.label(ROWS)
    worker.run()
    cluster.roll_back()
    restored = cluster.history().models("flood").current
    assert worker.run() == []
    cluster.label([ROWS[1] | {"priority": "Critical"}])
    assert worker.run(0) == ["promoted"]
    assert cluster.history().models("flood").current != restored


def test_a_rollback_brings_back_no_withdrawn_label(cluster, worker, tiny_bundle):
    worker.run()
    cluster.label(ROWS)
    worker.run()
    cluster.withdraw(ROWS[:2])
    worker.run()
    cluster.roll_back()
    (restarted := Worker(cluster, tiny_bundle)).run(0)
    assert restarted.taught() == ids(ROWS[2:20])  # and none of those that were rolled back
    assert restarted.status().labels_needed == 10


def test_the_status_says_what_is_needed_and_where_a_rollback_leads(cluster, worker):
    cluster.withdraw(ROWS[6:20])
    worker.run()
    assert worker.status().learning.startswith("Label 4 more posts")
    cluster.label(ROWS[:20])
    worker.run()
    first = worker.status()
    assert (first.labels_needed, first.rollback_to) == (0, "the base model")
    cluster.label(ROWS)
    worker.run()
    assert worker.status().rollback_to == f"{first.model}, which learned from 20 labels"
    with pytest.raises(TriageError, match=f"can go back to {first.model}, base"):
        cluster.history().rolled_back("flood", START, to="flood-other")
    assert cluster.history().rolled_back("flood", START, to="base").current is None
    second = worker.status().model
    cluster.roll_back()
    cluster.label([ROWS[0] | {"id": f"new-{n}", "text": f"boat {n}"} for n in range(3)])
    worker.run()
    [entry, *_] = worker.status().history
    assert (entry.headline, first.model in entry.text) == (f"Rolled back {second}", True)
    assert "waits for 7 more labels" in worker.status().learning


def arrive(cluster, worker):
    post = scored("p", "stuck roof rescue", "low", event="flood", model=worker.proposer.base.id)
    cluster.publish([cluster.topics.scored.message(post)])


def test_posts_follow_a_promotion_and_a_rollback_but_not_each_quick_fit(cluster, worker):
    arrive(cluster, worker)
    assert worker.follow(6) == [first := worker.status().model]
    for count in (40, 90):
        cluster.label(ROWS[:count])
        assert worker.run() == ["promoted"]
    assert worker.follow(3) == [first]
    worker.follow(90)
    row = cluster.history().rescoring("flood")
    assert (row.model, row.result.posts) == (worker.status().model, 1)
    rows = cluster.topics.rescorings.records(cluster.logs["triage.models"])
    assert sum(bool(row.result) for row in rows) == 2
    cluster.roll_back()
    worker.follow(6)
    assert f"ranked again by {worker.status().model}" in worker.status().changes


def test_posts_follow_a_model_that_is_withdrawn_before_its_own_pass(cluster, worker):
    assert worker.run() == ["promoted"]
    worker.follow(1)
    post = scored("p", "stuck roof rescue", "critical", event="flood", model=worker.status().model)
    cluster.publish([cluster.topics.scored.message(post)])
    cluster.withdraw(ROWS)
    assert worker.follow(8) == [worker.proposer.base.id]


def test_a_pass_waits_behind_live_posts_and_outlives_its_trainer(cluster, worker, tiny_bundle):
    arrive(cluster, worker)
    worker.streams.is_behind = True
    assert worker.follow(7) == []
    assert "being ranked again" in worker.status().changes
    (successor := Worker(cluster, tiny_bundle)).streams.is_behind = True
    assert successor.follow(12) == [worker.status().model]


def test_a_pass_that_fails_says_why_and_is_tried_again(cluster, worker):
    def passes():
        ends = ({"outcome": outcome} for outcome in ("failed", "finished"))
        return [REGISTRY.get_sample_value("triage_rescoring_passes_total", end) for end in ends]

    metrics.start()
    before = passes()
    arrive(cluster, worker)
    worker.run()
    away = (store := cluster.folder / "models").rename(cluster.folder / "away")
    assert worker.follow(6) == []
    assert "could not be ranked again" in worker.status().changes
    away.rename(store)
    assert worker.follow(65) == [worker.status().model]
    assert passes() == [count + 1 for count in before]


def test_a_store_that_fails_costs_one_update(cluster, worker):
    (blocker := cluster.folder / "models").touch()
    assert worker.run() == ["failed"]
    blocker.unlink()
    assert (worker.run(58), worker.run(2)) == ([], ["promoted"])


def test_a_new_base_withdraws_old_updates_and_fits_the_event_again(
    cluster, worker, new_base, caplog
):
    worker.run()
    old, labels = cluster.history().models("flood").current, [*cluster.logs["triage.labels"]]

    upgraded = Worker(cluster, new_base)
    assert (upgraded.run(), upgraded.run()) == (["promoted"], [])
    [new] = cluster.history().models("flood").promotions  # so no rollback leads to the old one
    assert (new.base, new.labels) == (upgraded.proposer.base.checksum, 20)
    _, told, _ = cluster.history().decisions("flood").decisions
    assert told.model == old.model
    assert f"another base model, and {upgraded.proposer.base.id} has taken over" in told.reason
    assert told.reason in caplog.text
    assert cluster.logs["triage.labels"] == labels
    assert cluster.stored() == {old.model, new.model}


def test_a_new_base_is_said_to_serve_a_paused_event(cluster, worker, new_base):
    worker.run()
    cluster.label(ROWS)
    assert worker.run() == ["promoted"]
    cluster.roll_back()

    assert Worker(cluster, new_base).run() == []
    assert cluster.history().models("flood").current is None
    assert "pause after a rollback" in cluster.history().decisions("flood").decisions[-1].reason


def test_suggestions_leave_out_labelled_and_deleted_posts(cluster, worker):
    def suggested():
        cluster.now += 1
        worker.trainer.update_suggestions(lambda event: True, worker.data.sample.counts())
        row = Table(cluster, cluster.topics.suggestions).rows.get("flood")
        return row and {post.key for post in row.posts}

    worker.data.add_posts([scored(r["id"], r["text"], event="flood") for r in ROWS[18:23]], {})
    worker.run()
    assert suggested() == {"plain:flood-20", "plain:flood-21", "plain:flood-22"}
    worker.data.deleted.add(["plain:flood-20"])
    worker.data.forget(["plain:flood-20"], cluster.now)
    assert suggested() == {"plain:flood-21", "plain:flood-22"}
    worker.data.sample.expire(before=cluster.now)
    assert suggested() is None


@pytest.mark.parametrize("deleted_first", [True, False])
def test_a_deleted_quote_leaves_the_sample_and_the_label(cluster, worker, deleted_first):
    text = "look at this\n\nQT my address is 4 Weir Lane"

    def delete():
        worker.data.deleted.add(["plain:q#quote"])
        worker.data.forget(["plain:q#quote"], cluster.now)

    def arrive():
        worker.data.add_posts([scored("q", text, event="flood")], {})
        cluster.label([{"id": "q", "event": "flood", "text": text, "priority": "high"}])
        worker.run(owns=lambda event: False)

    for step in (delete, arrive) if deleted_first else (arrive, delete):
        step()
    worker.run(owns=lambda event: False)
    latest = {message.key: message.value for message in cluster.logs[cluster.topics.labels.name]}
    assert json.loads(latest[b"plain:q"])["text"] == "look at this"
    assert worker.data.labels.get("plain:q").priority == "high"
    sampled = [post.text for post in worker.data.sample.posts("flood")]
    assert sampled == (["look at this"] if deleted_first else [])


@pytest.mark.parametrize("deleted_first", [True, False])
def test_a_label_on_a_retweet_goes_with_its_original(cluster, worker, deleted_first):
    def delete():
        worker.data.deleted.add(["plain:original"])
        worker.data.forget(["plain:original"], cluster.now)

    def label():
        cluster.label([ROWS[0] | {"id": "rt", "retweet_of": "original"}])
        worker.run(owns=lambda event: False)

    for step in (delete, label) if deleted_first else (label, delete):
        step()
    last = cluster.logs[cluster.topics.labels.name][-1]
    assert (last.key, last.value) == (b"plain:rt", None)


def test_a_crisismatch_update_needs_no_labels_and_lets_quick_fits_go_first(cluster, worker):
    sample = worker.data.sample
    for event in ("fire", "unassigned"):
        rows = tiny.labelled_posts([event], 250)
        sample.add([scored(row["id"], row["text"], event=event) for row in rows], {})

    def kinds(event):
        return [decision.kind for decision in cluster.history().decisions(event).decisions]

    worker.trainer.start_crisis_match(sample.counts())
    worker.run()
    assert (kinds("flood"), kinds("fire")) == (["quick"], [])
    for _ in range(10):
        worker.run()
        worker.trainer.start_crisis_match(sample.counts())
    assert (kinds("fire"), kinds("unassigned")) == (["crisismatch"], [])


@pytest.mark.parametrize("has_labels", [False, True])
def test_a_stream_update_alone_takes_back_no_alert(cluster, worker, has_labels):
    promoter, now = worker.trainer.promoter, datetime.fromtimestamp(cluster.now, UTC)
    event, proposal = "flood", Proposal(Update.unchanged(worker.rescorer.scorer.width), "")
    if not has_labels:
        cluster.logs[cluster.topics.labels.name].clear()
    worker.run(owns=lambda event: False)
    decision = proposal.decision("crisismatch", 0, now)
    promoter.promote(proposal.update, promoter.history.models(event), decision, frozenset(), False)
    texts = {"raised": ("praying for all", "high"), "missed": ("stuck roof rescue", "low")}
    posts = [scored(id, *rest, event=event, model="earlier") for id, rest in texts.items()]
    cluster.publish(map(cluster.topics.scored.message, posts))
    worker.trainer.update_models = lambda owns: promoter.history.refresh()  # and no quick fit
    worker.follow(8)
    later = cluster.topics.scored.records(cluster.logs[cluster.topics.scored.name][2:])
    assert {post.id for post in later} == ({"raised", "missed"} if has_labels else {"missed"})
