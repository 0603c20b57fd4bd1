"""The place tagger's accuracy and speed, as the tables in docs/places.md.

python benchmarks/place_tagger/measure.py DATA_FOLDER [--weights DIR] [--dev] [--show]
"""

import json
import re
import time
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

import typer

from crisis_triage.places.mentions import Mention
from crisis_triage.places.tagger import DEFAULT_WEIGHTS, Tagger
from crisis_triage.training.place_tagger.examples import (
    DEV_EVENTS,
    TEST_EVENTS,
    Agreement,
    Example,
    read_marked,
)
from crisis_triage.training.place_tagger.grammar import parse, read_styles
from crisis_triage.training.place_tagger.invent import Inventor
from crisis_triage.training.place_tagger.names import Names
from crisis_triage.training.place_tagger.supplement import read_supplement

HERE = Path(__file__).parent
POSTS_A_STYLE = 200
FOUND = 0.8  # of an address's letters and digits


def mentions(tagger: Tagger, data: Path, events: frozenset[str]) -> None:
    posts = [p for p in read_marked(data / "places/mentions.jsonl") if p.event in events]
    groups = defaultdict(list)
    for post in posts:
        groups[post.lang].append(post.example())
        groups[post.event].append(post.example())
        if post.lang == "en" and len(lower := post.text.lower()) == len(post.text):
            groups["en, in lower case"].append(post.example()._replace(text=lower))
    print("| Posts | Mentions | Precision | Recall | F1 |\n|---|--:|--:|--:|--:|")
    for name, examples in sorted(groups.items(), key=lambda group: "_" in group[0]):
        scores = Agreement.of(tagger.mentions([e.text for e in examples]), examples)
        count = sum(len(example.mentions) for example in examples)
        print(f"| {name} | {count:,} |", *(f"{score:.3f} |" for score in scores))


def lines_of(name: str) -> list[str]:
    lines = (HERE / name).read_text("utf-8").splitlines()
    return [line for line in lines if not line.startswith("#")]


def real_addresses(data: Path) -> Iterator[tuple[str, Example]]:
    for line in lines_of("real-addresses.tsv"):
        file, id, start, end, group = line.split("\t")
        mention = Mention(int(start), int(end), "address")
        yield f"Real {group}", Example(texts_of(data / file)[id], [mention])


def written_pleas(name: str) -> Iterator[tuple[str, Example]]:
    for line in lines_of(name):
        language, marked = line.replace("¶", "\n").split(" ", 1)
        before, address, after = re.split(r"[\[\]]", marked)
        mention = Mention(len(before), len(before + address), "address")
        group = "English" if language == "en" else "other languages"
        yield f"Written pleas, {group}", Example(before + address + after, [mention])


def unseen_forms() -> Iterator[tuple[str, Example]]:
    random, styles = Random(1), read_styles()
    forms = tomllib.loads((HERE / "unseen-forms.toml").read_text("utf-8"))
    styles = {name: styles[name] for name in forms}
    names = Names.gather(styles, random)
    supplement = read_supplement(names.known)
    for name, style in styles.items():
        own = {
            "any_address": parse(forms[name]),
            "body": parse("{plea}"),
            "where": parse("{address}[?, {town}]"),
        }
        pools = {name: names.pools[name] | supplement[style.language].pools}
        inventor = Inventor({name: replace(style, symbols=style.symbols | own)}, pools, random)
        group = "English" if style.language == "en" else "other languages"
        for _ in range(POSTS_A_STYLE):
            yield f"Unseen forms, {group}", inventor.invented()


def addresses(tagger: Tagger, examples: list[tuple[str, Example]], show: bool) -> None:
    groups = defaultdict(list)
    for group, (text, marked, _) in examples:
        [found] = tagger.mentions([text])
        for address in (mention for mention in marked if mention.kind == "address"):
            letters = [i for i in range(address.start, address.end) if text[i].isalnum()]
            within = [m for m in found if m.start < address.end and m.end > address.start]
            covered = sum(any(m.start <= i < m.end for m in within) for i in letters)
            is_found = covered >= FOUND * len(letters) and any(m.kind == "address" for m in within)
            is_exact = [(m.start, m.kind) for m in within] == [(address.start, "address")]
            groups[group].append((is_found, is_exact and abs(within[0].end - address.end) <= 1))
            if show and not is_found:
                print(repr(text), [(text[m.start : m.end], m.kind) for m in found])
    print("\n| Addresses | Count | Found | Exactly |\n|---|--:|--:|--:|")
    for group, rows in groups.items():
        shares = (f"{sum(column) / len(rows):.0%} |" for column in zip(*rows, strict=True))
        print(f"| {group} | {len(rows):,} |", *shares)


@cache
def texts_of(path: Path) -> dict[str, str]:
    with path.open(encoding="utf-8") as file:
        return {row["id"]: row["text"] for row in map(json.loads, file)}


def false_addresses(tagger: Tagger, data: Path) -> None:
    found = tagger.mentions([*texts_of(data / "relevance/ordinary.jsonl").values()])
    share = sum(any(m.kind == "address" for m in own) for own in found) / len(found)
    print(f"\nOf {len(found):,} everyday posts, {share:.1%} are given an address.")


def speed(weights: Path, data: Path) -> None:
    """From a fresh start, with no word remembered."""
    posts = list(dict.fromkeys(texts_of(data / "trecis/test.jsonl").values()))
    for name, texts in {"in batches": [posts], "one at a time": [[p] for p in posts]}.items():
        tagger, began = Tagger.load(weights), time.process_time()
        for some in texts:
            tagger.mentions(some)
        each = 1000 * (time.process_time() - began) / len(posts)
        print(f"{len(posts):,} posts {name}: {each:.2f} ms each")
    for length in (10_000, 100_000):
        tagger, began = Tagger.load(weights), time.process_time()
        tagger.mentions([" ".join(posts)[:length]])
        print(f"A post of {length:,} characters: {1000 * (time.process_time() - began):.0f} ms")


def main(
    data: Path, weights: Path = DEFAULT_WEIGHTS, dev: bool = False, show: bool = False
) -> None:
    """--dev scores only the dev events and pleas. --show prints the addresses that were missed."""
    tagger = Tagger.load(weights)
    mentions(tagger, data, DEV_EVENTS if dev else TEST_EVENTS)
    if dev:
        addresses(tagger, [*written_pleas("dev-pleas.txt")], show)
    else:
        examples = [*real_addresses(data), *written_pleas("pleas.txt"), *unseen_forms()]
        addresses(tagger, examples, show)
        false_addresses(tagger, data)
        speed(weights, data)


if __name__ == "__main__":
    typer.run(main)
