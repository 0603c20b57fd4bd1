"""`crisis-triage subscribe`"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import msgspec
import typer

from ..broker.deletions import Deletions
from ..broker.follower import Follower
from ..schemas.ontology import Level
from ..schemas.records import ScoredPost
from ..schemas.settings import Settings
from ..schemas.topics import event_slug
from .common import JsonOption
from .terminal import print_json, print_post, say


def subscribe(
    event: Annotated[str | None, typer.Option(help="Only this event. All by default.")] = None,
    min_level: Annotated[Level, typer.Option(case_sensitive=False)] = Level.HIGH,
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start with what the topics already hold.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Follow the priority topics, those of events created later included."""
    settings, slug = Settings(), event_slug(event) if event else None
    pattern = settings.topics.priority_pattern(slug, min_level)
    show = print_json if as_json else print_post
    with suppress(KeyboardInterrupt), Follower(settings, pattern, from_beginning) as follower:
        deletions = Deletions(settings)
        deletions.refresh(to_end=True)
        say(f"Following {slug or 'every event'} at {min_level} and above. Ctrl-C stops.")
        while True:
            deletions.refresh()
            for post in next_posts(follower):
                if post.key not in deletions:
                    show(post)
            sys.stdout.flush()


def next_posts(follower: Follower) -> Iterator[ScoredPost]:
    for message in follower.poll():
        try:
            yield msgspec.json.decode(message.value() or b"", type=ScoredPost)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            say(f"skipped offset {message.offset()} of {message.topic()}: {error}")
