import numpy as np
import pytest

from crisis_triage.models.decision.correction import Changes, Correction
from crisis_triage.models.decision.rule import UNCALIBRATED, Calibration, decide
from crisis_triage.models.decision.targets import logit
from crisis_triage.models.readings import Readings
from crisis_triage.models.scores import to_scores
from crisis_triage.schemas.ontology import NEEDS, TYPES

CALIBRATION = Calibration(dict.fromkeys(TYPES, 0.3) | {"News": 0.9}, (0.1, 0.2, 0.6))


@pytest.mark.parametrize(
    ("scores", "types", "priority"),
    [
        ({"Irrelevant": 0.4}, ["Irrelevant"], 0),
        ({"Irrelevant": 0.4, "News": 0.8}, ["Irrelevant"], 0),  # News is below its threshold
        ({"Irrelevant": 0.7, "Advice": 0.6}, ["Irrelevant"], 0),
        ({"Irrelevant": 0.6, "Advice": 0.7}, ["Advice"], 0.625),
        ({"Irrelevant": 0.6, "Advice": 0.6}, ["Advice"], 0.625),
        ({"Irrelevant": 0.7, "Advice": 0.6, "News": 0.8}, ["Advice"], 0.625),
        ({"Irrelevant": 0.2}, [], 0.625),
    ],
)
def test_the_irrelevant_rule(scores, types, priority):
    decisions = decide(np.array([[*(scores.get(name, 0) for name in TYPES), 0.4]]), CALIBRATION)
    assert np.array(TYPES)[decisions.types[0]].tolist() == types
    assert decisions.priority[0] == priority


def test_the_cuts_land_on_the_level_bounds():
    raw = np.array([0, 0.1, 0.2, 0.6, 1])
    assert CALIBRATION.priority(raw).tolist() == [0, 0.25, 0.5, 0.75, 1]


def readings(**chances):
    row = [chances.get(name, 0.01) for name in (*TYPES, "priority")]
    return Readings(np.zeros((1, 1)), logit(np.array([row])), np.full((1, len(NEEDS)), 3.0))


def test_a_correction_cannot_silence_a_critical_post_by_lowering_its_other_types():
    plea = readings(SearchAndRescue=0.9, Irrelevant=0.6, priority=0.9)
    shift = -6.0 * (np.arange(26) == TYPES.index("SearchAndRescue"))
    changes = Changes([Correction(np.zeros((1, 26)), shift)], np.zeros((1, 1)), [0])
    assert plea.decide(None, UNCALIBRATED).priority[0] == 0.9
    assert plea.decide(changes, UNCALIBRATED).priority[0] == 0.9
    lesser = readings(SearchAndRescue=0.9, Irrelevant=0.6, priority=0.6)
    assert lesser.decide(changes, UNCALIBRATED).priority[0] == 0


def test_an_irrelevant_post_has_no_needs():
    thresholds = dict.fromkeys(NEEDS, 0.99) | {"water": 0.5}
    calibration = Calibration(UNCALIBRATED.thresholds, UNCALIBRATED.level_cuts, thresholds)
    both = Readings.join([readings(GoodsServices=0.9), readings(Irrelevant=0.9)])
    scores = to_scores(both.decide(None, calibration), ["m", "m"])
    assert [score.needs for score in scores] == [["water"], []]
