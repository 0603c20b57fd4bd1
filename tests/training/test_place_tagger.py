import json
from collections import defaultdict
from random import Random

import numpy as np
import pytest
import torch
from harness import write_lines
from transformers import BertConfig, BertModel
from typer.testing import CliRunner

from crisis_triage.cli.main import _app
from crisis_triage.models.onnx.runtime import open_session
from crisis_triage.places.mentions import Mention
from crisis_triage.places.tagger import (
    CONTEXT_NETWORK,
    DISTANCES,
    KINDS,
    WORD_NETWORK,
    Tagger,
    shipped_speller,
)
from crisis_triage.places.tagger_input import Layout, neighbours
from crisis_triage.support.errors import TriageError
from crisis_triage.training.place_tagger import train
from crisis_triage.training.place_tagger.examples import Agreement, Example, read_marked
from crisis_triage.training.place_tagger.export import write_tagger
from crisis_triage.training.place_tagger.grammar import FORMS, Symbol, parse, read_styles
from crisis_triage.training.place_tagger.invent import Inventor
from crisis_triage.training.place_tagger.names import Names, known_names
from crisis_triage.training.place_tagger.network import ContextNetwork, WordNetwork
from crisis_triage.training.place_tagger.supplement import Written, read_supplement
from crisis_triage.training.place_tagger.targets import word_targets

STYLES = read_styles()
LISTED = [
    "town_name",
    "country_name",
    "first",
    "last",
    "fake_street",
    "fake_address",
    "filler",
    "word",
]
POOLS = {style: {symbol: ["İzmit"] for symbol in LISTED} for style in STYLES}
KNOWN = known_names([("Ponce", 4), ("Port Arthur", 4), ("الزرقاء", 5)])


def post(event="flood", text="Water in Ponce", start=9, end=14, type="town"):
    spans = [{"start": start, "end": end, "type": type}]
    return {"event": event, "lang": "en", "text": text, "spans": spans}


def test_forms_have_choices_options_and_symbols():
    assert parse("a[b|{c}]\n[?d]") == [("a", [("b",), (Symbol("c"),)]), ([(), ([("d",)],)],)]


@pytest.mark.parametrize("style", STYLES)
def test_every_style_writes_addresses_and_no_markup(style):
    inventor = Inventor({style: STYLES[style]}, POOLS, Random(0))
    examples = [inventor.invented() for _ in range(150)]
    assert not [text for text, *_ in examples if set(text) & set("{}[]|¶")]
    assert sum(m.kind == "address" for example in examples for m in example.mentions) > 30


def test_a_varied_post_keeps_its_marks_on_its_places():
    inventor = Inventor(STYLES, POOLS, Random(0))
    example = Example("İİ xx Ponce yy", [Mention(6, 11, "country")])
    varied = [inventor.varied(example, "en") for _ in range(200)]
    assert len({text for text, *_ in varied}) > 20
    for text, (first, *_), _ in varied:
        assert text[: first.start].lower().endswith("xx ")


def test_the_marks_of_the_supplement_still_fit_its_posts():
    marked = [example for own in read_supplement(KNOWN).values() for example in own.marked]
    assert len(marked) == len((FORMS / "supplement-mentions.tsv").read_bytes().splitlines())
    assert {m.kind for example in marked for m in example.mentions} == set(KINDS)


def test_a_word_is_known_in_any_case_with_a_clitic_and_glued():
    words = ["PONCE", "poncé", "portarthur", "بالزرقاء", "للزرقاء", "Arthur"]
    assert shipped_speller(KNOWN).spell(words).ranks.tolist() == [4, 4, 4, 5, 5, 0]


def test_each_word_gets_the_targets_of_its_mention():
    examples = [Example("", []), Example("at 5 Elm Rd", [Mention(3, 11, "address")])]
    examples.append(Example("#PonceSOS", [], [Mention(1, 6, "town")]))
    targets = word_targets(examples, Layout.of([example.text for example in examples]))
    assert targets.T.tolist() == [
        [0, 1, 1, 1, 0, 0, 0],
        [-1, 1, 0, 0, -1, 1, -1],
        [-1, -1, -1, -1, 0, 1, 0],
        [-1, 0, 0, 0, -1, 2, -1],
    ]


def test_only_an_exact_span_agrees():
    marked = [Example("", [Mention(0, 5, "town"), Mention(7, 9, "town")])]
    assert Agreement.of([[Mention(0, 5, "site")]], marked) == (1, 0.5, 2 / 3)
    assert Agreement.of([[Mention(0, 4, "town")]], marked).f1 == 0


@torch.no_grad()
def test_the_graphs_compute_what_the_networks_do(tmp_path):
    torch.manual_seed(0)
    word, context = WordNetwork().eval(), ContextNetwork().eval()
    write_tagger(word, context, KNOWN, folder := tmp_path / "tagger")
    layout = Layout.of(["Help at 12 Calle Sol, Ponce", "#PortArthur is under water"])
    inputs = shipped_speller(KNOWN).spell(layout.words)._asdict()
    settings = layout.settings(inputs["shapes"], inputs.pop("keys"), KNOWN)
    near = {distance: neighbours(layout.posts, distance) for distance in DISTANCES}
    rows = {distance: torch.tensor(own).ravel() for distance, own in near.items()}
    expected = context(word(*map(torch.tensor, inputs.values())), torch.tensor(settings), rows)
    [vectors] = open_session(folder / WORD_NETWORK).run(None, inputs)
    inputs = {"vectors": vectors, "settings": settings}
    inputs |= {f"neighbours_{distance}": own for distance, own in near.items()}
    [logits] = open_session(folder / CONTEXT_NETWORK).run(None, inputs)
    assert np.abs(logits[:-1] - expected.numpy()).max() < 0.2 * expected.std()


def test_the_command_trains_a_tagger_and_never_on_dev_or_test_events(tmp_path, monkeypatch):
    config = BertConfig(
        vocab_size=250_002,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
    )
    monkeypatch.setattr(train, "_load_encoder", lambda: BertModel(config))
    monkeypatch.setattr(
        train, "read_supplement", lambda _: defaultdict(lambda: Written([], [], [], {}))
    )
    monkeypatch.setattr(Names, "gather", lambda *_: Names(KNOWN, POOLS))
    learned, train_networks = [], train.train_networks
    monkeypatch.setattr(
        train, "train_networks", lambda *given: learned.extend(given[0]) or train_networks(*given)
    )
    left_out = [post(e, "Qqqqq in Ponce") for e in ("maryland_floods_2018", "cyclone_idai_2019")]
    write_lines(marked := tmp_path / "marked.jsonl", [post(), *left_out])
    write_lines(posts := tmp_path / "posts.jsonl", [{"id": "1", "text": "Rain in Utuado"}])
    arguments = [marked, "--out", tmp_path / "out", "--unlabelled", posts, "--invented", 100]
    arguments += ["--teacher-minutes", 0.005, "--minutes", 0.01]
    result = CliRunner().invoke(_app(["train-tagger"]), ["train-tagger", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["dev_f1"].keys() == {"en"}
    texts = " ".join(example.text for example in learned).lower()
    assert "water in ponce" in texts
    assert "qqqqq" not in texts
    assert len(Tagger.load(tmp_path / "out").mentions(["Ponce", ""])) == 2


@pytest.mark.parametrize(
    ("row", "error"),
    [
        (post(type="Planet"), "post 1: the type 'Planet'"),
        (post(end=99), "post 1: a span lies outside"),
        ({"text": "Ponce"}, "must be JSON lines with event, lang, text, spans"),
    ],
)
def test_a_bad_file_of_mentions_is_refused(tmp_path, row, error):
    write_lines(tmp_path / "marked.jsonl", [row])
    with pytest.raises(TriageError, match=error):
        read_marked(tmp_path / "marked.jsonl")
