"""What overtakes a parked post, in memory."""

import json
from collections import defaultdict
from itertools import count
from unittest.mock import Mock

import pytest
from stories import START

from crisis_triage.agents.score.agent import ScoreAgent
from crisis_triage.agents.score.crash_guard import CrashGuard
from crisis_triage.agents.score.parking import Parking
from crisis_triage.alerts.wording import fingerprint
from crisis_triage.feeds.matching import EventMatcher
from crisis_triage.models.scores import Score, Screened
from crisis_triage.places.finder import PlaceFinder
from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.places.mentions import Mention
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Post
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.stories import DeletedWords
from crisis_triage.schemas.topics import Incoming
from crisis_triage.service.linked_posts import LinkedPosts
from crisis_triage.service.overtaking import ParkedKeys

SCORE = Score([], {}, [], 0.1, Level.LOW, None, "m", False)
FIRST, LATER = "Six of us are on the roof", "All safe now, thank you"


class Worker:
    """A scoring agent over topics that are lists. It learns of `deletions` only as it starts."""

    def __init__(self, folder):
        self.logs, self._folder, self._times = defaultdict(list), folder, count(1)
        self.start()

    def start(self, has_screen=True):
        settings, deleted = Settings.model_construct(), DeletedKeys()
        deleted.add(message.key_text for message in self.logs["triage.deletions"])
        deleted.replay = list
        scorer = Mock(has_screen=has_screen, scored=0)
        scorer.screen = lambda texts, _: [Screened(None, 0.1)] * len(texts)
        scorer.score = lambda texts, _: [SCORE] * len(texts)
        self._turns, self.publisher = Mock(), Mock(send=self._send, confirm=lambda _: [])
        admin, parked = Mock(partition_counts=dict), ParkedKeys(self._folder / "parked.sqlite", 1)
        self.tagged = []
        self.finder = PlaceFinder(lambda texts: [*map(self._tag, texts)], Gazetteer([]))
        self._agent = ScoreAgent(
            settings,
            Mock(),
            Mock(scorer=scorer, by_event={}),
            self.finder,
            Mock(matcher=EventMatcher([])),
            deleted,
            LinkedPosts(deleted),
            Mock(admit=lambda events, _: set(events)),
            self._turns,
            Parking(settings.topics, admin, parked, lambda _: [self.logs["triage.deferred"]]),
            self.publisher,
            CrashGuard(self._folder),
        )

    def receive(self, text, is_behind=False, **fields):
        self._turns.in_time = lambda texts: [] if is_behind else [slice(0, len(texts))]
        value = json.dumps({"id": 1, "event": "flood", "text": text} | fields).encode()
        self._agent.handle([Incoming("triage.raw", 0, 0, next(self._times), None, value, {})])()

    def hand_over(self, folder):
        """To a worker that has parked nothing."""
        self._folder = folder
        self.start()
        self._agent.take_over([0])

    def catch_up(self):
        """Returns the text of every record so far."""
        self._agent.handle(self.logs["triage.deferred"])()
        return [json.loads(message.value)["text"] for message in self.logs["triage.scored"]]

    def _tag(self, text):
        self.tagged.append(text)
        return [Mention(len(text) - 4, len(text), "site")]

    def _send(self, messages):
        for topic, key, value, headers, _ in messages:
            log = self.logs[topic.name]
            log.append(Incoming(topic.name, 0, len(log), 0, key, value, dict(headers)))
        return Mock()


@pytest.fixture
def worker(tmp_path):
    """With one post parked."""
    (worker := Worker(tmp_path)).receive(FIRST, is_behind=True)
    return worker


def test_a_parked_post_gets_its_places_only_when_it_is_scored(worker):
    assert worker.tagged == []
    worker.catch_up()
    [record] = (json.loads(message.value) for message in worker.logs["triage.scored"])
    assert [place["text"] for place in record["places"]] == ["roof"]


def test_a_post_whose_places_kill_the_worker_is_published_without_them(tmp_path):
    class Killed(BaseException):
        pass

    worker, message = Worker(tmp_path), json.dumps({"id": 1, "event": "flood", "text": FIRST})
    batch = [Incoming("triage.raw", 0, 0, 1, None, message.encode(), {})]
    worker._tag = Mock(side_effect=Killed)
    worker._turns.in_time = lambda texts: [slice(0, len(texts))]
    with pytest.raises(Killed):
        worker._agent.handle(batch)
    worker.start()
    worker._agent.handle(batch)()
    assert [json.loads(m.value)["places"] for m in worker.logs["triage.scored"]] == [[]]


def test_an_edit_wins_before_its_notice_has_come_back_from_kafka(worker):
    worker.receive(LATER, edited_at=START.isoformat())
    assert worker.catch_up() == [LATER]


def test_a_later_version_stays_the_latest_if_its_worker_dies_before_kafka_has_it(worker):
    worker.publisher.send = Mock()  # queued, and never delivered
    worker.receive(LATER)
    worker.start()
    worker.receive(LATER)
    assert worker.catch_up() == [LATER, FIRST, LATER]


@pytest.mark.parametrize("fields", [{"edited_at": START.isoformat()}, {}])
def test_a_later_version_wins_at_a_worker_with_no_screen(worker, fields):
    worker.start(has_screen=False)
    worker.receive(LATER, **fields)
    assert worker.catch_up()[-1] == LATER


def test_an_undated_edit_stays_the_latest_at_the_partitions_next_owner(worker, tmp_path_factory):
    worker.hand_over(tmp_path_factory.mktemp("next"))
    worker.receive(LATER)
    assert worker.catch_up() == [LATER, FIRST, LATER]


def test_a_post_that_a_batch_holds_twice_waits_its_turn_and_versions_stay_in_order(tmp_path):
    worker, posts = Worker(tmp_path), [(1, "Lunch"), (1, "Lunch"), (2, FIRST), (2, LATER)]
    worker._turns.in_time = lambda _: []
    values = (json.dumps({"id": id, "event": "e", "text": text}).encode() for id, text in posts)
    worker._agent.handle([Incoming("triage.raw", 0, 0, 1, None, value, {}) for value in values])()
    assert worker.catch_up() == [FIRST, LATER, "Lunch", "Lunch"]


def test_an_edit_that_is_dated_in_the_future_stays_the_latest(worker):
    worker.receive(LATER, edited_at=START.replace(year=2099).isoformat())
    assert worker.catch_up() == [LATER, FIRST, LATER]


@pytest.mark.parametrize(
    ("first", "later"), [({}, {"edited_at": START.isoformat()}), ({"author": "ann"},) * 2]
)
def test_a_parked_post_outlives_another_events_post_under_its_id(tmp_path, first, later):
    (worker := Worker(tmp_path)).receive(FIRST, is_behind=True, **first)
    worker.receive(LATER, event="fire", **later)
    assert FIRST in worker.catch_up()


def test_the_words_of_a_parked_post_that_is_edited_and_then_deleted_are_deleted_too(worker):
    worker.receive(LATER, edited_at=START.isoformat())
    worker.receive("", deleted=True)
    assert worker.catch_up() == [LATER]
    words = DeletedWords.of(fingerprint(Post(id="1", text=FIRST)))
    assert words.key in [message.key_text for message in worker.logs["triage.deletions"]]
