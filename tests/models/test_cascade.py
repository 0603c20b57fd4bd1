"""A bundle with a screen, beside the same bundle without one."""

from dataclasses import replace

import numpy as np
import pytest
import tiny

from crisis_triage.adaptation.evidence import Evidence
from crisis_triage.adaptation.gate import guard_posts
from crisis_triage.adaptation.proposer import UpdateProposer
from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.update import Update, UpdateBundle
from crisis_triage.models.cascade import Cascade
from crisis_triage.models.decision.correction import Correction
from crisis_triage.models.decision.targets import OUTPUTS, PRIORITY
from crisis_triage.models.decision.words import WordWeights, bags_of
from crisis_triage.models.onnx.runtime import open_session
from crisis_triage.models.scorer import EventModel, Scorer
from crisis_triage.models.scores import LIKELY_ALERT, to_scores
from crisis_triage.models.text.windows import Windows
from crisis_triage.schemas.ontology import TYPES

ROWS = tiny.labelled_posts("s", 200, seed=7)
TEXTS = [row["text"] for row in ROWS]
SYMPATHY, WEATHER = (np.array([r["types"] == [t] for r in ROWS]) for t in ("Sentiment", "Weather"))
CHATTER = "pizza football album. selfie coffee shoes now. " * 8


@pytest.fixture
def scorer(screened_bundle):
    return Scorer.from_folder(screened_bundle)


def decide(scorer, model, **options):
    return scorer.decide(TEXTS, [model] * len(TEXTS), **options)


def raising(scorer, posts, logits):
    """An event's correction that adds about this much to the priority of these posts alone."""
    texts = TEXTS + [post.text for post in guard_posts()]
    features = np.c_[scorer.model.read(texts).embeddings, np.ones(len(texts))]
    wanted = features[: len(TEXTS)].T @ posts
    solved = np.linalg.solve(features.T @ features + np.eye(scorer.width + 1), wanted)
    change = logits * np.eye(OUTPUTS)[PRIORITY]
    return Correction(np.outer(solved[:-1], change), solved[-1] * change)


def test_the_full_model_is_unchanged_and_gives_every_alert(scorer, converged_bundle):
    plain = Scorer.from_folder(converged_bundle)
    before, after = plain.decide(TEXTS), scorer.decide(TEXTS)
    assert (scorer.has_screen, plain.has_screen) == (True, False)
    assert not before.screened.any()
    assert np.array_equal(scorer.model.read(TEXTS).embeddings, plain.model.read(TEXTS).embeddings)
    assert np.array_equal(scorer.decide(TEXTS, screen=False).priority, before.priority)

    assert after.screened.mean() > 0.3
    assert not after.screened[before.priority > 0.5].any()
    assert after.priority[after.screened].max() <= 0.5
    assert np.abs(after.type_scores - before.type_scores)[~after.screened].max() < 1e-5
    assert (after.types == before.types).all(axis=1).mean() > 0.9


def test_a_post_is_scored_alike_alone_in_a_batch_and_in_two_steps(scorer):
    expected = to_scores(scorer.decide(TEXTS), [scorer.default.id] * len(TEXTS))
    alone = [scorer.decide([text]) for text in TEXTS]
    for own, score in zip(alone, expected, strict=True):
        assert own.screened[0] == (score.scored_by == "screen")
        assert own.priority[0] == pytest.approx(score.priority, abs=2e-4)

    first = scorer.screen(TEXTS)
    assert scorer.score(TEXTS) == expected
    assert scorer.scored == len(set(TEXTS))
    ends = {(bool(f.score), score.scored_by) for f, score in zip(first, expected, strict=True)}
    assert ends == {(True, "screen"), (False, "screen"), (False, "full")}
    assert all(f.score in (None, score) for f, score in zip(first, expected, strict=True))
    urgent = [f.urgency for f, score in zip(first, expected, strict=True) if score.priority > 0.75]
    assert min(urgent) > LIKELY_ALERT


def test_scoring_goes_on_from_where_screening_stopped(scorer, monkeypatch):
    texts = [*TEXTS, CHATTER + "trapped roof rescue"]
    scorer.screen(texts)
    monkeypatch.delattr(Windows, "all")
    monkeypatch.delattr(Windows, "prepare")
    monkeypatch.delattr(Cascade, "screen")
    assert scorer.score(texts)[-1].level.rank > 1


def test_a_long_post_is_screened_whole(scorer):
    harmless, plea = scorer.score([CHATTER, CHATTER + "trapped roof rescue. " + CHATTER])
    assert (harmless.scored_by, harmless.level.rank) == ("screen", 0)
    assert (plea.scored_by, plea.level.rank > 1) == ("full", True)


def test_an_events_types_and_categories_reach_screened_posts(scorer):
    rows = [
        row | {"types": ["Sentiment", "Advice"]} if row["types"] == ["Sentiment"] else row
        for row in tiny.habit_posts("e", 60)
    ]
    labels = [label for row in rows for label in read_label(row)]
    update = UpdateProposer(scorer, 10).quick(Evidence.from_labels(labels, TEXTS), None).update
    model, advice = EventModel("e", None, update.correction), TYPES.index("Advice")
    found, full = decide(scorer, model), decide(scorer, model, screen=False)
    assert found.types[found.screened, advice].any()
    assert (found.types[:, advice] == full.types[:, advice]).mean() > 0.9
    assert set(found.category[found.screened]) == {"other"}
    mixed = scorer.decide(TEXTS * 2, [model] * len(TEXTS) + [scorer.default] * len(TEXTS))
    alone = [scorer.decide([text], [model]).priority[0] for text in TEXTS[:40]]
    assert mixed.priority[:40] == pytest.approx(alone, abs=2e-4)


def test_posts_that_an_event_raises_pass_the_screen_and_others_still_end_there(scorer):
    model = EventModel("e", None, raising(scorer, SYMPATHY, 12))
    found, full = decide(scorer, model), decide(scorer, model, screen=False)
    assert scorer.decide(TEXTS).screened[SYMPATHY].mean() > 0.9
    assert (full.priority[SYMPATHY] > 0.5).mean() > 0.9
    assert np.array_equal(found.priority > 0.5, full.priority > 0.5)
    assert found.screened.mean() > 0.1
    mixed = scorer.decide(TEXTS * 2, [model] * len(TEXTS) + [scorer.default] * len(TEXTS))
    assert np.array_equal(mixed.screened, np.r_[found.screened, scorer.decide(TEXTS).screened])


def test_an_events_words_reach_screened_posts_through_its_bundle(scorer, tmp_path):
    [bag] = bags_of([scorer.model.windows.first("praying")[1:-1]])
    stream = WordWeights.of(bag, np.full((1, 1), 60.0), np.zeros(1))
    update = Update.unchanged(scorer.width)
    update = replace(update, correction=replace(update.correction, stream=stream))
    update.write(tmp_path / "update", "e", scorer.bundle.checksum)

    model = scorer.event_model(UpdateBundle.open(tmp_path / "update"))
    before, after = scorer.decide(TEXTS), decide(scorer, model)
    has_word = np.array(["praying" in text for text in TEXTS])
    assert before.screened[has_word].mean() > 0.9
    assert (after.priority[has_word] > 0.5).all()
    assert np.array_equal(after.priority[~has_word], before.priority[~has_word])
    assert np.array_equal(after.screened[~has_word], before.screened[~has_word])


def test_a_top_of_format_1_reads_every_post(scorer):
    model = EventModel("e", open_session(scorer.bundle.path("top.onnx")))
    assert not decide(scorer, model).screened.any()
