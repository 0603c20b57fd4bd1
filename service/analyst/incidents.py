"""The actions that a command on an incident comes to: one for each story that it bears on."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from ...alerts.handling import following
from ...schemas.actions import Action
from ...schemas.stories import Story
from ...support.errors import TriageError
from .commands import UNQUOTED, Merge, RowCommand, SetPin, SetState, Split, Undo
from .queue import Queue

MAX_MERGED = 500  # stories in an incident


def with_its_incident(
    first: Action, command: RowCommand, story: Story, queue: Queue
) -> list[Action]:
    """`first` is the action on the story that the command names. It is among those returned, which
    are in the order in which they must be logged. Any that the log would refuse is left out."""
    match command:
        case SetState():
            others = _others_seen(command, story, queue)
            rest = [following(first, one) for one in others if _goes_along(one, story)]
        case SetPin():
            others = (one for one in _others_seen(command, story, queue) if _shares_pin(one, story))
            rest = [following(first, one, location=first.location) for one in others]
        case Merge():
            first, *rest = _merge(first, command, story, queue)
        case Split():
            first, *rest = _split(first, story, queue)
        case Undo():
            first, *rest = _undo(first, command, queue)
        case _:
            rest = []
    log = queue.casework.actions
    actions = [first, *(one for one in rest if not log.handling(one.subject).refusal(one))]
    # An incident is named for one of its stories, so that one must be there before the others.
    return sorted(actions, key=lambda action: action.incident != action.subject)


def _others(story: Story, queue: Queue) -> list[Story]:
    return [one for one in queue.incident(story.incident) if one.story != story.story]


def _others_seen(command: RowCommand, story: Story, queue: Queue) -> list[Story]:
    """A verdict must not cover news that came after the analyst looked, or was not quoted."""
    if (seen := command.incident) is None:
        return []
    is_verdict = isinstance(command, SetState) and command.state in ("done", "false_alarm")
    return [
        one
        for one in _others(story, queue)
        if one.repeats
        or seen.get(one.story) == one.alerted_at.timestamp()
        or (seen.get(one.story) == UNQUOTED and not is_verdict)
    ]


def _goes_along(other: Story, shown: Story) -> bool:
    """Dealing with what reopened an incident leaves the earlier verdicts as they are."""
    return not other.is_put_away or other.state == shown.state != "open"


def _shares_pin(other: Story, shown: Story) -> bool:
    """One that an analyst pinned elsewhere stays there."""
    return not other.pin or bool(shown.pin and shown.pin.location == other.pin.location)


def _merge(first: Action, command: Merge, story: Story, queue: Queue) -> list[Action]:
    target = queue.find(command.into, command.event)
    if not (target and (into := target.story)):
        raise TriageError("What it was to be merged into is gone, or is not a story.")
    if into.incident == story.incident:
        raise TriageError("They are one incident already.")
    if command.incident is None:
        actions = [_moved(first, story, into.incident), *_renaming(first, story, queue)]
    else:
        moves = (_moved(following(first, s), s, into.incident) for s in _others(story, queue))
        actions = [_moved(first, story, into.incident), *moves]
    if len(actions) + len(queue.incident(into.incident)) > MAX_MERGED:
        raise TriageError(f"An incident holds at most {MAX_MERGED} stories.")
    return actions


def _split(first: Action, story: Story, queue: Queue) -> list[Action]:
    if not _others(story, queue):
        raise TriageError("It stands alone already.")
    return [_moved(first, story, story.story), *_renaming(first, story, queue)]


def _renaming(first: Action, leaving: Story, queue: Queue) -> Iterator[Action]:
    """If the incident is named for the story that leaves, the rest take the oldest one's id."""
    rest = _others(leaving, queue) if leaving.story == leaving.incident else []
    return (_moved(following(first, story), story, rest[0].story) for story in rest)


def _moved(action: Action, story: Story, incident: str) -> Action:
    return replace(action, incident=incident, incident_before=story.incident)


def _undo(first: Action, command: Undo, queue: Queue) -> list[Action]:
    """Also of what followed the action. A merge or a split is only ever undone whole."""
    log = queue.casework.actions
    undone = log.handling(first.subject, first.event).standing[command.undoes]
    is_whole = undone.incident or command.incident is not None
    together = log.taken_with(undone.follows if is_whole and undone.follows else undone.id)
    subjects = {action.subject for action in together}

    def undoing(action: Action) -> dict[str, Any]:
        back = action.incident_before
        if back and back not in subjects and (row := queue.row(back, first.event)) and row.story:
            back = row.story.incident  # which may itself have been merged since
        return {"undoes": action.id, "incident": back, "incident_before": action.incident}

    rows = ((one, queue.row(one.subject, first.event)) for one in together if one.id != undone.id)
    rest = (following(first, row.story, **undoing(one)) for one, row in rows if row and row.story)
    return [replace(first, **undoing(undone)), *rest]
