"""A document as plain text, Markdown or HTML. In each, what users wrote stays text."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from urllib.parse import quote as percent_encoded

from rich.cells import cell_len, chop_cells

from ...support.text import RIGHT_TO_LEFT, one_line
from .document import Block, Document, Item, Paragraph, Quote, Table

_STYLE = Path(__file__).with_name("report.css")
_BAR_CHARACTERS, _INDENT = 20, " " * 6
# With no user name, which could pass for the host.
_WEB_ADDRESS = re.compile(r"https?://[^/@\\?#\s]+(?:[/?#]\S{0,2000})?")
# Markup, and what would become a link, a mention or an emoji.
_MARKDOWN = re.compile(r"[\\`*_\[\]{|~$#@]|:(?=[^\s\d])|(?<=www)\.", re.IGNORECASE)
_NOT_PROSE = re.compile(r"((?:\b(?:RT|MT|QT) ?)?@\w[\w.@-]*:?|https?://[!-~]+)", re.ASCII)


def link(url: str | None) -> str:
    """Empty unless it is a web address. No character of it means anything to a format."""
    is_web = url and _WEB_ADDRESS.fullmatch(url)
    return percent_encoded(url or "", safe="/:?#@&=%+,;!$") if is_web else ""


def _joined(parts: Iterable[str]) -> str:
    return " · ".join(filter(None, parts))


def _cell(value: str | int, inert: Callable[[str], str]) -> str:
    return f"{value:,}" if isinstance(value, int) else inert(value)


def _shares(table: Table) -> list[float]:
    """The length of each row's bar, from 0 to 1."""
    values = [int(row[-1]) for row in table.rows]
    return [value / max(1, *values) for value in values]


def _bar(share: float) -> str:
    return "█" * round(share * _BAR_CHARACTERS) or "▏" * (share > 0)


def as_text(document: Document, width: int = 100) -> str:
    parts = [f"{document.title}\n{'=' * len(document.title)}"]
    for section in document.sections:
        parts += [f"\n{section.heading}\n{'-' * len(section.heading)}"] * bool(section.heading)
        parts += ("\n".join(_text_lines(block, width)) for block in section.blocks)
    return "\n\n".join(parts) + "\n"


def _text_lines(block: Block, width: int) -> Iterator[str]:
    match block:
        case Paragraph():
            yield from _wrapped("WARNING: " * block.is_warning + block.text, "", width)
        case Table():
            rows = [block.columns, *([_cell(one, one_line) for one in row] for row in block.rows)]
            widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
            bars = ["", *map(_bar, _shares(block))] if block.bars else [""] * len(rows)
            for row, bar in zip(rows, bars, strict=True):
                cells = map(_padded, row, widths, block.is_number)
                yield "  ".join([*cells, bar]).rstrip()
        case Item():
            heading = _joined([block.level.upper(), block.heading])
            first, *rest = _wrapped(heading, _INDENT, width)
            yield from (f"{block.number:5} {first.lstrip()}", *rest)
            for place, quote in enumerate(block.quotes):
                yield from [""] * bool(place)
                yield from _text_quote(quote, _INDENT + "    " * bool(place), width)
            yield from _wrapped(block.closing, _INDENT, width)


def _text_quote(quote: Quote, indent: str, width: int) -> Iterator[str]:
    """Every line of a post is marked, so that none can pass for ours."""
    yield from _wrapped(_joined([*map(str.upper, quote.marks), *quote.facts]), indent, width)
    yield from _wrapped(quote.text, f"{indent}> ", width)
    yield from _wrapped(_joined([*quote.source, f"story {quote.story}"]), indent, width)
    if url := link(quote.url):
        yield indent + url
    for note in quote.notes:
        yield from _wrapped(note, f"{indent}| ", width)


def _padded(text: str, width: int, is_number: bool) -> str:
    gap = " " * (width - cell_len(text))
    return gap + text if is_number else text + gap


def _wrapped(text: str, indent: str, width: int) -> Iterator[str]:
    """By the cells of a terminal, of which a Chinese character or an emoji takes two."""
    room, line, used = max(20, width - len(indent)), [], 0
    for word in one_line(text).split():
        for piece in [word] if cell_len(word) <= room else chop_cells(word, room):
            if line and used + cell_len(piece) > room:
                yield indent + " ".join(line)
                line, used = [], 0
            line.append(piece)
            used += cell_len(piece) + 1
    if line:
        yield indent + " ".join(line)


def as_markdown(document: Document) -> str:
    parts = [f"# {_markdown(document.title)}"]
    for section in document.sections:
        parts += [f"## {section.heading}"] * bool(section.heading)
        parts += (part for block in section.blocks for part in _markdown_parts(block))
    return "\n\n".join(filter(None, parts)) + "\n"


def _markdown_parts(block: Block) -> Iterator[str]:
    """No line begins with a user's words, so only inline markup has to be escaped."""
    match block:
        case Paragraph():
            yield "**Warning:** " * block.is_warning + _markdown(block.text)
        case Table():
            rows = [[*block.columns], ["--:" if right else "---" for right in block.is_number]]
            rows += ([_cell(one, _markdown) for one in row] for row in block.rows)
            if block.bars:
                bars = ["", "---", *map(_bar, _shares(block))]
                rows = [[*row, bar] for row, bar in zip(rows, bars, strict=True)]
            yield "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case Item():
            yield f"### {_joined([block.number, block.level.title(), _markdown(block.heading)])}"
            for quote in block.quotes:
                marks = (f"**{_markdown(mark)}**" for mark in quote.marks)
                yield _joined([*marks, *map(_markdown, quote.facts)])
                yield f"> “{_markdown(quote.text)}”"
                url = f"<{url}>" if (url := link(quote.url)) else ""
                yield _joined([*map(_markdown, quote.source), f"story {quote.story}", url])
                yield "\n".join(f"- {_markdown(note)}" for note in quote.notes)
            yield _markdown(block.closing)


def _markdown(text: str) -> str:
    """Some dialects pass on HTML even after a backslash, so that is written as entities."""
    return escape(_MARKDOWN.sub(r"\\\g<0>", one_line(text)), quote=False)


def as_html(document: Document, controls: str = "", story_link: str = "") -> str:
    """One file, which loads nothing. The console adds its `controls`, as HTML, and the address that
    leads to a story once its id is appended."""
    sections = (
        _tag("section", _tag("h2", _html(section.heading)) + "\n".join(blocks))
        for section in document.sections
        for blocks in [(_html_block(block, story_link) for block in section.blocks)]
    )
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{content_policy(document)}">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_html(document.footer)}</title>\n<style>{_style(document)}</style>\n</head>\n"
        f"<body>\n{controls}<main>\n<h1>{_html(document.title)}</h1>\n{''.join(sections)}</main>\n"
        "</body>\n</html>\n"
    )


def content_policy(document: Document) -> str:
    """Allows the page's own style, and the console's script."""
    digest = base64.b64encode(hashlib.sha256(_style(document).encode()).digest()).decode()
    allowed = f"style-src 'sha256-{digest}'; script-src 'self'; img-src 'self'"
    return f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"


def _style(document: Document) -> str:
    footer = "".join(f"\\{ord(character):06x}" for character in document.footer)
    return f'{_STYLE.read_text("utf-8")}@page {{ @bottom-left {{ content: "{footer}"; }} }}\n'


def _html_block(block: Block, story_link: str) -> str:
    match block:
        case Paragraph():
            return _tag("p", _html(block.text), "warning" * block.is_warning)
        case Table():
            return _html_table(block)
        case Item():
            number, level = _tag("span", block.number, "number"), _tag("b", block.level.title())
            heading = _tag("h3", f"{number} {level} {_tag('bdi', _html(block.heading))}")
            quotes = "".join(_html_quote(quote, story_link) for quote in block.quotes)
            closing = _tag("p", _html(block.closing), "closing")
            return _tag("article", heading + quotes + closing, block.level)


def _html_table(table: Table) -> str:
    def row(tag: str, values: Sequence[str | int], bar: str) -> str:
        cells = (
            _tag(tag, _tag("bdi", _cell(value, _html)) if value else "–", "count" * is_number)
            for value, is_number in zip(values, table.is_number, strict=True)
        )
        return _tag("tr", "".join(cells) + (f'<td class="bar">{bar}</td>' if table.bars else ""))

    shares = _shares(table) if table.bars else [0] * len(table.rows)
    bar = '<svg aria-hidden="true"><rect width="{:.1%}" height="100%"/></svg>'
    rows = (
        row("td", one, bar.format(share)) for one, share in zip(table.rows, shares, strict=True)
    )
    head = _tag("thead", row("th", table.columns, ""))
    return _tag("table", head + _tag("tbody", "\n".join(rows)))


def _html_quote(quote: Quote, story_link: str) -> str:
    marks = " ".join(_tag("strong", _html(mark), _class(mark)) for mark in quote.marks)
    facts = _joined(_tag("bdi", _html(fact)) for fact in quote.facts)
    story, url = f"story {_html(quote.story)}", link(quote.url)
    source = [_tag("bdi", _html(part)) for part in quote.source]
    source += [_anchor(story_link + quote.story, story) if story_link else story]
    source += [_anchor(url, _html(url))] if url else []
    notes = "".join(_tag("li", _html(note)) for note in quote.notes)
    parts = [_tag("p", f"{marks} {facts}", "facts"), _html_post(quote.text)]
    parts += [_tag("p", _joined(source), "source"), _tag("ul", notes)]
    return _tag("div", "\n".join(parts), "quote")


def _html_post(text: str) -> str:
    """In the direction of its own words, and not that of "RT @name:" or a link."""
    pieces = _NOT_PROSE.split(one_line(text))
    prose = "".join(pieces[::2])
    if prose.isascii() or 2 * len(RIGHT_TO_LEFT.findall(prose)) <= sum(map(str.isalpha, prose)):
        return f'<blockquote dir="ltr">{_html(text)}</blockquote>'
    kept_apart = (
        f'<bdi dir="ltr">{escape(piece)}</bdi>' if place % 2 else escape(piece)
        for place, piece in enumerate(pieces)
    )
    return f'<blockquote dir="rtl">{"".join(kept_apart)}</blockquote>'


def _class(mark: str) -> str:
    return re.sub("[^a-z]+", "-", mark.lower())


def _anchor(url: str, html: str) -> str:
    return f'<a href="{escape(url)}" rel="noopener noreferrer">{html}</a>'


def _tag(name: str, html: str, classes: str = "") -> str:
    """Nothing, if it would be empty."""
    attributes = f' class="{classes}"' if classes else ""
    return f"<{name}{attributes}>{html}</{name}>" if html else ""


def _html(text: str) -> str:
    return escape(one_line(text))
