"""Folding the log of analysts' actions into each story's handling."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeGuard
from uuid import uuid4

from msgspec.structs import replace

from ..schemas.actions import Action, Kind
from ..schemas.deleted import account_of, is_account
from ..schemas.records import ScoredPost
from ..schemas.stories import Pin, State, Status, Story
from ..schemas.topics import UNASSIGNED, Incoming, Outgoing, Topics
from .wording import digest


def new_action(kind: Kind, on: Story | ScoredPost, by: str, now: datetime, **fields: Any) -> Action:
    """`on` is the story or the post as the analyst saw it."""
    subject, revised_at = (on.story, on.revised_at) if isinstance(on, Story) else (on.key, None)
    at = max(now, revised_at or now)  # a slow clock here must not leave the story open
    seen = {"subject": subject, "event": on.event, "level": on.level, "revised_at": revised_at}
    fields = {"id": uuid4().hex} | seen | fields
    return Action(kind=kind, by=by, at=at, **fields)


def following(first: Action, story: Story, **fields: Any) -> Action:
    """The same action on another story of the incident. Made again, it has the same id."""
    follows = first.follows or first.id
    fields = {"takes_over_from": first.takes_over_from, "follows": follows} | fields
    id = digest(first.id, story.story)
    return new_action(first.kind, story, first.by, first.at, id=id, **fields)


def not_undone(history: Sequence[Action]) -> list[Action]:
    """Of a history, which may join those of several subjects."""
    undone = {action.undoes for action in history}
    return [action for action in history if action.kind != "undo" and action.id not in undone]


@dataclass
class Handling:
    """What the actions on one subject come to."""

    history: list[Action] = field(default_factory=list)  # those that took effect, undos included
    standing: dict[str, Action] = field(default_factory=dict)  # by id: those that are not undone
    refused: dict[str, str] = field(default_factory=dict)  # by id: why it had no effect
    _states: list[Status] = field(default_factory=list)  # the last holds; an undo uncovers the next

    @classmethod
    def of(cls, actions: Iterable[Action]) -> "Handling":
        handling = cls()
        for action in actions:
            handling._apply(action)
        return handling

    @property
    def status(self) -> Status | None:
        return self._states[-1] if self._states else None

    @property
    def is_worked_on(self) -> bool:
        """Whether an analyst has done more than label it. Rescoring never lowers or moves it."""
        return any(action.kind != "label" for action in self.standing.values())

    @property
    def notes(self) -> list[Action]:
        return [action for action in self.standing.values() if action.kind == "note"]

    @property
    def verification(self) -> Action | None:
        return next((a for a in reversed(self.standing.values()) if a.kind == "verified"), None)

    @property
    def pinning(self) -> Action | None:
        """The last holds, and an undo uncovers the one before."""
        return next((a for a in reversed(self.standing.values()) if a.kind == "pin"), None)

    @property
    def pin(self) -> Pin | None:
        return Pin(location=action.location, by=action.by) if (action := self.pinning) else None

    @property
    def move(self) -> Action | None:
        """The last merge or split that is not undone."""
        return next((a for a in reversed(self.standing.values()) if a.incident), None)

    def regrouped(self, story: Story) -> Story:
        """A merge, a split or an undo of either moves a story once. Its incident may later get
        another id, or an edit may take it elsewhere."""
        last = next((action for action in reversed(self.history) if action.incident), None)
        if last and last.id != story.regrouped:
            return replace(story, incident=last.incident, regrouped=last.id)
        return story

    def state_of(self, story: Story | Action) -> State:
        return self.status.state_of(story.level, story.revised_at) if self.status else "open"

    def finished_unread(self, story: Story) -> Status | None:
        """The verdict, if the story has it only because it repeats another."""
        is_finished = story.repeats and story.state in ("done", "false_alarm")
        verdict = self.standing.get(self.status.action or "") if self.status else None
        return self.status if is_finished and verdict and verdict.follows else None

    def is_verified(self, story: Story | Action) -> bool:
        """Nobody has verified what a story came to say later."""
        return bool(self.verification and self.verification.revised_at == story.revised_at)

    def refusal(self, action: Action) -> str | None:
        """Why the action would have no effect if it came next, in words for the analyst."""
        if action.kind == "undo":
            return self._refusal_to_undo(self.standing.get(action.undoes or ""))
        if action.kind == "verified" and self.is_verified(action):
            return "It is verified already."
        if not _is_state(action.kind) or action.is_imported:
            return None
        state, holder = self.state_of(action), self.status.by if self.status else None
        if state != "open" and holder not in (action.by, action.takes_over_from):
            return f"{holder} has {_DID[state]} already."
        if state == action.kind and (state != "claimed" or holder == action.by):
            return (
                "It is open already." if state == "open" else f"{holder} has {_DID[state]} already."
            )
        return None

    def _refusal_to_undo(self, action: Action | None) -> str | None:
        if not action:
            return "That is undone already."
        if _is_state(action.kind) and self.status and self.status.action != action.id:
            return f"{self.status.by} has {_DID[self.status.state]} since."
        if action.kind == "pin" and self.pinning and self.pinning != action:
            return f"{self.pinning.by} has changed the pin since."
        if action.incident and self.move and self.move != action:
            return f"{self.move.by} has merged or split it since."
        return None

    def _apply(self, action: Action) -> None:
        if reason := self.refusal(action):
            self.refused[action.id] = reason
            return
        self.history.append(action)
        if action.kind == "undo":
            if _is_state(self.standing.pop(action.undoes or "").kind):
                self._states.pop()
            return
        self.standing[action.id] = action
        if _is_state(action.kind):
            seen = {"by": action.by, "at": action.at, "level": action.level, "action": action.id}
            self._states.append(Status(story=action.subject, state=action.kind, **seen))


_DID = {
    "open": "opened it again",
    "claimed": "claimed it",
    "done": "marked it done",
    "false_alarm": "marked it a false alarm",
}


def _is_state(kind: str) -> TypeGuard[State]:
    return kind in _DID


class ActionLog:
    """`triage.actions`, with whatever other programs and release 0.1.0 wrote to `triage.status`.

    Every message has a key of its own, so compaction removes nothing but what we tombstone. And all
    go to one partition, so every reader finds the same order."""

    def __init__(self, topics: Topics) -> None:
        self._statuses: dict[str, Status] = {}  # as the topic has them
        self._foreign: dict[str, Status] = {}  # the latest that is not our own summary
        self._topics = topics
        self._logged: dict[str, dict[str, Action]] = defaultdict(dict)  # by subject, then key
        self._subject_of: dict[str, str] = {}

    def read(self, actions: Iterable[Incoming], statuses: Iterable[Incoming] = ()) -> set[str]:
        """Returns the subjects that changed."""
        changed = set()
        for key, action in self._topics.actions.read(actions):
            if action:
                self._logged[action.subject][key], self._subject_of[key] = action, action.subject
                changed.add(action.subject)
            elif subject := self._subject_of.pop(key, None):
                del self._logged[subject][key]
                if not self._logged[subject]:
                    del self._logged[subject]
                changed.add(subject)
        for id, status in self._topics.status.read(statuses):
            if not status:
                self._statuses.pop(id, None)
                self._foreign.pop(id, None)
            else:
                self._statuses[id] = status
                self._foreign.update({} if status.action else {id: status})
            changed.add(id)
        return changed

    def add(self, action: Action) -> Outgoing:
        """Takes one of our own in at once, and returns the message that must be published."""
        message = self._topics.actions.message(action)
        self.read([Incoming(message.topic.name, 0, 0, 0, message.key, message.value, {})])
        return message

    def taken_with(self, first: str) -> list[Action]:
        """The action with that id, and those that follow it."""
        actions = (action for logged in self._logged.values() for action in logged.values())
        return list({a.id: a for a in actions if first in (a.id, a.follows)}.values())

    def __contains__(self, subject: str) -> bool:
        return subject in self._logged or subject in self._statuses

    def handling(self, subject: str, event: str | None = None) -> Handling:
        """Give the event too for a post, since posts of two events may share a key."""
        if subject not in self:
            return Handling()
        actions: dict[str, Action] = {}
        for action in (*self._logged.get(subject, {}).values(), self._unlogged(subject)):
            if action and (not event or action.event in (event, UNASSIGNED)):
                actions.setdefault(action.id, action)
        ordered = [action for action in actions.values() if not action.is_imported]
        # When a status reaches the log is chance, so it takes its place by its own time.
        for imported in (action for action in actions.values() if action.is_imported):
            later = (place for place, action in enumerate(ordered) if action.at > imported.at)
            ordered.insert(next(later, len(ordered)), imported)
        return Handling.of(ordered)

    def history(self, story: Story) -> list[Action]:
        """With what was done to its posts, such as the raise that made it a story."""
        subjects = dict.fromkeys([story.post.key, *story.labelled, story.story])
        handlings = (self.handling(subject, story.event) for subject in subjects if subject in self)
        return sorted((action for one in handlings for action in one.history), key=_time)

    def mirror(self, story: Story) -> tuple[list[Outgoing], list[Outgoing]]:
        """What the log lacks of `triage.status`, and what that lacks of the log. The first must be
        confirmed before the second replaces it."""
        unlogged, held = self._unlogged(story.story, story.event), self._statuses.get(story.story)
        status = self.handling(story.story).status
        if held and held.action and not status:  # all was undone
            status = replace(held, state="open")
        is_current = not status or (held and replace(held, action=status.action) == status)
        return (
            [self._topics.actions.message(unlogged)] if unlogged else [],
            [self._topics.status.message(status)] if status and not is_current else [],
        )

    def _unlogged(self, story: str, event: str = UNASSIGNED) -> Action | None:
        """The story's status as an action, if another program wrote it and it is not logged yet."""
        if not (status := self._foreign.get(story)):
            return None
        id = digest(story, status.state, status.by, status.at.timestamp())
        if any(action.id == id for action in self._logged.get(story, {}).values()):
            return None
        said = {"kind": status.state, "by": status.by, "at": status.at, "level": status.level}
        return Action(id=id, event=event, subject=story, is_imported=True, **said)

    def latest(self) -> list[Action]:
        """The last action on each subject."""
        unlogged = (self._unlogged(story) for story in self._foreign if story not in self._logged)
        logged = (max(actions.values(), key=_time) for actions in self._logged.values())
        return [*logged, *filter(None, unlogged)]

    def covered_by(self, deleted: Collection[str]) -> list[str]:
        """The posts with actions that these deletions cover."""
        accounts = set(filter(is_account, deleted))
        theirs = (key for key in self._logged if account_of(key) in accounts) if accounts else ()
        return [*(key for key in deleted if key in self._logged), *theirs]

    def erasure(self, subject: str) -> list[Outgoing]:
        return [self._topics.actions.tombstone(key) for key in self._logged.get(subject, ())]


def _time(action: Action) -> datetime:
    return action.at
