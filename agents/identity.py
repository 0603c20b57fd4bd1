"""A consumer identity that survives a restart."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def instance_id(folder: Path, role: str) -> Iterator[str]:
    """With the id of the worker that it replaces, a new one gets its partitions back at once.

    Workers that share a folder each hold a different slot, so none can fence another."""
    folder.mkdir(parents=True, exist_ok=True)
    for slot in count():
        lock = FileLock(folder / f"{role}-{slot}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
        if lock.is_locked:
            try:
                yield _stored_id(folder / f"{role}-{slot}.id")
            finally:
                lock.release()
            return


def _stored_id(path: Path) -> str:
    if not path.exists() or not path.read_text():
        path.write_text(uuid.uuid4().hex)
    return path.read_text()
