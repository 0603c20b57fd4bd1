"""`train`, from start to end: fit, calibrate, export, measure."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace
from torch import Tensor

from ..evaluation.report import all_metrics
from ..evaluation.table import Table
from ..models.bundle import Bundle, new_folder, write_manifest
from ..models.decision import Decisions, decide
from ..models.scorer import Scorer
from ..schemas.records import LabelledPost
from .calibrate import calibrate
from .corpus import Corpus, Part, Rows, read_supplement
from .cross_fit import cross_fit
from .distil import on_students_scale, prepare_lesson, train_student
from .export import describe, write_model
from .fine_tune import FineTuner, Start
from .network import Network
from .recipe import Distillation, Recipe
from .workspace import Step


@dataclass(frozen=True)
class _Trained:
    start: Start
    network: Network
    held_out: Tensor  # logits for each post, by a model that never saw its event


def train_bundle(
    recipe: Recipe, parts: dict[Part, list[LabelledPost]], out: Path, work: Path
) -> Bundle:
    """Checkpoints stay in `work`, for other runs to share."""
    with new_folder(out) as staging:
        corpus = Corpus.from_parts(parts | (read_supplement() if recipe.supplement else {}))
        step = Step(work).then(corpus.fingerprint(), recipe.seed, recipe.window_tokens)
        if recipe.distil:
            trained = _distil(recipe, recipe.distil, corpus, step)
        else:
            trained = _fine_tune(recipe, corpus, step)
        _export(recipe, corpus, trained, staging)
    return Bundle.open(out)


def _fine_tune(recipe: Recipe, corpus: Corpus, step: Step) -> _Trained:
    tuner, step = FineTuner(recipe.encoder, recipe, corpus), step.then(recipe.encoder)
    predictions = cross_fit(tuner, corpus, recipe.folds, step)
    network = tuner.network(corpus.rows(Part.TRAIN, Part.WRITTEN), step)
    return _Trained(tuner.start, network, predictions.held_out)


def _distil(recipe: Recipe, distil: Distillation, corpus: Corpus, step: Step) -> _Trained:
    lesson = prepare_lesson(recipe, distil, corpus, step)
    start = Start(recipe.encoder, recipe.window_tokens, corpus)
    network = train_student(start, lesson, recipe, distil, corpus, step)
    return _Trained(start, network, on_students_scale(lesson.teacher, network, start, corpus))


def _export(recipe: Recipe, corpus: Corpus, trained: _Trained, folder: Path) -> None:
    held_out = trained.held_out.sigmoid().numpy()
    calibration = calibrate(corpus, held_out)
    write_model(folder, trained.network, trained.start.words, trained.start.tokenizer, recipe.int8)
    manifest = describe(folder, trained.network, recipe, calibration)
    write_manifest(folder, manifest)

    labelled = corpus.rows(Part.TRAIN, Part.DEV)
    metrics = {
        "cross_validated": _metrics(corpus, labelled, decide(held_out[labelled], calibration))
    }
    scorer = Scorer.from_folder(folder)
    for name, part in (("dev", Part.DEV), ("supplement_held_out", Part.WRITTEN_DEV)):
        if len(rows := corpus.rows(part)):
            decisions = scorer.decide([corpus.posts[row].text for row in rows])
            metrics[name] = _metrics(corpus, rows, decisions)
    write_manifest(folder, replace(manifest, metrics=metrics, recipe=msgspec.to_builtins(recipe)))


def _metrics(corpus: Corpus, rows: Rows, decisions: Decisions) -> dict[str, float]:
    table = Table.from_gold([corpus.posts[row] for row in rows])
    table = table.with_predictions(decisions.types, decisions.priority)
    fully_labelled = np.flatnonzero(corpus.known[rows][:, [0, -1]].all(axis=1))
    metrics = all_metrics(table.take(fully_labelled)) if len(fully_labelled) else {}
    return {key: round(value, 4) for key, value in metrics.items()}
