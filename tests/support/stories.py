"""Scored posts made by hand, and the alert agent's logic over topics that are lists."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from types import SimpleNamespace

from crisis_triage.alerts.handling import new_action
from crisis_triage.alerts.stories import Stories
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import Correction, Deletion, ScoredPost
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Incoming
from crisis_triage.service.casework import Casework
from crisis_triage.service.events import changed_rule

START = datetime(2026, 3, 1, tzinfo=UTC)
TOPICS = Settings.model_construct().topics
WEEK = timedelta(days=7)


def scored(id, text, level="high", hours=0.0, **fields):
    defaults = dict.fromkeys(("created_at", "url", "lang", "location")) | {
        "event": "e",
        "types": ["EmergingThreats"],
        "type_scores": {},
        "actionable": True,
        "priority": 0.2 + Level(level).rank / 4,
        "scored_at": START + timedelta(hours=hours),
        "model": "m",
    }
    return ScoredPost(id=str(id), text=text, level=Level(level), **defaults | fields)


def story_of(post):
    return Desk().feed(post).one


class Crash(Exception):
    pass


class Reader:
    def __init__(self, log):
        self._log, self._last = log, None

    def read(self, to_end=False):
        new = list(takewhile(lambda message: message is not self._last, reversed(self._log)))
        self._last = new[0] if new else self._last
        return new[::-1]


class Streams:
    """What rescoring reads, from topics that are lists."""

    def __init__(self, logs, scored_log):
        self._logs, self._scored, self.is_behind = logs, scored_log, False

    def table(self, topic):
        return [list(self._logs[topic.name])]

    def scored(self, event, since):
        reader = Reader(self._scored)

        def batches():
            return [[m for m in reader.read() if m.key_text == event and m.timestamp >= since]]

        return SimpleNamespace(batches=batches, skip_oldest=list, close=lambda: None)

    def is_scoring_behind(self):
        return self.is_behind


class Desk:
    """An alert agent and its topics. `writes_left` makes it crash partway through publishing."""

    def __init__(self, held=(), now=START):
        self.logs, self.counts = defaultdict(list), Counter()
        self.now, self.writes_left, self._offset = now, None, 0
        for message in held:
            self.logs[message.topic].append(message)
        self.restart()

    def restart(self):
        self.casework = Casework(TOPICS, lambda topic: Reader(self.logs[topic.name]))
        self.agent, self._deletions_read = Stories(TOPICS, WEEK, self, self.casework), 0
        self.take_deletions()
        members, alerts = self.on(TOPICS.members), self.on(TOPICS.alerts)
        self.agent.restore(members, alerts, lambda _: True, self.now)
        return self

    def feed(self, *posts):
        self.now += timedelta(seconds=1)
        self.take_deletions()
        self.agent.reconsider(*self.casework.refresh(), self.now)
        self.agent.add(posts, self.now)
        return self

    def send(self, *messages):
        """As another program does. The agent then has its turn."""
        for message in messages:
            self.write(message)
        scored = self.on(TOPICS.scored)
        self.logs[TOPICS.scored.name].clear()
        return self.feed(*TOPICS.scored.records(scored))

    def act(self, kind, by="Ann", on=None, **fields):
        """Returns the action."""
        action = new_action(kind, on or self.one, by, self.now, **fields)
        self.send(TOPICS.actions.message(action))
        return action

    def label(self, on=None, **said):
        self.casework.refresh()
        return self.send(*self.casework.relabel(on or self.one, Correction(**said), self.now))

    def define(self, event="e", **fields):
        rule = changed_rule(self.casework.rules.get(event), event, self.now, **fields)
        return self.send(TOPICS.events.message(rule))

    def delete(self, *keys):
        for source, _, id in (key.partition(":") for key in keys):
            self.write(TOPICS.deletions.message(Deletion(source=source, id=id)))
        return self.feed()

    def take_deletions(self):
        new = self.on(TOPICS.deletions)[self._deletions_read :]
        self._deletions_read += len(new)
        self.agent.delete(new, self.now)

    def compact(self):
        for topic in (TOPICS.alerts, TOPICS.members, TOPICS.status, TOPICS.actions):
            latest = {m.key: m for m in self.on(topic)}
            self.logs[topic.name][:] = [m for m in self.on(topic) if latest[m.key] is m and m.value]
        return self

    def on(self, topic):
        return list(self.logs[topic.name])

    def table(self, topic):
        return {key: record for key, record in dict(topic.read(self.on(topic))).items() if record}

    @property
    def stories(self):
        return list(self.table(TOPICS.alerts).values())

    @property
    def one(self):
        [story] = self.stories
        return story

    @property
    def sizes(self):
        return sorted(story.count for story in self.stories)

    @property
    def texts(self):
        return sorted(story.post.text for story in self.stories)

    def holds(self, text):
        """Whether it is anywhere, once Kafka has compacted."""
        values = (m.value or b"" for log in self.compact().logs.values() for m in log)
        return any(text.encode() in value for value in values)

    def write(self, message):
        self._offset += 1
        topic, key, value, headers, _ = message
        place = topic.name, 0, self._offset, self.now.timestamp()
        self.logs[topic.name].append(Incoming(*place, key, value, dict(headers)))

    def publish(self, messages):
        for message in messages:
            if self.writes_left is not None:
                if not self.writes_left:
                    self.writes_left = None
                    raise Crash
                self.writes_left -= 1
            self.write(message)

    def refused(self, messages):
        self.publish(messages)
        return []

    def count(self, kind, number):
        self.counts[kind] += number


# One piece of news in other words, and then with a death toll.
DAM = [
    "The Alder dam has burst and water is pouring into Marwick, officials confirm",
    "Officials confirm water pouring towards Marwick after Alder dam bursts",
    "Water pours through Marwick streets following burst at Alder dam",
]
DAM_TOLL = "Alder dam burst: {} dead as water pours into Marwick"
FIRE = "A chemical fire has broken out at the Kelderby tannery"


def groups(desk):
    """The incidents, by the ids of their posts. Each must be named for one of its stories."""
    found = {}
    for story in desk.stories:
        found.setdefault(story.incident, {})[story.story] = story.post.id
    assert all(incident in stories for incident, stories in found.items())
    return sorted("".join(sorted(stories.values())) for stories in found.values())
