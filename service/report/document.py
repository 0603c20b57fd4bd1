"""The parts of a document. Every string in them is plain text, which each format escapes."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Paragraph:
    """A warning stands out."""

    text: str
    is_warning: bool = False


@dataclass(frozen=True)
class Table:
    """A column of whole numbers is aligned to the right. `bars` says to draw the last as bars."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | int]]
    bars: bool = False

    @property
    def is_number(self) -> list[bool]:
        return [isinstance(cell, int) for cell in self.rows[0]]


@dataclass(frozen=True)
class Quote:
    """A post's words, with what is known of them."""

    marks: Sequence[str]  # short, and stressed
    facts: Sequence[str]
    text: str
    source: Sequence[str]
    url: str | None  # as the post gave it, so not to be trusted
    story: str
    notes: Sequence[str]


@dataclass(frozen=True)
class Item:
    """A numbered entry, so that people can speak of it: its main quote, and any others."""

    number: str
    level: str
    heading: str
    quotes: Sequence[Quote]
    closing: str = ""


Block = Paragraph | Table | Item


@dataclass(frozen=True)
class Section:
    """The first has no heading."""

    heading: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """The footer is printed on every page."""

    title: str
    footer: str
    sections: Sequence[Section]
