"""Reads the forms in forms/*.toml. The README there describes them."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

FORMS = Path(__file__).parent / "forms"
_MARKS = re.compile(r"(\{\w+\}|\[\?|[\[\]|\n])")


class Symbol(NamedTuple):
    """Stands for one of the forms or names that have this name."""

    name: str


Form = tuple["str | Symbol | Choice", ...]
Choice = list[Form]


@dataclass(frozen=True)
class Style:
    """How people write in one language and place."""

    weight: float
    language: str  # of the supplement's file
    countries: list[str]
    locales: list[str]  # Faker's
    script: str
    symbols: dict[str, Choice]

    def words(self, symbol: str) -> list[str]:
        """Those forms of a symbol that are plain text."""
        forms = self.symbols.get(symbol, ())
        return [form[0] for form in forms if len(form) == 1 and isinstance(form[0], str)]


def read_styles() -> dict[str, Style]:
    tables: dict[str, Any] = {}
    for path in sorted(FORMS.glob("*.toml")):
        tables |= tomllib.loads(path.read_text("utf-8"))

    def whole(name: str) -> dict[str, Any]:
        own = dict(tables[name])
        return (whole(own.pop("like", "common")) if name != "common" else {}) | own

    return {name: _style(whole(name)) for name, table in tables.items() if "weight" in table}


def _style(table: dict[str, Any]) -> Style:
    return Style(
        table.pop("weight"),
        table.pop("language"),
        table.pop("countries").split(),
        table.pop("locales").split(),
        table.pop("script"),
        {name: parse(forms) for name, forms in table.items()},
    )


@cache
def parse(forms: str) -> Choice:
    return _choice(filter(None, _MARKS.split(forms.strip("\n"))))


def _choice(marks: Iterator[str]) -> Choice:
    forms: list[list[str | Symbol | Choice]] = [[]]
    for mark in marks:
        if mark == "]":
            break
        if mark in "|\n":
            forms.append([])
        elif mark == "[":
            forms[-1].append(_choice(marks))
        elif mark == "[?":
            forms[-1].append([(), (_choice(marks),)])
        else:
            forms[-1].append(Symbol(mark[1:-1]) if mark[0] == "{" else mark.replace("¶", "\n"))
    return [*map(tuple, forms)]
