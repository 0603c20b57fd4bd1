"""Distilling a screen for a finished bundle."""

import numpy as np
import pytest
import tiny
import torch
from msgspec.structs import replace

from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.base import Bundle
from crisis_triage.models.decision.rule import UNCALIBRATED
from crisis_triage.models.onnx.exits import Estimates, estimate
from crisis_triage.models.onnx.runtime import open_session
from crisis_triage.models.readings import Readings
from crisis_triage.support.errors import TriageError
from crisis_triage.training.data.corpus import Part
from crisis_triage.training.export.graph import write_exit
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.recipes.fields import ExitPlan, Schedule
from crisis_triage.training.recipes.files import load_recipe, to_recipe
from crisis_triage.training.screen.build import place_exit
from crisis_triage.training.screen.network import ExitNetwork

PARTS = {
    part: [post for row in tiny.labelled_posts(events, seed=part) for post in read_label(row)]
    for part, events in ((Part.TRAIN, "a"), (Part.DEV, "e"))
}


@pytest.fixture
def recipe(screened_bundle, tiny_files):
    return replace(load_recipe(str(tiny_files / "screen/recipe.toml")), start=str(screened_bundle))


def test_onnx_matches_the_network_and_no_row_depends_on_another(tmp_path):
    vectors = 3 + torch.randn(9, 7, 32, generator=torch.manual_seed(0))
    network = ExitNetwork(vectors.flatten(0, 1), 16, 32 + 34)
    write_exit(network, 32, tmp_path / "exit.onnx")
    session = open_session(tmp_path / "exit.onnx")

    def outputs(rows):
        found = estimate(session, rows.numpy())
        return np.column_stack([*vars(found.readings).values(), np.log(found.spreads)])

    assert np.abs(outputs(vectors) - network(vectors).detach().numpy()).max() < 1e-4
    assert np.array_equal(outputs(vectors), np.vstack([*map(outputs, vectors.split(1))]))


PLAN = ExitPlan(depth=0, alerts_lost=0.01, least_margin=0, schedule=Schedule(epochs=1, rate=1))


def placed(plan, estimated, priority, rarity):
    logits = np.tile(estimated[:, None], 26)
    found = Estimates(Readings(logits, logits, logits), np.full(len(logits), 0.25))
    return place_exit(plan, found, rarity, priority, UNCALIBRATED)


def test_spreads_widen_with_rarity_and_the_margin_spends_its_budgets():
    random = np.random.default_rng(0)
    rarity, estimated = random.random(100_000), random.uniform(-2, 0.5, 100_000)
    spreads = 0.25 * (1 + 2 * rarity)
    priority = estimated + random.normal(0, spreads)

    def lost(plan, above):
        return (estimated + placed(plan, estimated, priority, rarity).margin * spreads < 0)[
            priority > above
        ].mean()

    assert placed(PLAN, estimated, priority, rarity).widening == pytest.approx((1, 2), abs=0.1)
    assert lost(PLAN, 0) == pytest.approx(0.01, abs=0.003)
    loose = replace(PLAN, alerts_lost=0.5, critical_lost=0.01)
    assert lost(loose, 0) > 0.02 > lost(loose, np.log(3)) > 0.005
    assert lost(replace(PLAN, least_margin=5), 0) == 0


def test_a_screen_copies_no_weights_and_keeps_the_models_recipe(screened_bundle, converged_bundle):
    before, after = (Bundle.open(f).manifest for f in (converged_bundle, screened_bundle))
    assert before.files.items() < after.files.items()
    assert (after.calibration, after.recipe["encoder"]) == (
        before.calibration,
        before.recipe["encoder"],
    )
    stages = sum(path.stat().st_size for path in screened_bundle.glob("stage-*"))
    assert stages < (screened_bundle / "trunk.onnx").stat().st_size


def test_a_new_screen_replaces_the_old_and_a_second_run_resumes(recipe, tmp_path, monkeypatch):
    recipe = replace(recipe, exits=recipe.exits[:1])
    first = train_bundle(recipe, PARTS, tmp_path / "first", tmp_path / "work")
    assert not [*first.folder.glob("*-1*")]
    assert first.manifest.metrics["dev"]["high_recall"] > 0.9
    monkeypatch.setattr("crisis_triage.training.screen.teacher.batches", None)
    again = train_bundle(recipe, PARTS, tmp_path / "again", tmp_path / "work")
    assert again.checksum == first.checksum


def test_an_exit_above_the_trunk_is_refused(recipe, tmp_path):
    recipe = replace(recipe, exits=[recipe.exits[0], replace(recipe.exits[1], depth=2)])
    with pytest.raises(TriageError, match="depths 0 to 1 only"):
        train_bundle(recipe, PARTS, tmp_path / "out", tmp_path / "work")


@pytest.mark.parametrize("depths", [[], [2], [0, 4, 2], [0, 0]])
def test_exits_must_begin_at_the_words_and_rise(depths):
    exits = [{"depth": depth, "schedule": {"epochs": 1, "rate": 1}} for depth in depths]
    with pytest.raises(TriageError, match="begin at 0 and rise"):
        to_recipe({"method": "screen", "name": "a", "exits": exits}, "a recipe")
