"""Consoles over topics that are lists, beside an alert agent."""

from datetime import timedelta
from types import SimpleNamespace
from uuid import uuid4

import msgspec
from stories import TOPICS, WEEK, Desk, Reader

from crisis_triage.console.views import Question, page_view
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.learning import EventSuggestions, Suggestion
from crisis_triage.service.analyst.actions import Actions
from crisis_triage.service.analyst.commands import AnyCommand
from crisis_triage.service.analyst.live_state import LiveState, Sources
from crisis_triage.service.analyst.queue import Queue
from crisis_triage.service.casework import Casework
from crisis_triage.service.learning.models import ModelHistory


class Follower(Reader):
    def poll(self, _):
        return self.read()

    def batches_to_end(self):
        return [self.read()]


class Posts(Reader):
    def __init__(self, log):
        super().__init__(log)
        self._unread = []

    def poll(self, _):
        self._unread += self.read()
        batch, self._unread = self._unread[:1000], self._unread[1000:]
        return batch

    def lag(self):
        return len(self._unread)


class Deletions(DeletedKeys):
    def __init__(self, log):
        super().__init__()
        self._reader = Reader(log)
        self.refresh()

    def refresh(self):
        self.add(keys := [message.key_text for message in self._reader.read()])
        return keys


class Room(Desk):
    """The topics, the alert agent and the trainer's suggestions, which consoles share."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.posts, self.suggestions = [], {}

    def write(self, message):
        super().write(message)
        if message.topic == TOPICS.scored:
            self.posts.append(self.logs[TOPICS.scored.name][-1])

    def score(self, *posts):
        return self.send(*map(TOPICS.scored.message, posts))

    def suggest(self, *posts):
        suggested = [
            Suggestion(id=p.id, event="e", text=p.text, predicted_types=[], predicted_level=p.level)
            for p in posts
        ]
        self.suggestions["e"] = EventSuggestions(event="e", posts=suggested)

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)


class Console:
    """One analyst's. It reads the topics only when it is looked at, so it can be out of date."""

    def __init__(self, room, name="Ann"):
        self.room, self.name, self.marks = room, name, {}
        sources = Sources(
            Follower(room.logs[TOPICS.alerts.name]),
            [Posts(room.posts)],
            Deletions(room.logs[TOPICS.deletions.name]),
            SimpleNamespace(rows=room.suggestions, refresh=lambda: set(room.suggestions)),
            ModelHistory(TOPICS, Reader(room.logs[TOPICS.models.name])),
        )
        casework = Casework(TOPICS, lambda topic: Reader(room.logs[topic.name]))
        queue = Queue(casework, lambda: room.now.timestamp())
        self.state = LiveState(TOPICS, sources, queue, WEEK.total_seconds(), 10)
        self.actions = Actions(self.state, self)

    def publish(self, messages):
        self.room.send(*messages)

    def view(self, view="queue", question=None, **wanted):
        self.state.refresh()
        asked = {"view": view, "filter": {"event": "e", "by": self.name} | wanted} | self.marks
        answer = page_view(self.state, msgspec.convert(asked | (question or {}), Question))
        self.marks["since"] = answer["pleas"]["since"]
        return msgspec.json.decode(msgspec.json.encode(answer))

    def rows(self, view="queue", **wanted):
        listed = self.view(view, **wanted)["list"]
        return [listed["rows"][id] for id in listed["order"]]

    def texts(self, view="queue", **wanted):
        return [row["text"] for row in self.rows(view, **wanted)]

    def row(self, id):
        return self.view(question={"held": [id], "opened": [id]})["list"]["rows"][id]

    def do(self, action, row=None, **fields):
        """`row` is as the page showed it. Returns the command's id."""
        seen = row and {"row": row["id"]} | {n: row[n] for n in ("key", "level", "revised_at")}
        command = {"action": action, "id": uuid4().hex, "by": self.name, "event": "e"}
        command = msgspec.convert(command | (seen or {}) | fields, AnyCommand)
        self.actions.perform(command)
        return command.id
