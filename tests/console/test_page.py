"""The console in headless Chromium, on real Kafka."""

import csv
import json
import shutil

import pytest
import requests
import tiny
from harness import eventually
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=75_000)
HOSTILE = 'trapped roof rescue <img src=x onerror="document.title=1"> <a href=//example.org>x</a>'


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    assert path, "install Chromium: apt install chromium"
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def console(deployment, **env):
    return deployment.start("console", **env).wait_for(r"Console: (\S+)")[1]


@pytest.fixture
def analyst(browser):
    def open_page(url, name):
        page = browser.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url.startswith(url) or problems.append(request))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        page.get_by_label("Your name").fill(name)
        pages.append(page)
        return page

    problems, pages = [], []
    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def rows(page):
    return page.locator("#list > li")


def labels(deployment):
    latest = {m.key().decode(): m.value() for m in deployment.messages("labels")}
    return {key: json.loads(value) for key, value in latest.items() if value}


def test_from_a_post_to_a_claim_a_correction_and_a_changed_model(deployment, analyst):
    deployment.start("worker")
    url = console(deployment)
    deployment.send({"id": "plea", "text": "trapped roof rescue", "event": "flood"})
    ann, bo = analyst(url, "Ann"), analyst(url, "Bo")
    expect(rows(ann)).to_contain_text(["Critical"])

    rows(ann).first.press("c")
    expect(rows(bo).first).to_contain_text("Claimed by Ann")
    rows(ann).first.press("t")
    for keys in ("loc", ""):
        ann.keyboard.type(keys)
        ann.keyboard.press("Enter")
    expect(rows(bo).first).to_contain_text("Search And Rescue")
    expect(rows(bo).first).to_contain_text("Location")
    rows(ann).first.press("3")
    eventually(lambda: labels(deployment).get("plain:plea", {}).get("priority") == "high")
    assert set(labels(deployment)["plain:plea"]["types"]) == {"Location", "SearchAndRescue"}

    deployment.send(*tiny.labelled_posts(["flood"], 120))
    deployment.records(121)
    ann.get_by_label("Show").select_option("medium")
    ann.get_by_label("Type", exact=True).select_option("Weather")
    expect(rows(ann).nth(11)).to_be_visible()
    for index in range(12):
        rows(ann).nth(index).press("t")
        for keys in ("adv", ""):
            ann.keyboard.type(keys)
            ann.keyboard.press("Enter")
        expect(rows(ann).nth(index)).to_contain_text("Advice")
    bo.get_by_role("button", name="Model").click()
    expect(bo.locator("#serving")).to_contain_text("scored by flood-")
    probes = iter(range(10**6))

    def types_now():
        deployment.send(
            {"id": (id := f"p{next(probes)}"), "text": "rain forecast wind", "event": "flood"}
        )
        return eventually(lambda: deployment.records(1).get(id))["types"]

    eventually(lambda: "Advice" in types_now())
    bo.get_by_role("button", name="Roll back").click()
    expect(bo.locator("#serving")).to_contain_text("It was rolled back")

    bo.get_by_role("button", name="Teach").click()
    expect(rows(bo).first).to_be_visible()
    rows(bo).first.press("1")
    expect(bo.locator("#toast")).to_have_text("Labelled low.")


def test_the_list_holds_still_and_a_missed_post_can_be_raised(deployment, analyst):
    url = console(deployment)
    page = analyst(url, "Ann")
    expect(page.locator("#problems")).to_contain_text("No score agent is running")
    deployment.start("worker", "--role", "score", "--role", "alert")
    deployment.send({"id": "order", "text": "evacuate the zone immediately", "event": "flood"})
    expect(rows(page)).to_have_count(1)
    expect(page.locator("#problems")).to_be_hidden()

    place = rows(page).first.bounding_box()
    deployment.send(
        {"id": "hostile", "text": HOSTILE, "event": "flood", "url": "javascript:alert(1)"},
        {"id": "missed", "text": "=1+1 pizza coffee مرحبا Café", "event": "flood"},
    )
    expect(page.locator("#arrivals")).to_contain_text("Show 1 new")
    rows(page).first.press("f")
    expect(rows(page).first).to_contain_text("False alarm, said Ann")
    assert rows(page).first.bounding_box() == place
    assert eventually(lambda: labels(deployment))["plain:order"]["priority"] == "low"
    page.keyboard.press("n")
    expect(rows(page).locator(".text")).to_have_text([HOSTILE])
    expect(page.locator("#arrivals")).to_be_hidden()
    expect(rows(page).locator("img, a[href]")).to_have_count(0)

    page.get_by_label("Show").select_option("low")
    page.get_by_label("Search").fill("CAFE")
    expect(rows(page)).to_contain_text(["pizza"])
    rows(page).first.press("4")
    page.get_by_role("button", name="Handover").click()
    expect(rows(page)).to_contain_text(["Critical"])
    page.get_by_label("Search").fill("")
    expect(page.locator("#summary")).to_have_text("3 new since then · 2 still open")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    exported = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert (len(exported), exported[0]["text"][:5]) == (3, "'=1+1")

    deployment.send({"id": "hostile", "deleted": True})
    expect(page.locator("#list")).to_contain_text("No longer here")
    expect(page.locator("#list")).not_to_contain_text("onerror")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_other_sites_can_neither_act_nor_read(deployment):
    url = console(deployment)
    action = {"action": "handle", "id": "x", "state": "done", "by": "a"}
    assert (
        requests.post(f"{url}api/act", json=action).status_code == 409
    )  # let in, but no such story
    refused = [
        requests.post(f"{url}api/act", data=json.dumps(action)),
        requests.post(f"{url}api/act", json=action, headers={"Sec-Fetch-Site": "same-site"}),
        requests.options(f"{url}api/act", headers={"Origin": "https://example.org"}),
        requests.get(f"{url}api/view", headers={"Host": "rebound.example.org"}),
        requests.get(f"{url}api/export.csv", headers={"Sec-Fetch-Site": "cross-site"}),
    ]
    assert [response.status_code for response in refused] == [403] * 5
    assert "frame-ancestors 'none'" in requests.get(url).headers["Content-Security-Policy"]


def test_any_address_but_loopback_needs_a_password(deployment):
    assert "set TRIAGE_CONSOLE_PASSWORD" in deployment.run("console", "--host", "0.0.0.0").stderr
    url = console(deployment, TRIAGE_CONSOLE_PASSWORD="right")
    tries = (None, ("a", "wrong"), ("a", "right"))
    assert [requests.get(f"{url}api/view", auth=auth).status_code for auth in tries] == [
        401,
        401,
        200,
    ]
