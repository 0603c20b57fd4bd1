"""What a post's author and times say about whether it is an edit of another."""

from datetime import datetime
from typing import NamedTuple

_CLOCK_SKEW_SECONDS = 60


def edit_time(edited_at: datetime | None, seen_at: datetime) -> float | None:
    """None for a time in the future too, since it would outrank every later edit."""
    is_past = edited_at and edited_at.timestamp() <= seen_at.timestamp() + _CLOCK_SKEW_SECONDS
    return edited_at.timestamp() if edited_at and is_past else None


def plain_name(author: str | None) -> str | None:
    return (author or "").strip().removeprefix("@").casefold() or None


def same_author(one: str | None, other: str | None) -> bool | None:
    """None if there is no telling. X names an author by number where a payload lacks the name."""
    one, other = plain_name(one), plain_name(other)
    return one == other if one and other and one.isdecimal() == other.isdecimal() else None


class Stamps(NamedTuple):
    """What a version of a post says of itself. A time that is not known is 0."""

    author: str | None
    created: float
    edited: float

    def outdates(self, other: "Stamps") -> bool | None:
        """Whether it is a later version of the other. None if these alone don't settle it."""
        if same_author(self.author, other.author) is False:
            return False
        if other.edited:
            return other.edited < self.edited
        # X dates an edit as a post of its own.
        is_another_post = other.created and self.created not in (0, other.created, self.edited)
        return False if is_another_post else None
