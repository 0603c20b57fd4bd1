"""The rules of an event's history: when learning pauses, where a rollback leads, what is kept."""

from collections.abc import Container, Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from itertools import pairwise

from msgspec.structs import replace

from ..models.bundle.base import Bundle
from ..schemas.learning import Decision, EventDecisions, EventModels, Promotion, Rollback
from ..schemas.records import LabelledPost
from .evidence import digest
from .schedule import CountSince

_KEPT_PROMOTIONS, _KEPT_DECISIONS, _KEPT_ROLLBACKS = 10, 50, 20
_STEP_LABELS, _STEP_TIME = 10, timedelta(minutes=10)
_LINGERING = 3  # replaced bundles, which a worker may be about to fetch


def labels_to_resume(models: EventModels, labels_since: CountSince, min_labels: int) -> int:
    """0 unless learning is paused. After a rollback the same labels would only bring the same
    model back."""
    if not models.rolled_back_at:
        return 0
    return max(0, min_labels - labels_since(models.event, models.rolled_back_at.timestamp()))


def with_promotion(models: EventModels, promotion: Promotion) -> EventModels:
    """Each label can bring a model. One is kept only if it is a step on from the one before, so
    that the ten which are kept reach far back."""
    kept = models.promotions
    if len(kept) > 1 and not _is_a_step(kept[-2], kept[-1]):
        kept = kept[:-1]
    if len(kept) >= _KEPT_PROMOTIONS:
        # A night of updates without new labels must not push out the models that had fewer.
        pairs = enumerate(pairwise(kept[:-1]), 1)
        spare = next((n for n, (a, b) in pairs if b.labels - a.labels < _STEP_LABELS), 0)
        kept = [*kept[:spare], *kept[spare + 1 :]]
    return replace(models, promotions=[*kept, promotion][-_KEPT_PROMOTIONS:], rolled_back_at=None)


def with_replacement(models: EventModels, promotion: Promotion) -> EventModels:
    """In the place of the current model. A pause goes on."""
    return replace(models, promotions=[*models.promotions[:-1], promotion])


def rollback_target(models: EventModels) -> Promotion | None:
    """The latest model that is a step back from the current one; None for the base model."""
    current, earlier = models.current, reversed(models.promotions[:-1])
    return next((one for one in earlier if current and _is_a_step(one, current)), None)


def _is_a_step(earlier: Promotion, later: Promotion) -> bool:
    has_more_labels = later.labels - earlier.labels >= _STEP_LABELS
    return has_more_labels or later.promoted_at - earlier.promoted_at >= _STEP_TIME


def with_rollback(
    models: EventModels, target: Promotion | None, now: datetime, by: str | None = None
) -> EventModels:
    assert models.current
    rollback = Rollback(at=now, by=by, undone=models.current, restored=target)
    return replace(
        models,
        promotions=models.promotions[: models.promotions.index(target) + 1] if target else [],
        rolled_back_at=now,
        rollbacks=[*models.rollbacks, rollback][-_KEPT_ROLLBACKS:],
    )


def lessons(labels: Iterable[LabelledPost], texts: Container[str] | None = None) -> frozenset[str]:
    """Hashes of all that these labels say, or those whose text has one of these digests. A model
    that learned a lesson which no label gives any more must not go on serving."""
    latest = {digest(label.text): label for label in labels if teaches(label)}
    said = set()
    for text, label in latest.items():
        if texts is None or text in texts:
            types = label.types if label.types is None else sorted(label.types)
            fields = {"types": types, "priority": label.priority, "category": label.category}
            said.add(text)
            answers = (f"{text} {n} {value}" for n, value in fields.items() if value is not None)
            said.update(sha256(answer.encode()).hexdigest()[:16] for answer in answers)
    return frozenset(said)


def teaches(label: LabelledPost) -> bool:
    return (label.types, label.priority, label.category) != (None, None, None)


def with_decision(history: EventDecisions, decision: Decision) -> EventDecisions:
    return replace(history, decisions=[*history.decisions, decision][-_KEPT_DECISIONS:])


def withdrawal(
    models: EventModels, base: Bundle, now: datetime
) -> tuple[EventModels, Decision] | None:
    """Updates of another base model can't serve, so no one may be told that they do, or roll back
    to one. Returns the models without them, and the decision that says so."""
    if not (outdated := [p for p in models.promotions if p.base != base.checksum]):
        return None
    when = "once its pause after a rollback ends" if models.rolled_back_at else "now"
    reason = (
        f"it was made for another base model, and {base.id} has taken over; "
        f"the event's labels are kept, and are fitted again {when}"
    )
    usable = [p for p in models.promotions if p not in outdated]
    return replace(models, promotions=usable), withdrawn(outdated[-1], reason, now)


def withdrawn(model: Promotion, reason: str, now: datetime) -> Decision:
    return Decision(
        decided_at=now,
        kind=model.kind,
        outcome="refused",
        reason=reason,
        labels=model.labels,
        model=model.model,
    )


def bundles_to_keep(models: EventModels, history: EventDecisions) -> set[str]:
    """A withdrawn bundle stays while a decision names it: with its base, it still scores."""
    named = [d for d in history.decisions if d.model]
    kept = [*(d for d in named if d.outcome == "refused"), *named[-_LINGERING:], *models.promotions]
    return {one.model for one in kept if one.model}
