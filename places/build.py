"""Writes an index to standard output: that of the world, or of the file that is named.

It runs as a process of its own, so that a worker neither waits for it nor keeps its memory."""

import gc
import sys
from pathlib import Path

from ..support.errors import TriageError
from .index import pack

if __name__ == "__main__":
    gc.disable()  # it would take a third of the time
    problems: list[str] = []
    if sys.argv[1:]:
        from .own_files import own_places

        places = own_places(Path(sys.argv[1]), problems)
    else:
        from .world import world

        places = world()
    try:
        sys.stdout.buffer.write(pack(places, problems))
    except TriageError as error:
        sys.exit(str(error))
