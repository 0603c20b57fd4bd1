"""What an event has learned, in plain sentences, for the Model view and `models list`."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain, groupby, islice
from typing import Any

from msgspec import Struct

from ...adaptation.evidence import digest
from ...adaptation.history import labels_to_resume, rollback_target, teaches
from ...broker.control import Deletions, replay
from ...schemas.learning import Decision, EventModels, Move, Promotion, Rescoring, Rollback
from ...schemas.settings import Settings
from ..event_record import EventRecord
from ..labels import LabelTable
from .models import ModelHistory
from .streams import Streams

_SHOWN_EXAMPLES, _SHOWN_CHARACTERS = 3, 280
_KINDS = {"quick": "quick fit", "crisismatch": "CrisisMatch update"}

# What the posts under a key say now. A deleted post says nothing.
Texts = Callable[[str], Iterable[str]]


class Example(Struct, frozen=True):
    """A post that rose or fell."""

    key: str
    move: str
    text: str


class Entry(Struct, frozen=True):
    """A line of an event's history."""

    at: datetime
    headline: str
    text: str
    facts: str


class ModelStatus(Struct, frozen=True, kw_only=True):
    """One event's model, what it changed, what it needs, and how it came about."""

    event: str
    model: str | None
    is_rolled_back: bool
    serving: str
    learning: str
    labels_needed: int
    rollback_to: str | None
    changes: str | None
    risen: list[Example]
    fallen: list[Example]
    history: list[Entry]  # the latest first


def model_status(
    event: str, history: ModelHistory, labels: LabelTable, min_labels: int, texts: Texts
) -> ModelStatus:
    models, rescoring = history.models(event), history.rescoring(event)
    result = rescoring and rescoring.result
    needed, learning = _learning(models, labels, min_labels)
    entries = [*_decisions(history.decisions(event).decisions), *map(_rollback, models.rollbacks)]
    return ModelStatus(
        event=event,
        model=models.current and models.current.model,
        is_rolled_back=bool(models.rolled_back_at),
        serving=f"This event is scored by {described(models.current)}.",
        learning=learning,
        labels_needed=needed,
        rollback_to=models.current and described(rollback_target(models)),
        changes=rescoring and changes(rescoring),
        risen=_examples(result.risen if result else [], texts),
        fallen=_examples(result.fallen if result else [], texts),
        history=sorted(entries, key=lambda entry: entry.at.timestamp())[::-1],
    )


def described(model: Promotion | None) -> str:
    if not model:
        return "the base model"
    sources = [_counted(model.labels, "label")] * bool(model.labels)
    sources += ["the event's own posts"] * (model.kind == "crisismatch")
    return f"{model.model}, which learned from {' and '.join(sources) or 'no label'}"


def changes(rescoring: Rescoring) -> str:
    if rescoring.error:
        return f"Recent posts could not be ranked again: {rescoring.error}."
    if not (result := rescoring.result):
        return "Open stories and recent posts are being ranked again."
    ranked, said = f"{_counted(result.posts, 'recent post')} ranked again by {rescoring.model}", []
    if result.rose or result.fell:
        said += [f"Of {ranked}, {_some(result.rose)} rose in level and {_some(result.fell)} fell"]
    elif result.posts:
        said += [f"Of {ranked}, none changed its level"]
    elif not result.taken_in:
        said += ["There was no earlier post to rank again"]
    if result.became_alerts:
        said += [f"{_counted(result.became_alerts, 'post')} rose into the queue"]
    if result.ceased_alerts:
        said += [f"{_counted(result.ceased_alerts, 'post')} fell below High"]
    if result.taken_in:
        taken = _counted(result.taken_in, "post")
        urgent = _some(result.taken_in_alerts)
        said += [f"{taken} came from unassigned, {urgent} of them High or Critical"]
    if result.left:
        said += [f"{_counted(result.left, 'post')} that analysts had handled stayed in unassigned"]
    return " ".join(f"{sentence}." for sentence in said)


def _learning(models: EventModels, labels: LabelTable, min_labels: int) -> tuple[int, str]:
    """How many more labels it takes before any is learned from."""
    if needed := labels_to_resume(models, labels.count_since, min_labels):
        waits = f"learning waits for {_counted(needed, 'more label')}"
        return needed, f"It was rolled back, so {waits}. Earlier labels count again after that."
    distinct = set()
    for label in filter(teaches, labels.of_event(models.event)):
        distinct.add(digest(label.text))
        if len(distinct) >= min_labels:
            return 0, "It has enough labels, and tries an update seconds after each new one."
    needed = min_labels - len(distinct)
    posts, so_far = _counted(needed, "more post"), f"{len(distinct)} of {min_labels} so far"
    return needed, f"Label {posts}, and it begins to learn from your labels ({so_far})."


def _examples(moves: list[Move], texts: Texts) -> list[Example]:
    found = (
        Example(
            move.key, _move(move), text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)
        )
        for move in moves
        if (text := next((text for text in texts(move.key) if digest(text) == move.words), None))
    )
    return list(islice(found, _SHOWN_EXAMPLES))


def _move(move: Move) -> str:
    verb, before = "Rose" if move.change > 0 else "Fell", move.before.title()
    if move.before == move.after:
        return f"{verb} within {before}"
    return f"{verb} from {before} to {move.after.title()}"


def _decisions(decisions: list[Decision]) -> Iterator[Entry]:
    """Each label may bring the same refusal, so a run of them is one entry."""
    for _, group in groupby(decisions, lambda d: (d.kind, d.outcome, d.reason, d.model)):
        *earlier, last = group
        headline = {
            "promoted": f"Promoted {last.model}",
            "refused": f"Withdrew {last.model}" if last.model else "Not promoted",
            "failed": "Failed",
        }[last.outcome]
        facts = [_KINDS[last.kind], _counted(last.labels, "label")]
        facts += [f"{len(earlier) + 1} times in a row"] * bool(earlier)
        yield Entry(last.decided_at, headline, f"{last.reason}.", ", ".join(facts))


def _rollback(rollback: Rollback) -> Entry:
    text = f"the event went back to {described(rollback.restored)}."
    who = f"by {rollback.by}" if rollback.by else "from the command line"
    return Entry(rollback.at, f"Rolled back {rollback.undone.model}", text, who)


def _some(count: int) -> str:
    return f"{count:,}" if count else "none"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def read_statuses(
    settings: Settings, event: str | None
) -> list[tuple[ModelStatus, dict[str, Any]]]:
    """Of one event, or of all that have labels or models. Each comes with the records behind it."""
    history, labels = ModelHistory.from_settings(settings), LabelTable()
    labels.read(chain.from_iterable(replay(settings, settings.topics.labels)), 0)
    statuses = []
    for name in [event] if event else sorted({*history.events(), *labels.changed_at}):
        models, rescoring = history.models(name), history.rescoring(name)
        texts = _read_texts(settings, rescoring)
        status = model_status(name, history, labels, settings.min_labels, texts)
        records = {
            **{field: getattr(status, field) for field in ("event", "model", "labels_needed")},
            **{f: getattr(models, f) for f in ("promotions", "rolled_back_at", "rollbacks")},
            "decisions": history.decisions(name).decisions,
            "rescoring": rescoring,
        }
        statuses.append((status, records))
    return statuses


def _read_texts(settings: Settings, rescoring: Rescoring | None) -> Texts:
    """The examples' records are among those that the pass published."""
    result = rescoring and rescoring.result
    if not (rescoring and result and (moves := [*result.risen, *result.fallen])):
        return lambda _: []
    topics, keys = settings.topics, {move.key for move in moves}
    record, since = EventRecord(topics, rescoring.event), rescoring.started_at.timestamp()
    with closing(Streams(settings).scored(rescoring.event, since)) as scored:
        deque(scored.skip_oldest(), maxlen=0)
        posts = topics.scored.records(chain.from_iterable(scored.batches()))
        record.add_records(post for post in posts if post.key in keys)
    deleted = Deletions(settings)
    return lambda key: [held.post.text for held in record.current(key, deleted)]
