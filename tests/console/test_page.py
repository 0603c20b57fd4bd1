"""Two analysts on two consoles, in headless Chromium, on real Kafka."""

import csv
import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime

import endpoint
import pytest
import requests
import tiny
from axe_playwright_python.sync_playwright import Axe
from harness import eventually
from playwright.sync_api import expect
from stories import DAM, DAM_TOLL, FIRE, scored

from crisis_triage.broker.publisher import Publisher
from crisis_triage.schemas.records import Location, Place

NO_COUNT = re.compile(r"^(⚠ )?Crisis triage$")
AT_ONCE = """(keys) => [...keys].forEach((key) =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })))"""
HOSTILE = 'Help <img src=x onerror="document.title=1"> <a href=//example.org>x</a>'


def score(shared, event, *posts):
    """Each post is an id, a text, a level and perhaps more fields."""
    now, topic = datetime.now(UTC), shared.settings.topics.scored
    records = (
        scored(f"{event}-{id}", text, level, **{"event": event, "scored_at": now} | dict(*more))
        for id, text, level, *more in posts
    )
    Publisher(shared.settings).publish(map(topic.message, records))


def rows(page):
    return page.locator("#list > li")


def row(page, text):
    return rows(page).filter(has_text=text)


def press(page, text, key, said):
    """Returns once the page says that it is saved."""
    row(page, text).press(key)
    expect(page.locator("#toast")).to_contain_text(said)


def enter(page, *lines):
    for line in lines:
        page.keyboard.type(line)
        page.keyboard.press("Enter")


def choose(page, label, option):
    """Returns once the list is that of the new filter."""
    page.get_by_label(label, exact=True).select_option(option)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


@contextmanager
def held_back(page, url):
    """The page's requests to `url` wait until the block ends."""

    def hold(route):
        route.continue_() if is_over else held.append(route)

    held, is_over = [], False
    page.route(url, hold)
    yield
    is_over = True
    for route in held:
        route.continue_()


def await_open(consoles, event, count):
    def open_on(url):
        events = requests.get(f"{url}api/view").json()["events"]
        return sum(one["open"] for one in events if one["name"] == event)

    eventually(lambda: all(open_on(url) == count for url in consoles))


def table(shared, topic, event):
    latest = {message.key(): message.value() for message in shared.messages(topic)}
    return [r for value in latest.values() if value and (r := json.loads(value))["event"] == event]


def download(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Export CSV").click()
    return list(csv.DictReader(started.value.path().read_text("utf-8-sig").splitlines()))


def assert_accessible(page):
    results = Axe().run(page)
    assert not results.violations_count, results.generate_report()


def test_a_new_plea_is_never_missed(shared, consoles, analysts):
    old = [(n, f"Help at {n} Mill Lane", "critical", {"priority": 1 - n / 1e3}) for n in range(160)]
    score(shared, "news", *old, ("bridge", "The bridge is shaking", "high"))
    await_open(consoles, "news", 161)
    ann, bo = analysts("event=news")
    expect(ann).to_have_title(NO_COUNT)
    ann.get_by_label("Search").fill("nothing")
    expect(ann.locator("#empty")).to_have_text("Nothing matches.")

    score(shared, "news", ("low", "We are in the attic", "critical", {"priority": 0.76}))
    expect(ann).to_have_title(re.compile(r"^\(1\)"))
    score(shared, "elsewhere", (1, "Fire at the door", "critical"))
    expect(ann.locator("#news")).to_contain_text("2 new Critical, 1 in elsewhere")
    ann.reload()
    expect(ann).to_have_title(re.compile(r"^\(2\)"))
    for key in "nc":  # with no pause between them
        ann.keyboard.press(key)
    expect(rows(ann).first).to_contain_text("Claimed by Ann")
    expect(row(ann, "attic")).to_be_focused()
    expect(row(ann, "attic")).to_be_in_viewport()
    expect(ann.locator("#summary")).to_contain_text("161–162 of 162")
    ann.dispatch_event("body", "keydown", {"key": "т", "code": "KeyN"})  # on a Cyrillic keyboard
    expect(row(ann, "Fire at the door").locator(".new")).to_have_text("New")
    expect(ann).to_have_title(NO_COUNT)
    score(shared, "elsewhere", (2, "Smoke on the stairs", "critical"))
    expect(ann.locator("#news")).to_contain_text("Smoke")
    assert_accessible(ann)
    ann.go_back()
    expect(row(ann, "attic")).to_be_focused()

    expect(bo.locator("#news")).to_contain_text("2 new Critical in elsewhere")  # not Ann's
    bo.get_by_role("button", name="Mark seen").click()
    place = rows(bo).nth(1).bounding_box()
    press(bo, "Help at 0 ", "d", "Marked done.")
    expect(bo.locator("#news")).to_contain_text("1 new in this list")  # the attic, and no old one
    score(shared, "news", ("rt", "RT @jo: The bridge is shaking", "critical", {"priority": 0.77}))
    expect(bo.locator("#news")).to_contain_text("bridge is shaking")
    assert rows(bo).nth(1).bounding_box() == place
    bo.keyboard.press("n")
    expect(row(bo, "bridge is shaking")).to_be_focused()
    bo.keyboard.press("k")
    expect(row(bo, "attic")).to_be_focused()  # the last of the page before

    # With no plea to go to, the `d` of a quick `n d` must not fall on the row that has the focus.
    bo.evaluate(AT_ONCE, "nd/")
    expect(bo.get_by_label("Search")).to_be_focused()
    expect(bo.locator("#question")).to_be_hidden()
    bo.route("**/api/view", lambda route: route.abort())
    expect(bo).to_have_title("⚠ Out of date · Crisis triage")


def test_what_an_analyst_says_is_the_truth_everywhere(shared, consoles, analysts):
    long_ago = {"scored_at": datetime.fromtimestamp(datetime.now().timestamp() - 900, UTC)}
    chat = ("chat", "=1+1 nobody has come for gran", "low", long_ago)
    posts = [(1, "Film of a flood", "critical", long_ago), (2, "Leave now", "high", long_ago)]
    score(shared, "truth", *posts, chat)
    await_open(consoles, "truth", 2)
    ann, bo = analysts("event=truth")
    press(ann, "Film", "c", "Claimed.")
    press(ann, "Film", "1", "Labelled Low.")
    row(ann, "Leave now").press("t")
    expect(ann.locator("#correct")).to_contain_text("Tells people to leave a place")
    enter(ann, "move", "-emerg", "shelter", "")
    expect(ann.locator("#correct")).to_be_hidden()
    choose(ann, "Show", "low")
    press(ann, "gran", "4", "Raised to Critical")
    score(shared, "truth", chat)

    expect(bo.locator("#news")).to_contain_text("gran")
    bo.keyboard.press("n")
    expect(rows(bo).locator(".level")).to_have_text(["▲ Critical", "◆ High", "○ Low"])
    expect(bo.locator("#problems")).to_contain_text("feed is quiet")
    saved = download(bo)
    assert [(line["level"], line["types"], line["text"][:5]) for line in saved] == [
        ("critical", "EmergingThreats", "'=1+1"),
        ("high", "MovePeople", "Leave"),
        ("low", "EmergingThreats", "Film "),
    ]
    choose(bo, "Type", "MovePeople")
    choose(bo, "Need", "shelter")
    expect(rows(bo).locator(".text")).to_have_text(["Leave now"])
    assert len(download(bo)) == 1
    told = {(line["story"], line["level"], line["types"]) for line in saved}
    eventually(
        lambda: (
            {(s["story"], s["level"], *s["types"]) for s in table(shared, "alerts", "truth")}
            == told
        )
    )
    ann.keyboard.press("u")
    expect(ann.locator("#toast p")).to_have_text("Undone: Raised to Critical.")
    eventually(lambda: len(table(shared, "alerts", "truth")) == 2)
    expect(row(ann, "gran").locator(".level")).to_have_text("○ Low")


def test_every_action_can_be_undone_and_none_happens_by_accident(shared, consoles, analysts):
    def logged(count):
        eventually(lambda: len(table(shared, "actions", "undo")) >= count)
        return table(shared, "actions", "undo")

    score(shared, "undo", (1, "On the roof", "critical"), (2, "In the attic", "high"))
    await_open(consoles, "undo", 2)
    ann, bo = analysts("event=undo")
    ann.get_by_label("Your name", exact=True).fill("")
    row(ann, "attic").press("c")
    expect(ann.locator("#question")).to_be_visible()
    enter(ann, "Ann")
    expect(rows(bo).locator(".state")).to_have_text(["", "Claimed by Ann"])
    press(ann, "attic", "4", "Raised")
    press(ann, "attic", "f", "Marked a false alarm.")
    expect(row(bo, "attic")).to_contain_text("False alarm, said Ann")
    ann.keyboard.press("u")
    expect(row(bo, "attic").locator(".facts")).to_contain_text(re.compile("Critical.*by Ann", re.S))

    row(bo, "attic").press("d")
    expect(bo.locator("#question")).to_contain_text("Ann has claimed this.")
    bo.keyboard.press("Enter")  # which cancels
    row(bo, "roof").get_by_role("button", name="Claim").dblclick()
    expect(rows(ann).locator(".state")).to_have_text(["Claimed by Bo", "Claimed by Ann"])
    expect(row(bo, "roof")).to_be_focused()  # on the button, Space would release it and not scroll
    kinds = [action["kind"] for action in logged(5)]
    assert kinds == ["claimed", "label", "false_alarm", "undo", "claimed"]

    # Both save from dialogs that were open at once, and Bo's first try fails.
    for page in (ann, bo):
        row(page, "roof").press("t")
        expect(page.locator("#correct")).to_be_visible()
    enter(ann, "emerg", "advice", "")
    expect(ann.locator("#correct")).to_be_hidden()
    bo.route("**/api/act", lambda route: route.fulfill(status=409, body="No."), times=1)
    enter(bo, "location", "")
    expect(bo.locator("#correct-problem")).to_have_text("Not saved. No.")
    assert_accessible(bo)
    bo.keyboard.press("Enter")
    expect(row(ann, "roof")).to_contain_text("Emerging threats · Advice · Location")

    choose(ann, "Show", "labelled")
    row(ann, "attic").press("o")
    row(ann, "attic").get_by_role("button", name="Withdraw label").click()
    eventually(lambda: [label["id"] for label in table(shared, "labels", "undo")] == ["undo-1"])

    # Two claims are held up on their way, as by a silent Kafka, and then go together.
    score(shared, "undo", (3, "At the ford", "critical"))
    for page in (ann, bo):
        expect(page.locator("#news")).to_contain_text("At the ford")
        page.route("**/api/act", lambda route: route.fulfill(status=503))
        page.locator("#news-show").click()
        press(page, "ford", "c", "Not saved yet: Kafka")
        expect(row(page, "ford")).to_contain_text("Saving…")
    for page in (ann, bo):
        page.unroute("**/api/act")
    for page in (ann, bo):
        expect(page.locator("#toast")).to_contain_text(re.compile("Claimed.|claimed it already"))
    first = logged(9)[8]
    for page in (ann, bo):
        expect(row(page, "ford")).to_contain_text(f"Claimed by {first['by']}")


def test_finding_things(shared, consoles, analysts):
    bluesky = {"source": "bluesky", "author": "jo.example.org"}
    score(
        shared,
        "find",
        *(
            (f"at://did:plc:{'x' * 200}/{n}", f"Some damage, {n}", "low", bluesky)
            for n in range(60)
        ),
        (
            "dam",
            "Cracks in the Dám",
            "medium",
            {"created_at": datetime(2017, 9, 20, 12, tzinfo=UTC)},
        ),
        ("kidney", "Mum has dialysis on Mondays", "low"),
        ("long", "The water is rising. " * 60 + "The end.", "critical"),
        ("arabic", "RT @some_long_name: أنقذونا، الماء يرتفع", "high"),
        ("hostile", HOSTILE, "high", {"url": "javascript:alert(1)"}),
    )
    await_open(consoles, "find", 3)
    ann, bo = analysts("event=find")
    expect(row(ann, "onerror").locator(".text")).to_have_text(HOSTILE)
    expect(rows(ann).locator("img, a[href]")).to_have_count(0)
    ann.keyboard.press("/")
    expect(ann.get_by_label("Search")).to_be_focused()
    enter(ann, "dam")
    expect(rows(ann).locator("time")).to_have_text([re.compile("2017")])
    ann.get_by_label("Search").fill("from:jo")
    expect(ann.locator("#summary")).to_have_text("1–50 of 60 results")
    bo.goto(bo.url.partition("#")[0] + "#" + ann.url.partition("#")[2])
    with bo.expect_response(lambda r: "at://did" in (r.request.post_data or "")) as polled:
        expect(rows(bo)).to_have_count(50)
    assert polled.value.ok
    ann.go_back()
    expect(rows(ann)).to_have_count(3)

    bo.get_by_role("link", name="Event").click()
    bo.get_by_label("A term to watch").fill("Dialysis")
    bo.keyboard.press("Enter")
    expect(ann.locator("#news")).to_contain_text("1 new in this list")
    assert_accessible(bo)
    ann.locator("#news-show").click()
    expect(row(ann, "Mum")).to_contain_text("Watchlist: Dialysis")

    ann.set_viewport_size({"width": 360, "height": 700})
    assert ann.evaluate("document.documentElement.scrollWidth") <= 360
    expect(row(ann, "RT @").locator(".text")).to_have_css("direction", "rtl")
    cut = row(ann, "The end.").bounding_box()["height"]
    ann.get_by_role("button", name="Show the whole post").click()
    assert row(ann, "The end.").bounding_box()["height"] > 2 * cut
    ann.emulate_media(color_scheme="dark")
    assert_accessible(ann)
    shared.send(
        {"id": "find-hostile", "deleted": True},
        topic=f"{shared.prefix}.deletions",
        key="plain:find-hostile",
    )
    expect(ann.locator("#list")).to_contain_text("No longer here")
    expect(ann.locator("#list")).not_to_contain_text("onerror")


def test_casework_handing_over_and_closing(shared, consoles, analysts):
    score(shared, "case", (1, "On the roof", "critical"), (2, "Road is shut", "high"))
    await_open(consoles, "case", 2)
    ann, bo = analysts("event=case")
    row(ann, "roof").get_by_role("button", name="Notes").dblclick()
    expect(row(ann, "roof").get_by_label("Note", exact=True)).to_be_focused()
    enter(ann, "Boat 3 <b>is</b> going")
    press(ann, "roof", "v", "Marked verified.")
    press(ann, "roof", "c", "Claimed.")
    eventually(lambda: any(s["by"] and s["verified"] for s in table(shared, "alerts", "case")))

    since = datetime.now().timestamp()
    score(shared, "case", (3, "Gas smell at the school", "high"))
    await_open(consoles, "case", 3)
    bo.goto(f"{bo.url}&view=handover&since={since}")
    expect(bo.locator("#summary")).to_contain_text("1 new since then · 3 still open, 1 of them")
    expect(row(bo, "roof")).to_contain_text(re.compile("Boat 3 <b>is</b> going.*Verified", re.S))
    row(bo, "roof").press("o")
    done = ["Ann claimed it", "Ann verified it", "Ann noted"]
    expect(row(bo, "roof").locator(".history li")).to_contain_text(done)
    assert_accessible(bo)
    on_screen = download(bo)
    exported = shared.run("export", "case", "--format", "csv").stdout.lstrip("\ufeff")
    assert on_screen[0] in list(csv.DictReader(exported.splitlines()))
    assert "Boat 3" in on_screen[0]["notes"]
    bo.get_by_label("Only what is new").check()
    expect(rows(bo).locator(".text")).to_have_text(["Gas smell at the school"])

    ann.get_by_role("link", name="Event").click()
    ann.get_by_role("button", name="Close this event").click()
    ann.get_by_role("button", name="Close it").click()
    expect(bo.locator("#problems")).to_contain_text("This event is closed.")
    bo.goto(bo.url.partition("#")[0] + "#event=another")
    expect(bo.locator("#event")).to_contain_text("another (no such event yet)")
    expect(bo.locator("#event")).not_to_contain_text("case")


UTUADO = Place(text="Utuado", start=0, end=6, kind="town", name="Utuado", lat=18.27, lon=-66.7)


def test_the_map_follows_the_list_and_takes_pins(shared, consoles, analysts):
    house = Place(text="12 <b>Calle</b> Sol", start=0, end=1, kind="address")
    score(
        shared,
        "map",
        (1, HOSTILE, "critical", {"places": [house, UTUADO], "needs": ["rescue"]}),
        (2, "No water here", "high", {"places": [UTUADO], "needs": ["water"]}),
        (3, "The road is gone", "high", {"location": Location(18.1, -66.2)}),
        (4, "We are cut off", "high"),
    )
    await_open(consoles, "map", 4)
    ann, bo = analysts("event=map")
    expect(row(ann, "onerror").locator(".where")).to_have_text(f"{house.text}Utuado (town only)")
    choose(bo, "Level", "high")
    expect(rows(bo)).to_have_count(3)
    bo.get_by_role("link", name="Map").click()
    expect(bo.locator("#map-pinned")).to_have_text("2 pinned")  # the filter came along
    bo.get_by_role("button", name="Clear filters").click()
    town, exact = (bo.locator(f".cluster[data-look={look}]") for look in ("coarse", "exact"))
    expect(town).to_have_text("2UtuadoRescue 1")
    expect(bo.locator("#map .land")).to_be_visible()
    town.focus()
    expect(bo.get_by_role("tooltip")).to_contain_text(HOSTILE)
    expect(bo.locator("#map img")).to_have_count(0)
    assert_accessible(bo)
    town.press("Enter")
    expect(bo.locator("#summary")).to_have_text("2 stories at the chosen pin")
    bo.get_by_role("button", name="1 with no pin").click()
    expect(rows(bo).locator(".text")).to_have_text(["We are cut off"])

    # By keyboard, from the queue. The middle of a town must not become an exact pin by a slip.
    row(ann, "onerror").press("p")
    expect(ann.locator("#map")).to_be_focused()
    ann.locator(".cluster", has_text="Somewhere in Utuado").press("Enter")
    ann.locator("#map").press("Enter")
    expect(ann.locator("#pin-problem")).to_contain_text("Move the cross")
    for key in ("ArrowUp", "ArrowRight", "Enter"):
        ann.keyboard.press(key)
    expect(row(ann, "onerror")).to_contain_text(
        re.compile(r"18\.28\d+, -66\.68\d+ \(pinned by Ann")
    )
    expect(row(ann, "onerror")).to_be_focused()
    ann.keyboard.press("p")
    expect(ann.locator("#map")).to_be_focused()
    ann.keyboard.press("Delete")
    expect(bo.locator("#map-unpinned")).to_have_text("2 with no pin")
    ann.keyboard.press("u")
    expect(bo.locator("#map-unpinned")).to_have_text("1 with no pin")

    bo.set_viewport_size({"width": 360, "height": 700})
    row(bo, "cut off").get_by_role("button", name="Pin").click()
    bo.get_by_label("Latitude, longitude").fill("18.1, -66.2")
    bo.keyboard.press("Enter")
    expect(bo.locator("#pin-problem")).to_contain_text("three decimals")
    for typed, problem in [("118.000, 5.000", "Write latitude"), ("18.100° N, 66.200° W", "")]:
        bo.get_by_label("Latitude, longitude").fill(typed)
        bo.keyboard.press("Enter")
        expect(bo.locator("#pin-problem")).to_contain_text(problem)
        if problem:
            assert bo.evaluate("document.documentElement.scrollWidth") <= 360
            assert_accessible(bo)
    expect(row(ann, "cut off")).to_contain_text("18.10000, -66.20000 (pinned by Bo)")
    expect(exact.filter(has_text="2")).to_be_visible()
    exported = json.loads(shared.run("export", "map", "--stories", "--format", "geojson").stdout)
    live = requests.get(f"{consoles[0]}api/export.geojson?event=map").json()
    assert len(live["features"]) == 4
    assert requests.get(f"{consoles[0]}api/export.geojson?event=mpa").status_code == 404
    assert all(feature in exported["features"] for feature in live["features"])


def test_only_the_analyst_moves_the_map_under_the_cross(shared, consoles, analysts):
    score(shared, "late", (1, "No water here", "high", {"places": [UTUADO]}))
    await_open(consoles, "late", 1)
    ann, bo = analysts("event=late")
    ann.route("**/api/view", lambda route: route.abort())  # so the pins come after the cross
    row(ann, "water").press("p")
    expect(ann.locator("#map")).to_be_focused()
    ann.unroute("**/api/view")
    expect(ann.locator(".cluster .caption")).to_have_text("Somewhere in Utuado")
    with ann.expect_request(lambda r: re.search(r'"width":4\d\d,', r.post_data or "")):
        ann.set_viewport_size({"width": 481, "height": 700})
    ann.locator("#map").press("Enter")
    expect(ann.locator("#pin-problem")).to_contain_text("Move the cross")

    with held_back(bo, "**/map-view.js"):
        row(bo, "water").press("p")
        expect(bo.locator("main")).to_have_attribute("aria-busy", "false")
        bo.get_by_role("link", name="Teach").click()
    bo.evaluate("import('/static/load-map.js').then(({ loadMap }) => loadMap()).then(() => {})")
    expect(bo.locator("#pinning")).to_have_attribute("hidden", "")


def test_a_slow_server_turns_no_key_or_click_into_another(shared, consoles, analysts):
    texts = ["On the roof", "Road is shut", "Gas smell at the school"]
    score(
        shared, "slow", *((n, t, "high", {"priority": 0.7 - n / 99}) for n, t in enumerate(texts))
    )
    await_open(consoles, "slow", 3)
    ann, bo = analysts("event=slow")
    press(ann, "roof", "g", "merge this into")
    with held_back(ann, "**/api/act"):
        row(ann, "Road").press("g")
        ann.keyboard.press("j")
    expect(rows(ann)).to_have_count(2)
    expect(row(ann, "Gas")).to_be_focused()  # or the next key would fall on the merged row

    with held_back(ann, "**/api/view"):
        ann.get_by_label("Show").select_option("unclaimed")
        row(ann, "Gas").press("o")
    expect(ann.locator("main")).to_have_attribute("aria-busy", "false")
    expect(row(ann, "Gas").get_by_label("Note", exact=True)).to_be_focused()

    bo.evaluate(AT_ONCE, "n/jd")  # the last two are letters of a search
    expect(bo.get_by_label("Search")).to_be_focused()
    with held_back(bo, "**/api/view"):
        bo.goto(bo.url.replace("slow", "other"))
        bo.get_by_role("link", name="Event").click()
        expect(bo).to_have_url(re.compile("event=other&view=event"))
        expect(bo.get_by_label("A term to watch")).to_be_hidden()
    expect(bo.get_by_label("A term to watch")).to_be_visible()


def test_teach_works_and_changes_the_model(shared, consoles, analysts):
    ann, bo = analysts("event=flood&view=teach")
    expect(ann.locator("#problems")).to_contain_text("No score agent is running")
    worker = shared.start("worker", "--role", "score", "--role", "train")
    shared.send(*tiny.labelled_posts(["flood"], 120))
    expect(ann.locator("#problems")).to_be_hidden()
    expect(rows(ann).first).to_be_visible()
    assert_accessible(ann)
    labelled = {rows(ann).first.locator(".text").text_content()}
    rows(ann).first.press("t")
    ann.get_by_label("New category", exact=True).fill("Boat needed")
    ann.keyboard.press("Enter")
    expect(ann.locator("#toast")).to_contain_text("Corrected.")
    bo.get_by_role("link", name="Queue").click()
    choose(bo, "Show", "all")
    choose(bo, "Category", "Boat needed")
    expect(rows(bo)).to_have_count(1)

    bo.get_by_role("button", name="Clear filters").click()
    status = f"{consoles[1]}api/view?event=flood"
    eventually(lambda: sum(map(sum, requests.get(status).json()["volume"])) == 120)
    choose(bo, "Show", "medium")
    choose(bo, "Type", "Weather")
    expect(rows(bo).nth(11)).to_contain_text("Weather")
    for index in range(12):
        labelled.add(rows(bo).nth(index).locator(".text").text_content())
        rows(bo).nth(index).press("t")
        expect(bo.locator("#correct")).to_be_visible()
        enter(bo, "adv", "")
        expect(bo.locator("#correct")).to_be_hidden()
    bo.get_by_role("link", name="Model").click()
    # Slow labelling brings several models, and only the last one can be rolled back.
    expect(bo.locator("#decisions")).to_contain_text(f"{len(labelled)} labels")
    expect(bo.locator("#serving")).to_contain_text("scored by flood-")
    expect(bo.locator("#changes")).to_contain_text("ranked again by flood-")
    assert_accessible(bo)
    probes = iter(range(10**6))

    def types_now():
        id = f"p{next(probes)}"
        shared.send({"id": id, "text": "rain forecast wind", "event": "flood"})
        return eventually(lambda: shared.records(1).get(id))["types"]

    eventually(lambda: "Advice" in types_now())
    bo.get_by_role("button", name="Roll back").click()
    bo.get_by_role("button", name="Roll it back").click()
    expect(bo.locator("#serving")).to_contain_text("It was rolled back")
    expect(bo.locator("#decisions li").first).to_contain_text("went back to the base model")

    # The trainer has suggested other posts by now, and Ann still has the first ones on screen.
    for one in rows(ann).all():
        one.get_by_role("button", name="Critical").click()
    expect(rows(ann).locator("[data-do=critical][aria-pressed=false]")).to_have_count(0)
    worker.stop()


def test_the_report_opens_from_the_console_and_says_what_the_command_says(
    shared, consoles, analysts
):
    plea = {"types": ["SearchAndRescue"], "url": "https://example.org/1"}
    score(shared, "sitrep", (1, HOSTILE, "critical", plea), (2, "The bridge is shaking", "high"))
    await_open(consoles, "sitrep", 2)
    ann, _ = analysts("event=sitrep")
    press(ann, "bridge", "v", "erified")
    with ann.expect_popup() as popup:
        ann.get_by_role("link", name="Report").click()
    page = popup.value
    expect(page.locator("blockquote")).to_have_text([HOSTILE, "The bridge is shaking"])
    expect(page.locator(".facts strong")).to_have_text(["Unverified", "Verified"])
    expect(page.locator("main")).to_have_css("overflow-wrap", "anywhere")  # its style is let in
    assert_accessible(page)
    page.get_by_label("Since").fill('"><b>soon')
    page.keyboard.press("Enter")
    expect(page.locator(".warning")).to_contain_text("""the time '"><b>soon' is unreadable""")
    page.get_by_label("Since").fill("6h")
    page.keyboard.press("Enter")
    expect(page.locator(".facts .new")).to_have_count(2)
    page.locator(".source a").first.click()
    expect(row(page, "Help")).to_be_focused()
    page.close()

    printed = shared.run("report", "sitrep", "--since", "6h", "--zone", "+05:30").stdout
    assert f"> {HOSTILE}" in printed
    assert re.search(r"NEW · VERIFIED.*\n +> The bridge is shaking\n.* UTC\+05:30", printed)
    assert "there is no event nothing" in shared.run("report", "nothing").stderr


def test_other_sites_can_neither_act_nor_read(consoles):
    url = consoles[0]
    action = {"action": "verify", "id": "1", "event": "e", "row": "x", "by": "a"}
    assert requests.post(f"{url}api/act", json=action | {"by": " "}).status_code == 400  # let in
    refused = [
        requests.post(f"{url}api/act", data=json.dumps(action)),
        requests.post(f"{url}api/act", json=action, headers={"Sec-Fetch-Site": "same-site"}),
        requests.options(f"{url}api/act", headers={"Origin": "https://example.org"}),
        requests.get(f"{url}api/view", headers={"Host": "rebound.example.org"}),
        requests.get(f"{url}api/export.csv", headers={"Sec-Fetch-Site": "cross-site"}),
    ]
    assert [response.status_code for response in refused] == [403] * 5
    for path in ("", "api/export.csv"):
        policy = requests.get(url + path).headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in policy


@pytest.fixture(scope="module")
def guarded(shared, consoles):
    """A console with a password, and the tile server that it is given."""
    score(shared, "gis", (1, "Árbol caído", "high", {"places": [UTUADO]}), (2, "Help", "critical"))
    await_open(consoles, "gis", 2)
    with endpoint.serving() as tiles:
        settings = {"TRIAGE_MAP_TILES": tiles.url + "/{z}/{x}/{y}", "TRIAGE_MAP_CREDIT": "<i>Ours"}
        console = shared.start("console", TRIAGE_CONSOLE_PASSWORD="right", **settings)
        yield console.wait_for(r"Console: (\S+)")[1], tiles
        console.stop()


def test_any_address_but_loopback_needs_a_password(shared, guarded):
    assert "set TRIAGE_CONSOLE_PASSWORD" in shared.run("console", "--host", "0.0.0.0").stderr
    tries = (None, ("a", "wrong"), ("a", "right"))
    for path in ("api/view", "api/export.geojson?event=gis"):
        statuses = [requests.get(guarded[0] + path, auth=auth).status_code for auth in tries]
        assert statuses == [401, 401, 200]
    for path in ("report?event=gis", "api/outlines", "static/tiles.js"):
        assert requests.get(guarded[0] + path).status_code == 401


def test_only_pictures_come_from_the_tile_server(browser, consoles, guarded):
    url, tiles = guarded
    with browser.new_context(http_credentials={"username": "a", "password": "right"}) as context:
        page = context.new_page()
        policy = page.goto(f"{url}#event=gis&view=map").headers["content-security-policy"]
        expect(page.locator(".leaflet-tile-loaded[src$='/11/644/918']")).to_be_visible()
        expect(page.locator("#map-credit")).to_contain_text("<i>Ours")
    without = requests.get(consoles[0]).headers["Content-Security-Policy"]
    assert without.endswith("img-src 'self'")
    assert policy == f"{without} http://127.0.0.1:{tiles.server_port}"
    assert not any("Authorization" in headers for headers, _ in tiles.received)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="install GDAL: apt install gdal-bin")
def test_gdal_reads_the_live_layer(guarded):
    layer = guarded[0].replace("//", "//gis:right@") + "api/export.geojson?event=gis"
    read = subprocess.check_output(["ogrinfo", "-ro", "-al", layer], text=True)
    expected = ["Geometry: Point", "Feature Count: 2", "POINT (-66.7 18.27)", "= Árbol caído"]
    assert [line for line in [*expected, "first_seen: DateTime"] if line not in read] == []


def test_the_queue_can_be_confined_to_the_events_area(shared, consoles, analysts):
    def near(name, lat, lon):
        return {"places": [Place(text=name, start=0, end=5, kind="town", lat=lat, lon=lon)]}

    score(
        shared,
        "area",
        (1, "Ponce needs a boat", "high", near("Ponce", 18.0, -66.6)),
        (2, "Miami has no power", "high", near("Miami", 25.8, -80.2)),
        (3, "We are on the roof", "high"),
    )
    await_open(consoles, "area", 3)
    ann, _ = analysts("event=area")
    only_inside = ann.get_by_label("Hide what is outside the area")
    expect(only_inside).to_be_hidden()
    shared.run("events", "add", "area", "--area", "18.2,-66.4,120")
    only_inside.check()
    expect(rows(ann)).to_have_count(2)
    expect(row(ann, "Miami")).to_have_count(0)


def test_an_incident_is_one_row_that_opens_splits_and_merges(shared, consoles, analysts):
    texts = [*DAM, DAM_TOLL.format(3), FIRE]
    score(shared, "dam", *((n, t, "high", {"priority": 0.7 - n / 99}) for n, t in enumerate(texts)))
    await_open(consoles, "dam", 5)
    ann, _ = analysts("event=dam")
    expect(ann.locator("#summary")).to_have_text("2 incidents, with 5 stories")
    expect(rows(ann).first.locator(".also")).to_contain_text("3 dead")
    assert_accessible(ann)

    rows(ann).first.press("e")
    expect(ann.locator("#summary")).to_have_text("4 stories in this incident")
    press(ann, DAM[0], "s", "Split from")
    expect(rows(ann)).to_have_count(3)
    ann.keyboard.press("u")
    expect(ann.locator("#toast")).to_contain_text("Undone")
    ann.keyboard.press("e")
    expect(ann.locator("#summary")).to_have_text("2 incidents, with 5 stories")

    press(ann, FIRE, "g", "merge this into")
    press(ann, DAM[0], "g", "Merged.")
    expect(ann.locator("#summary")).to_have_text("1 incident, with 5 stories")
    press(ann, DAM[0], "d", "Marked done, with its incident.")
    await_open(consoles, "dam", 0)
