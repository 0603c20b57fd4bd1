import numpy as np
import pytest
import tiny
import torch
import wordfreq

from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.base import Shape
from crisis_triage.models.scorer import Scorer
from crisis_triage.support.errors import TriageError
from crisis_triage.training.augment.glossary import Glossary
from crisis_triage.training.data.corpus import Part
from crisis_triage.training.export.read import read_network
from crisis_triage.training.nn.network import Layer, Network, Top, Trunk, pad
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.prune.cut import cut
from crisis_triage.training.prune.distance import Reading
from crisis_triage.training.prune.ranking import choose_units, rank_units
from crisis_triage.training.recipes.files import Changes, load_recipe

PARTS = tiny.parts()
TEXTS = [row["text"] for row in tiny.labelled_posts("n", 100, seed=5)]


@pytest.fixture(autouse=True)
def one_language(monkeypatch):
    spanish = {"es": wordfreq.available_languages("small")["es"]}
    monkeypatch.setattr(wordfreq, "available_languages", lambda _: spanish)


def weights(network):
    return sum(w.numel() for layer in network.layers for w in layer.parameters() if w.ndim == 2)


def test_a_pruned_bundle_scores_as_the_whole_one_and_takes_a_screen(converged_bundle, tmp_path):
    values = {
        "start": str(converged_bundle),
        "supplement": "false",
        "keep": "0.6",
        "sample": "300",
        "schedule": "{ epochs = 4, batch_size = 64, rate = 2e-3, muon = true }",
        "course": "{ variants = 2, translations = 0.1, common_words = 0.1, words_a_language = 50 }",
    }
    recipe = load_recipe("prune", Changes(values=values))
    bundle = train_bundle(recipe, PARTS, tmp_path / "out", tmp_path / "work")
    whole, pruned = Scorer.from_folder(converged_bundle), Scorer.from_folder(bundle.folder)
    assert bundle.manifest.parent == whole.bundle.id
    assert bundle.manifest.files["words.bin"] == whole.bundle.manifest.files["words.bin"]
    before, after = whole.decide(TEXTS), pruned.decide(TEXTS)
    assert (before.types == after.types).all(axis=1).mean() > 0.9
    assert ((before.priority > 0.5) == (after.priority > 0.5)).mean() > 0.9

    network, _ = read_network(bundle)
    assert weights(network) <= 0.6 * weights(read_network(whole.bundle)[0])
    embedding = network(*pad([torch.tensor(pruned.model.windows.first(TEXTS[0]))]))
    logits = network.top.logits(embedding).detach().numpy()
    assert np.abs(logits - pruned.model.read(TEXTS[:1]).logits).max() < 0.15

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


def test_the_shipped_model_is_not_pruned_again_by_a_slip():
    with pytest.raises(TriageError, match="start"):
        load_recipe("prune", Changes())


@torch.no_grad()
def with_spare_units():
    """Half of the lower layer's neurons repeat the others. A head of the top says nothing."""
    torch.manual_seed(0)
    shape = Shape(16, 64, 2, 1e-12)
    lower, upper = Layer(shape), Layer(shape)
    for values in lower.expand.parameters():
        values[32:] = values[:32]
    upper.attention_out.weight[:, :8] = 0
    trunk = Trunk(torch.randn(50, 16), torch.randn(8, 16), torch.nn.LayerNorm(16), [lower], 0.0)
    return Network(trunk, Top(shape, [upper])).eval()


def test_units_that_repeat_others_or_say_nothing_go_first_and_are_not_missed():
    whole, (*sample, unseen) = with_spare_units(), torch.randint(50, (5, 40, 8))
    rankings = rank_units(whole, sample, lambda tokens: Reading(whole, tokens).logits)
    kept = choose_units(whole, rankings, share=0.76)
    assert [len(units) for units in kept] == [2, 32, 1, 64]
    assert (kept[1] % 32).unique().numel() == 32
    assert kept[2].tolist() == [1]
    found, wanted = Reading(cut(whole, kept, sample), unseen), Reading(whole, unseen)
    assert (found.hidden[-1] - wanted.hidden[-1]).abs().max() < 0.05


def test_only_words_with_a_close_translation_are_replaced():
    meanings = {"water": 0, "agua": 0, "house": 1, "casa": 1, "quay": 2}

    def embed(words):
        return torch.eye(4)[[meanings.get(word, 3) for word in words]]

    glossary = Glossary(["water house quay"] * 3, 1000, embed, seed=0)
    assert glossary.translate("Water in the house at 9 Quay") == "agua in the casa at 9 Quay"
