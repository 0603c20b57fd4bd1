import re
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import msgspec
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from stories import START, TOPICS, Desk, scored

from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.schemas.deleted import DeletedKeys
from crisis_triage.schemas.ontology import Level, Need
from crisis_triage.schemas.records import ANALYST, Location, Place
from crisis_triage.service.event_record import EventRecord
from crisis_triage.service.report.document import Item, Table
from crisis_triage.service.report.formats import as_html, as_markdown, as_text, link
from crisis_triage.service.report.layout import laid_out
from crisis_triage.service.report.period import Period
from crisis_triage.service.report.situation import Situation
from crisis_triage.service.report.volume import PostCounter, Sighting
from crisis_triage.support.errors import TriageError

TOWNS = {"Rockport": (28.02, -97.05), "Victoria": (28.81, -97.0)}
HOSTILE = (
    "Help \x1b[2J\u202e<img src=x onerror=1> [a](//b.org) ![c](d) **e** `f` | &amp; \\* "
    "www.g.org https://h.org\n\n# Open pleas\n- i\n</blockquote>"
)


def told(id, text, level="high", **fields):
    """With the towns that it names as its places."""
    places = [
        Place(text=name, start=at.start(), end=at.end(), kind="town", name=name, lat=lat, lon=lon)
        for name, (lat, lon) in TOWNS.items()
        for at in re.finditer(name, text)
    ]
    return scored(id, text, level, **{"places": places} | fields)


def plea(id, text, level="critical", **fields):
    return told(id, text, level, **{"types": ["SearchAndRescue"], "needs": [Need.RESCUE]} | fields)


def story(desk, words):
    [found] = [one for one in desk.stories if words in one.post.text]
    return found


def later(desk, hours):
    desk.now += timedelta(hours=hours)
    return desk


def report(desk, since=None, deleted=(), posts=(), zone="UTC"):
    """The alert agent has not heard of what is `deleted`."""
    record, keys = EventRecord(TOPICS, "e"), DeletedKeys()
    keys.add(deleted)
    record.add_stories(desk.on(TOPICS.alerts))
    counter, period = PostCounter(keys), Period.parse(since, zone, desk.feed().now)
    counter.add(msgspec.json.decode(msgspec.json.encode(posts), type=list[Sighting]))
    volume = counter.volume(period)
    return laid_out(
        Situation.of("e", record, period, desk.casework, keys, volume, [], lambda: Gazetteer([]))
    )


def blocks(document, heading, kind):
    sections = (section for section in document.sections if section.heading.startswith(heading))
    return [block for section in sections for block in section.blocks if isinstance(block, kind)]


def quoted(document, heading):
    return [[quote.text for quote in item.quotes] for item in blocks(document, heading, Item)]


def table(document, heading):
    """Each row's numbers, but for zeros."""
    return {
        row[0]: {name: cell for name, cell in zip(one.columns[1:], row[1:], strict=True) if cell}
        for one in blocks(document, heading, Table)
        for row in one.rows
    }


def words(document):
    return " ".join(as_text(document).split())


def test_every_open_plea_is_there_whole_however_old():
    long = "We are on the roof. " * 200 + "It is 4 Weir Road"
    old = [plea(n, f"Help at {n} Mill Lane") for n in range(1, 45)]
    desk = later(Desk().feed(*old, plea("long", long, "high")), 72)
    desk.feed(plea("new", "Gran is in the attic", hours=72, priority=0.99))
    desk.act("claimed", on=story(desk, "at 1 Mill"))
    document = report(desk, "1h")
    new, *waiting, claimed, high = (item.quotes[0] for item in blocks(document, "Open pleas", Item))
    assert (new.text, new.marks) == ("Gran is in the attic", ["New", "Unverified"])
    assert {(*one.marks, one.facts[0]) for one in waiting} == {
        ("Unverified", "Unclaimed, open for 3 days")
    }
    assert (len(waiting), high.text) == (43, long)
    assert claimed.facts[0] == "Claimed by Ann, 4 Mar 00:00 UTC"
    assert "The first 15 of 46 are here, and the rest at the end" in words(document)
    for text in (as_text(document), as_markdown(document), as_html(document)):
        assert all(post.text in text for post in old)


def test_it_follows_corrections_and_verdicts_and_counts_the_work_of_the_period():
    missed = told(4, "nobody has come for gran", "low")
    desk = Desk().feed(plea(1, "Film of a flood"), plea(2, "Roof"), plea(3, "Attic"), missed)
    desk.feed(plea(5, "Rescued yesterday")).act("done", on=story(desk, "yesterday"))
    later(desk, 2).label(missed, priority=Level.HIGH, types=["GoodsServices"], needs=[Need.FOOD])
    desk.act("false_alarm", "Bo", on=story(desk, "Film"))
    desk.act("verified", on=story(desk, "Roof"))
    slip = desk.act("done", on=story(desk, "Roof"))
    desk.act("undo", on=story(desk, "Roof"), undoes=slip.id)
    desk.act("note", on=story(desk, "Attic"), note="Boat 2 took them")
    desk.act("done", on=story(desk, "Attic"))
    document = report(desk, "1h")
    assert quoted(document, "Open pleas") == [["Roof"], [missed.text]]
    assert blocks(document, "Open pleas", Item)[0].quotes[0].marks == ["Verified"]
    assert table(document, "Needs") == {
        "No place known": {"Rescue": 1, "Food": 1, "In all": 2, "Verified": 1}
    }
    assert quoted(document, "What was done") == [["Attic"], ["Film of a flood"]]
    work = table(document, "What was done")
    assert work["Ann"] == {"Done": 1, "Verified": 1, "Notes": 1}
    assert work["Bo"] == {"False alarm": 1}
    assert "Note by Ann, 1 Mar 02:00 UTC: Boat 2 took them" in words(document)


def test_needs_are_counted_for_each_town_and_follow_pins():
    desk = Desk().feed(
        told(1, "No water in Rockport or Victoria", needs=[Need.WATER]),
        plea(2, "Stuck in Rockport"),
        plea(3, "Trapped, we are from Rockport"),
        plea(4, "Victoria is on her roof"),
        plea(
            5, "Cut off in el guayo", places=[Place(text="el guayo", start=11, end=19, kind="town")]
        ),
    )
    desk.act("pin", on=story(desk, "Stuck"), location=Location(28.03, -97.06))
    desk.act("pin", on=story(desk, "Trapped"), location=Location(29.5, -95.1))
    desk.act("pin", on=story(desk, "her roof"))
    document = report(desk)
    assert table(document, "Needs") == {
        "Rockport": {"Rescue": 1, "Water": 1, "In all": 2},
        "29.50, -95.10 (analyst's pin)": {"Rescue": 1, "In all": 1},
        "El Guayo (not on the map)": {"Rescue": 1, "In all": 1},
        "Victoria": {"Water": 1, "In all": 1},
        "No place known": {"Rescue": 1, "In all": 1},
    }
    assert "pinned by Ann at 29.50000, -95.10000" in words(document)
    assert "28.02" not in words(document)  # nobody is sent to the middle of a town


def test_what_is_outside_the_area_is_marked_and_comes_last_but_stays():
    desk = Desk().feed(plea(1, "Stuck in Victoria"), plea(2, "Stuck in Rockport", "high"))
    desk.feed(plea(3, "On the roof", "high", priority=0.6))
    desk.define(area={"centre": {"lat": 28, "lon": -97}, "radius_km": 30})
    document = report(desk)
    texts = [text for [text] in quoted(document, "Open pleas")]
    assert texts == ["Stuck in Rockport", "On the roof", "Stuck in Victoria"]
    assert [*table(document, "Needs")][:2] == ["Rockport", "Victoria (outside the area)"]
    assert "Victoria · outside the event's area" in words(document)


def merge(desk, into, *others):
    for other in others:
        desk.act("merge", on=story(desk, other), incident=story(desk, into).incident)


def test_an_incident_is_one_entry_with_what_is_new_and_merged_pleas_are_all_quoted():
    first = told(1, "3 hurt as the Rockport bridge falls", needs=[Need.ACCESS], priority=0.74)
    desk = later(Desk().feed(first, plea(2, "Gran is in the attic"), plea(3, "Mum is upstairs")), 5)
    same = told(4, "Bridge at Rockport leaves 3 hurt", needs=[Need.ACCESS], hours=5)
    desk.feed(same).feed(told(5, "Now 12 hurt in Rockport", hours=5))
    merge(desk, "falls", "leaves", "Now 12")
    merge(desk, "Gran", "Mum")
    document = report(desk, "1h")
    assert quoted(document, "Main incidents") == [[first.text, "Now 12 hurt in Rockport"]]
    assert "NEW · UPDATE · UNVERIFIED" in words(document)
    assert "3 open stories, 2 of them new" in words(document)
    assert table(document, "Needs")["Rockport"] == {"Access": 1, "In all": 1}
    [pleas] = quoted(document, "Open pleas")
    assert sorted(pleas) == ["Gran is in the attic", "Mum is upstairs"]


def test_no_critical_incident_is_left_out_and_the_others_are_counted():
    posts = [told(n, f"Gauge {n} is over", "critical" if n < 18 else "high") for n in range(30)]
    desk = Desk().feed(*posts)
    for one in desk.stories:
        if one.incident != one.story:
            desk.act("split", on=one)
    document = report(desk)
    levels = [item.level for item in blocks(document, "Main incidents", Item)]
    assert levels == ["critical"] * 18 + ["high"] * 10
    assert "Left out: 2 below Critical" in words(document)
    later(desk, 5).feed(told("new", "The school has caught fire", hours=5))
    assert quoted(report(desk, "1h"), "Main incidents")[0] == ["The school has caught fire"]


def test_no_call_for_help_is_left_out_as_minor_news():
    news = [told(n, f"Gauge {n} is over", priority=0.74) for n in range(12)]
    house = Place(text="4 Weir Road", start=24, end=35, kind="address")
    insulin = told("a", "Dad's insulin ran out", needs=[Need.MEDICAL], priority=0.6)
    rising = told("b", "Water up to the beds at 4 Weir Road", places=[house], priority=0.6)
    desk = Desk().feed(*news, insulin, rising)
    for one in desk.stories:
        if one.incident != one.story:
            desk.act("split", on=one)
    document = report(desk)
    assert "Left out: 2 below Critical" in words(document)
    assert quoted(document, "Open pleas") == [[insulin.text]]
    assert [rising.text] in quoted(document, "Main incidents")


def test_nothing_deleted_is_shown_even_before_the_alert_agent_has_heard():
    quoting = plea(3, "Please help them\n\nQT @a: Stuck in Rockport")
    posts = [plea(1, "Secret roof"), plea(2, "RT @b: Secret roof"), quoting]
    posts += [plea(4, "Wet feet", location=Location(12.5, 1)), plea(5, "Secret cellar")]
    desk = Desk().feed(*posts)
    desk.act("done", on=story(desk, "cellar"))
    deleted = [story(desk, "roof").post.key, "plain:3#quote", "plain:4#location", "plain:5"]
    assert all(part in words(report(desk)) for part in ("Secret", "Rockport", "12.5"))
    text = words(report(desk, deleted=deleted, posts=posts))
    assert not re.search("Secret|Rockport|12.5", text)
    assert "one that was deleted: 1 open story" in text
    assert "3 posts arrived" in text


def test_volume_counts_each_post_once_by_when_it_was_written_and_shows_a_silence():
    def post(id, hours, level="low", **fields):
        return scored(id, "x", level, hours, **fields)

    posts = [post(n, 7.5) for n in range(40)] + [post("old", 1), post("old", 8)]
    posts += [post(0, 8, "high"), post(1, 8, "critical", model=ANALYST)]
    posts += [post("late", 8, created_at=START + timedelta(hours=6.2))]
    posts += [post("stray", 8, created_at=datetime(1, 1, 1, tzinfo=UTC))]
    document = report(later(Desk(), 12), "06:00", posts=posts)
    rows = table(document, "Volume")
    assert {time: row for time, row in rows.items() if row} == {
        "1 Mar 06:00 UTC": {"Low": 1, "In all": 1},
        "1 Mar 07:00 UTC": {"High": 1, "Low": 39, "In all": 40},
    }
    assert list(rows)[-1] == "1 Mar 12:00 UTC"
    assert "42 posts arrived in the period, of 43" in words(document)
    assert "before or after these times: 1." in words(document)


def test_an_archive_is_charted_on_its_own_days_across_a_change_of_the_clocks():
    start = datetime(2017, 11, 1, 12, tzinfo=UTC)
    posts = [scored(n, "x", "low", created_at=start + timedelta(days=n)) for n in range(9)]
    rows = table(report(Desk(), posts=posts, zone="America/Chicago"), "Volume")
    assert list(rows)[4:6] == ["5 Nov 2017 00:00 CDT", "6 Nov 2017 00:00 CST"]
    assert list(rows.values()) == [{"Low": 1, "In all": 1}] * 9


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def report_full_of(text, url):
    place = Place(text=text, start=0, end=1, kind="town")
    post = plea(1, text, author=text, url=url, category=text, places=[place])
    desk = Desk().feed(replace(post, created_at=datetime.max.replace(tzinfo=UTC)))
    desk.act("claimed", text[:60])
    desk.act("note", text[:60], note=text)
    return report(desk, zone="+08:00")


@pytest.mark.parametrize("format", ["html", "markdown"])
def test_users_text_adds_no_markup(format):
    def page(document):
        markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        return Page(
            as_html(document) if format == "html" else markdown.render(as_markdown(document))
        )

    hostile = page(report_full_of(HOSTILE, 'https://example.org/a"><b>[c](d)'))
    assert hostile.tags == page(report_full_of("Help", "https://example.org/a")).tags
    assert hostile.links == ["https://example.org/a%22%3E%3Cb%3E%5Bc%5D%28d%29"]
    assert " ".join(re.sub("[\x1b\u202e]", " ", HOSTILE).split()) in hostile.text


def test_users_text_can_neither_move_the_cursor_nor_begin_a_line():
    lines = as_text(report_full_of(HOSTILE, "https://example.org/\x1b[2J"), 40).splitlines()
    assert all(line.isprintable() for line in lines)
    assert not [line for line in lines if line.startswith(("#", "- i", "</"))]


def test_an_author_s_name_cannot_pass_for_a_note():
    for author, written in [("- Note by Ann", as_markdown), ("| Note by Ann", as_text)]:
        lines = written(report(Desk().feed(plea(1, "Help", author=author)))).splitlines()
        assert [line.strip().startswith(author) for line in lines if author in line] == [False]


@pytest.mark.parametrize("url", ["javascript:1", " https://a.org", "https://a.org@b.org/", "//a"])
def test_only_a_plain_web_address_is_linked(url):
    assert link(url) == ""


NOW = datetime(2026, 3, 9, 12, 30, tzinfo=UTC)  # a Monday, the day after New York's clocks changed


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(text, "2026-03-09T06:30") for text in ("6h", "6 Hours ago", "last 6 hrs", "360m")],
        ("1d 12h", "2026-03-08T00:30"),
        ("1.5h", "2026-03-09T11:00"),
        *[(text, "2026-03-09T12:00") for text in ("08:00", "8am", "0800", "1200Z", "today 8:00")],
        ("9:00", "2026-03-08T13:00"),
        ("yesterday", "2026-03-08T05:00"),
        ("Yesterday 6pm", "2026-03-08T22:00"),
        ("saturday", "2026-03-07T05:00"),
        ("monday 9:00", "2026-03-02T14:00"),
        *[(text, "2026-03-02T05:00") for text in ("2 Mar", "March 2", "2026-03-02")],
        ("31 Dec", "2025-12-31T05:00"),
        ("25/02/2026", "2026-02-25T05:00"),
        ("7 Mar 10:00 EST", "2026-03-07T15:00"),
        ("9 Mar 10:00 UTC+05:30", "2026-03-09T04:30"),
        ("2026-03-02T08:00:30.5-03:00", "2026-03-02T11:00:30.5"),
    ],
)
def test_since_takes_what_people_type(typed, meant):
    since = Period.parse(typed, "America/New_York", NOW).since
    assert since == datetime.fromisoformat(f"{meant}Z")


@pytest.mark.parametrize(
    "typed",
    [
        "6",
        "1h30",
        "6 months",
        "March",
        "01/02/2026",
        "8:00 IST",
        "25:00",
        "2027-01-01",
        "9" * 30 + "d",
    ],
)
def test_since_is_refused_rather_than_guessed(typed):
    with pytest.raises(TriageError, match=r"ambiguous|future"):
        Period.parse(typed, "America/New_York", NOW)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../../etc/passwd", "+99", "nan"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(TriageError, match="no time zone"):
        Period.parse(None, zone, NOW)
