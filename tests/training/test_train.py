from copy import deepcopy

import numpy as np
import pytest
import tiny
import torch
from msgspec.structs import replace

from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.base import Bundle
from crisis_triage.schemas.ontology import TYPES
from crisis_triage.support.errors import TriageError
from crisis_triage.training.augment.word_swap import WordSwapper
from crisis_triage.training.base_model.cross_fit import cross_fit
from crisis_triage.training.base_model.distil import student_targets, train_student
from crisis_triage.training.base_model.features import teacher_features
from crisis_triage.training.base_model.fine_tune import StartingPoint
from crisis_triage.training.calibrate import Judged, calibrate_for_serving
from crisis_triage.training.data.corpus import Corpus, Part
from crisis_triage.training.data.research import read_crisislex
from crisis_triage.training.nn import fit
from crisis_triage.training.nn.loss import LabelLoss
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.recipes.fields import Budgets, Distillation, Probe, Schedule
from crisis_triage.training.recipes.files import RECIPES, Changes, load_recipe
from crisis_triage.training.workspace import Step


def labelled(rows):
    return [post for row in rows for post in read_label(row)]


PARTS = {
    Part.TRAIN: labelled(tiny.labelled_posts("abcd", each=40)),
    Part.DEV: labelled(tiny.labelled_posts("e", seed=1)),
}


@pytest.fixture
def recipe(tiny_files):
    return load_recipe(str(tiny_files / "recipe.toml"))


def test_the_trained_bundle_has_learned_the_task(tiny_bundle):
    dev = Bundle.open(tiny_bundle).manifest.metrics["dev"]
    assert dev["it_acc"] > 0.99
    assert dev["high_recall"] > 0.9
    assert dev["alert_precision"] > 0.8  # 0.4 by chance


def test_an_interrupted_run_resumes_to_the_same_bundle(recipe, tmp_path, monkeypatch):
    steps = []
    forward = LabelLoss.forward

    def counted(*arguments):
        steps.append(None)
        if len(steps) == interrupt_at:
            raise KeyboardInterrupt
        return forward(*arguments)

    monkeypatch.setattr(LabelLoss, "forward", counted)
    monkeypatch.setattr(fit, "CHECKPOINT_SECONDS", 0)
    interrupt_at = None
    whole, total = (
        train_bundle(recipe, PARTS, tmp_path / "whole", tmp_path / "whole.work"),
        len(steps),
    )

    interrupt_at = total + 25
    with pytest.raises(KeyboardInterrupt):
        train_bundle(recipe, PARTS, tmp_path / "resumed", tmp_path / "resumed.work")
    assert not (tmp_path / "resumed").exists()
    assert (
        train_bundle(recipe, PARTS, tmp_path / "resumed", tmp_path / "resumed.work").checksum
        == whole.checksum
    )
    assert len(steps) == 2 * total + 1


@pytest.mark.parametrize("budget", [0.02, 0.2])
def test_the_threshold_of_irrelevant_spends_its_budget_of_urgent_posts(budget):
    corpus = Corpus.from_parts(PARTS | {Part.TRAIN: labelled(tiny.labelled_posts("abcd"))})
    outputs = np.random.default_rng(0).uniform(0.3, 0.95, (len(corpus.posts), 34))
    calibration = calibrate_for_serving(corpus, outputs, Budgets(urgent_zeroed=budget))
    urgent = [post.priority.rank > 1 for post in corpus.posts]
    claimed = outputs[urgent, TYPES.index("Irrelevant")] >= calibration.thresholds["Irrelevant"]
    assert claimed.mean() == pytest.approx(budget, abs=0.011)


def test_a_price_on_types_takes_them_from_the_doubtful_posts():
    scores = np.linspace(0.01, 0.6, 1000)
    judged = Judged(scores, scores, np.ones(1000))
    assert judged.best_threshold(price=0.5) > 1.2 * judged.best_threshold()


def test_a_bundle_is_never_overwritten(recipe, tiny_bundle, tmp_path):
    with pytest.raises(TriageError, match="already exists"):
        train_bundle(recipe, PARTS, tiny_bundle, tmp_path)


def test_train_and_dev_must_not_share_an_event(recipe, tmp_path):
    with pytest.raises(TriageError, match="share the event 'a'"):
        train_bundle(
            recipe,
            PARTS | {Part.DEV: PARTS[Part.TRAIN][:5]},
            tmp_path / "out",
            tmp_path / "out.work",
        )


def test_held_out_predictions_come_from_models_that_never_saw_the_event(tmp_path):
    corpus = Corpus.from_parts(PARTS)

    def saw_the_event(seen, unseen, _):
        return torch.from_numpy(np.isin(corpus.event[unseen], corpus.event[seen]))

    predictions = cross_fit(saw_the_event, corpus, 2, Step(tmp_path))
    assert not predictions.held_out.any()
    assert predictions.fitted.tolist() == (corpus.part == Part.TRAIN).tolist()


def test_unknown_labels_give_no_gradient():
    first = PARTS[Part.TRAIN][0]
    train = [
        replace(first, edition="2018"),
        replace(first, types=None),
        replace(first, priority=None),
    ]
    corpus, rows = Corpus.from_parts(PARTS | {Part.TRAIN: train}), np.arange(3)
    logits = torch.zeros(3, 34, requires_grad=True)
    LabelLoss(corpus, rows)(logits, rows).backward()
    silent = [np.flatnonzero(row == 0).tolist() for row in logits.grad[:, :26].numpy()]
    assert silent == [[TYPES.index("Location")], list(range(25)), [25]]


def test_a_rare_types_threshold_falls_between_its_classes():
    scores, targets = np.r_[[0.01] * 990, [0.08] * 10], np.r_[[0] * 990, [1] * 10]
    assert 0.01 < Judged(scores, targets, np.ones(1000)).best_threshold() <= 0.08


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_packaged_recipes_load_by_name(path):
    changes = Changes(values={"start": "runs/whole"} if path.stem == "prune" else {})
    assert load_recipe(path.stem, changes) == load_recipe(str(path), changes)


def test_a_misspelt_recipe_key_is_named(tmp_path):
    (tmp_path / "r.toml").write_text(tiny.recipe_text("x").replace("dropout", "drop_out"))
    with pytest.raises(TriageError, match="unknown field `drop_out`"):
        load_recipe(str(tmp_path / "r.toml"))


def test_a_distilled_student_is_smaller_and_learns_the_task(recipe, tiny_files, tmp_path):
    probe = Probe(width=32, schedule=Schedule(epochs=30, rate=1e-2, head_rate=1e-2))
    distil = Distillation(
        english_encoders=[recipe.encoder.pretrained],
        probes=[probe],
        word_swap_rate=0.1,
    )
    longer = replace(recipe.encoder.schedule, epochs=24)  # varied posts take longer to learn
    smaller = replace(recipe.encoder, layers=[0, 2], schedule=longer)
    student = replace(recipe, encoder=smaller, distil=distil)
    (tmp_path / "event-tweets_labeled.csv").write_text(
        "Tweet ID, Tweet Text, Information Source, Information Type, Informativeness\n"
        '"1","pizza, football",Not labeled,Not labeled,Not related\n'
        '"2","rain forecast today",Media,Caution and advice,Related and informative\n'
    )
    parts = {
        Part.TRAIN: labelled(tiny.labelled_posts("abcd")),
        Part.DEV: PARTS[Part.DEV],
        Part.EXTRA: read_crisislex(tmp_path),
    }
    bundle = train_bundle(student, parts, tmp_path / "out", tmp_path / "work")

    assert bundle.manifest.metrics["dev"]["it_acc"] > 0.98
    assert bundle.manifest.metrics["dev"]["high_recall"] > 0.9
    assert (
        bundle.path("trunk.onnx").stat().st_size
        < (tiny_files / "encoder/model.safetensors").stat().st_size / 3
    )


def test_a_students_frozen_layers_stay_as_pretrained(recipe, tmp_path):
    corpus, step = Corpus.from_parts(PARTS), Step(tmp_path)
    distil = Distillation(probes=[Probe(schedule=Schedule(epochs=1, rate=1e-2))], frozen_layers=1)
    start = StartingPoint.from_encoder(recipe.encoder, recipe.window_tokens, corpus)
    before = deepcopy(start.network.trunk.state_dict())
    features = teacher_features(recipe.encoder.pretrained, [], corpus.texts, 32, step)
    targets = student_targets(features, recipe, distil, corpus, step)
    train_student(start, targets, recipe, distil, corpus, step)
    after = start.network.trunk.state_dict()
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert not any(name.startswith(("positions", "norm.", "layers.0.")) for name in changed)


def test_word_swaps_use_only_close_neighbours_and_keep_the_markers(tmp_path):
    words = torch.eye(40)
    words[5] = words[4]  # a translation
    tokens = torch.tensor([[1, 4, 9, 2]] * 200)
    swapped = WordSwapper(words, tokens.flatten(), [1, 2], Step(tmp_path)).swap(tokens, rate=0.9)
    assert {tuple(row) for row in swapped.tolist()} == {(1, 4, 9, 2), (1, 5, 9, 2)}
