"""How quick the map is with 20,000 pins in one event, timed in Chromium.

python benchmarks/map.py [PICTURE]   (every pin is at a point of its own, which is the most work)
"""

import os
import random
import shutil
import statistics
import sys
import time
from datetime import UTC, datetime

import requests
from msgspec.structs import replace
from playwright.sync_api import Page, sync_playwright
from rig import EVENT, Rig, kafka, table

from console import TIMED, story_of
from crisis_triage.schemas.ontology import NEEDS, Level
from crisis_triage.schemas.records import Location, ScoredPost
from crisis_triage.schemas.stories import Story

PINS, TRIES = 20_000, 7
_DRAWN = '$(".leaflet-marker-pane").textContent'
STEPS = {
    "Zoom in": '$("#map").focus(); press("+")',
    "Move it": 'press("ArrowLeft")',
    "Zoom out": 'press("-")',
    "Part a cluster": '[...document.querySelectorAll(".cluster")].at(3).click()',
    "Show all the pins": '$("#map-outside").click()',
    "Filter by need": f'location.hash = "event={EVENT}&view=map&need=medical"',
}


def stories() -> list[Story]:
    """Around 60 points in south-eastern Texas."""
    chance = random.Random(0)
    towns = [(chance.uniform(29.6, 31.4), chance.uniform(-97.2, -94.2)) for _ in range(60)]

    def story(number: int) -> Story:
        lat, lon = (chance.gauss(degrees, 0.12) for degrees in chance.choice(towns))
        post = ScoredPost(
            id=f"s{number}",
            event=EVENT,
            text=f"The water is in the house and we can't get out. We are at number {number}",
            scored_at=datetime.now(UTC),
            location=Location(lat, lon),
            types=["SearchAndRescue"],
            type_scores={},
            needs=chance.sample(NEEDS, chance.randrange(3)),
            actionable=True,
            priority=(priority := chance.triangular(0.5, 1, 0.5)),
            level=Level.CRITICAL if priority > 0.75 else Level.HIGH,
            model="none",
            **dict.fromkeys(("created_at", "url", "lang")),
        )
        return replace(story_of(post), location=post.location)

    return [*map(story, range(PINS))]


def one_try(page: Page, address: str) -> dict[str, float]:
    page.goto("about:blank")
    page.goto(f"{address}/#event={EVENT}&view=map", wait_until="commit")
    page.wait_for_selector("#map:has(.cluster):has(.land)")
    times = {"Load the page": page.evaluate("performance.now()")}
    for name, act in STEPS.items():
        page.wait_for_timeout(300)
        timed = TIMED % (f"const drawn = {_DRAWN}; {act}", f"{_DRAWN} !== drawn")
        times[name] = page.evaluate(timed)
    return times


def main() -> None:
    with kafka(), Rig() as rig, sync_playwright() as playwright:
        rig.publisher.publish(map(rig.settings.topics.alerts.message, stories()))
        address = rig.start("console")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        tries = [one_try(page, address) for _ in range(TRIES)]
        times = {name: [one[name] for one in tries] for name in tries[0]}
        rows = ((name, float(statistics.median(ms)), float(max(ms))) for name, ms in times.items())
        table("Milliseconds to", "Median | Slowest", rows)
        page.goto(f"{address}/#event={EVENT}&view=map")
        start = time.monotonic()
        idle = rig.measure(1, lambda: time.monotonic() > start + 15, lambda: None)
        print(f"With a map open it uses {idle.cpu_seconds / idle.seconds:.0%} of a core", end="")
        print(f" and {idle.megabytes:.0f} MB; the load average is {os.getloadavg()[0]:.1f}")
        if sys.argv[1:]:
            page.screenshot(path=sys.argv[1])
        page.close()
        layer = f"{address}/api/export.geojson?event={EVENT}"
        served = rig.measure(PINS, lambda: True, lambda: requests.get(layer, timeout=300))
        print(f"The GeoJSON takes {served.cpu_seconds:.1f} CPU-seconds")


if __name__ == "__main__":
    main()
