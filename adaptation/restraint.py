"""Weakening a candidate until the gate allows it, so that one excess does not cost it all."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from ..models.decision.correction import Correction
from ..models.decision.targets import PRIORITY
from ..models.decision.words import WordWeights
from ..schemas.ontology import IRRELEVANT
from .gate import ACTIONABLE_TYPES, AlertRates, check_alerts, check_types, guard_posts
from .quick_fit import QuickFit
from .regression import widened
from .views import ReadPosts

_STRENGTHS = (1, 0.8, 0.65, 0.5, 0.35, 0.2, 0)
_LOWERINGS = (0.25, 0.5, 1)  # in logits; tried before any strength, since they keep the order

T = TypeVar("T")
Rates = Callable[[Correction | None], AlertRates]


def restrained_fit(fit: QuickFit, labelled: ReadPosts, rates: Rates, base: AlertRates) -> QuickFit:
    """Takes back as much of each risky change as the gate would refuse. Labels given only on
    top-ranked posts misstate an event's rates, yet still teach it much else."""
    logits = widened(labelled.readings.logits, len(fit.correction.categories))

    def weaker(name: str, columns: list[int], start: QuickFit) -> Iterable[QuickFit]:
        for strength in _STRENGTHS:
            own = start.scaled(columns, strength, logits)
            own = replace(own, figures=own.figures | {f"{name}_strength": strength})
            yield own
            if name == "alert" and strength and own.figures.get("priority_uses_text"):
                yield from map(own.lowered, _LOWERINGS)

    fit = _first(
        weaker("actionable", ACTIONABLE_TYPES, fit),
        lambda own: not check_types(rates(own.correction), base).refusal,
    )
    return _first(
        weaker("alert", [PRIORITY, IRRELEVANT], fit),
        lambda own: not check_alerts(rates(own.correction), base).refusal,
    )


def restrained_stream(
    correction: Correction, words: WordWeights, rates: Rates, base: AlertRates
) -> WordWeights | None:
    """As much of the stream's lesson as the gate allows beside this correction."""
    lowered = (words.scaled(1, logits) for logits in _LOWERINGS)
    weaker = (words.scaled(share, share) for share in _STRENGTHS[1:-1])
    return _first(
        [words, *lowered, *weaker, None],
        lambda own: not check_alerts(rates(replace(correction, stream=own)), base).refusal,
    )


def rates_on(trial: ReadPosts) -> Rates:
    originals = trial.take(range(len(guard_posts()), len(trial))).originals()
    return lambda correction: AlertRates.of(trial.decide(correction), originals)


def _first(candidates: Iterable[T], passes: Callable[[T], bool]) -> T:
    """Or the last, for the gate to refuse."""
    tried = []
    for candidate in candidates:
        tried.append(candidate)
        if passes(candidate):
            break
    return tried[-1]
