"""What other tools write, read in a file and from a raw topic's bytes."""

import json
import tracemalloc
from datetime import UTC, date, datetime, time

import msgspec
import openpyxl
import pytest
from tool_shapes import CHAT, DESKTOP, ESCAPED, ID, PAYLOADS, PLEA, ROW, TABLES, TIME, V1, view

from crisis_triage.feeds.files.labels import read_complete_label
from crisis_triage.feeds.files.reader import FileReader, Strict
from crisis_triage.feeds.matching import EventMatcher
from crisis_triage.feeds.payloads import decode, read_payload
from crisis_triage.schemas.events import EventRule
from crisis_triage.schemas.records import MAX_TEXT_CHARACTERS
from crisis_triage.support.errors import TriageError


class Said(Strict):
    def __init__(self):
        self.lines = []

    def bad_row(self, place, error):
        self.lines.append(f"{place}: {error}")

    def notice(self, place, notice):
        self.lines += [f"{place}: {notice.warning}"] * bool(notice.warning)


@pytest.fixture
def read(tmp_path):
    """The file's posts, and all that was said about it."""

    def read(content, row=read_payload, **columns):
        if isinstance(content, openpyxl.Workbook):
            content.save(tmp_path / "f")
        else:
            (tmp_path / "f").write_bytes(content.encode(errors="surrogateescape"))
        posts = list(FileReader(said := Said(), columns).read(tmp_path / "f", row))
        return posts, "\n".join(said.lines)

    return read


def check(post, expected):
    assert {name: getattr(post, name) for name in expected} == expected
    assert decode(msgspec.json.encode(post)) == [post]  # as `produce` passes it on


@pytest.mark.parametrize("tool", PAYLOADS)
def test_a_tools_payload(read, tool):
    payload, expected = PAYLOADS[tool]
    [post] = decode(json.dumps(payload).encode())
    check(post, expected)
    for indent in (None, 1):
        assert read(json.dumps(payload, indent=indent)) == ([post], "")


@pytest.mark.parametrize("tool", TABLES)
def test_a_tools_table(read, tool):
    content, expected = TABLES[tool]
    [post], said = read(content)
    check(post, expected)
    assert not said


def test_a_label_has_the_key_and_the_words_of_its_post(read):
    content = f"id,date,tweet,title,priority,event\n{ID},2026-03-01,{ESCAPED},Weir,high,flood"
    [post], [label] = read(content)[0], read(content, read_complete_label)[0]
    assert (label.key, label.text) == (post.key, post.text) == (f"x:{ID}", f"Weir\n{PLEA}")


@pytest.mark.parametrize("indent", [None, 2])
def test_xs_archive(read, indent):
    posts, said = read(
        "window.YTD.tweets.part0 = " + json.dumps([{"tweet": V1}] * 2, indent=indent)
    )
    assert ([post.text for post in posts], said) == ([PLEA] * 2, "")


@pytest.mark.parametrize("indent", [None, 1])
def test_an_export_larger_than_a_message_is_streamed(tmp_path, indent):
    messages = [DESKTOP | {"id": id, "text": "word " * 8000} for id in range(1500)]
    export = {"about": "", "chats": {"list": [CHAT | {"id": 1, "messages": messages}, CHAT]}}
    size = (tmp_path / "f").write_text(json.dumps(export, indent=indent))
    tracemalloc.start()
    ids = [post.id for post in FileReader().read(tmp_path / "f", read_payload)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert ids == [*(f"1/{id}" for id in range(1500)), "4321/7"]
    assert peak < size / 2


@pytest.mark.parametrize(
    "content",
    [
        "Nr,Art,Meldung\n1,Post,Hilfe\n2,Antwort,Danke",
        "Wer,Art,Meldung\nMo,Post,Hilfe\nJo,Antwort,Danke",
        "Art;Von;Meldung\nPost;User;Hilfe\nAntwort;User;Danke",
        "Art,Meldung\nMessage,Hilfe\nAntwort,Danke",
        "1,Post,Hilfe\n2,Antwort,Danke",
        "Meldung\nHilfe\nPost\nDanke",
        "Nr,Meldung\n1,Hilfe\n\nPost\n2,Danke",
        "id,name,description\n1,Mo,Dad and runner",
    ],
)
def test_a_row_of_data_is_never_the_header(read, content):
    with pytest.raises(TriageError, match="--column text=NAME"):
        read(content)


@pytest.mark.parametrize(
    "content",
    [
        "id,post,body\n1,p1,Help",
        "id,text,text\n1,a,Help",
        "id,title,Meldung\n1,a,Help",
        '{"id": 1, "said": "Help"}',
    ],
)
def test_a_text_column_that_is_not_certain_is_named(read, content):
    assert "--column text=NAME" in read(content)[1]


@pytest.mark.parametrize("path", ["report.lines.1.said", "data.report.lines.1.said"])
def test_a_column_may_be_a_nested_path(read, path):
    row = {"data": {"report": {"Lines": [{"said": "No"}, {"said": PLEA}]}}}
    [post], said = read(json.dumps(row), text=path)
    assert (post.text, said) == (PLEA, "")
    assert "finds 2 texts" in read(json.dumps(row), text=path.replace(".1", ""))[1]
    assert "finds 0 texts" in read(json.dumps(row), text="report.typo")[1]


@pytest.mark.parametrize("content", ["", "\ufeff\n \n", "id,text\n,\n", "[]", '{"posts": []}'])
def test_an_empty_file_says_so(read, content):
    assert "it is empty" in read(content)[1]


@pytest.mark.parametrize("odd", [{"a": {"b": 1}}, [1], [{"a": 1}], True, 1.5, None])
@pytest.mark.parametrize(
    "name",
    [
        "id",
        "source",
        "event",
        "author",
        "user",
        "created_at",
        "timezone",
        "url",
        "lang",
        "media",
        "title",
        "data",
        "delete",
        "payload",
        "stream",
        "status",
        "items",
        "kind",
        "location",
        "quoted_status",
        "schema",
        "visibility",
    ],
)
def test_a_side_field_never_costs_the_post(name, odd):
    for text in ("text", "message", "content"):
        assert decode(json.dumps({text: PLEA, name: odd}))[0].text == PLEA


@pytest.mark.parametrize(
    "fields",
    [
        {"date": "2026-03-01 13:45", "timezone": "Asia/Kolkata"},
        {"date": "2026-03-01 03:15", "tz": "UTC-5"},
        {"date": "2026-03-01 13:45", "utc_offset": 19800},
        {"date": "2026-03-01 13:45", "Time zone": 5.5},
        {"date": "2026-03-01T08:15Z", "timezone": "+0530"},
        {"time": "08:15", "date": "2026-03-01 00:00:00"},
        {"date": "2026-03-01", "time": 1_772_352_900},
        {"date": "2026-03-01 11:15", "unix_timestamp": 1_772_352_900, "timezone": "+03"},
        {"timestamp": 1_772_352_900 * 10**9},
        {"created_at": "Sun Mar 01 2026 11:15:00 GMT+0300 (East Africa Time)"},
    ],
)
def test_zones_and_epochs_are_honoured(fields):
    assert [post.created_at for post in read_payload({"text": "a"} | fields)] == [TIME]


def test_a_zone_that_could_be_several_is_not_taken_for_utc():
    post, notice = read_payload({"text": "a", "date": "2026-03-01 13:45", "timezone": "IST"})
    assert (post.created_at, notice.kind) == (None, "unreadable_time")


def test_ids_that_a_spreadsheet_zeroed_are_replaced_and_true_ones_that_end_in_zeros_are_not(read):
    zeroed = ID[:15] + "0000"
    posts, said = read(f"tweet_id,text\n{zeroed},a\n{zeroed[:14]}10000,b")
    assert ({(post.id[:5], post.url) for post in posts}, said.count("rounded")) == (
        {("text-", None)},
        2,
    )
    posts, said = read(f"tweet_id,text\n{zeroed},a\n{ID},b\n{zeroed},c")
    assert [post.id[:5] for post in posts] == [ID[:5], ID[:5], "text-"]
    posts, _ = read("id,channel,text\n1,north,a\n1,south,b")
    assert [post.id for post in posts] == ["1", "south/1"]
    assert "another text has the id 1" in read("id,text\n1,a\n1,b")[1]


def test_a_stray_byte_costs_nothing_but_is_reported(read):
    line = json.dumps(ROW).replace("loft", "loft\udc89")
    for content in (line, f"[\n{line}]", f"id,text\n7,{PLEA}\udc89"):
        [post], said = read(content)
        assert (post.text.replace("\ufffd", ""), "--encoding" in said) == (PLEA, True)
    post, notice = decode(line.encode(errors="surrogateescape"))
    assert (post.id, notice.kind) == ("7", "stray_bytes")


def test_joined_tables_may_order_their_columns_differently(read):
    posts, _ = read("id,text\n1,a\ntext,id\nb,2")
    assert [(post.id, post.text) for post in posts] == [("1", "a"), ("2", "b")]


def test_a_workbook(read):
    book = openpyxl.Workbook()
    for row in (["Flood log"], [], ["id", "Date", "Time", "text", "note"]):
        book.active.append(row)
    book.active.append([7, date(2026, 3, 1), time(8, 15), "two_x000D_\nlines"])
    book.active.append([8, None, None, "#NAME?"])
    book.create_sheet("Day 2").append(["tweet_id", "text"])
    book["Day 2"].append([float(ID), 112])
    book.create_sheet("Key").append(["Colour", "Meaning"])
    [first, second], said = read(book)
    assert (first.key, first.text, first.created_at) == ("plain:7", "two\nlines", TIME)
    assert (second.id[:5], second.text) == ("text-", "112")
    for words in ("row 5: a spreadsheet took", "Day 2, row 2: the id", "sheet Key: it is not read"):
        assert words in said


def test_added_words_count_for_events_and_never_make_a_post_too_long():
    rule = EventRule(event="weir", hashtags=["WeirFlood"], added_at=datetime.now(UTC))
    for payload in (view("a", tags=["weirflood"]), view("a", {"images": [{"alt": "#WeirFlood"}]})):
        assert EventMatcher([rule]).events_of(read_payload(payload)[:1]) == ["weir"]
    [post] = read_payload(V1 | {"quoted_status": V1 | {"text": "a" * MAX_TEXT_CHARACTERS}})
    assert post.text.startswith(PLEA)
    assert MAX_TEXT_CHARACTERS - 10 < len(post.text) <= MAX_TEXT_CHARACTERS


@pytest.mark.parametrize(
    "payload",
    [
        {"id": 3, "type": "service", "action": "pin_message", "text": ""},
        {"_": "MessageService", "id": 3},
        {"title": "ConnectionException", "type": "https://api.x.com/2/problems/streaming"},
        {"kind": "more", "data": {"parent_id": "t3_a", "children": ["b"]}},
        {"posts": [], "cursor": None},
    ],
)
def test_what_is_no_post_is_counted(payload):
    assert [notice.warning for notice in decode(json.dumps(payload))] == [""]


@pytest.mark.parametrize("cell", ["12", f"https://x.com/mo/status/{ID}"])
def test_a_column_of_numbers_or_links_is_not_taken_for_the_text(read, cell):
    with pytest.raises(TriageError, match=r"'Post' holds only numbers or links.*--column"):
        read(f"Post,Remark\n{cell},{PLEA}")
    posts, _ = read(f"Post,Remark\n{cell},seen\nHelp us,seen")
    assert [post.text for post in posts] == [cell, "Help us"]


def test_ids_that_count_within_a_channel_stay_apart_in_json_too(read):
    rows = [{"channel": name, "id": 7, "text": f"Help at {name}"} for name in ("weir", "mill")]
    posts, _ = read("\n".join(map(json.dumps, rows)))
    assert len({post.key for post in posts}) == 2


def test_an_id_that_two_sheets_use_is_reported(read):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("Later")):
        sheet.append(["id", "text"])
        sheet.append([1, f"Help, {sheet.title}"])
    assert "sheet Later, row 2: another text has the id 1 too" in read(book)[1]


def test_a_body_inside_an_unknown_object_is_not_passed_over_in_silence(read):
    assert "--column" in read(json.dumps({"title": "Weir Row", "body": {"plain": PLEA}}))[1]


def test_links_and_images_as_the_atproto_library_saves_them():
    link = {
        "index": {"byte_start": 0, "byte_end": 10},
        "features": [{"uri": "https://a.org/boats"}],
    }
    embed = {"images": [{"image": {"ref": {"link": "baf"}}}]}
    record = {"text": "a.org/b...", "facets": [link], "embed": embed}
    [post] = decode(json.dumps({"uri": "at://did:plc:a/app.bsky.feed.post/3k", "record": record}))
    assert (post.text, len(post.media)) == ("https://a.org/boats", 1)
