"""How well IDRISI's mentions are pinned, and what places cost: the tables of docs/places.md.

python benchmarks/gazetteer.py RESEARCH_DATA [--tuning] [--misses 50] [--no-cost]
"""

import argparse
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from crisis_triage.places.areas import read_area
from crisis_triage.places.finder import PlaceFinder, Text
from crisis_triage.places.gazetteer import Gazetteer
from crisis_triage.schemas.events import Area
from crisis_triage.schemas.records import Location, Place, Post
from crisis_triage.schemas.settings import Settings
from crisis_triage.service.places import load_finder, with_places
from crisis_triage.service.scoring import load_scorer, score_posts
from crisis_triage.training.place_tagger.examples import TEST_EVENTS

Json = dict[str, Any]
# What a team might type on hearing of each event. They were written before any result was seen.
AREAS = {
    "beirut_explosion_2020": "Lebanon",
    "cairo_bombing_2019": "Cairo, Egypt,60",
    "california_wildfires_2018": "California",
    "canada_wildfires_2016": "Alberta",
    "cyclone_idai_2019": "Beira, Mozambique,600",
    "dragon_storms_2020": "Egypt",
    "ecuador_earthquake_2016": "Ecuador",
    "greece_wildfires_2018": "Attica, Greece",
    "hafr_albatin_floods_2019": "Hafar Al-Batin,150",
    "hurricane_florence_2018": "Wilmington, NC,400",
    "hurricane_harvey_2017": "Houston,350",
    "hurricane_irma_2017": "Florida, US",
    "hurricane_matthew_2016": "Haiti",
    "italy_earthquake_aug_2016": "Amatrice,100",
    "jordan_floods_2018": "Jordan",
    "kaikoura_earthquake_2016": "Kaikoura,300",
    "kerala_floods_2018": "Kerala",
    "kuwait_floods_2018": "Kuwait",
    "maryland_floods_2018": "Maryland, US",
    "midwestern_us_floods_2019": "Omaha,500",
    "pakistan_earthquake_2019": "Mirpur, Azad Kashmir,150",
    "puebla_mexico_earthquake_2017": "Puebla, Mexico,250",
    "srilanka_floods_2017": "Sri Lanka",
}
LANGUAGES = {"en": "English", "ar": "Arabic"}
TOWN, BATCH = "City/town", 64


def outcome(span: Json, places: list[Place]) -> tuple[str, Place | None]:
    """Its pin is near the label's point, or else inside the label's bounding box, or wrong."""
    touching = (p for p in places if p.start < span["end"] and span["start"] < p.end)
    if not (place := next((p for p in touching if p.point), None)):
        return "unpinned", None
    if place.point.km_to(Location(span["lat"], span["lon"])) <= 50:
        return "near", place
    south, north, west, east = span["bbox"]
    return "inside" if south <= place.lat <= north and west <= place.lon <= east else "wrong", place


def accuracy(rows: list[Json], finder: PlaceFinder, areas: dict[str, Area], misses: int) -> None:
    """From the raw text, so a mention that the tagger misses counts as unpinned."""
    counts, missed = defaultdict(Counter), Counter()
    found = finder.places([Text(row["text"], areas.get(row["event"])) for row in rows])
    for row, places in zip(rows, found, strict=True):
        for span in (span for span in row["spans"] if span["start"] is not None):
            result, place = outcome(span, places)
            counts[row["lang"], span["type"] == TOWN][result] += 1
            if result == "wrong" or (result != "near" and span["type"] == TOWN):
                ours = place and f"{place.name}, {place.country} ({place.kind})"
                missed[result, span["type"], span["text"], span["name"][:40], ours] += 1
    for code, language in LANGUAGES.items():
        towns, others = counts[code, True], counts[code, False]
        pins, other_pins = (count.total() - count["unpinned"] for count in (towns, others))
        shares = [
            towns["near"] / towns.total(),
            1 - towns["near"] / pins,
            towns["wrong"] / pins,
            other_pins / others.total(),
            others["wrong"] / other_pins,
        ]
        cells = [language, "Given" if areas else "None", str(towns.total())]
        print(f"| {' | '.join(cells + [f'{share:.1%}' for share in shares])} |")
    for what, count in missed.most_common(misses):
        print(count, *what, sep=" | ")


def microseconds(step: Callable[[Sequence[Any]], object], items: Sequence[Any]) -> str:
    started = time.process_time()
    for start in range(0, len(items), BATCH):
        step(items[start : start + BATCH])
    return f"{(time.process_time() - started) / len(items) * 1e6:,.0f}"


def cost(rows: list[Json], areas: dict[str, Area]) -> None:
    """In CPU time, beside scoring the same posts. Nearly all of these name a place."""
    settings, process, records = Settings(), psutil.Process(), []
    scorer = load_scorer(settings)
    posts = [Post(id=row["id"], text=row["text"], event=row["event"]) for row in rows]
    areas = {event.replace("_", "-"): area for event, area in areas.items()}

    def score(batch: Sequence[Post]) -> None:
        records.extend(row.record for row in score_posts(scorer, batch)[0])

    def find(batch: Sequence[Any]) -> None:
        with_places(finder, batch, areas)

    scoring, before = microseconds(score, posts), process.memory_info().rss
    finder = load_finder(settings, Gazetteer.open(settings))
    new, repeated = microseconds(find, records), microseconds(find, records)
    added = (process.memory_info().rss - before) / 1e6
    print(f"\n| A new post | {scoring} | {new} |")
    print(f"| A repeat | {microseconds(score, posts)} | {repeated} |\n\n{added:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true", help="the training and dev events")
    parser.add_argument("--misses", type=int, default=0, help="list the commonest")
    parser.add_argument("--no-cost", action="store_true", help="skip the slow part")
    options = parser.parse_args()
    with (options.data / "places/coordinates.jsonl").open(encoding="utf-8") as file:
        rows = [r for r in map(json.loads, file) if (r["event"] in TEST_EVENTS) != options.tuning]
    gazetteer = Gazetteer.open(Settings())
    areas = {event: read_area(text, gazetteer.wait) for event, text in AREAS.items()}
    if not options.no_cost:
        cost(rows, areas)
    finder = load_finder(Settings(), gazetteer)
    accuracy(rows, finder, areas, options.misses)
    accuracy(rows, finder, {}, 0)


if __name__ == "__main__":
    main()
