"""Readers for the public research sets that teach the shipped model, beside TREC-IS."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ...schemas.ontology import Level, Need
from ...schemas.records import LabelledPost
from ...support.errors import TriageError
from .corpus import TrainingPost

_NEED_OF_MARK = {
    "search_and_rescue": Need.RESCUE,
    "medical_help": Need.MEDICAL,
    "medical_products": Need.MEDICAL,
    "water": Need.WATER,
    "food": Need.FOOD,
    "shelter": Need.SHELTER,
    "missing_people": Need.MISSING_PERSON,
    "electricity": Need.POWER,
}
R = TypeVar("R", bound=Struct)


class Request(Struct, frozen=True):
    """A message to a help line, from Disaster Response Messages."""

    id: str
    lang: str
    text: str
    marks: list[str]
    urgent: bool | None = None

    @property
    def needs(self) -> list[Need]:
        return sorted({_NEED_OF_MARK[mark] for mark in self.marks if mark in _NEED_OF_MARK})


class Topical(Struct, frozen=True):
    """A row of CrisisLexT6, whose off-topic posts are everyday ones."""

    id: str
    text: str
    on_topic: bool


def read_rows(path: Path, kind: type[R]) -> list[R]:
    try:
        return msgspec.json.Decoder(kind).decode_lines(path.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        fields = ", ".join(kind.__struct_fields__)
        raise TriageError(f"{path} must be JSON lines with {fields}: {error}") from error


def read_requests(paths: Iterable[Path]) -> list[LabelledPost]:
    """One post a message. Teachers read it in English; a student also reads it as it was sent."""
    posts: dict[str, TrainingPost] = {}
    rows = [row for path in paths for row in read_rows(path, Request)]
    for row in sorted(rows, key=lambda row: row.lang != "en"):
        if not (post := posts.get(row.id)):
            posts[row.id] = _request_post(row)
        elif row.text != post.text:
            posts[row.id] = replace(post, as_sent=row.text)
    return list(posts.values())


def _request_post(row: Request) -> TrainingPost:
    # A message with no marks may be a plea that nobody marked, so only its level is taken.
    return TrainingPost(
        id=row.id,
        text=row.text,
        relevant=True if "related" in row.marks else None,
        urgent=row.urgent,
        needs=row.needs if "request" in row.marks else None,
    )


def read_topical(path: Path) -> list[LabelledPost]:
    return [
        TrainingPost(id=row.id, text=row.text, relevant=True)
        if row.on_topic
        else TrainingPost(
            id=row.id, text=row.text, relevant=False, types=["Irrelevant"], priority=Level.LOW
        )
        for row in read_rows(path, Topical)
    ]


def read_crisislex(folder: Path) -> list[LabelledPost]:
    """CrisisLexT26: text in more languages, a category, and whether it is about its event."""
    files = sorted(folder.rglob("*tweets_labeled.csv"))
    if not files:
        raise TriageError(f"{folder} holds no CrisisLexT26 files (*tweets_labeled.csv)")
    return [post for path in files for post in read_crisislex_file(path)]


def read_crisislex_file(path: Path) -> list[LabelledPost]:
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            return [_crisislex_post(row) for row in csv.DictReader(file, skipinitialspace=True)]
    except (KeyError, UnicodeDecodeError, csv.Error) as error:
        raise TriageError(f"{path} is not a CrisisLexT26 file: {error!r}") from error


def _crisislex_post(row: dict[str, str]) -> TrainingPost:
    post = TrainingPost(
        id=row["Tweet ID"], text=row["Tweet Text"], category=row["Information Type"]
    )
    if row["Informativeness"] == "Not related":  # to this event, as in TREC-IS
        return replace(post, types=["Irrelevant"], priority=Level.LOW)
    return replace(post, relevant=row["Informativeness"].startswith("Related") or None)
