"""One event's update from posts in hand, saved as a bundle that stands alone."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path

from ...adaptation.evidence import Evidence
from ...adaptation.proposer import Proposal, UpdateProposer
from ...models.bundle.update import BASE_COPY, Update
from ...models.scorer import Scorer
from ...schemas.deleted import DeletedKeys
from ...schemas.learning import Decision, UpdateKind
from ...schemas.records import Deletion, LabelledPost, Post
from ...schemas.settings import Settings


def evidence_from(labels: Iterable[LabelledPost], stream: Iterable[object], size: int) -> Evidence:
    """From the end of a stream of posts and deletions. A deleted post's label goes with it."""
    latest, deleted = deque(stream, maxlen=10 * size), DeletedKeys()
    deleted.add(item.key for item in latest if isinstance(item, Deletion))
    texts = [post.text for post in latest if isinstance(post, Post) and post.key not in deleted]
    return Evidence.from_files([row for row in labels if row.key not in deleted], texts, size)


def write_update(
    scorer: Scorer,
    event: str,
    evidence: Evidence,
    folder: Path,
    settings: Settings,
    on_decision: Callable[[Decision], None],
) -> bool:
    """Returns whether anything was learned. If not, the bundle scores as `scorer` does."""
    proposer = UpdateProposer(scorer, settings.min_labels)

    def reported(kind: UpdateKind, proposal: Proposal) -> Update | None:
        on_decision(proposal.decision(kind, len(evidence.texts), datetime.now(UTC)))
        return proposal.update

    update = scorer.update
    if evidence.texts or not evidence.sample:
        update = reported("quick", proposer.quick(evidence, update)) or update
    if evidence.sample or not evidence.texts:
        update = reported("crisismatch", proposer.crisis_match(evidence, update)) or update
    (update or Update.unchanged(scorer.width)).write(folder, event, scorer.bundle.checksum)
    # Even the shipped base is copied, since the next release may ship another.
    shutil.copytree(scorer.bundle.folder, folder / BASE_COPY)
    return update is not scorer.update
