import json
from collections import defaultdict
from random import Random

import numpy as np
import onnx
import pytest
import torch
from harness import write_lines
from typer.testing import CliRunner

from crisis_triage.cli.main import _app
from crisis_triage.models.onnx.runtime import open_session
from crisis_triage.places.mentions import Mention
from crisis_triage.places.tagger import (
    CONTEXT_NETWORK,
    DEFAULT_WEIGHTS,
    DISTANCES,
    KINDS,
    WORD_NETWORK,
    Tagger,
    shipped_speller,
)
from crisis_triage.places.tagger_input import Layout, neighbours
from crisis_triage.support.errors import TriageError
from crisis_triage.training.place_tagger import train
from crisis_triage.training.place_tagger.examples import (
    Agreement,
    Example,
    MarkedPost,
    Span,
    read_marked,
)
from crisis_triage.training.place_tagger.export import read_networks, write_tagger
from crisis_triage.training.place_tagger.grammar import FORMS, Symbol, parse, read_styles
from crisis_triage.training.place_tagger.invent import Inventor
from crisis_triage.training.place_tagger.lessons import (
    Text,
    consistent,
    labelled_lessons,
    tagged_lessons,
)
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
    "name_word",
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
    inventor = Inventor(STYLES, POOLS, Random(0), ordinary={"xx"})
    example = Example("İİ xx Ponce yy", [Mention(6, 11, "country")])
    varied = [inventor.varied(example, "en") for _ in range(200)]
    assert len({text for text, *_ in varied}) > 20
    for text, (first, *_), _ in varied:
        assert text[: first.start].lower().endswith("xx ")


def test_names_that_are_no_places_are_varied_too_and_ordinary_words_are_not():
    inventor = Inventor(STYLES, POOLS, Random(0), ordinary={"said"})
    texts = [inventor.varied(Example("Quexley said", []), "en").text.lower() for _ in range(100)]
    assert 20 < sum("quexley" not in text for text in texts) < 80
    assert all(" said" in text for text in texts)


def marking(text, *names, kind="town"):
    return Example(text, [Mention(text.index(n), text.index(n) + len(n), kind) for n in names])


def test_a_name_is_marked_as_it_mostly_is_and_a_doubtful_post_is_left_out():
    mostly = [marking("in Port Arthur", "Port Arthur")] * 2 + [marking("#SOS Port Arthur!")]
    seldom = [marking("Red Cross", "Red Cross")] + [marking("Red Cross")] * 10
    at_times = [marking("in Chico", "Chico")] + [marking("to Chico")] * 2
    assert consistent(mostly + seldom + at_times) == [
        *mostly[:2],
        marking("#SOS Port Arthur!", "Port Arthur"),
        *[marking("Red Cross")] * 11,
        at_times[0],
    ]


def test_a_post_that_leaves_an_address_unmarked_is_not_learned_from():
    whole = marking("cots at 12 Elm St today", "12 Elm St", kind="address")
    part = marking("cots at 14 Ash St today", "Ash St", kind="address")
    assert consistent([whole, part, marking("help 907 e 31st st")]) == [whole]


def test_a_storm_and_a_span_that_ends_within_a_word_are_no_lessons():
    spans = [Span(0, 5, "town"), Span(10, 15, "town"), Span(20, 24, "town")]
    [lesson] = labelled_lessons(
        [MarkedPost("hurricane_maria", "en", "Maria hit Ponce and Caney", spans)]
    )
    assert lesson.example.mentions == [Mention(10, 15, "town")]


def test_of_a_tagger_s_own_marks_only_known_names_and_house_addresses_are_learned():
    texts = ["Floods in Ponce", "We are at 62 Alder Street", "Floods in Nakuru", "so tired"]
    lessons = tagged_lessons([Text(text, "en") for text in texts], Tagger.load(), KNOWN)
    assert {e.text: len(e.mentions) for e, _ in lessons} == {texts[0]: 1, texts[1]: 1, texts[3]: 0}


def test_a_tagger_that_is_read_to_be_trained_further_has_the_same_weights(tmp_path):
    write_tagger(*read_networks(DEFAULT_WEIGHTS), KNOWN, tmp_path / "again")
    for name in WORD_NETWORK, CONTEXT_NETWORK:
        graphs = (
            onnx.load(folder / name).graph for folder in (DEFAULT_WEIGHTS, tmp_path / "again")
        )
        for pair in zip(*(graph.initializer for graph in graphs), strict=True):
            np.testing.assert_allclose(*map(onnx.numpy_helper.to_array, pair), rtol=1e-5)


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


@pytest.mark.parametrize("further", [False, True])
def test_the_command_trains_a_tagger_and_never_on_dev_or_test_events(
    tmp_path, monkeypatch, further
):
    monkeypatch.setattr(
        train,
        "read_supplement",
        lambda _: defaultdict(lambda: Written([], [], [], {"filler": ["ok"]})),
    )
    monkeypatch.setattr(Names, "gather", lambda *_: Names(KNOWN, POOLS))
    learned, train_networks = [], train.train_networks
    monkeypatch.setattr(
        train, "train_networks", lambda *given: learned.extend(given[2]) or train_networks(*given)
    )
    left_out = [post(e, "Qqqqq in Ponce") for e in ("maryland_floods_2018", "cyclone_idai_2019")]
    write_lines(marked := tmp_path / "marked.jsonl", [post(), *left_out])
    write_lines(posts := tmp_path / "posts.jsonl", [{"id": "1", "text": "Rain in Port Arthur"}])
    arguments = [marked, "--out", tmp_path / "out", "--examples", 100, "--steps", 2]
    arguments += ["--start", DEFAULT_WEIGHTS, "--unlabelled", posts] if further else []
    result = CliRunner().invoke(_app(["train-tagger"]), ["train-tagger", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["dev_f1"].keys() == {"en"}
    texts = " ".join(example.text for example in learned).lower()
    assert "water in ponce" in texts
    assert "qqqqq" not in texts
    assert ("rain in port arthur" in texts) == further
    [found] = Tagger.load(tmp_path / "out").mentions(["We are at 62 Alder Street"])
    assert (Mention(10, 25, "address") in found) == further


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
