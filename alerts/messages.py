"""What a webhook is sent: JSON, or text for Slack, its imitators and Apprise."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import msgspec

from ..schemas.ontology import Level
from ..schemas.stories import Story
from ..support.text import one_line
from .wording import digest

_JSON_BYTES = 100_000  # under the smallest default among common servers, Express's
_HIGH_IN_FULL = (
    10  # a summary has every Critical story in full, and High ones up to this many in all
)
_HIGH_CHARACTERS = 600
# Slack honours `mrkdwn: false`; other services don't. These look alike, and do nothing.
_LOOK_ALIKES = str.maketrans("@*_~`[]|#", "＠∗ˍ∼ʼ［］¦＃")
_FOR_SLACK = _LOOK_ALIKES | str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_FOR_ANY_SERVICE = _LOOK_ALIKES | str.maketrans("&<>{}\\", "＆‹›｛｝＼")
_TAG_CHARACTERS = 60
_LINK = re.compile(r"https?://[\w./:@%-]{1,300}", re.ASCII)


@dataclass
class Notice:
    """An alert, an update of one or its retraction, that a webhook is owed."""

    id: str
    story: Story | None
    alerted_at: float  # of the story, or of the alert that is retracted
    part: int = 0  # the next to send, of a text that needs several messages
    update: int = 0  # above 0, it only tells what analysts did; it counts the story's updates

    @property
    def kind(self) -> str:
        return "retraction" if not self.story else "update" if self.update else "alert"


class Request(NamedTuple):
    """A body, and the notices in it."""

    notices: Sequence[Notice]
    body: bytes
    has_more: bool = False  # its one notice goes on in a further part

    @property
    def id(self) -> str:
        """The same on a retry, so that a receiver can drop repeats."""
        parts = (
            (n.id, n.story and n.story.level, n.alerted_at, n.part, n.update) for n in self.notices
        )
        return digest(*parts, length=32)

    @property
    def kind(self) -> str:
        kind = self.notices[0].kind
        return "summary" if kind == "alert" and len(self.notices) > 1 else kind


def json_request(notices: Sequence[Notice]) -> Request:
    entries = (_json_entry(notice, place) for place, notice in enumerate(notices))
    notices = notices[
        : _how_many_fit(map(len, map(msgspec.json.encode, entries)), _JSON_BYTES - 100)
    ]
    if (story := notices[0].story) and len(notices) == 1 and not notices[0].update:
        return Request(
            notices, msgspec.json.encode({"type": "alert", **msgspec.structs.asdict(story)})
        )
    names, stories = zip(*(_json_entry(n, place) for place, n in enumerate(notices)), strict=True)
    body = {"type": Request(notices, b"").kind, "schema_version": 1, "count": len(names)}
    top = {"top": list(filter(None, stories))} if story else {}
    return Request(notices, msgspec.json.encode(body | top | {"stories": names}))


def _json_entry(notice: Notice, place: int) -> tuple[dict[str, Any], Story | None]:
    if not (story := notice.story):
        return {"story": notice.id}, None
    name = {"story": story.story, "event": story.event, "level": story.level}
    if notice.update:
        fields = ("state", "by", "verified", "pin", "types", "needs")
        said = {field: getattr(story, field) for field in fields}
        return name | said | {"category": story.post.category}, None
    return name, story if _goes_in_full(story, place) else None


def slack_request(notices: Sequence[Notice], characters: int) -> Request:
    request = _TextFormat(characters, _FOR_SLACK).request(notices)
    plain = dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False)
    return request._replace(body=msgspec.json.encode({"text": request.body.decode(), **plain}))


def plain_request(notices: Sequence[Notice], characters: int) -> Request:
    return _TextFormat(characters, _FOR_ANY_SERVICE).request(notices)


@dataclass
class _TextFormat:
    characters: int
    replacements: Mapping[int, int | str]

    def request(self, notices: Sequence[Notice]) -> Request:
        first = notices[0]
        if first.story and not first.update and len(parts := self._parts(first.story)) > 1:
            part = min(first.part, len(parts) - 1)
            return Request([first], parts[part].encode(), has_more=part + 1 < len(parts))
        sizes = (_length(self._entry(notice, place)) + 2 for place, notice in enumerate(notices))
        notices = notices[: _how_many_fit(sizes, self.characters + 2)]
        text = "\n\n".join(self._entry(notice, place) for place, notice in enumerate(notices))
        return Request(notices, text.encode())

    def _entry(self, notice: Notice, place: int) -> str:
        if not (story := notice.story):
            return retraction_line(notice.id)
        if notice.update:
            return update_line(story, self._tag)
        if not _goes_in_full(story, place):
            return f"{story.level.upper()} in {story.event} ({story.story})"
        return "".join(self._parts(story))

    def _parts(self, story: Story) -> list[str]:
        """A Critical post is never cut: the address may be its last line."""
        heading = f"{story.level.upper()} in {story.event} ("
        heading += ", ".join([story.story, *marks(story, self._tag)])
        text = " ".join(story.post.text.split())
        if story.level != Level.CRITICAL and len(text) > _HIGH_CHARACTERS:
            text = text[:_HIGH_CHARACTERS] + "…"
        text = self._inert(text)
        link = story.post.url if _LINK.fullmatch(story.post.url or "") else ""
        types = ", ".join(story.types)
        if _length(whole := f"{heading}): {types}\n“{text}”\n{link}".rstrip()) <= self.characters:
            return [whole]
        room = self.characters - _length(f"{heading}, 999 of 999): {types}\n“”\n{link}")
        pieces = _pieces(text, max(room, self.characters // 4))
        return [
            f"{heading}, {number} of {len(pieces)}): {types}\n“{piece}”\n{link}".rstrip()
            for number, piece in enumerate(pieces, 1)
        ]

    def _tag(self, text: str) -> str:
        return self._inert(text[:_TAG_CHARACTERS])

    def _inert(self, text: str) -> str:
        text = one_line(text)
        # A zero-width space keeps addresses from becoming links, :names: from becoming pictures,
        # and /words from becoming commands.
        text = re.sub(r"[.:](?=[^\d\s])|(?<!\w)/(?=\w)", "\\g<0>\u200b", text)
        return text.translate(self.replacements)


def marks(story: Story, inert: Callable[[str], str]) -> list[str]:
    """What a person should know of an alert, apart from its post."""
    revised = ["revised"] * (story.revised_at == story.alerted_at)
    watched = [f"watchlist: {inert(' + '.join(story.watched))}"] * bool(story.watched)
    incident = [f"incident {story.incident}"] * (story.incident != story.story)
    return [*incident, *revised, *watched, *_handling(story, inert)]


def update_line(story: Story, inert: Callable[[str], str]) -> str:
    said = [story.level.upper(), *["open"] * (story.state == "open"), *_handling(story, inert)]
    if label := story.label:
        said += story.types if label.types is not None else []
        said += [f"needs {' + '.join(story.needs) or 'nothing'}"] * (label.needs is not None)
        said += [inert(label.category)] if label.category else []
    return f"UPDATE {story.story} in {story.event}: {', '.join(said)}"


def retraction_line(id: str) -> str:
    return f"RETRACTED {id}: its post was deleted or changed, or an analyst took the alert back"


def _handling(story: Story, inert: Callable[[str], str]) -> list[str]:
    state = f"{story.state.replace('_', ' ')} by {inert(story.by or '')}"
    said = [state] * (story.state != "open") + ["verified"] * story.verified
    if pin := story.pin:
        said.append(f"pinned at {pin.location}" if pin.location else "pin removed")
    return said


def _pieces(text: str, characters: int) -> list[str]:
    """Split between words where there are any, and never within an entity such as `&lt;`."""
    pieces = [""]
    for word in re.findall(r"(?:&\w+;|\S){1,50} ?", text):
        if _length(pieces[-1] + word) > characters:
            pieces.append("")
        pieces[-1] += word
    return pieces


def _goes_in_full(story: Story, place: int) -> bool:
    return story.level == Level.CRITICAL or place < _HIGH_IN_FULL


def _how_many_fit(sizes: Iterable[int], limit: int) -> int:
    return max(1, sum(1 for _ in takewhile(lambda total: total <= limit, accumulate(sizes))))


def _length(text: str) -> int:
    """An emoji counts twice, as it does in JavaScript."""
    return len(text.encode("utf-16-le")) // 2
