"""Printing posts so that their text stays text."""

import sys
from datetime import datetime

import msgspec
from rich.console import Console
from rich.text import Text

from ..alerts.messages import marks
from ..schemas.ontology import Level
from ..schemas.records import ScoredPost
from ..schemas.stories import Story
from ..support.text import UNSAFE

_STYLES = {Level.CRITICAL: "bold red", Level.HIGH: "yellow", Level.MEDIUM: "", Level.LOW: "dim"}

terminal = Console(markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    return UNSAFE.sub(" ", text)


def print_json(record: object) -> None:
    """One line of UTF-8. JSON leaves some control codes as they are, so escape those too."""
    line = msgspec.json.encode(record).decode()
    line = UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", line)
    sys.stdout.buffer.write(line.encode() + b"\n")


def print_post(post: ScoredPost) -> None:
    _print_alert(post.scored_at, post.level, f"{post.priority:.2f} {post.event}", post)


def print_story(story: Story) -> None:
    count = f" ×{story.count}" if story.count > 1 else ""
    heading = f"{story.event} {story.story}{count} {', '.join(marks(story, printable))}".rstrip()
    _print_alert(story.alerted_at, story.level, heading, story.post)


def _print_alert(time: datetime, level: Level, heading: str, post: ScoredPost) -> None:
    line = Text.assemble(
        (f"{time.astimezone():%H:%M:%S} ", "dim"),
        (f"{level.upper():8} ", _STYLES[level]),
        printable(heading),
        (printable(f"  {', '.join(post.types)}"), "cyan"),
        (f"  needs {', '.join(post.needs)}" if post.needs else "", "bold"),
        (printable(f"  [{post.category}]" if post.category else ""), "magenta"),
        f"\n  {printable(post.text)}",
    )
    terminal.print(line, soft_wrap=True)


def say(message: str) -> None:
    """A message for the person, on stderr, which may quote a post or a file."""
    print("\n".join(map(printable, message.split("\n"))), file=sys.stderr, flush=True)
