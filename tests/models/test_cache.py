import numpy as np
import pytest
from harness import PLEA, run

from crisis_triage.models.decision.correction import Correction
from crisis_triage.models.onnx.device import cpu_limit, threads_for
from crisis_triage.models.onnx.runtime import open_session
from crisis_triage.models.scorer import EventModel, Scorer
from crisis_triage.models.scores import to_scores
from crisis_triage.models.text.windows import Windows

LONG = "lovely day at the market " * 30
TEXTS = [
    f"{PLEA} https://t.co/one",
    f"RT @someone: {PLEA} https://t.co/two",
    f"RT @a: RT @b {PLEA} https://t.co/one",
    "half an emoji \ud83d",
    "",
    f"RT @a: {LONG}{PLEA}",
    f"{LONG}{PLEA}",
    f"{LONG}\n{PLEA}",  # prepared alike, but cut into other sentences
]


@pytest.mark.parametrize("size", [1, 100])
def test_the_cache_changes_no_score(shipped, size):
    expected = to_scores(shipped.decide(TEXTS), [shipped.default.id] * len(TEXTS))
    assert expected[-1] != expected[-2]
    cached = Scorer.from_folder(cache_size=size)
    assert cached.score(TEXTS * 2) == expected * 2
    assert cached.scored == len(TEXTS) - 2
    assert cached.score(TEXTS[::-1]) == expected[::-1]
    assert (cached.scored == len(TEXTS) - 2) == (size == 100)


def test_a_retweet_of_a_known_text_is_not_even_prepared(monkeypatch):
    cached = Scorer.from_folder()
    expected = cached.score([PLEA])
    monkeypatch.delattr(Windows, "prepare")
    assert cached.score([f"RT @someone: {PLEA}"]) == expected


def test_screening_finds_what_is_in_the_cache():
    cached = Scorer.from_folder()
    assert cached.screen([PLEA])[0].score is None
    scores = cached.score(TEXTS)
    assert cached.screen(TEXTS) == [(score, score.priority) for score in scores]


def test_another_model_scores_the_text_again(shipped):
    shift = Correction(np.zeros((shipped.width, 26)), np.full(26, 1.0))
    cached, updated = Scorer.from_folder(), EventModel("flood-123456", None, shift)
    cached.score(["rain later"])
    base, new = cached.score(["rain later"] * 2, [shipped.default, updated])
    assert (base.model, new.model, cached.scored) == (shipped.default.id, updated.id, 2)
    assert new.type_scores["Weather"] > base.type_scores["Weather"]


@pytest.mark.parametrize(
    ("files", "limit", "threads"),
    [
        ({}, None, 1),
        ({"cpu.max": "max 100000\n"}, None, 1),
        ({"cpu.max": "50000 100000\n"}, 0.5, 1),
        ({"cpu.max": "250000 100000\n"}, 2.5, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None, 1),
        ({"cpu/cpu.cfs_quota_us": "900000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 9, 4),
    ],
)
def test_threads_follow_the_containers_limit(tmp_path, monkeypatch, files, limit, threads):
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert (cpu_limit(tmp_path), threads_for(limit)) == (limit, threads)


def test_a_provider_that_is_not_installed_is_named():
    result = run("score", "-", stdin="", env={"TRIAGE_PROVIDER": "NoSuchExecutionProvider"})
    assert result.returncode == 1
    assert "TRIAGE_PROVIDER is NoSuchExecutionProvider" in result.stderr


def test_posts_that_share_a_batch_with_other_tops_keep_their_scores(shipped):
    texts = [f"{PLEA[: 20 + n % 60]} {n}" for n in range(1500)]
    top = shipped.bundle.path("top.onnx")
    models = [shipped.default, *(EventModel(name, open_session(top)) for name in "ab")]
    mixed = shipped.decide(texts, models * 500)
    assert np.abs(mixed.type_scores - shipped.decide(texts).type_scores).max() < 1e-5
