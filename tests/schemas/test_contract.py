import json
import re

import pytest
from harness import ROOT, run
from hypothesis import given
from hypothesis import strategies as st

from crisis_triage.schemas.generate import FOLDER, documents
from crisis_triage.schemas.learning import EventDecisions, EventModels
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.settings import Settings
from crisis_triage.schemas.topics import Incoming, event_slug


def test_the_committed_json_schemas_are_current():
    assert {path.name: json.loads(path.read_text()) for path in FOLDER.iterdir()} == documents()


def test_every_topic_is_described_and_each_of_its_records_has_a_schema():
    described = documents()["asyncapi.json"]
    channels = {channel["address"]: channel for channel in described["channels"].values()}
    titles = {schema.get("$ref", "").rpartition("/")[2] for schema in documents().values()}
    for topic in Settings().topics.fixed:
        name = re.sub(r"unassigned\.\w+$", "{event}.{level}", topic.name)
        assert set() < channels[name]["messages"].keys() <= titles | {"DeadLetter"}


@pytest.mark.parametrize(
    ("priority", "level"),
    [
        (0, "low"),
        (0.25, "low"),
        (0.2501, "medium"),
        (0.5, "medium"),
        (0.75, "high"),
        (1, "critical"),
    ],
)
def test_level_bounds_are_strict(priority, level):
    assert Level.of(priority) == level


def test_different_names_get_different_slugs():
    names = [
        "a.b",
        "a_b",
        "a-b",
        "a b",
        "洪水",
        "地震",
        "x" * 300,
        "x" * 301,
        "São Paulo",
        "Sao Paulo",
    ]
    assert len({event_slug(name) for name in names}) == len(names)


def test_case_outer_spaces_and_unicode_form_are_not_part_of_a_name():
    assert event_slug(" River-Flood ") == "river-flood"
    assert event_slug("Sa\u0303o Paulo") == event_slug("São paulo")


@given(st.text())
def test_any_name_gives_a_legal_slug_that_names_itself(name):
    slug = event_slug(name)
    assert re.fullmatch("[a-z0-9-]{1,64}", slug)
    assert event_slug(slug) == slug


def test_the_priority_pattern_takes_only_the_levels_and_prefix_asked_for():
    pattern = Settings(prefix="a.b").topics.priority_pattern(min_level=Level.HIGH)
    topics = ["a.b.e.high", "a.b.e.critical", "a.b.e.medium", "aXb.e.high", "a.b.scored"]
    assert [topic for topic in topics if re.match(pattern, topic)] == topics[:2]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TRIAGE_BROKERS", "no-port"),
        ("TRIAGE_MAX_EVENTS", "many"),
        ("TRIAGE_RAW_TOPICS", "a b"),
        ("TRIAGE_RAW_TOPICS", "triage.scored"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(name, value):
    result = run("subscribe", env={name: value})
    assert result.returncode == 1
    assert re.fullmatch(f"error: .*{name}.*\n", result.stderr)


def test_every_setting_is_documented():
    page = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in Settings.model_fields if f"`TRIAGE_{name.upper()}`" not in page] == []


def test_a_topic_reads_back_what_it_wrote_and_skips_what_is_not_its_own():
    topics = Settings().topics
    models, decisions = EventModels(event="flood"), EventDecisions(event="flood")
    written = [
        topics.models.message(models),
        topics.decisions.message(decisions),
        topics.models.message(models)._replace(value=b"\xff"),
        topics.models.tombstone("fire"),
    ]
    read = [Incoming(m.topic.name, 0, 0, 0, m.key, m.value, {}) for m in written]
    assert list(topics.models.read(read)) == [("flood", models), ("fire", None)]
    assert list(topics.decisions.read(read)) == [("flood/decisions", decisions)]
