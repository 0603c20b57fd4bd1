"""The model store: a folder or an fsspec URL that the trainer writes and every worker reads."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from fsspec.core import url_to_fs

from ..models.bundle.update import Update, UpdateBundle
from ..schemas.learning import Promotion
from ..support.errors import TriageError

_LESSONS = "lessons.txt"  # beside a bundle's own files


class ModelStore:
    """Promoted updates, each in a folder `<event>/<model>`."""

    def __init__(self, url: str) -> None:
        try:
            self._files, self._root = url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            remedy = "; run pip install '.[s3]'" if url.startswith("s3://") else ""
            raise TriageError(f"TRIAGE_MODEL_STORE can't be used: {error}{remedy}") from error

    def put(
        self, event: str, update: Update, base_checksum: str, lessons: Collection[str] = ()
    ) -> UpdateBundle:
        """Written in place, since an object store can't move a folder. No reader meets half a
        bundle: it is announced only afterwards, and `fetch` checks every file."""
        with tempfile.TemporaryDirectory() as temporary:
            update.write(folder := Path(temporary, "bundle"), event, base_checksum)
            bundle = UpdateBundle.open(folder)
            if lessons:
                (folder / _LESSONS).write_text("\n".join(sorted(lessons)))
            self._files.makedirs(target := self._path(event, bundle.id), exist_ok=True)
            for path in folder.iterdir():
                self._files.put_file(str(path), f"{target}/{path.name}")
        return replace(bundle, update=update)

    def fetch(self, event: str, promotion: Promotion, folder: Path) -> UpdateBundle:
        """Copies a bundle into `folder`, and checks it against its announcement."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for path in self._children(self._path(event, promotion.model)):
            self._files.get_file(path, str(folder / PurePosixPath(path).name))
        bundle = UpdateBundle.open(folder)
        if bundle.checksum != promotion.checksum:
            raise TriageError(
                f"{promotion.model} in the store is not the bundle that was announced"
            )
        return bundle

    @contextmanager
    def opened(self, event: str, promotion: Promotion) -> Iterator[UpdateBundle]:
        with tempfile.TemporaryDirectory() as folder:
            yield self.fetch(event, promotion, Path(folder))

    def lessons(self, event: str, promotion: Promotion) -> frozenset[str]:
        """What its labels said. Release 0.1.0 noted only which texts they had."""
        with tempfile.TemporaryDirectory() as folder:
            texts = self.fetch(event, promotion, Path(folder)).update.held_out
            noted = Path(folder, _LESSONS)
            return frozenset(noted.read_text().split() if noted.exists() else texts)

    def prune(self, event: str, keep: Collection[str]) -> None:
        for path in self._children(f"{self._root}/{event}"):
            if PurePosixPath(path).name not in keep:
                self._files.rm(path, recursive=True)

    def _children(self, folder: str) -> list[str]:
        """An object store may list a folder's own marker too."""
        return [path for path in self._files.ls(folder, detail=False) if path.rstrip("/") != folder]

    def _path(self, event: str, name: str) -> str:
        return f"{self._root}/{event}/{name}"
