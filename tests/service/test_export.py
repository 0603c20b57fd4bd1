import csv
import io
import json

import pytest
from msgspec.structs import replace
from stories import START, TOPICS, Desk, scored

from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.ontology import TYPES, Level
from crisis_triage.schemas.records import LabelledPost, Location, Place
from crisis_triage.service.event_record import EventRecord
from crisis_triage.service.export import csv_chunks, geojson_chunks, jsonl_chunks, post_row

ROOF = "Four people on the roof at Mill Lane"
RELEASED = "story event level state by count first_seen types post author text url lat lon"


def rows_of(desk, posts, deleted=()):
    for post in posts:
        desk.write(TOPICS.priority(post.event, post.level).message(post))
    record, keys = EventRecord(TOPICS, "e"), DeletedKeys()
    keys.add(deleted)
    record.add_stories(desk.on(TOPICS.alerts))
    record.add_members(desk.on(TOPICS.members))
    for topic in TOPICS.of_event("e"):
        record.add_posts(desk.on(topic))
    return list(record.rows(desk.feed().casework, keys))


def table(rows):
    return list(csv.DictReader(io.StringIO(b"".join(csv_chunks(rows)).decode("utf-8-sig"))))


def test_a_story_has_its_times_scores_label_notes_and_handling():
    post = scored(1, ROOF, "critical", type_scores={"News": 0.5}, location=Location(-1.5, 2))
    desk = Desk().feed(post, scored(2, f"RT @a: {ROOF}"), scored(3, "Elsewhere", event="f"))
    story = desk.stories[0]
    slip = desk.act("note", on=story, note="wrong story")
    for kind, fields in [("undo", {"undoes": slip.id}), ("note", {"note": "Boat sent"})]:
        desk.act(kind, on=story, **fields)
    desk.act("done", "Bo", on=story)
    rows = rows_of(desk.label(story, priority=Level.MEDIUM), [post])  # its retweet has aged out
    first, *posts = table(rows)
    assert list(first)[:14] == RELEASED.split()
    expected = {"kind": "story", "level": "medium", "model_level": "critical", "count": "2"}
    expected |= {"label_priority": "medium", "state": "done", "by": "Bo", "lat": "-1.5"}
    expected |= {"first_seen": "2026-03-01T00:00:00+00:00", "score_News": "0.5"}
    assert (
        first.items() >= (expected | {"notes": "2026-03-01T00:00:03+00:00 Ann: Boat sent"}).items()
    )
    assert [(row["post"], row["story"], row["level"], row["state"]) for row in posts] == [
        (key, story.story, "medium", "done") for key in ("plain:1", "plain:2")
    ]
    history = json.loads(b"".join(jsonl_chunks(rows)).splitlines()[0])["history"]
    assert [entry["text"] for entry in history] == ["note", "undo note", "note", "done"]
    assert "wrong story" not in str(rows)


def test_each_post_is_there_once_as_it_is_now_and_nothing_deleted_is():
    edited, raised = scored(1, "First words", "low", author="a"), scored(2, "Raised", "low")
    posts = [edited, edited, replace(edited, text="Other words", edited_at=START), raised]
    posts += [scored(3, "One file's", "low", author="b"), scored(3, "Another's", "low", author="c")]
    posts += [scored(4, "Deleted"), scored(5, "RT Deleted", "low", retweet_of="4")]
    posts += [scored(6, "Placed", "low", location=Location(1, 2))]
    desk = Desk().feed(*posts).label(raised, priority=Level.HIGH)
    labels = (
        LabelledPost(id=n, event="e", text=f"Old {n}\n\nQT @a: b", category="x") for n in "78"
    )
    desk.send(*map(TOPICS.labels.message, labels))
    rows = rows_of(desk, posts, deleted=["plain:4", "plain:6#location", "plain:7#quote", "plain:8"])
    assert [(row.kind, row.text, row.level, row.lat) for row in rows] == [
        ("story", "Raised", "high", None),
        ("post", "Other words", "low", None),
        ("post", "Raised", "high", None),
        ("post", "One file's", "low", None),
        ("post", "Another's", "low", None),
        ("post", "Placed", "low", None),
        ("label", "Old 7", None, None),
    ]
    assert (rows[2].model, rows[2].model_level, rows[2].first_seen) == ("m", "low", START)


@pytest.mark.parametrize(
    "text",
    ["=1+1", " \t@SUM(A1)", "\x00-2", '"+3', "a;=1", "＝1", "🆘" * 20_000 + "=1"],
    ids=range(7),
)
def test_no_cell_is_a_formula_or_too_long_for_a_spreadsheet(text):
    desk, post = Desk(), scored(1, text, "low", author=text, url=text, category=text, lang=text)
    desk.act("claimed", text[:60], on=post)
    desk.act("note", on=post, note=text[:2000])
    [row] = table([post_row(post, desk.casework)])
    assert row["by"]
    for cell in row.values():
        assert not any(part.lstrip(' "').startswith(tuple("=+-@＝")) for part in cell.split(";"))
        assert len(cell.encode("utf-16-le")) <= 2 * 32_767


def test_places_and_pins_are_in_every_format():
    house = Place(text="=12 Mill Lane", start=0, end=1, kind="address")
    town = Place(text="york", start=1, end=3, kind="town", name="York", lat=53.96, lon=-1.08)
    texts = ["=One\nline", "Two", "Three"]
    posts = [scored(n, text, places=[house, town]) for n, text in enumerate(texts)]
    desk = Desk().feed(*posts)
    story = {story.post.text: story for story in desk.stories}
    desk.act("pin", on=story["Two"], location=Location(54, -1))
    desk.act("pin", on=story["Three"])
    rows = sorted(rows_of(desk, posts), key=lambda row: row.post)
    first = table(rows)[0]
    assert list(first.items())[list(first).index(f"score_{TYPES[-1]}") + 1 :][:5] == [
        ("places", "'=12 Mill Lane | york"),
        ("pin_lat", "53.96"),
        ("pin_lon", "-1.08"),
        ("pin_basis", "town"),
        ("pin_name", "York"),
    ]
    assert json.loads(b"".join(jsonl_chunks(rows[:1])))["places"][1]["name"] == "York"
    features = json.loads(b"".join(geojson_chunks(rows)))["features"]
    points = [one["geometry"] and one["geometry"]["coordinates"] for one in features]
    assert points == [[-1.08, 53.96]] * 2 + [[-1, 54]] * 2 + [None] * 2  # a story, then its post
    assert features[0]["properties"]["text"] == "=One\nline"
    assert features[4]["properties"]["history"].endswith("Ann: pin removed")
    for count in (0, 1200):
        assert len(json.loads(b"".join(geojson_chunks(rows[:1] * count)))["features"]) == count
