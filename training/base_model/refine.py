"""Training on from a finished bundle. It is its own teacher, so what it knew is kept."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from msgspec import structs
from torch import Tensor

from ...models.bundle.base import Bundle, Manifest
from ...models.decision.rule import Calibration
from ...models.decision.targets import PRIORITY
from ...models.scorer import Scorer
from ...schemas.ontology import NEEDS, TYPES
from ...support.errors import TriageError
from ..calibrate import calibrate_for_serving, sample_of_train
from ..data.corpus import LEARNED, Corpus, Part, Parts
from ..data.relevance import doubted_rows
from ..nn.loss import ALL_OUTPUTS
from ..nn.network import Network, best_device
from ..recipes.fields import Refinement, ServedRecipe
from ..workspace import Step
from .build import export
from .fine_tune import StartingPoint
from .student import Student, with_own_labels


@dataclass(frozen=True)
class Parent:
    """A finished bundle, as the teacher of a new one."""

    bundle: Bundle
    corpus: Corpus
    start: StartingPoint  # its network, on the best device
    sampled: Tensor  # its logits for `sample_of_train`
    step: Step

    @classmethod
    def open(cls, folder: str | None, parts: Parts, work: Path) -> "Parent":
        scorer = Scorer.from_folder(Path(folder) if folder else None)
        bundle = scorer.bundle
        if scorer.update or len(bundle.manifest.calibration.need_thresholds) != len(NEEDS):
            raise TriageError(
                f"{scorer.default.id} can't be trained further: "
                "it takes a base model that has learned needs"
            )
        corpus = Corpus.from_parts(parts)
        corpus = replace(corpus, known=corpus.known & ~doubted_rows(corpus)[:, None])
        start = StartingPoint.from_bundle(bundle, corpus)
        start.network.to(best_device())
        step = Step(work).then(bundle.checksum, corpus.fingerprint())
        sampled = step.then("sample").once(lambda: start.logits(sample_of_train(corpus)))
        return cls(bundle, corpus, start, sampled, step)

    def export(self, network: Network, recipe: ServedRecipe, folder: Path) -> Manifest:
        corpus, before, start = self.corpus, self.bundle.manifest, self.start.with_network(network)
        unseen = corpus.rows(Part.DEV, Part.REQUESTS_DEV, Part.WRITTEN_DEV)
        outputs = np.zeros((len(corpus.posts), ALL_OUTPUTS))
        outputs[unseen] = start.logits(unseen).sigmoid().numpy()
        earlier = self._carried_over(start)
        calibration = calibrate_for_serving(corpus, outputs, recipe.budgets, earlier)
        recipe = structs.replace(recipe, window_tokens=before.window_tokens)
        manifest = export(start, network.cpu(), corpus, calibration, recipe, folder)
        return structs.replace(manifest, parent=self.bundle.id)

    def _carried_over(self, start: StartingPoint) -> Calibration:
        """With no folds of train, dev is too small to place the types' thresholds or the Medium
        cut. They move so that as many training posts pass each of them as before."""
        before = self.sampled.sigmoid().numpy()
        now = start.logits(sample_of_train(self.corpus)).sigmoid().numpy()

        def moved(column: int, threshold: float) -> float:
            was, then = (np.r_[0, np.sort(own[:, column]), 1] for own in (before, now))
            return round(float(np.interp(threshold, was, then)), 4)

        old = self.bundle.manifest.calibration
        thresholds = {name: moved(n, old.thresholds[name]) for n, name in enumerate(TYPES)}
        medium, high, critical = (moved(PRIORITY, cut) for cut in old.level_cuts)
        return Calibration(thresholds, (medium, high, critical), old.need_thresholds)


def build_refined(recipe: Refinement, parts: Parts, folder: Path, work: Path) -> Manifest:
    parent = Parent.open(recipe.start, parts, work)
    start, corpus, network = parent.start, parent.corpus, parent.start.network

    def read(tokens: Tensor, mask: Tensor) -> Tensor:
        embedding = network(tokens, mask)
        return torch.cat([network.top.all_logits(embedding), embedding], dim=1)

    outputs = parent.step.once(lambda: start.outputs(read, corpus.rows(*LEARNED)).cpu())
    answers = with_own_labels(outputs[:, :ALL_OUTPUTS], corpus, recipe.teaching)
    original = [weights.detach().clone() for weights in network.parameters()]
    plan = recipe.teaching, recipe.schedule, recipe.seed
    Student(start, corpus, *plan).train(answers, outputs[:, ALL_OUTPUTS:], parent.step.then(plan))
    for weights, earlier in zip(network.parameters(), original, strict=True):
        weights.data.lerp_(earlier, recipe.keep)
    return parent.export(network, recipe, folder)
