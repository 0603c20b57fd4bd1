"""What to label next: posts that are uncertain or rare, and unlike each other."""

import numpy as np

from ..models.bundle.update import Update
from ..models.decision.rule import Calibration
from ..models.decision.targets import OUTPUTS, PRIORITY, Array, logit, sigmoid
from ..models.scores import to_scores
from ..schemas.learning import Suggestion
from ..schemas.records import LabelledPost, Post
from ..schemas.topics import UNASSIGNED
from .evidence import digest
from .proposer import UpdateProposer

SUGGESTIONS, _CANDIDATES = 20, 500


def suggest(
    proposer: UpdateProposer, update: Update | None, sample: list[Post], labels: list[LabelledPost]
) -> list[Suggestion]:
    """As judged by the event's `update`, if it has one."""
    known = {digest(label.text) for label in labels}
    if not (posts := [post for post in sample[:_CANDIDATES] if digest(post.text) not in known]):
        return []
    texts = [post.text for post in (*posts, *labels[-_CANDIDATES:])]
    read, correction = proposer.read(texts, update and update.top), update and update.correction
    logits = read.readings.logits + (read.changes(correction).by_labels if correction else 0)
    unlabelled, labelled = np.split(read.readings.embeddings, [len(posts)])
    calibration = correction.calibration(read.calibration) if correction else read.calibration
    chances = sigmoid(logits[: len(posts)])
    rows = worth_labelling(unlabelled, chances, labelled, calibration, SUGGESTIONS)
    scores = to_scores(read.take(rows).decide(correction), [""] * len(rows))
    return [
        Suggestion(
            id=post.id,
            source=post.source,
            event=post.event or UNASSIGNED,
            text=post.text,
            predicted_types=score.types,
            predicted_level=score.level,
        )
        for post, score in zip((posts[row] for row in rows), scores, strict=True)
    ]


def worth_labelling(
    embeddings: Array, chances: Array, labelled: Array, calibration: Calibration, count: int
) -> list[int]:
    """Rows of the sample, best first. `labelled` holds the embeddings of posts already labelled."""
    cuts = np.r_[calibration.threshold_row(), calibration.level_cuts[1]]
    chances = chances[:, :OUTPUTS]
    closeness = np.exp(-np.abs(logit(chances) - logit(cuts)))
    rarity = 1 / np.sqrt(1 + (chances >= cuts).sum(axis=0))[:PRIORITY]
    about_types = closeness[:, :PRIORITY] @ rarity
    value = about_types / about_types.max() + closeness[:, PRIORITY] / 2 + 0.1

    centre = embeddings.mean(axis=0)
    points = _unit(embeddings - centre)
    distance = np.min(1 - points @ _unit(labelled - centre).T, axis=1, initial=1)
    chosen: list[int] = []
    while len(chosen) < count and distance.max() > 0.01:
        chosen.append(int(np.argmax(value * distance)))
        distance = np.minimum(distance, 1 - points @ points[chosen[-1]])
        distance[chosen[-1]] = 0
    return chosen


def _unit(vectors: Array) -> Array:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9)
