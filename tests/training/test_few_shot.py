import pytest
import tiny
import torch
from harness import printed_json, run, write_lines

from crisis_triage.schemas.records import Example
from crisis_triage.support.errors import TriageError
from crisis_triage.training.crisis_match.dataset import Dataset
from crisis_triage.training.crisis_match.experiment import make_reader, run_few_shot, score
from crisis_triage.training.crisis_match.method import load_method, named_methods

EXAMPLES = [Example(row["text"], row["types"][0]) for row in tiny.labelled_posts("a", each=300)]
DATA = Dataset.from_examples(EXAMPLES, shots=5)


@pytest.mark.parametrize("name", sorted(set(named_methods()) - {"paper", "half-batch", "event"}))
def test_every_method_learns_an_easy_task(converged_bundle, name):
    method = load_method(name, steps=25)
    reader = make_reader(method, converged_bundle)
    for seed in range(3):
        result = run_few_shot(DATA, reader, method, shots=5, seed=seed)
        assert score(result.model, reader, DATA, DATA.test).macro_f1 > 90
        assert (result.accepted_share > 0) == (method.views > 0)


def test_the_papers_configuration_trains_every_weight_and_stops_on_dev_after_the_ramp(tiny_files):
    encoder = str(tiny_files / "encoder")
    quick = {"rate": 5e-3, "head_rate": 5e-3, "dev_every": 10, "patience": 2, "ramp_steps": 90}
    method = load_method("paper", pretrained=encoder, **quick)
    reader = make_reader(method, None)
    result = run_few_shot(DATA, reader, method, shots=10, seed=0)

    assert method.ramp_steps <= result.steps < method.steps
    best = max(result.checks, key=lambda check: check.dev.accuracy)
    assert best.step + 20 < method.ramp_steps  # so patience alone would have stopped it
    assert score(result.model, reader, DATA, DATA.dev) == best.dev
    assert score(result.start, reader, DATA, DATA.test).accuracy < 50
    assert score(result.model, reader, DATA, DATA.test).accuracy > 70
    before = result.start.state_dict()
    assert [
        k for k, value in result.model.state_dict().items() if torch.equal(value, before[k])
    ] == []


def test_checks_judge_pseudo_labels_by_the_labels_that_training_does_not_see(converged_bundle):
    method = load_method("crisismatch", steps=10, dev_every=5)
    checks = run_few_shot(DATA, make_reader(method, converged_bundle), method, 5, seed=0).checks
    assert [(check.step, check.guessed) for check in checks] == [(5, 80), (10, 80)]
    for check in checks:
        assert 0.9 * sum(check.accepted) < sum(check.right) <= sum(check.accepted) <= 80


def test_a_file_of_settings_joins_named_methods(tmp_path):
    (file := tmp_path / "own.toml").write_text("batch_size = 8")
    method = load_method(f"paper+{file}+psl")
    assert (method.ramp_steps, method.batch_size, method.views) == (1000, 8, 1)


def test_the_default_is_seeded_and_sees_no_dev_or_unlabelled_labels(tiny_bundle):
    method = load_method("default", steps=25)
    reader = make_reader(method, tiny_bundle)
    blind = Dataset(DATA.classes, DATA.train, [Example("x", "no such class")], [])
    first, second = (run_few_shot(data, reader, method, 5, seed=1).model for data in (DATA, blind))
    assert torch.equal(first.top.heads.weight, second.top.heads.weight)


def test_drawn_splits_share_no_text_and_keep_unlabelled_rows_for_training():
    data = Dataset.from_examples([*EXAMPLES, *EXAMPLES, Example("no label")], shots=5)
    train, test = ({example.text for example in split} for split in (data.train, data.test))
    assert "no label" in train
    assert not train & test
    assert {example.label for example in data.test} == set(data.classes)


def test_a_class_with_too_few_posts_is_named():
    with pytest.raises(TriageError, match="'typo' has 1 training posts, fewer than --shots 5"):
        Dataset.from_examples([*EXAMPLES, Example("rain", "typo")], shots=5)


def test_the_command_trains_a_stock_encoder(tiny_files, tmp_path):
    file = write_lines(tmp_path / "a.jsonl", [{"text": e.text, "label": e.label} for e in EXAMPLES])
    options = ("--method", "paper", "--encoder", tiny_files / "encoder", "--steps", 2, "--json")
    [result] = printed_json(run("few-shot", file, *options))
    assert [(check["step"], check["guessed"]) for check in result["checks"]] == [(2, 64)]


def test_the_command_takes_a_users_own_class_names(tiny_bundle, tmp_path):
    names = {"SearchAndRescue": "救助", "Weather": 0}
    rows = [{"text": e.text, "category": names[e.label]} for e in EXAMPLES if e.label in names]
    file = write_lines(tmp_path / "own.jsonl", rows)
    [result] = printed_json(run("few-shot", file, "--model", tiny_bundle, "--steps", 10, "--json"))
    assert result["classes"] == ["0", "救助"]
    assert 90 < result["accuracy"] <= 100
    assert 90 < result["macro_f1"] <= 100
