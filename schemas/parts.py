"""Deletions of part of a post: its coordinates, or the words of a post that it quotes.

Their key on `triage.deletions` is the post's own, followed by `#location` or `#quote`."""

from collections.abc import Container
from typing import TypeVar

from msgspec.structs import replace

from .learning import Suggestion
from .records import LabelledPost, Post, ScoredPost
from .stories import Story

LOCATION, QUOTE = "#location", "#quote"
QUOTE_MARK = "\n\nQT "  # in a post's text, all that follows is the quoted post's

P = TypeVar("P", Post, ScoredPost)
T = TypeVar("T", Post, ScoredPost, LabelledPost, Suggestion)


def post_of_part(key: str) -> str | None:
    """The post that loses a part, or None for any other deletion."""
    return key.rpartition("#")[0] if key.endswith((LOCATION, QUOTE)) else None


def without_deleted_parts(post: P, deleted: Container[str]) -> P:
    if post.location and post.key + LOCATION in deleted:
        post = replace(post, location=None)
    return without_deleted_quote(post, deleted)


def story_without_deleted_parts(story: Story, deleted: Container[str]) -> Story:
    """For a reader that hears of a deletion before the alert agent does."""
    post = without_deleted_parts(story.post, deleted)
    if story.location and post.key + LOCATION in deleted:
        story = replace(story, location=None)
    return story if post is story.post else replace(story, post=post)


def without_deleted_quote(post: T, deleted: Container[str]) -> T:
    if QUOTE_MARK in post.text and post.key + QUOTE in deleted:
        text = post.text.partition(QUOTE_MARK)[0]
        if isinstance(post, ScoredPost):
            post = replace(post, places=[p for p in post.places if p.end <= len(text)])
        return replace(post, text=text)
    return post
