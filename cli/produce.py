"""`crisis-triage produce`"""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from ..broker.admin import Admin
from ..broker.publisher import Outgoing, Publisher
from ..feeds.files import read_file
from ..feeds.payloads import read_payload
from ..schemas.progress import with_progress
from ..schemas.records import Post
from ..schemas.settings import Settings
from .common import BadRows
from .terminal import say


def produce(
    files: Annotated[list[Path], typer.Argument(help="Files of posts; - is standard input.")],
    event: Annotated[str | None, typer.Option(help="The event of every post.")] = None,
    rate: Annotated[float | None, typer.Option(min=0.001, help="Posts a second.")] = None,
) -> None:
    """Send the posts in files to the raw topic."""
    settings, bad_rows = Settings(), BadRows()
    posts = (post for path in files for post in read_file(path, read_payload, bad_rows))
    sent = send(settings, with_progress(at_rate(posts, rate), "Producing"), event)
    say(f"Kafka confirmed {sent:,} posts on {settings.raw_topic}")
    bad_rows.fail_if_any()


def send(settings: Settings, posts: Iterable[Post], event: str | None = None) -> int:
    Admin(settings).ensure([settings.raw_topic])
    headers = (("event", event.encode(errors="replace")),) if event else ()
    return Publisher.from_settings(settings).publish(
        Outgoing(settings.raw_topic, post.key.encode(), msgspec.json.encode(post), headers)
        for post in posts
    )


def at_rate(posts: Iterable[Post], rate: float | None) -> Iterator[Post]:
    start = time.monotonic()
    for index, post in enumerate(posts):
        if rate:
            time.sleep(max(0, start + index / rate - time.monotonic()))
        yield post
