import numpy as np
import pytest
import tiny
import torch
import wordfreq
from msgspec.structs import replace

from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.scorer import Scorer
from crisis_triage.support.errors import TriageError
from crisis_triage.training.augment.glossary import Glossary
from crisis_triage.training.data.corpus import Part
from crisis_triage.training.export.read import read_network
from crisis_triage.training.nn.network import pad
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.recipes.files import Changes, load_recipe

PARTS = tiny.parts()
TEXTS = [row["text"] for row in tiny.labelled_posts("n", 100, seed=5)]


@pytest.fixture(autouse=True)
def one_language(monkeypatch):
    spanish = {"es": wordfreq.available_languages("small")["es"]}
    monkeypatch.setattr(wordfreq, "available_languages", lambda _: spanish)


@pytest.fixture
def recipe(converged_bundle, tiny_files):
    values = {
        "start": converged_bundle,
        "supplement": "false",
        "teachers": 1,
        "encoder.pretrained": tiny_files / "encoder",
        "encoder.schedule": "{ epochs = 15, batch_size = 32, rate = 3e-3 }",
        "teaching.frozen_layers": 0,
        "course": "{ variants = 8, words_a_language = 50, dressing_rate = 0, word_swap_rate = 0 }",
        "network": "{ layers = 2, width = 16, inner_width = 32, heads = 2 }",
        "network.schedule": "{ epochs = 3, batch_size = 32, rate = 1e-2 }",
    }
    return load_recipe("narrow", Changes(values={key: str(v) for key, v in values.items()}))


def test_a_narrow_bundle_scores_as_its_teacher_and_takes_a_screen(
    recipe, converged_bundle, tmp_path
):
    bundle = train_bundle(recipe, PARTS, tmp_path / "out", tmp_path / "work")
    wide, narrow = Scorer.from_folder(converged_bundle), Scorer.from_folder(bundle.folder)
    assert (wide.width, narrow.width) == (32, 16)
    assert bundle.manifest.parent == wide.bundle.id
    assert bundle.manifest.files["words.bin"] == wide.bundle.manifest.files["words.bin"]
    before, after = wide.decide(TEXTS), narrow.decide(TEXTS)
    assert (before.types == after.types).all(axis=1).mean() > 0.9
    assert ((before.priority > 0.5) == (after.priority > 0.5)).mean() > 0.9

    network, _ = read_network(bundle)
    embedding = network(*pad([torch.tensor(narrow.model.windows.first(TEXTS[0]))]))
    logits = network.top.logits(embedding).detach().numpy()
    assert np.abs(logits - narrow.model.read(TEXTS[:1]).logits).max() < 0.15

    exits = "[{depth=0, least_margin=4, schedule={epochs=3, rate=5e-3}}]"
    values = {"start": str(bundle.folder), "supplement": "false", "exits": exits}
    screen = load_recipe("screen", Changes(values=values))
    # An exit would learn a few posts by heart, and then end no other.
    dev = [post for row in tiny.labelled_posts("e", 500, seed=1) for post in read_label(row)]
    many = tiny.parts(each=2000) | {Part.DEV: dev}
    screened = train_bundle(screen, many, tmp_path / "screened", tmp_path / "work")
    found = Scorer.from_folder(screened.folder).decide(TEXTS)
    assert found.screened.mean() > 0.1
    assert np.array_equal(found.priority > 0.5, after.priority > 0.5)


def test_a_network_wider_than_its_teacher_is_refused(recipe, tmp_path):
    wider = replace(recipe, network=replace(recipe.network, width=64))
    with pytest.raises(TriageError, match=r"network\.width is more than"):
        train_bundle(wider, PARTS, tmp_path / "out", tmp_path / "work")


def test_only_words_with_a_close_translation_are_replaced():
    meanings = {"water": 0, "agua": 0, "house": 1, "casa": 1, "quay": 2}

    def embed(words):
        return torch.eye(4)[[meanings.get(word, 3) for word in words]]

    glossary = Glossary(["water house quay"] * 3, 1000, embed, seed=0)
    assert glossary.translate("Water in the house at 9 Quay") == "agua in the casa at 9 Quay"
