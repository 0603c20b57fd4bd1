import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import research_data
from hypothesis import given, settings
from hypothesis import strategies as st

from crisis_triage.models.bundle.base import DEFAULT_BUNDLE, TOKENIZER
from crisis_triage.models.text.windows import load_tokenizer
from crisis_triage.places import tagger as tagging
from crisis_triage.places.tagger import CONTEXT_NETWORK, DEFAULT_WEIGHTS, INSIDE, Tagger, decode
from crisis_triage.places.tagger_input import KnownNames, Layout, shapes_of, split_words
from crisis_triage.support.errors import TriageError
from crisis_triage.training.place_tagger.examples import TEST_EVENTS, Agreement, read_marked

ADDRESSES = {
    "3 kids in the attic at 5120 Wrenfield Dr, Baytown. Call 281-555-0188": "5120 Wrenfield Dr",
    "my nan is stuck at 14 tanyard lane and the water is rising": "14 tanyard lane",
    "HELP 907 E 31ST ST APT 4 WE CANT GET OUT": "907 E 31ST ST APT 4",
    "Kavaklı mah. 12. sok Işık apt no 5 Antakya ses geliyor": "Kavaklı mah. 12. sok Işık apt no 5",
    "Drop-off today. 214 E Mill Street, 7a-7p daily": "214 E Mill Street",
    "Leelamma, Kizhakkeparambil house, Pandanad, near the church": "Kizhakkeparambil house",
    "mi abuela sigue en calle Olmos 48, no puede salir": "calle Olmos 48",
    "família no telhado na Rua das Garças, 311 em Canoas": "Rua das Garças, 311",
    "nou bezwen dlo nan ri Lamartinyè #22 tanpri": "ri Lamartinyè #22",
    "tolong evakuasi di Jl. Kenari No. 8 RT 02/RW 05 ada bayi": "Jl. Kenari No. 8 RT 02/RW 05",
    "熊本市桜木3丁目4-12で母が動けません": "桜木3丁目4-12",
}
NAMES = {
    "Bridge down between Nakuru and Eldoret, Kenya": ["Nakuru", "Eldoret", "Kenya"],
    "no power in port arthur since last night": ["port arthur"],
    "🙏🏽 Stay safe #SriLanka #flood": ["SriLanka"],
    "سيول قوية في درنة الآن": ["درنة"],
    "Roads are closed #TulsaFlood": ["Tulsa"],
    "Roads are closed in Bixby #TulsaFlood": ["Bixby"],
    "boats needed in #portarthur now": ["portarthur"],
    "smoke everywhere #nswbushfires #nswfires": [],
    "we are in Budleigh Salterton now": ["Budleigh Salterton"],
    "Пожар в Los Angeles сегодня": ["Los Angeles"],
    "stuck in a Bungalow with my van": [],
    "Hurricane Laura has 130 mph winds, says Maria Santos": [],
    "12 people and 3 dogs waiting since 4:30, call 713-555-0101": [],
    "see https://example.org/Houston/Texas via @Houston": [],
}


@pytest.fixture(scope="module")
def tagger():
    return Tagger.load()


@pytest.mark.parametrize("text", ADDRESSES)
def test_an_address_is_one_mention(tagger, text):
    [found] = tagger.mentions([text])
    assert [text[m.start : m.end] for m in found if m.kind == "address"] == [ADDRESSES[text]]


@pytest.mark.parametrize("text", NAMES)
def test_places_are_found_and_other_names_and_numbers_are_not(tagger, text):
    [found] = tagger.mentions([text])
    assert [text[m.start : m.end] for m in found] == NAMES[text]


def test_a_post_gets_the_same_mentions_whatever_was_read_before_it_or_beside_it(monkeypatch):
    words = " ".join([*ADDRESSES, *NAMES]).split()
    jumble = random.Random(0)
    texts = [" ".join(jumble.choices(words, k=jumble.randrange(12))) for _ in range(300)]
    together = Tagger.load().mentions(texts)
    assert sum(map(len, together)) > 100
    monkeypatch.setattr(tagging, "_REMEMBERED_WORDS", 5)
    forgetful = Tagger.load()
    with ThreadPoolExecutor(3) as threads:
        assert [*threads.map(lambda text: forgetful.mentions([text])[0], texts)] == together
    assert len(forgetful._remembered) < len(set(words))


@settings(max_examples=60, deadline=None)
@given(st.lists(st.lists(st.text(st.characters()) | st.sampled_from([*ADDRESSES, *NAMES]))))
def test_mentions_of_any_text_lie_within_it_in_order(tagger, parts):
    texts = ["".join(own) for own in parts]
    for text, found in zip(texts, tagger.mentions(texts), strict=True):
        edges = [0, *(edge for mention in found for edge in mention[:2]), len(text)]
        assert edges == sorted(edges)
        assert all(text[start:end].strip() for start, end, _ in found)


def test_an_address_is_found_at_the_end_of_a_long_post(tagger):
    text = "It has rained all week and we are tired. " * 1000 + "We are at 62 Alder Street."
    assert [text[m.start : m.end].rstrip(".") for m in tagger.mentions([text])[0]] == [
        "62 Alder Street"
    ]


def test_part_of_a_hashtag_is_no_mention():
    layout = Layout.of(["#PortArthur", "#PortArthur"])
    logits = np.full((6, 8), -1, np.float32)
    logits[[2, 4, 5], INSIDE] = 1
    found = decode(logits, layout, shapes_of(layout.words), 2)
    assert [[mention[:2] for mention in own] for own in found] == [[], [(1, 11)]]


def test_words_keep_their_offsets_past_links_handles_and_emoji():
    text = "🆘 @a_b http://x.y/z #PortArthur\nमदद 12b 東京"
    words, starts, ends = split_words(text)
    assert words == ["🆘", "®", "§", "#", "Port", "Arthur", "\n", "मदद", "12", "b", "東", "京"]
    assert [text[a:b] for a, b in zip(starts[3:], ends[3:], strict=True)] == words[3:]


def test_a_known_name_has_its_rank_and_any_other_has_none():
    known = KnownNames(np.array([16 + 3, 64 + 7], np.uint32))
    assert known.ranks(np.array([0, 17, 24, 64, 2**32 - 1], np.uint32)).tolist() == [0, 3, 0, 7, 0]


def test_the_scorer_s_tokenizer_and_word_table_are_not_loaded_again(shipped, tmp_path):
    speller = Tagger.load()._speller
    assert speller._table is shipped.model.runtime.trunk.words
    copy = shutil.copy(DEFAULT_BUNDLE / TOKENIZER, tmp_path / TOKENIZER)
    assert load_tokenizer(copy) is shipped.model.windows._tokenizer


def test_a_folder_that_is_no_tagger_of_this_format_is_refused(tmp_path):
    with pytest.raises(TriageError, match="is not a place tagger"):
        Tagger.load(tmp_path)
    folder = shutil.copytree(DEFAULT_WEIGHTS, tmp_path / "later")
    graph = onnx.load(folder / CONTEXT_NETWORK)
    graph.model_version += 1
    onnx.save(graph, folder / CONTEXT_NETWORK)
    with pytest.raises(TriageError, match="has format 2"):
        Tagger.load(folder)


@pytest.mark.parametrize(("language", "least"), [("en", 0.82), ("ar", 0.68)])
def test_f1_on_events_left_out_of_training_is_as_the_manual_says(tagger, language, least):
    posts = read_marked(research_data("places/mentions.jsonl"))
    examples = [p.example() for p in posts if p.event in TEST_EVENTS and p.lang == language]
    assert Agreement.of(tagger.mentions([e.text for e in examples]), examples).f1 >= least
