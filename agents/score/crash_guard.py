"""Finding the message that kills the process, where no exception can be caught.

The batch in hand is noted on disk. If the note is still there at the next start, those messages
are handled one at a time, and one that is in hand alone for two more deaths is taken for fatal."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from ...schemas.topics import Incoming
from ...support.errors import TriageError

_STRIKES, _REMEMBERED = 2, 2000


class _Note(msgspec.Struct):
    offsets: dict[str, tuple[int, int]] = {}  # the first and last of each partition
    alone: str | None = None


class CrashGuard:
    """Notes which messages are in hand, and names those that are fatal.

    A full disk or a damaged note only turns this off: it must never stop the scoring."""

    def __init__(self, folder: Path) -> None:
        self._file, self._last, strikes = None, _Note(), []
        with suppress(OSError):
            self._file = os.open(folder / "in-hand", os.O_RDWR | os.O_CREAT, 0o600)
            with suppress(ValueError, msgspec.DecodeError):
                line = (folder / "in-hand").read_bytes().partition(b"\n")[0]
                self._last = msgspec.json.decode(line, type=_Note)
            (record := folder / "strikes").touch()
            strikes = record.read_text(errors="replace").split()[-_REMEMBERED:]
            if self._last.alone:
                strikes.append(self._last.alone)
                self._write(msgspec.json.encode(_Note(self._last.offsets)))  # counted once
                record.write_text("\n".join(strikes))
        self._strikes = Counter(strikes)

    def split(self, batch: list[Incoming]) -> list[list[Incoming]]:
        return [[message] for message in batch] if self.suspects(batch) else [batch]

    def suspects(self, batch: Sequence[Incoming]) -> bool:
        return bool(self._last.offsets or self._strikes) and any(map(self._is_suspect, batch))

    def has_struck(self, batch: Sequence[Incoming]) -> bool:
        """Whether this is its last try."""
        return len(batch) == 1 and _name(batch[0]) in self._strikes

    def is_fatal(self, batch: Sequence[Incoming]) -> bool:
        return len(batch) == 1 and self._strikes[_name(batch[0])] >= _STRIKES

    @contextmanager
    def in_hand(self, batch: Sequence[Incoming]) -> Iterator[None]:
        """The note stays after an unforeseen error, since that too ends the process."""
        first = {(m.topic, m.partition): m.offset for m in reversed(batch)}
        last = {(m.topic, m.partition): m.offset for m in batch}
        offsets = {f"{key[0]}:{key[1]}": (first[key], last[key]) for key in first}
        self._write(msgspec.json.encode(_Note(offsets, None if batch[1:] else _name(batch[0]))))
        try:
            yield
        except TriageError:
            self._write(b"")
            raise
        self._write(b"")

    def _is_suspect(self, message: Incoming) -> bool:
        first, last = self._last.offsets.get(f"{message.topic}:{message.partition}", (0, -1))
        return first <= message.offset <= last or _name(message) in self._strikes

    def _write(self, note: bytes) -> None:
        if self._file is not None:
            with suppress(OSError):
                os.pwrite(self._file, note + b"\n", 0)


def _name(message: Incoming) -> str:
    """With the time, as offsets begin again in a topic that is made anew."""
    return f"{message.place}:{message.timestamp}"
