"""Carrying out what an analyst asks for."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from ...alerts.corrections import combined, undone
from ...alerts.handling import Handling, new_action
from ...broker.publisher import DeliveryError, Publisher
from ...schemas.actions import Action
from ...schemas.events import EventRule
from ...schemas.ontology import TYPES, Level
from ...schemas.records import Correction
from ...support.errors import TriageError
from ...support.terms import fold
from ..events import changed_rule, edited
from .commands import (
    AddNote,
    ChangeEvent,
    Command,
    Edit,
    Merge,
    RollBack,
    RowCommand,
    SetLabel,
    SetPin,
    SetState,
    Split,
    Undo,
    Verify,
    WithdrawLabel,
)
from .incidents import with_its_incident
from .listing import categories, latest_watched_posts
from .live_state import LiveState
from .rows import Row

_LOG_SECONDS = 30  # for an action that Kafka has confirmed to come back
_ECHO_SECONDS = 3  # for a label or a rule, which a colleague's may have replaced at once
SURFACED_POSTS = 200  # of those that came before a term was watched


class Actions:
    """Give it one command at a time. Each returns once the queue shows its effect, so that the
    next, a keystroke later, builds on it."""

    def __init__(self, state: LiveState, publisher: Publisher) -> None:
        self._state, self._publisher = state, publisher
        self._queue, self._casework, self._topics = state.queue, state.queue.casework, state.topics

    def perform(self, command: Command) -> None:
        """Raises `TriageError` with the reason, or `DeliveryError` if it is worth another try."""
        match command:
            case RowCommand():
                self._act(command)
            case ChangeEvent():
                self._change_event(command)
            case RollBack():
                models = self._state.models.rolled_back(
                    command.event, self._now(), command.model, command.by
                )
                self._publisher.publish([self._topics.models.message(models)])

    def _act(self, command: RowCommand) -> None:
        """The log decides between analysts, so the label follows only once the action has won."""
        if isinstance(command, SetLabel) and command.category:
            command = replace(command, category=self._category(command, command.category))
        with self._state.lock:
            if not (row := self._row(command)):
                raise TriageError("That post is gone: it was deleted, or has expired.")
            logged = _logged(row, command.id)
            action = logged or self._new(command, row)
            actions = [] if logged else [action]
            if actions and row.story:
                actions = with_its_incident(action, command, row.story, self._queue)
        if actions:
            self._publisher.publish([*map(self._topics.actions.message, actions)])
            self._await_outcome(action, last=actions[-1])
        self._relabel(command, partial(_own_label, command))
        self._undo_labels(command, actions)
        self._relabel(command, partial(_label_with_simultaneous, action))

    def _undo_labels(self, command: RowCommand, actions: list[Action]) -> None:
        """A false alarm labelled the story that its incident showed then, which may be another."""
        for undo in (one for one in actions if one.undoes and one.follows):
            assert isinstance(command, Undo)
            same = replace(command, id=undo.id, row=undo.subject, key="", undoes=undo.undoes)
            self._relabel(same, partial(_own_label, same))

    def _row(self, command: RowCommand) -> Row | None:
        found = (self._queue.find(id, command.event) for id in (command.row, command.key))
        return next(filter(None, found), None)

    def _new(self, command: RowCommand, row: Row) -> Action:
        kind, fields = _kind_and_fields(command, row)
        if not isinstance(command, Undo) and (label := _label_after(command, row)) is not None:
            fields |= {"label_before": row.label, "label_after": label}
            if kind == "label" and row.model_level.rank < Level.HIGH.rank:
                fields["subject"] = row.post.key  # its story may come and go with this label
        action = new_action(kind, row.subject, command.by, self._now(), id=command.id, **fields)
        if reason := self._handling(action).refusal(action):
            raise TriageError(reason)
        return action

    def _handling(self, action: Action) -> Handling:
        return self._casework.actions.handling(action.subject, action.event)

    def _await_outcome(self, action: Action, last: Action) -> None:
        def is_decided() -> bool:
            if reason := self._handling(action).refused.get(action.id):
                raise TriageError(reason)
            handling = self._handling(last)
            return last.id in (*handling.refused, *(logged.id for logged in handling.history))

        if not self._read_until(is_decided, _LOG_SECONDS):
            raise DeliveryError("Kafka took the action, but has not given it back")

    def _relabel(self, command: RowCommand, wanted: Callable[[Row], Correction | None]) -> None:
        """From the row as it is now: a colleague may have changed it since the dialog opened."""
        with self._state.lock:
            row = self._row(command)
            if not row or (label := wanted(row)) is None or label == row.label:
                return
            messages = self._casework.relabel(row.subject, label, self._now())
        if row.is_stand_in and row.model_level.rank >= Level.HIGH.rank:
            # Its story follows the label. Published, it would replace the real post there.
            messages = [message for message in messages if message.topic == self._topics.labels]
        self._publisher.publish(messages)

        def is_shown() -> bool:
            now = self._queue.find(row.id, command.event)
            return not now or now.label == label

        self._read_until(is_shown, _ECHO_SECONDS)

    def _category(self, command: Command, name: str) -> str:
        """A new one is added to the event's. One that is known is spelled as it was."""
        [name] = edited([], [name])
        with self._state.lock:
            known = {fold(one): one for one in categories(self._queue, command.event)}
        if fold(name) not in known:
            self._change_event(
                ChangeEvent(
                    id=command.id, by=command.by, event=command.event, categories=Edit([name])
                )
            )
        return known.get(fold(name), name)

    def _change_event(self, command: ChangeEvent) -> None:
        """A rule is replaced whole. So if a colleague's came just before ours, the change is made
        again, to theirs. If theirs came just after, they do the same."""
        event, now = command.event, self._now()
        with self._state.lock:
            base = latest = self._casework.rules.get(event)
        while (rule := _rule_after(command, base, now)) != latest:
            if (replaced := self._replace_rule(rule)) in (latest, rule):
                break
            base, latest = replaced, rule
        if command.watchlist and command.watchlist.add:
            self._surface_watched(event)

    def _replace_rule(self, rule: EventRule) -> EventRule | None:
        """Returns the rule that it replaced; or itself, if another has replaced it in turn."""
        rules, replaced = self._casework.rules, self._casework.replaced_rules
        self._publisher.publish([self._topics.events.message(rule)])
        self._read_until(lambda: rules.get(rule.event) == rule, _ECHO_SECONDS)
        with self._state.lock:
            return replaced[rule.event] if rules.get(rule.event) == rule else rule

    def _surface_watched(self, event: str) -> None:
        """The alert agent passed over these posts before. Given them again, it makes stories."""
        with self._state.lock:
            ids = latest_watched_posts(self._queue, event)[:SURFACED_POSTS]
            rows = (self._queue.row(id, event) for id in ids)
            posts = [row.model_post for row in rows if row and not row.is_stand_in]
        self._publisher.publish(map(self._topics.scored.message, reversed(posts)))

    def _read_until(self, is_done: Callable[[], bool], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._state.refresh_casework()
            with self._state.lock:
                if is_done():
                    return True
            time.sleep(0.01)
        return False

    def _now(self) -> datetime:
        return datetime.fromtimestamp(self._queue.clock(), UTC)


def _rule_after(command: ChangeEvent, old: EventRule | None, now: datetime) -> EventRule:
    fields: dict[str, Any] = {} if command.closed is None else {"closed": command.closed}
    for name in ("watchlist", "categories"):
        if edit := getattr(command, name):
            fields[name] = edited(getattr(old, name, []), edit.add, edit.remove)
    return changed_rule(old, command.event, now, **fields)


def _kind_and_fields(command: RowCommand, row: Row) -> tuple[Any, dict[str, Any]]:
    if isinstance(command, SetState | SetPin | Merge | Split) and not row.story:
        raise TriageError("It is not a story. Raise it to High or Critical first.")
    match command:
        case SetState():
            if command.state in ("done", "false_alarm"):
                _check_unchanged(command, row)
            return command.state, {"takes_over_from": command.takes_over_from}
        case Verify():
            _check_unchanged(command, row)
            return "verified", {}
        case AddNote():
            return "note", {"note": command.note.strip()}
        case SetPin():
            return "pin", {"location": command.location}
        case Merge():
            return "merge", {}
        case Split():
            return "split", {}
        case Undo():
            if not (action := _logged(row, command.undoes)):
                raise TriageError("That action was not saved, so there is nothing to undo.")
            if action.kind == "label" and action in row.standing and not can_undo(action, row):
                raise TriageError("The label has been changed since.")
            return "undo", {"undoes": action.id, "subject": action.subject}
    return "label", {}


def _check_unchanged(command: RowCommand, row: Row) -> None:
    """A verdict must not cover what the analyst has not read."""
    has_risen = row.subject.level.rank > command.level.rank and not row.label.priority
    if row.story and (has_risen or row.story.revised_at != command.revised_at):
        raise TriageError("The story has just changed. Read it again.")


def _own_label(command: RowCommand, row: Row) -> Correction | None:
    is_late_repeat = any(later.undoes == command.id for later in row.history)
    return None if is_late_repeat else _label_after(command, row)


def _label_with_simultaneous(action: Action, row: Row) -> Correction | None:
    """Two consoles that change a label at once each replace it whole. Both actions are on the log
    by then, so whichever wrote last finds the other's change there, and adds it."""

    def is_simultaneous(other: Action) -> bool:
        has_same_start = (other.label_before, other.revised_at) == (before, action.revised_at)
        return has_same_start and abs((other.at - action.at).total_seconds()) < _LOG_SECONDS

    if (before := action.label_before) is None:
        return None
    changes = [one for one in row.history if one.label_after is not None or one.kind == "undo"]
    latest = list(takewhile(is_simultaneous, reversed(changes)))[::-1]
    if len(latest) < 2 or action.id not in [one.id for one in latest]:
        return None
    labels = (one.label_after or Correction() for one in latest)
    return combined(before, labels, row.subject.assessed or row.subject)


def _label_after(command: RowCommand, row: Row) -> Correction | None:
    """None if the command does not bear on the label."""
    match command:
        case SetState(state="false_alarm"):
            return replace(row.label, priority=Level.LOW)
        case WithdrawLabel():
            return Correction()
        case Undo():
            return _without(_logged(row, command.undoes), row.label)
        case SetLabel(types=types, needs=needs, category=category):
            if unknown := set(types.add if types else ()) - set(TYPES):
                raise TriageError(f"{min(unknown)!r} is not one of the 25 types.")
            return Correction(
                priority=command.priority or row.label.priority,
                types=types.of(row.subject.types) if types else row.label.types,
                needs=needs.of(row.subject.needs) if needs else row.label.needs,
                category=row.label.category if category is None else category or None,
            )
    return None


def _without(action: Action | None, label: Correction) -> Correction | None:
    if not action or action.label_after is None:
        return None
    return undone(label, action.label_before or Correction(), action.label_after)


def can_undo(action: Action, row: Row) -> bool:
    """Not a state, pin or merge that another has replaced, nor a label of which nothing is left."""
    if action not in row.standing:
        return False
    if action.kind == "label":
        return action.label_before == action.label_after or _without(action, row.label) != row.label
    if action.incident:
        return action == row.handling.move
    if action.kind == "pin":
        return action == row.handling.pinning
    status = row.handling.status
    return action.kind in ("note", "verified") or bool(status and status.action == action.id)


def _logged(row: Row, id: str) -> Action | None:
    return next((action for action in row.history if action.id == id), None)
