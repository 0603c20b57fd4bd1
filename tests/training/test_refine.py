from itertools import permutations

import numpy as np
import pytest
import tiny
import torch
from harness import ROOT

from crisis_triage.models.scorer import Scorer
from crisis_triage.support.errors import TriageError
from crisis_triage.training.data.corpus import Part, TrainingPost
from crisis_triage.training.export.bundle import write_model
from crisis_triage.training.export.read import read_network
from crisis_triage.training.nn.network import pad
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.recipes.fields import Refinement, Schedule, Teaching

PARTS = tiny.parts()


def refinement(start):
    return Refinement(
        name="refined",
        start=str(start),
        supplement=False,
        schedule=Schedule(epochs=24, rate=3e-3),
        teaching=Teaching(dressing_rate=0, embedding_weight=0.1),
    )


def test_a_bundle_is_read_back_as_it_is_served(tiny_bundle, tmp_path):
    scorer, text = Scorer.from_folder(tiny_bundle), PARTS[Part.DEV][0].text
    network, words = read_network(scorer.bundle)
    embedding = network(*pad([torch.tensor(scorer.model.windows.first(text))]))
    logits = network.top.logits(embedding).detach().numpy()
    assert np.abs(logits - scorer.model.read([text]).logits).max() < 0.15

    write_model(tmp_path / "again", network, words, tiny_bundle / "tokenizer.json")
    assert (tmp_path / "again/words.bin").read_bytes() == (tiny_bundle / "words.bin").read_bytes()


def test_refining_teaches_new_posts_and_keeps_the_old_task(converged_bundle, tmp_path):
    new = [" ".join(words) for words in permutations(tiny.FILLER[-7:], 3)]
    requests = [TrainingPost(id=text, text=text, relevant=True, urgent=True) for text in new[10:]]
    parts = PARTS | {Part.REQUESTS: requests}
    bundle = train_bundle(refinement(converged_bundle), parts, tmp_path / "out", tmp_path / "work")

    before, after = Scorer.from_folder(converged_bundle), Scorer.from_folder(bundle.folder)
    assert (before.decide(new[:10]).priority > 0.5).mean() < 0.5
    assert (after.decide(new[:10]).priority > 0.5).all()
    assert bundle.manifest.metrics["dev"]["it_acc"] > 0.98
    assert bundle.manifest.metrics["dev"]["high_recall"] > 0.9
    assert bundle.manifest.parent == before.bundle.id


def test_a_model_with_no_needs_is_refused(tmp_path):
    earlier = refinement(ROOT / "tests/upgrade/release-0.1.0/base")
    with pytest.raises(TriageError, match="takes a base model that has learned needs"):
        train_bundle(earlier, PARTS, tmp_path / "out", tmp_path / "work")
