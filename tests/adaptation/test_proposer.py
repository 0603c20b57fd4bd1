"""The quick fit and the gate, with real models."""

import random
from dataclasses import replace

import numpy as np
import pytest
import tiny
from harness import ROOT, printed_json, read_lines, run, write_lines
from sklearn.linear_model import LogisticRegression

from crisis_triage.adaptation import gate, proposer, restraint
from crisis_triage.adaptation.evidence import Evidence
from crisis_triage.adaptation.gate import AlertRates, Share, guard_posts
from crisis_triage.adaptation.proposer import UpdateProposer
from crisis_triage.adaptation.regression import Fit, Questions
from crisis_triage.feeds.files.labels import read_label
from crisis_triage.models.bundle.update import Update
from crisis_triage.models.decision.targets import OUTPUTS, PRIORITY
from crisis_triage.models.scorer import EventModel, Scorer
from crisis_triage.schemas.ontology import TYPES
from crisis_triage.schemas.settings import Settings
from crisis_triage.service.learning.adapt import write_update

ADVICE = TYPES.index("Advice")
SAMPLE = [row["text"] for row in tiny.labelled_posts("s", seed=5)]
SUITE = read_lines(ROOT / "tests/data/behaviour.jsonl")


@pytest.fixture(scope="module")
def scorer(converged_bundle):
    return Scorer.from_folder(converged_bundle)


def evidence(rows, sample=SAMPLE):
    return Evidence.from_labels([label for row in rows for label in read_label(row)], sample)


def decide(scorer, update, texts):
    model = EventModel("updated", None, update.correction)
    return scorer.decide(texts, [model] * len(texts))


def test_the_regression_agrees_with_scikit_learn_and_with_leaving_labels_out():
    generator = np.random.default_rng(0)
    features = generator.normal(size=(200, 3))
    answers = np.full((200, OUTPUTS + 2), np.nan)
    answers[:, 0] = features @ [1, -2, 0] + 0.5 > generator.logistic(size=200)
    kernel = 0.25 * features @ features.T
    fit = Fit.of(kernel, np.zeros(200), Questions.about(0, answers))

    def expected(rows):
        model = LogisticRegression(C=0.25, tol=1e-8, fit_intercept=False)
        return model.fit(features[rows], answers[rows, 0]).coef_[0]

    assert 0.25 * features.T @ fit.pulls == pytest.approx(expected(slice(None)), abs=1e-3)
    left_out = [features[row] @ expected(np.arange(200) != row) for row in range(10)]
    assert fit.held_out(kernel)[:10] == pytest.approx(left_out, abs=3e-3)
    assert (kernel @ fit.pulls)[:10] != pytest.approx(left_out, abs=3e-2)


def test_labels_teach_a_type_and_categories(scorer):
    proposal = UpdateProposer(scorer, 10).quick(evidence(tiny.habit_posts("e", 60)), None)
    texts = ["rain forecast wind", "trapped roof rescue"]
    assert not scorer.decide(texts).types[:, ADVICE].any()
    decisions = decide(scorer, proposal.update, texts)
    assert decisions.types[:, ADVICE].tolist() == [True, False]
    assert decisions.category.tolist() == ["other", "help"]


def test_priority_labels_raise_their_kind_of_post_and_alert_no_other(scorer, monkeypatch):
    # The real guard posts are noise to the tiny model, and one may sit just under an alert.
    known = [row for row in tiny.labelled_posts("g", 50, seed=9) if row["priority"] != "Medium"]
    guards = [gate.GuardPost(text=row["text"], urgent=row["priority"] != "Low") for row in known]
    for module in (gate, proposer, restraint):
        monkeypatch.setattr(module, "guard_posts", lambda: guards)
    rows = [{"text": r["text"], "priority": r["priority"]} for r in tiny.labelled_posts("e", 60)]
    rows = [row | {"priority": "High"} if row["priority"] == "Medium" else row for row in rows]
    update = UpdateProposer(scorer, 10).quick(evidence(rows), None).update
    before, after = scorer.decide(SAMPLE).priority, decide(scorer, update, SAMPLE).priority
    kinds = np.array([row["priority"] for row in tiny.labelled_posts("s", seed=5)])
    assert (after > before)[kinds == "Medium"].all()
    assert (after[kinds == "Low"] <= 0.5).all()


def test_labels_that_would_flood_the_alerts_are_held_back_and_still_teach_types(scorer):
    rows = [row | {"priority": "Critical"} for row in tiny.habit_posts("e", 60)]
    proposal = UpdateProposer(scorer, 10).quick(evidence(rows), None)
    assert proposal.update, proposal.reason
    assert proposal.figures["alert_share"] < (1 + proposal.figures["base_alert_share"]) / 2
    decisions = decide(scorer, proposal.update, SAMPLE)
    weather, prayers = slice(2, None, 5), slice(3, None, 5)
    assert not scorer.decide(SAMPLE).types[weather, ADVICE].any()
    assert decisions.types[weather, ADVICE].mean() > 0.5
    assert (decisions.priority[prayers] > 0.5).mean() < 0.2


def test_partial_labels_change_only_what_they_speak_of(scorer):
    rows = [{"text": r["text"], "category": r["category"]} for r in tiny.habit_posts("e", 30)]
    update = (
        UpdateProposer(scorer, 10)
        .quick(evidence([*rows, {"text": "rain", "category": "typo"}]), None)
        .update
    )
    assert update.correction.categories == ("help", "other")
    assert np.array_equal(
        decide(scorer, update, SAMPLE).type_scores, scorer.decide(SAMPLE).type_scores
    )


def test_nothing_is_promoted_below_the_minimum_and_copies_do_not_count(scorer):
    rows = tiny.habit_posts("e", 9)
    copies = [row | {"id": f"rt{row['id']}", "text": f"RT @a: {row['text']}"} for row in rows]
    proposal = UpdateProposer(scorer, 10).quick(evidence(rows + copies), None)
    assert (proposal.update, proposal.figures) == (None, {"labels_needed": 1})


def test_the_same_labels_do_not_promote_twice_but_more_do(scorer):
    proposer, rows = UpdateProposer(scorer, 10), tiny.habit_posts("e", 80)
    first = proposer.quick(evidence(rows[:20]), None).update
    assert "no better than the model in use" in proposer.quick(evidence(rows[:20]), first).reason
    assert proposer.quick(evidence(rows), first).update


def test_shuffled_labels_do_not_promote_text_weights(scorer):
    proposer, promoted = UpdateProposer(scorer, 10), 0
    for seed in range(20):
        rows = tiny.habit_posts("e", 30, seed)
        texts = random.Random(seed).sample([row["text"] for row in rows], len(rows))
        shuffled = [row | {"text": text} for row, text in zip(rows, texts, strict=True)]
        update = proposer.quick(evidence(shuffled), None).update
        own = update and update.correction
        promoted += bool(own and (own.weights.any() or own.words.weights.any()))
    assert promoted <= 2


@pytest.mark.parametrize(("priority", "types"), [("Critical", ["News"]), ("Low", ["Irrelevant"])])
def test_one_sided_labels_leave_the_shipped_model_passing_the_behaviour_suite(
    shipped, priority, types
):
    posts = read_lines(ROOT / "cli/demo/scenario.jsonl")
    rows = [post | {"priority": priority, "types": types} for post in posts[:80]]
    sample = [post["text"] for post in posts]
    proposal = UpdateProposer(shipped, 10).quick(evidence(rows, sample), None)

    assert proposal.update, proposal.reason
    alerted = decide(shipped, proposal.update, [post["text"] for post in SUITE]).priority > 0.5
    kinds = np.array([post["kind"] for post in SUITE])
    assert alerted[kinds != "negative"].mean() >= 0.9
    assert alerted[kinds == "negative"].mean() <= 0.1


def test_false_alarms_on_gauge_readings_leave_other_news_of_the_flood_alone(shipped):
    pick = random.Random(0).choice
    gauges = [
        f"Flood warning: the {pick(['Arle', 'Wend'])} at {pick(['Holm', 'Marby', 'Stow'])} is at "
        f"{pick(range(30, 70)) / 10} m and rising, above flood stage #ValleyFlood"
        for _ in range(40)
    ]
    others = [
        "Boil water notice for Holm and Marby: do not drink tap water #ValleyFlood",
        "The levee on the Arle at Stow has breached, water is pouring into the town #ValleyFlood",
        "Flood warning: evacuate Marby now, the Wend is over the wall",
        *(post["text"] for post in read_lines(ROOT / "cli/demo/scenario.jsonl")[:100]),
    ]
    rows = [{"text": text, "priority": "Low"} for text in gauges[:12]]
    update = UpdateProposer(shipped, 10).quick(evidence(rows, gauges + others), None).update
    assert (decide(shipped, update, gauges[12:]).priority <= 0.5).all()
    alerts = shipped.decide(others).priority > 0.5
    assert alerts[:3].any()
    assert (decide(shipped, update, others).priority[alerts] > 0.5).all()


def test_no_correction_can_silence_a_critical_post(shipped):
    update = Update.unchanged(shipped.width)
    update.correction.bias[[PRIORITY, TYPES.index("Irrelevant")]] = -50, 50
    texts = [post["text"] for post in SUITE]
    critical = shipped.decide(texts).priority > 0.75
    assert critical.any()
    assert (decide(shipped, update, texts).priority[critical] > 0.5).all()


URGENT = np.array([post.urgent for post in guard_posts()])
BASE = AlertRates(URGENT, Share(0.1, 0.1), critical=Share(0.01, 0.01), actionable=Share(0.1, 0.1))


@pytest.mark.parametrize(
    ("alerts", "refusal"),
    [
        (BASE, None),
        (replace(BASE, guards=np.zeros_like(URGENT)), "miss pleas among the guard posts"),
        (replace(BASE, guards=np.ones_like(URGENT)), "alert harmless guard posts"),
        (replace(BASE, alerted=Share(0.4, 0.1)), "flood you with alerts"),
        (replace(BASE, alerted=Share(0.1, 0.4)), "flood you with alerts"),
        (replace(BASE, critical=Share(0.08, 0.08)), "too many posts Critical"),
        (replace(BASE, actionable=Share(0.5, 0.5)), "too many posts actionable"),
        (replace(BASE, alerted=Share(0.1, 0.01)), "take most alerts away"),
        (replace(BASE, alerted=Share(0.01, 0.1)), None),
    ],
)
def test_each_check_of_the_gate(alerts, refusal):
    result = gate.judge(gate.check_alerts(alerts, BASE), gate.check_types(alerts, BASE))
    assert refusal in result.refusal if refusal else result.refusal is None


def test_guard_posts_are_not_the_behaviour_suite():
    assert not {post.text for post in guard_posts()} & {post["text"] for post in SUITE}


@pytest.mark.parametrize("labels", [3, 60])
def test_adapt_always_leaves_a_bundle_that_score_accepts(tiny_bundle, tmp_path, labels):
    labelled = write_lines(tmp_path / "labels.jsonl", tiny.habit_posts("e", labels))
    stream = write_lines(tmp_path / "stream.jsonl", tiny.labelled_posts("e", seed=3))
    result = run(
        "adapt", labelled, "--unlabelled", stream, "--model", tiny_bundle, "--out", tmp_path / "out"
    )
    assert result.returncode == 0, result.stderr

    before, after = (
        printed_json(run("score", stream, "--model", m)) for m in (tiny_bundle, tmp_path / "out")
    )
    same = [(r["type_scores"], r["priority"]) for r in before] == [
        (r["type_scores"], r["priority"]) for r in after
    ]
    outcomes = [(line["kind"], line["outcome"]) for line in printed_json(result)]
    quick = ("quick", "refused" if labels == 3 else "promoted")
    assert (outcomes, same) == ([quick, ("crisismatch", "refused")], labels == 3)


def test_adapt_needs_labels_or_a_stream_but_not_both(tiny_bundle, tmp_path):
    stream = write_lines(tmp_path / "stream.jsonl", tiny.labelled_posts("e", 300))
    options = "--model", tiny_bundle, "--out", tmp_path / "out"
    assert "give labels, --unlabelled, or both" in run("adapt", *options).stderr
    [decision] = printed_json(run("adapt", "--unlabelled", stream, *options))
    assert (decision["kind"], decision["figures"]["accepted"] > 0) == ("crisismatch", True)
    assert Scorer.from_folder(tmp_path / "out").update


def test_adapt_with_empty_files_says_what_each_update_lacks(scorer, tmp_path):
    said = []
    assert not write_update(scorer, "e", evidence([], []), tmp_path / "e", Settings(), said.append)
    assert [one.figures for one in said] == [{"labels_needed": 10}, {"posts_needed": 200}]


def test_an_update_of_the_shipped_model_outlives_it(tiny_bundle, shipped, tmp_path, monkeypatch):
    labelled = write_lines(tmp_path / "labels.jsonl", tiny.habit_posts("e", 3))
    assert run("adapt", labelled, "--out", tmp_path / "out").returncode == 0
    monkeypatch.setattr("crisis_triage.models.bundle.base.DEFAULT_BUNDLE", tiny_bundle)
    assert Scorer.from_folder().bundle.checksum != shipped.bundle.checksum
    assert Scorer.from_folder(tmp_path / "out").bundle.checksum == shipped.bundle.checksum
