"""What labels and the stream teach through an event's words, on posts whose readings are given."""

import random
from dataclasses import replace
from types import SimpleNamespace
from zlib import crc32

import numpy as np
import pytest
import torch

from crisis_triage.adaptation.crisis_match import loss_gradient
from crisis_triage.adaptation.evidence import Evidence
from crisis_triage.adaptation.gate import guard_posts
from crisis_triage.adaptation.proposer import UpdateProposer
from crisis_triage.models.bundle.update import UpdateBundle
from crisis_triage.models.decision.correction import Correction
from crisis_triage.models.decision.rule import UNCALIBRATED
from crisis_triage.models.decision.targets import OUTPUTS, PRIORITY
from crisis_triage.models.decision.words import WordWeights, bags_of
from crisis_triage.models.readings import Readings
from crisis_triage.schemas.ontology import IRRELEVANT, LEVEL_BOUNDS, Level
from crisis_triage.schemas.records import LabelledPost
from crisis_triage.training.crisis_match.algorithm import Batch, OneClass, crisis_match_loss
from crisis_triage.training.crisis_match.classifier import Mix
from crisis_triage.training.crisis_match.method import Method

# Each kind's own words, and the mean and spread of the priority logit that the model gives it.
KINDS = {
    "plea": (40, 0.2, 1.2),  # in a language that the model hardly knows
    "chat": (40, -2.0, 1.2),
    "gauge": (8, 0.6, 0.2),
    "breach": (40, 0.8, 0.5),
    "zeroed": (12, -0.5, 0.3),
}


class Model:
    """Its embedding is noise, so only words can tell the kinds apart."""

    def prepare(self, text):
        return text

    def split(self, text, prepared):
        return [text]

    def read_windows(self, texts, tops):
        urgent = {post.text: post.urgent for post in guard_posts()}
        logits, embeddings = np.full((len(texts), OUTPUTS), -4.0), np.zeros((len(texts), 8))
        for row, text in enumerate(texts):
            noise, kind = np.random.default_rng(crc32(text.encode())), text.partition("-")[0]
            _, mean, spread = KINDS.get(kind, (0, 3 if urgent.get(text) else -4, 0))
            logits[row, PRIORITY], embeddings[row] = (
                noise.normal(mean, spread),
                noise.normal(size=8),
            )
            logits[row, IRRELEVANT] = 2 if kind == "zeroed" else -4
        return Readings(embeddings, logits, logits[:, :0])


@pytest.fixture(scope="module")
def proposer():
    bundle = SimpleNamespace(manifest=SimpleNamespace(calibration=UNCALIBRATED))
    return UpdateProposer(SimpleNamespace(bundle=bundle, model=Model(), width=8), 10)


def posts(kind, count, seed=0):
    pick = random.Random(f"{kind} {seed}").choices
    own, common = [f"{kind}-{n}" for n in range(KINDS[kind][0])], [f"w{n}" for n in range(200)]
    return [
        " ".join(pick(own, k=6) + pick(common, k=2 if len(own) < 20 else 6)) for _ in range(count)
    ]


def near_copies(text, count):
    return [f"{text} code{n}" for n in range(count)]


def labels(texts, priority):
    return [LabelledPost(id=text, text=text, priority=priority) for text in texts]


def priorities(proposer, update, texts):
    """Before and after."""
    return [proposer.read(texts).decide(own).priority for own in (None, update.correction)]


def levels(priority):
    return np.searchsorted(LEVEL_BOUNDS, priority)


STREAM = posts("plea", 200) + posts("chat", 400)
MIXED = [text for kind in KINDS for text in posts(kind, 250 if kind == "chat" else 50)]


def test_the_stream_alone_ranks_pleas_better_lowers_no_level_and_makes_nothing_critical(proposer):
    update = proposer.crisis_match(Evidence.from_labels([], STREAM), None).update
    before, after = priorities(proposer, update, posts("plea", 200, 1) + posts("chat", 200, 1))
    right_before, right_after = ((own[:200, None] > own[200:]).mean() for own in (before, after))
    assert right_after > right_before + 0.05
    assert (after[:200] > 0.5).mean() > (before[:200] > 0.5).mean() + 0.15
    assert (levels(after) >= levels(before)).all()
    assert np.array_equal(after > 0.75, before > 0.75)
    assert "nothing new" in proposer.crisis_match(Evidence.from_labels([], STREAM), update).reason


@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        (STREAM[:199], "takes 200"),
        ([f"w{n}" for n in range(300)], "too few alerts"),
        (STREAM[180:220] + near_copies(STREAM[0], 300), "near-copies"),
    ],
)
def test_a_stream_with_too_little_in_it_is_refused(proposer, sample, reason):
    proposal = proposer.crisis_match(Evidence.from_labels([], sample), None)
    assert (proposal.update, reason in proposal.reason) == (None, True)


def test_labels_that_contradict_the_stream_take_its_lesson_back(proposer):
    learned = proposer.crisis_match(Evidence.from_labels([], STREAM), None).update
    said = labels(posts("plea", 15, 2), Level.LOW) + labels(posts("chat", 15, 2), Level.HIGH)
    evidence = Evidence.from_labels(said, STREAM)
    assert "rank your labelled posts worse" in proposer.crisis_match(evidence, None).reason
    assert proposer.crisis_match(evidence, learned).update.correction.stream is None


def test_each_update_keeps_what_the_other_learned_and_a_bundle_holds_no_text(proposer, tmp_path):
    said = labels(posts("plea", 60, 2), Level.HIGH) + labels(posts("chat", 60, 2), Level.LOW)
    evidence = Evidence.from_labels(said, [*STREAM, "plea-1 call Amara"])
    first = proposer.crisis_match(evidence, None).update
    both = proposer.quick(evidence, first).update
    assert (both.correction.stream, first.learned) == (first.correction.stream, both.learned)
    assert both.correction.words.weights.any()

    both.write(tmp_path / "update", "e", "base")
    stored = UpdateBundle.open(tmp_path / "update").update
    assert np.array_equal(*(priorities(proposer, own, MIXED)[1] for own in (both, stored)))
    assert stored.stream_learned == set(evidence.digests)
    assert not any(b"plea" in path.read_bytes() for path in (tmp_path / "update").iterdir())
    [lone] = bags_of([[crc32(b"amara")]])
    assert not np.isin(lone, [*both.correction.words.buckets, *both.correction.stream.buckets])


@pytest.mark.parametrize("sample", [MIXED, []])
@pytest.mark.parametrize("confirmed", [0, 6])
def test_false_alarms_lower_their_own_kind_alone(proposer, sample, confirmed):
    said = labels(posts("gauge", 12, 1), Level.LOW) + labels(posts("plea", confirmed), Level.HIGH)
    update = proposer.quick(Evidence.from_labels(said, sample), None).update
    before, after = priorities(proposer, update, posts("gauge", 50, 2))
    assert ((before > 0.5).mean() > 0.9, (after > 0.5).mean() < 0.2) == (True, True)
    before, after = priorities(proposer, update, posts("breach", 100, 2))
    assert (levels(after) >= levels(before))[before > 0.5].all()


def test_raising_posts_frees_their_kind_from_irrelevant_and_raises_few_others(proposer):
    said = labels(posts("zeroed", 20, 1), Level.HIGH)
    update = proposer.quick(Evidence.from_labels(said, MIXED), None).update
    before, after = priorities(proposer, update, posts("zeroed", 50, 2))
    assert (before.any(), (after > 0.5).mean() > 0.5) == (False, True)
    before, after = priorities(proposer, update, posts("chat", 100, 2))
    assert (before == after).mean() > 0.9
    assert (after > 0.5).sum() <= (before > 0.5).sum() + 3


def test_a_raised_post_is_not_irrelevant_even_if_its_label_still_says_so():
    label = LabelledPost(id="1", text="a", priority=Level.HIGH, types=["Irrelevant", "Location"])
    assert Evidence.from_labels([label], []).answers[0, IRRELEVANT] == 0


@pytest.mark.parametrize("lift", [-30, 30])
def test_posts_that_the_stream_may_not_move_further_stay_in_order(proposer, lift):
    stream = WordWeights.of(np.zeros(0), np.zeros((0, 1)), np.array([lift / 30]))
    correction = Correction(np.zeros((8, OUTPUTS)), np.zeros(OUTPUTS), stream=stream)
    texts = posts("breach", 100)
    before, after = priorities(proposer, SimpleNamespace(correction=correction), texts)
    assert np.corrcoef(before.argsort().argsort(), after.argsort().argsort())[0, 1] > 0.95
    far = SimpleNamespace(correction=replace(correction, stream=stream.scaled(30)))
    expected = levels(before) if lift < 0 else np.maximum(levels(before), Level.HIGH.rank)
    assert np.array_equal(levels(priorities(proposer, far, texts)[1]), expected)


def test_the_hash_never_changes_and_a_bag_does_not_depend_on_its_neighbours():
    alone, (_, between, _) = bags_of([[0, 7, 7, 2]]), bags_of([[0, 9, 2], [0, 7, 7, 2], "a b"])
    assert alone[0].tolist() == between.tolist() == [0, 18101, 44325, 61883, 85521, 256608]


def test_the_gradient_is_that_of_the_papers_algorithm():
    """With 3 labelled posts, and 2 copies of 4 others that are all guessed with confidence."""
    logits = torch.tensor([0.3, -1, 2, 3, -2, 1.5, -4, 2, -3, 2.5, -1.5], requires_grad=True)
    mix, rows = Mix(0, 0.7, torch.randperm(11)), list(torch.arange(11))

    def model(rows, mix):
        own = logits[torch.stack(list(rows))]
        own = mix(own) if mix else own
        return torch.stack([torch.zeros_like(own), own], dim=1)

    batch = Batch(rows[:3], torch.eye(2)[[1, 0, 0]], [rows[3:7], rows[7:]], torch.arange(4))
    loss = crisis_match_loss(model, model, OneClass(Method()), batch, 0.5, lambda _: mix)
    loss.total.backward()
    targets, weights = np.array([1, 0, 0, *[1, 0] * 4]), np.repeat([1 / 3, 0.5 / 8], [3, 8])
    found = loss_gradient(logits.detach().numpy(), targets, 3, weights, 0.7, mix.partners.numpy())
    assert (loss.accepted, found) == (4, pytest.approx(logits.grad.numpy(), abs=1e-6))


def test_more_labels_than_choose_the_views_all_teach(proposer, monkeypatch):
    monkeypatch.setattr("crisis_triage.adaptation.quick_fit._CHOOSING_POSTS", 60)
    said = labels(posts("gauge", 50, 1), Level.LOW) + labels(posts("breach", 50, 1), Level.HIGH)
    proposal = proposer.quick(Evidence.from_labels(said, MIXED), None)
    assert proposal.figures["priority_uses_text"]
    logits = np.array([*proposal.update.held_out.values()])[:, PRIORITY]
    assert ((logits > 0) == Evidence.from_labels(said, []).is_urgent).mean() > 0.9


@pytest.mark.parametrize("text", ["plea-{}", "plea-1 https://example.org/{}", "{}"])
def test_posts_with_no_words_in_common_or_hardly_any_break_nothing(proposer, text):
    texts = [text.format(n) for n in range(260)]
    evidence = Evidence.from_files(labels(texts[:12], Level.HIGH), texts, 2000)
    for propose in (proposer.quick, proposer.crisis_match):
        proposal = propose(evidence, None)
        assert np.isfinite([*proposal.figures.values()]).all()
        assert (
            not proposal.update or np.isfinite(priorities(proposer, proposal.update, MIXED)).all()
        )


@pytest.mark.parametrize("kind", ["chat", "plea"])
def test_a_bots_near_copies_do_not_steer_the_stream(proposer, kind):
    def learned(sample):
        update = proposer.crisis_match(Evidence.from_files([], sample, 2000), None).update
        return priorities(proposer, update, STREAM)[1]

    spam = near_copies(posts(kind, 1, 3)[0], 900)
    assert np.abs(learned(STREAM + spam) - learned(STREAM)).mean() < 0.02


def test_a_bots_harmless_posts_hide_no_flood_from_the_gate(proposer):
    sample = posts("zeroed", 60) + posts("chat", 20) + near_copies("w1 w2 w3 w4 w5 w6", 420)
    said = labels(posts("zeroed", 20, 1), Level.HIGH)
    update = proposer.quick(Evidence.from_labels(said, sample), None).update
    assert not update or (priorities(proposer, update, sample[:80])[1] > 0.5).mean() < 0.3


def test_false_alarms_lower_a_bot_that_sends_most_of_the_alerts(proposer):
    spam = near_copies(posts("gauge", 1, 3)[0], 412)
    sample = spam[12:] + posts("breach", 30) + posts("chat", 70)
    update = proposer.quick(Evidence.from_labels(labels(spam[:12], Level.LOW), sample), None).update
    assert (priorities(proposer, update, spam)[1] > 0.5).mean() < 0.1
