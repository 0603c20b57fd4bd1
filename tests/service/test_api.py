"""The public Python API, with the shipped model."""

import re

import msgspec
import pytest
from harness import PLEA, ROOT, printed_json, run, write_lines

from crisis_triage.service.api import Triage, TriageError


@pytest.fixture(scope="module")
def triage():
    return Triage()


def test_the_manuals_three_lines_run(capsys):
    manual = (ROOT / "docs/reference.md").read_text()
    [example] = re.findall(r"## Python API\s+```python\n(.*?)```", manual, re.S)
    exec(example)
    plea, pizza = capsys.readouterr().out.splitlines()
    assert (plea.split()[0], pizza.split()[0]) == ("critical", "low")
    assert "SearchAndRescue" in plea


def test_it_agrees_with_the_command(triage, tmp_path):
    texts = [PLEA, "Lovely pizza", "Need a boat \ud83d", PLEA]
    posts = write_lines(tmp_path / "p.jsonl", [{"id": i, "text": t} for i, t in enumerate(texts)])
    fields = ("types", "type_scores", "needs", "priority", "level", "category", "model")
    printed = [[record[name] for name in fields] for record in printed_json(run("score", posts))]
    assert [[getattr(s, name) for name in fields] for s in triage.score(iter(texts))] == printed


def test_it_and_the_command_pin_places_by_an_area(triage, tmp_path):
    text = "We are trapped at 12 Oak Street, San Juan. Please send a boat"
    posts = write_lines(tmp_path / "p.jsonl", [{"id": 1, "text": text}])
    [record] = printed_json(run("score", posts, "--area", "Puerto Rico"))
    address, town = places = triage.score([text], area="Puerto Rico")[0].places
    assert (address.text, address.lat, town.name, town.country) == (
        "12 Oak Street", None, "San Juan", "PR"
    )  # fmt: skip
    assert record["places"] == msgspec.to_builtins(places)


def test_a_retweets_places_lie_where_its_own_text_has_them(triage):
    plea = "We are trapped at 12 Oak Street, Utuado. Please send a boat"
    texts = [prefix + plea for prefix in ("RT @a: ", "", "RT @someone_else: RT @a: ")]
    for text, score in zip(texts, triage.score(texts), strict=True):
        assert [text[p.start : p.end] for p in score.places] == ["12 Oak Street", "Utuado"]


def test_changing_a_score_changes_no_other(triage):
    first, second = triage.score([PLEA, PLEA])
    first.types.clear()
    assert triage.score([PLEA])[0].types == second.types != []


def test_no_texts_give_no_scores(triage):
    assert triage.score([]) == []


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one text", TypeError, "not one string"),
        (["fine", float("nan")], TypeError, "text 1 is float"),
        (["x" * 50_001], TriageError, "over 50,000 characters"),
    ],
)
def test_bad_input_is_named(triage, texts, error, message):
    with pytest.raises(error, match=message):
        triage.score(texts)


def test_a_missing_bundle_is_named(tmp_path):
    with pytest.raises(TriageError, match="nowhere"):
        Triage(str(tmp_path / "nowhere"))
