"""Deletions and edits, in either order of arrival."""

from collections.abc import Iterable
from datetime import datetime

from cachetools import LRUCache

from ..schemas.deleted import DeletedKeys
from ..schemas.records import Deletion, Post
from .items import Kind, Notice

_REMEMBERED_EDITS = 50_000


class Intake:
    def __init__(self, deleted: DeletedKeys) -> None:
        self._deleted = deleted
        self._edited_at: LRUCache[str, datetime] = LRUCache(_REMEMBERED_EDITS)

    def admit(
        self, posts: list[Post], deletions: Iterable[Deletion]
    ) -> tuple[list[Post], list[Notice]]:
        """The posts worth scoring, and a notice for each that was deleted or has a later edit."""
        self._deleted.add(deletion.key for deletion in deletions)
        for post in posts:
            if post.edited_at and not self._is_superseded(post):
                self._edited_at[post.key] = post.edited_at
        admitted, notices = [], []
        for post in posts:
            if post.key in self._deleted:
                notices.append(Notice(Kind.DELETED))
            elif self._is_superseded(post):
                notices.append(Notice(Kind.SUPERSEDED))
            else:
                admitted.append(post)
        return admitted, notices

    def _is_superseded(self, post: Post) -> bool:
        latest = self._edited_at.get(post.key)
        return latest is not None and (post.edited_at is None or post.edited_at < latest)
