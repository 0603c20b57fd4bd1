from math import log2

import numpy as np
import pytest
from harness import printed_json, research_data, run

from crisis_triage.evaluation.alerts import alert_metrics, urgent_found
from crisis_triage.evaluation.official import official_metrics
from crisis_triage.evaluation.report import Report
from crisis_triage.evaluation.run_file import RunLine
from crisis_triage.evaluation.table import Table, merge_judgements
from crisis_triage.schemas.ontology import TYPES, Level
from crisis_triage.schemas.records import LabelledPost


def table(*rows):
    """A row is (event, gold level, gold types, priority or None if missing, predicted types)."""
    gold, lines = [], {}
    for id, (event, level, types, priority, predicted) in enumerate(rows):
        gold.append(LabelledPost(id=str(id), event=event, types=types, priority=Level(level)))
        if priority is not None:
            labels = [int(name in predicted) for name in TYPES]
            lines[str(id)] = RunLine(event, "tag", str(id), priority, labels, labels)
    return Table.from_run(gold, lines)


def test_the_reference_run_gets_the_official_notebooks_values():
    gold, reference = (
        research_data(f"trecis/{n}") for n in ("test.jsonl", "reference-run.json.gz")
    )
    [metrics] = printed_json(run("evaluate", gold, "--run", reference, "--json"))
    official = {
        "it_f1_act": 0.252778,
        "it_f1_all": 0.341664,
        "it_acc": 0.833355,
        "pri_f1_act": 0.240260,
        "pri_f1_all": 0.292098,
        "pri_r_act": 0.122224,
        "pri_r_all": 0.207435,
    }
    assert {key: metrics[key] for key in official} == pytest.approx(official, abs=1e-6)
    assert metrics["ndcg"] == pytest.approx(0.504, abs=0.001)


def test_ndcg_orders_by_level_shares_gain_within_one_and_leaves_out_missing_posts():
    metrics = official_metrics(
        table(
            ("e", "critical", [], 0.6, []),
            ("e", "low", [], 0.7, []),
            ("e", "medium", [], 0.1, []),
            ("e", "high", [], None, []),
        )
    )
    ideal = 15 + 7 / log2(3) + 3 / 2 + 1 / log2(5)
    assert metrics["ndcg"] == pytest.approx((8 + 8 / log2(3) + 3 / 2) / ideal)


def test_types_without_gold_posts_stay_in_the_divisors():
    rescue = ["SearchAndRescue"]
    metrics = official_metrics(
        table(("e", "high", rescue, 0.75, rescue), ("e", "low", rescue, 0.3, []))
    )
    assert metrics["it_f1_act"] == pytest.approx(2 / 3 / 6)
    assert metrics["it_f1_all"] == pytest.approx(2 / 3 / 25)
    assert metrics["it_acc"] == pytest.approx(49 / 50)
    assert metrics["pri_f1_act"] == pytest.approx(1 / 3 / 6)  # high 1, low 0, medium 0
    assert metrics["pri_r_all"] == pytest.approx(1 / 25)


def test_repeated_judgements_merge():
    [post] = merge_judgements(
        [
            LabelledPost(id="1", event="first", types=["News"], priority=Level.CRITICAL),
            LabelledPost(id="1", event="second", types=["Advice"], priority=Level.MEDIUM),
        ]
    )
    assert (post.event, post.types, post.priority) == ("first", ["Advice", "News"], "critical")


def test_alert_figures():
    levels, priorities = ["high", "low", "low", "critical", "low"], [0.9, 0.8, 0.6, 0.2, 0.1]
    rows = [("e", level, [], p, []) for level, p in zip(levels, priorities, strict=True)]
    assert alert_metrics(table(*rows)) == pytest.approx(
        {"high_recall": 1 / 2, "alert_precision": 1 / 3, "high_in_top_fifth": 1 / 2}
    )


def test_tied_priorities_earn_only_what_chance_would():
    tied = table(("e", "high", [], 0.0, []), *[("e", "low", [], 0.0, [])] * 9)
    assert urgent_found(tied, np.array([0.2, 1.0])) == pytest.approx([0.2, 1.0])


def test_intervals_come_from_resampling_whole_events():
    report = Report.from_table(
        table(*[("found", "high", [], 0.7, [])] * 50, *[("missed", "high", [], 0.1, [])] * 50)
    )
    assert report.intervals["high_recall"] == (0, 1)  # resampled posts would give 0.4 to 0.6
    assert report.by_event["found"]["high_recall"] == 1
    assert report.by_event["missed"]["high_recall"] == 0
