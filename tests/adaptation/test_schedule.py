"""When an event is due work, and what its history keeps."""

from datetime import timedelta

from stories import START

from crisis_triage.adaptation.history import (
    bundles_to_keep,
    labels_to_resume,
    rollback_target,
    with_decision,
    with_promotion,
    with_rollback,
)
from crisis_triage.adaptation.proposer import Proposal
from crisis_triage.adaptation.schedule import RescoringSchedule, UpdateSchedule
from crisis_triage.schemas.learning import EventDecisions, EventModels, Promotion
from crisis_triage.schemas.settings import Settings


def counter(times):
    return lambda event, since: sum(time > since for time in times)


def schedule(post_times=()):
    return UpdateSchedule(
        Settings(train_interval_seconds=600, train_min_posts=2), counter(post_times)
    )


def test_a_fit_waits_for_the_end_of_a_burst_and_runs_once():
    due = schedule()
    assert [due.take_fit("e", 100, now) for now in (100, 100.9, 101, 102)] == [0, 0, 1, 0]


def test_labels_that_never_pause_are_still_fitted_every_ten_seconds():
    due = schedule()
    assert [now for now in range(100, 125) if due.take_fit("e", now, now)] == [110, 121]


def test_a_failed_fit_is_tried_again_after_a_minute():
    due = schedule()
    assert due.take_fit("e", 100, 101)
    due.note_failed_fit("e", 101)
    assert [now for now in range(102, 300) if due.take_fit("e", 100, now)] == [161]


def test_training_needs_time_new_posts_and_no_waiting_fit():
    posts = [900, 950, 1100]
    due = schedule(posts)
    assert due.is_due_training("e", 1000)
    due.note_training("e", 1000)
    assert not due.is_due_training("e", 1600)  # one new post
    posts.append(1200)
    assert [due.is_due_training("e", now) for now in (1599, 1600)] == [False, True]
    due.take_fit("e", 1600, 1600)
    assert not due.is_due_training("e", 1600)
    assert due.in_turn(["e", "never-trained"]) == ["never-trained", "e"]


def test_suggestions_follow_labels_at_once_and_posts_once_a_minute():
    due = schedule([1001])
    assert due.take_suggestions(["e"], 1000) == "e"
    assert due.is_due_suggestions("e", labels_changed_at=1001, is_full=True, now=1002)
    assert due.is_due_suggestions("e", 0, is_full=False, now=1002)
    assert [due.is_due_suggestions("e", 0, True, now) for now in (1060, 1061)] == [False, True]
    assert [due.take_suggestions(["e", "f"], now) for now in (1061, 1062)] == ["f", "e"]
    assert not due.is_due_suggestions("e", 0, False, 2000)


def test_a_rollback_pauses_learning_until_enough_labels_are_newer():
    at, models = START.timestamp(), EventModels(event="e", rolled_back_at=START)
    assert labels_to_resume(models, counter([at - 1, at + 1]), min_labels=3) == 2
    assert not labels_to_resume(models, counter([at + 1, at + 2]), min_labels=2)
    assert not labels_to_resume(EventModels(event="e"), counter([]), min_labels=2)


def promoted(*steps, models=None):
    """Each step is a model's labels and its minute."""
    models = models or EventModels(event="e")
    for labels, minute in steps:
        fields = {"checksum": "", "base": "", "kind": "quick", "labels": labels}
        at = START + timedelta(minutes=minute)
        models = with_promotion(models, Promotion(model=f"e-{labels}", promoted_at=at, **fields))
    return models


def labels_after_each_rollback(models):
    while models.current:
        models = with_rollback(models, rollback_target(models), START)
        yield models.current.labels if models.current else 0


def test_a_rollback_goes_back_ten_labels_or_ten_minutes_at_least():
    one_by_one = promoted(*((n, 0) for n in range(10, 43)))
    assert [*labels_after_each_rollback(one_by_one)] == [30, 20, 10, 0]
    assert [*labels_after_each_rollback(promoted((10, 0), (11, 0), (12, 1)))] == [0]
    two_sittings = promoted((10, 0), (20, 1), (21, 60), (22, 60), (23, 61))
    assert [*labels_after_each_rollback(two_sittings)] == [20, 10, 0]


def test_a_night_of_updates_without_labels_leaves_the_way_back_through_the_labels():
    models = promoted((10, 0), (20, 1), (30, 2), *((30, 20 + 10 * n) for n in range(48)))
    assert [*labels_after_each_rollback(models)] == [*[30] * 7, 20, 10, 0]


def test_ten_steps_and_fifty_decisions_are_kept():
    models = promoted(
        *((n, 0) for n in range(201)), models=EventModels(event="e", rolled_back_at=START)
    )
    history = EventDecisions(event="e")
    for n in range(60):
        history = with_decision(history, Proposal(None, "").decision("quick", n, START))
    assert bundles_to_keep(models, history) == {f"e-{n}" for n in range(110, 201, 10)}
    assert [decision.labels for decision in history.decisions] == list(range(10, 60))
    assert models.rolled_back_at is None


def test_an_event_rests_after_rescoring_for_four_times_the_work_unless_rolled_back():
    due = RescoringSchedule()
    due.want("e", 100)
    assert [due.is_due("e", now) for now in (100, 101, 102)] == [False, False, True]
    due.note_start("e")
    due.note_pass("e", 110, work_seconds=8, has_failed=False)
    assert not due.is_due("e", 200)
    due.want("e", 110)
    assert next(now for now in range(110, 200) if due.is_due("e", now)) == 142
    assert next(now for now in range(110, 200) if due.is_due("e", now, may_rest=False)) == 112
