"""The child process that trains an event's top: `python -m <this module> FOLDER`."""

import os
import sys
from pathlib import Path

import msgspec

from ..models.top_job import JOB, RESULT, TopJob
from ..schemas.lifetime import end_with_parent


def main(folder: Path) -> None:
    os.nice(19)  # before torch is imported, which itself takes seconds
    end_with_parent()
    from .crisis_match.event_top import EventTopTrainer

    job = msgspec.json.decode((folder / JOB).read_bytes(), type=TopJob)
    result = EventTopTrainer.from_bundle(Path(job.base))(job, folder)
    (folder / RESULT).write_bytes(msgspec.json.encode(result))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
