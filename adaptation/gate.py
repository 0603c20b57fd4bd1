"""The gate: what a candidate must show before it serves an event."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from ..models.decision.correction import Flags
from ..models.decision.rule import Decisions
from ..models.decision.targets import Array
from ..schemas.ontology import ACTIONABLE, LEVEL_BOUNDS, TYPES

ACTIONABLE_TYPES = [index for index, name in enumerate(TYPES) if name in ACTIONABLE]

_MIN_GAIN = 0.002  # of the loss; less is not worth a swap
# Among so many look-alikes, one or two always lie just under an alert.
_GUARDS_MISSED, _GUARDS_FALSE = 1, 2
_MIN_PAIRS, _MOST_PAIRS_LOST = 50, 0.02
_NOTABLE_MOVE, _MIN_MOVED = 0.1, 0.02  # in priority, and as a share of the sample


class GuardPost(msgspec.Struct, frozen=True):
    """An invented plea, or a harmless look-alike, on which every candidate is tried."""

    text: str
    urgent: bool


@cache
def guard_posts() -> list[GuardPost]:
    return msgspec.json.Decoder(GuardPost).decode_lines(
        (Path(__file__).parent / "guard.jsonl").read_bytes()
    )


class Share(NamedTuple):
    """Of the sample. Near-copies can be a flood, and can also hide what befalls the other posts."""

    of_all: float
    of_originals: float


@dataclass(frozen=True)
class AlertRates:
    """Which guard posts a model alerts, and what shares of the event's sample."""

    guards: Flags
    alerted: Share
    critical: Share
    actionable: Share

    @classmethod
    def of(cls, decisions: Decisions, originals: Flags) -> "AlertRates":
        """From its decisions on the guard posts, followed by the sample with these `originals`."""
        guards = len(guard_posts())
        alerted, critical = (decisions.priority > bound for bound in LEVEL_BOUNDS[1:])
        actionable = decisions.types[:, ACTIONABLE_TYPES].sum(axis=1) > 0
        samples = (flags[guards:] for flags in (alerted, critical, actionable))
        shares = (Share(float(own.mean()), float(own[originals].mean())) for own in samples)
        return cls(alerted[:guards], *shares)


@dataclass(frozen=True)
class GateResult:
    """Why the gate refuses a candidate, if it does, and what it measured."""

    refusal: str | None
    figures: dict[str, float]


def judge(*results: GateResult) -> GateResult:
    figures = {key: value for result in results for key, value in result.figures.items()}
    return GateResult(next((r.refusal for r in results if r.refusal), None), figures)


def check_losses(candidate: Array, current: Array) -> GateResult:
    """From the log loss of each labelled post, by models that did not learn from it."""
    loss, current_loss = float(candidate.mean()), float(current.mean())
    figures = {"judged": len(candidate), "loss": loss, "current_loss": current_loss}
    if loss < current_loss * (1 - _MIN_GAIN):
        return GateResult(None, figures)
    return GateResult("it would predict your labels no better than the model in use", figures)


def check_ranking(after: Array, before: Array, is_urgent: Array) -> GateResult:
    """By the share of pairs of an urgent and another labelled post that are in the right order."""
    urgent, other = is_urgent == 1, is_urgent == 0
    if urgent.sum() * other.sum() < _MIN_PAIRS:
        return GateResult(None, {})
    new, old = (float((own[urgent, None] > own[other]).mean()) for own in (after, before))
    refusal = "it would rank your labelled posts worse" if new < old - _MOST_PAIRS_LOST else None
    return GateResult(refusal, {"pairs_right": new, "pairs_right_before": old})


def check_news(after: Array, before: Array) -> GateResult:
    """From the sample's priorities. Each promotion reorders the queue, so it must be worth that."""
    moved = float((np.abs(after - before) >= _NOTABLE_MOVE).mean())
    refusal = "the stream has nothing new to teach" if moved < _MIN_MOVED else None
    return GateResult(refusal, {"moved_share": moved})


def check_alerts(alerts: AlertRates, base: AlertRates) -> GateResult:
    """Against the base model and not the current one, so that small steps can't add up."""
    urgent = np.array([post.urgent for post in guard_posts()])
    figures = {
        "guards_missed": int((urgent & base.guards & ~alerts.guards).sum()),
        "guards_false": int((~urgent & ~base.guards & alerts.guards).sum()),
        "alert_share": alerts.alerted.of_all,
        "base_alert_share": base.alerted.of_all,
        "critical_share": alerts.critical.of_all,
    }
    kept = alerts.alerted.of_originals
    refusals = {
        "it would miss pleas among the guard posts": figures["guards_missed"] > _GUARDS_MISSED,
        "it would alert harmless guard posts": figures["guards_false"] > _GUARDS_FALSE,
        "it would flood you with alerts": _floods(alerts.alerted, base.alerted, 0.15),
        "it would make too many posts Critical": _floods(alerts.critical, base.critical, 0.04),
        "it would take most alerts away": kept < base.alerted.of_originals / 3 - 0.01,
    }
    return GateResult(
        next((reason for reason, failed in refusals.items() if failed), None), figures
    )


def check_types(alerts: AlertRates, base: AlertRates) -> GateResult:
    floods = _floods(alerts.actionable, base.actionable, 0.2)
    figures = {"actionable_share": alerts.actionable.of_all}
    return GateResult("it would call too many posts actionable" if floods else None, figures)


def _floods(share: Share, base: Share, allowance: float) -> bool:
    """More than doubled, and by more than the allowance; or half of what was left."""
    pairs = zip(share, base, strict=True)
    return any(new > min(max(2 * old, old + allowance), (1 + old) / 2) for new, old in pairs)
