"""One update of one event: make a candidate, and put it to the gate."""

from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from ..models.bundle.update import Update
from ..models.decision.correction import Correction
from ..models.decision.targets import OUTPUTS, PRIORITY, Array, logit
from ..models.decision.words import WordWeights
from ..models.scorer import Scorer
from ..schemas.learning import Decision, UpdateKind
from ..schemas.ontology import ALERTS_ABOVE, IRRELEVANT
from .crisis_match import Learned, Posts, crisis_match
from .evidence import Evidence, digest
from .gate import (
    GateResult,
    check_alerts,
    check_losses,
    check_news,
    check_ranking,
    check_types,
    guard_posts,
    judge,
)
from .quick_fit import QuickFit, quick_fit
from .regression import log_losses, widened
from .restraint import rates_on, restrained_fit, restrained_stream
from .views import PostReader, ReadPosts, WordView

MIN_STREAM_POSTS = 200
_SAMPLE_POSTS = 500  # enough to tell a share of alerts to within a few points
_FEW_POSTS = 50
_MIN_ORIGINALS = 100
_MIN_PSEUDO_LABELS = 10  # of each side
_MIN_POSTS_A_WORD = 3


@dataclass(frozen=True)
class Proposal:
    """An update that passed the gate, or the reason why there is none."""

    update: Update | None
    reason: str
    figures: dict[str, float] = field(default_factory=dict)

    def decision(self, kind: UpdateKind, labels: int, now: datetime) -> Decision:
        return Decision(
            decided_at=now,
            kind=kind,
            outcome="promoted" if self.update else "refused",
            reason=self.reason,
            labels=labels,
            figures={key: round(float(value), 4) for key, value in self.figures.items()},
        )


class UpdateProposer:
    """Makes updates of one base model from evidence, and puts each to the gate."""

    def __init__(self, scorer: Scorer, min_labels: int) -> None:
        self.base = scorer.bundle
        self.read = PostReader(scorer)
        self._scorer = scorer
        self._min_labels = min_labels
        self._high = float(logit(np.array(scorer.bundle.manifest.calibration.level_cuts[1])))

    def quick(self, evidence: Evidence, current: Update | None) -> Proposal:
        """Learns from the labels afresh, and keeps what `current` learned from the stream."""
        if (missing := self._min_labels - len(evidence.texts)) > 0:
            reason = f"it takes {self._min_labels} distinct labelled posts to begin"
            return Proposal(None, reason, {"labels_needed": missing})
        labelled, trial = self.read(evidence.texts), self._trial_posts(evidence)
        sample = self.read(_sample(evidence))
        stream = current and current.correction.stream
        rates = rates_on(trial)
        base = rates(None)
        # Labels come first: the stream gets only the room that they leave.
        fit = restrained_fit(quick_fit(evidence, labelled, sample, stream), labelled, rates, base)
        stream = stream and restrained_stream(fit.correction, stream, rates, base)
        fit = replace(fit, correction=replace(fit.correction, stream=stream))

        def loss(logits: Array) -> Array:
            # Where a model has no categories, their base rates stand in.
            shares = logit(np.nanmean(evidence.answers[:, OUTPUTS + 2 :], axis=0))
            filled = np.c_[logits, np.tile(shares[logits.shape[1] - OUTPUTS :], (len(logits), 1))]
            return log_losses(filled, evidence.answers)

        alerts = rates(fit.correction)
        result = judge(
            check_losses(loss(fit.held_out), loss(self._held_out(evidence, current))),
            check_alerts(alerts, base),
            check_types(alerts, base),
        )
        if result.refusal:
            return Proposal(None, result.refusal, result.figures | fit.figures)
        held_out = dict(zip(evidence.digests, fit.held_out, strict=True))
        stream_learned = current.stream_learned if current and stream else frozenset()
        update = Update(fit.correction, None, frozenset(), held_out, stream_learned)
        return Proposal(update, _lesson(fit), result.figures | fit.figures)

    def crisis_match(self, evidence: Evidence, current: Update | None) -> Proposal:
        """Learns from the stream afresh, and keeps what `current` learned from labels, if any."""
        labels = set(evidence.digests)
        texts = [text for text in evidence.sample if digest(text) not in labels]
        if (missing := MIN_STREAM_POSTS - len(evidence.sample)) > 0 or not texts:
            reason = f"it takes {MIN_STREAM_POSTS} distinct posts to learn from the stream"
            return Proposal(None, reason, {"posts_needed": max(missing, 1)})
        current = current or Update.unchanged(self._scorer.width)
        taught = _with_stream(current, None)
        stream = _Stream(self.read(texts, current.top), self._high)
        if len(stream.posts) < _MIN_ORIGINALS:
            return Proposal(None, "the stream has too few posts that are not near-copies")
        if not stream.has_both_sides(taught.correction):
            return Proposal(
                None, "the stream has too few alerts, or too few other posts, to learn from"
            )

        rows = np.flatnonzero(~np.isnan(is_urgent := evidence.is_urgent))
        labelled = self.read([evidence.texts[r] for r in rows], current.top) if len(rows) else None
        words, learned = stream.learn(taught.correction, labelled, is_urgent[rows])
        figures = {"guessed": learned.guessed, "accepted": learned.accepted}
        ranking = GateResult(None, {})
        if labelled:
            # Judged by words that saw no label, directly or through the quick fit.
            blind, _ = stream.learn(None, None, is_urgent[:0])
            before = self._held_out(evidence, taught)[rows, PRIORITY]
            ranking = check_ranking(before + blind(labelled.bags)[:, 0], before, is_urgent[rows])
            if ranking.refusal and current.correction.stream:
                reason = "your labels contradict what it had learned from the stream, so that goes"
                return Proposal(taught, reason, figures | ranking.figures)

        rates = rates_on(self._trial_posts(evidence, current))
        base = (rates_on(self._trial_posts(evidence)) if current.top else rates)(None)
        allowed = restrained_stream(taught.correction, words, rates, base)
        update = replace(_with_stream(current, allowed or words), stream_learned=frozenset(labels))
        after, before = (stream.posts.decide(own.correction) for own in (update, current))
        result = judge(
            ranking,
            check_alerts(rates(update.correction), base),
            check_news(after.priority, before.priority),
        )
        if result.refusal:
            return Proposal(None, result.refusal, figures | result.figures)
        reason = "it learned which words go with urgent posts in this event's stream"
        return Proposal(update, reason, figures | result.figures)

    def _trial_posts(self, evidence: Evidence, update: Update | None = None) -> ReadPosts:
        guards = [post.text for post in guard_posts()]
        return self.read(guards + _sample(evidence), update and update.top)

    def _held_out(self, evidence: Evidence, current: Update | None) -> Array:
        """The logits that its labels give each post; by a fit without that post, if it had it."""
        posts = self.read(evidence.texts, current and current.top)
        if not current:
            return widened(posts.readings.logits, 0)
        changes = posts.changes(current.correction)
        served = np.c_[posts.readings.logits + changes.by_labels, changes.category_logits()]
        pairs = zip(evidence.digests, served, strict=True)
        logits = np.array([current.held_out.get(digest, row) for digest, row in pairs])
        same_categories = current.correction.categories == evidence.categories
        return logits if same_categories else logits[:, :OUTPUTS]


class _Stream:
    """An event's unlabelled posts, as CrisisMatch reads them: without near-copies, by which a bot
    could set the rarity of words, and the scale and the zero of all that is learned."""

    def __init__(self, posts: ReadPosts, high: float) -> None:
        self.posts = posts = posts.take(np.flatnonzero(posts.originals()))
        self._high = high
        self._view = WordView(posts.bags, _MIN_POSTS_A_WORD)
        self._features = self._view.features(posts.bags)

    def has_both_sides(self, correction: Correction) -> bool:
        alerts = int((self.posts.decide(correction).priority > ALERTS_ABOVE).sum())
        return min(alerts, len(self.posts) - alerts) >= _MIN_PSEUDO_LABELS

    def learn(
        self, correction: Correction | None, labelled: ReadPosts | None, is_urgent: Array
    ) -> tuple[WordWeights, Learned]:
        margins = self.posts.readings.logits[:, PRIORITY] - self._high
        if correction:
            margins = margins + self.posts.changes(correction).by_labels[:, PRIORITY]
        is_zeroed = self.posts.decide(correction).types[:, IRRELEVANT]
        margins = np.where(is_zeroed, np.minimum(margins, -1), margins)
        features = self._view.features(labelled.bags) if labelled else self._features[:0]
        learned = crisis_match(Posts(features, is_urgent == 1, self._features, margins))
        return self._view.layer(learned.weights[:, None], np.array([learned.bias])), learned


def _with_stream(update: Update, words: WordWeights | None) -> Update:
    correction = replace(update.correction, stream=words)
    return replace(update, correction=correction, stream_learned=frozenset())


def _sample(evidence: Evidence) -> list[str]:
    """With too few posts to show what is usual, the labelled ones alone would seem to be, and
    top-ranked labels would hide a flood. Guard posts are then the only others that there are."""
    if len(evidence.sample) >= _FEW_POSTS:
        return evidence.sample[:_SAMPLE_POSTS]
    return [*evidence.sample, *evidence.texts, *(post.text for post in guard_posts())]


def _lesson(fit: QuickFit) -> str:
    """What was learned, for an analyst to read."""
    correction, figures = fit.correction, fit.figures
    lowering, raising = correction.likeness.shifts if correction.likeness else (0, 0)
    lessons = {
        "which posts you rank higher": correction.bias[PRIORITY]
        or correction.weights[:, PRIORITY].any(),
        "to raise posts like those that you raised": raising,
        "to lower posts like those that you lowered": lowering,
        "which posts get which types": figures.get("types_uses_text"),
        "how common each type is": correction.thresholds and not figures.get("types_uses_text"),
        "your categories": correction.categories,
    }
    if not (learned := [lesson for lesson, is_learned in lessons.items() if is_learned]):
        return "your labels no longer bear out what it had learned from them"
    return "it learned " + " and ".join(filter(None, [", ".join(learned[:-1]), learned[-1]]))
