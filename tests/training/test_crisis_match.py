"""Algorithm 1 against small cases worked out by hand."""

import random
from math import log

import pytest
import torch

from crisis_triage.training.crisis_match.algorithm import Batch, OneClass, crisis_match_loss
from crisis_triage.training.crisis_match.augment import augment, wordnet_synonyms
from crisis_triage.training.crisis_match.classifier import Mix
from crisis_triage.training.crisis_match.method import Method
from crisis_triage.training.crisis_match.readers import TokenReader
from crisis_triage.training.nn.network import fastest_dtype, pad
from crisis_triage.training.nn.pretrained import Pretrained


def says(first):
    """A row to which `model` gives this probability of the first of two classes."""
    return torch.tensor([first, 1 - first]).log()


def model(rows, mix):
    logits = torch.stack(list(rows))
    return mix(logits) if mix else logits


def loss(labelled, unlabelled, mix=None, **settings):
    """The labelled rows are all of the first class. `unlabelled` lists each post's views."""
    batch = Batch(
        labelled=[says(p) for p in labelled],
        targets=torch.tensor([[1.0, 0.0]] * len(labelled)),
        unlabelled=list(zip(*([says(p) for p in views] for views in unlabelled), strict=True)),
        unlabelled_posts=torch.arange(len(unlabelled)),
    )
    return crisis_match_loss(model, model, OneClass(Method(**settings)), batch, 10, lambda _: mix)


def test_a_post_is_accepted_on_the_mean_of_its_views():
    result = loss([0.5, 0.25], [(0.9, 0.7), (0.9, 0.5), (0.1, 0.3)])  # means: 0.8, 0.7, 0.2
    labelled = (log(2) + log(4)) / 2
    unlabelled = 2 * (0.1**2 + 0.3**2 + 0.1**2 + 0.3**2) / 4
    assert result.accepted == 2
    assert (result.labelled.item(), result.unlabelled.item()) == pytest.approx(
        (labelled, unlabelled)
    )
    assert result.total.item() == pytest.approx(labelled + 10 * unlabelled)


def test_with_nothing_accepted_only_the_labels_count():
    assert loss([0.5], [(0.6, 0.6)]).total.item() == pytest.approx(log(2))


def test_sharpening_squares_the_guess_at_temperature_one_half():
    result = loss([0.5], [(0.6,)], temperature=0.5, threshold=0)
    assert result.unlabelled.item() == pytest.approx(2 * (0.36 / 0.52 - 0.6) ** 2, abs=1e-6)


def test_mixing_blends_labelled_and_unlabelled_rows_and_their_targets_alike():
    result = loss([0.5], [(1 / 17,)], Mix(0, 0.75, torch.tensor([1, 0])))
    # Odds of 1 and 1/16 blend to 1/2 and 1/8; the targets blend to 3/4 and 1/4.
    assert result.labelled.item() == pytest.approx(-0.75 * log(1 / 3) - 0.25 * log(2 / 3))
    assert result.unlabelled.item() == pytest.approx(2 * (1 / 4 - 1 / 9) ** 2)


@pytest.mark.parametrize("layer", range(4))
def test_mixing_with_weight_one_is_the_plain_forward_pass(tiny_files, layer):
    reader = TokenReader(Pretrained.load(str(tiny_files / "encoder")), 32, {})
    classifier = reader.classifier(0)
    rows = reader.plain(["trapped on the roof now", "rain", "pizza and coffee"])
    partners = torch.tensor([1, 2, 0])
    assert torch.equal(classifier(rows, Mix(layer, 1.0, partners)), classifier(rows))
    assert not torch.allclose(
        classifier(rows, Mix(layer, 0.6, partners)), classifier(rows), atol=1e-3
    )


@pytest.mark.parametrize("layer", range(4))
def test_skipping_padding_changes_no_result(tiny_files, layer):
    reader = TokenReader(Pretrained.load(str(tiny_files / "encoder")), 32, {})
    classifier, generator = reader.classifier(0), random.Random(0)
    words = ["trapped", "on", "the", "roof", "now", "rain", "pizza", "and", "coffee"]
    rows = reader.plain([" ".join(generator.choices(words, k=1 + i * 7 % 25)) for i in range(30)])
    mix = Mix(layer, 0.6, torch.tensor(generator.sample(range(30), 30)))

    tokens, mask = pad(rows)
    hidden, top = classifier.trunk(tokens, mask), classifier.top
    for index, run_layer in enumerate(top.layers):
        hidden = run_layer(mix(hidden) if index == layer else hidden, mask)
    pooled = top.pool(hidden, mask)
    expected = top.logits(mix(pooled) if layer == len(top.layers) else pooled)
    tolerance = 1e-5 if fastest_dtype(torch.device("cpu")) == torch.float32 else 3e-2
    assert torch.allclose(classifier(rows, mix), expected, atol=tolerance)


def test_views_use_real_wordnet_synonyms_for_english_only():
    synonyms, generator = wordnet_synonyms(), random.Random(0)
    assert "deluge" in synonyms["flood"]
    english, spanish = (
        "the flood has reached our street this morning",
        "el agua ya cubre el hospital del pueblo",
    )
    assert "hospital" in synonyms
    views = {
        text: [augment(text, synonyms, generator) for _ in range(40)] for text in (english, spanish)
    }
    swaps = [view for view in views[english] if sorted(view.split()) == sorted(english.split())]
    assert 0 < len(swaps) < 40
    assert english not in views[english]
    assert all(sorted(view.split()) == sorted(spanish.split()) for view in views[spanish])
