"""A post's urgency under an event's model, from a screen whose estimates are given."""

from unittest.mock import Mock

import numpy as np

from crisis_triage.models.bundle.base import ExitPlace
from crisis_triage.models.cascade import Cascade
from crisis_triage.models.decision.correction import Changes, Correction
from crisis_triage.models.decision.rule import UNCALIBRATED
from crisis_triage.models.decision.targets import OUTPUTS, PRIORITY
from crisis_triage.models.onnx.exits import Exit
from crisis_triage.models.onnx.model import OnnxModel
from crisis_triage.models.onnx.runtime import StagedTrunk
from crisis_triage.models.readings import EventModel, Readings
from crisis_triage.models.scores import LIKELY_ALERT


def test_a_plea_that_stays_an_alert_under_a_lowering_update_is_a_likely_alert():
    logits = np.full((2, OUTPUTS), -5.0)
    logits[:, PRIORITY] = 3, 0.3  # Critical and High, to the base model
    readings = Readings(np.zeros((2, 4)), logits, np.zeros((2, 0)))
    screen = Mock(run=lambda *_: (*vars(readings).values(), np.full((2, 1), -2.0)))
    model = OnnxModel(Mock(), Mock(trunk=StagedTrunk(Mock(), [])))
    first = Exit(screen, ExitPlace(0, margin=2), np.zeros(3), np.zeros((1, 5)))
    cascade = Cascade(model, UNCALIBRATED, [first])
    lowering = Correction(np.zeros((4, OUTPUTS)), -5 * np.eye(OUTPUTS)[PRIORITY])

    changes = Changes([lowering] * 2, readings.embeddings, [0, 0])
    urgency = cascade.screen([[[1]], [[2]]], [EventModel("e", None, lowering)] * 2).urgency
    assert (readings.decide(changes, UNCALIBRATED).priority > 0.5).tolist() == [True, False]
    assert (urgency > LIKELY_ALERT).tolist() == [True, False]
