"""What a webhook is sent: signed JSON, or a message for Slack and its imitators."""

import base64
import hashlib
import hmac
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from ..schemas.stories import Story

_SHOWN_IN_A_SUMMARY = 10
_SLACK_CHARACTERS = 600
# Slack honours `mrkdwn: false`; some that imitate it don't. These look alike, and do nothing.
_INERT = str.maketrans("@*_~`[]|#", "＠∗ˍ∼ʼ［］¦＃") | {
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
}


def public_fields(story: Story) -> dict[str, Any]:
    fields = msgspec.structs.asdict(story)
    return {name: value for name, value in fields.items() if name not in ("members", "runners_up")}


def json_body(stories: Sequence[Story]) -> bytes:
    """One story is an alert. More are a summary, which names them all, the most urgent first."""
    if len(stories) == 1:
        return msgspec.json.encode({"type": "alert", **public_fields(stories[0])})
    return msgspec.json.encode(
        {
            "type": "summary",
            "schema_version": 1,
            "count": len(stories),
            "top": [public_fields(story) for story in stories[:_SHOWN_IN_A_SUMMARY]],
            "stories": [{"story": s.story, "event": s.event, "level": s.level} for s in stories],
        }
    )


def slack_body(stories: Sequence[Story]) -> bytes:
    lines = [_slack_line(story) for story in stories[:_SHOWN_IN_A_SUMMARY]]
    if len(stories) > 1:
        counts = Counter(f"{story.level} in {story.event}" for story in stories)
        tally = ", ".join(f"{count} {where}" for where, count in counts.most_common(20))
        lines.insert(0, f"{len(stories)} alerts: {tally}. The most urgent:")
    plain = dict.fromkeys(("mrkdwn", "link_names", "unfurl_links", "unfurl_media"), False)
    return msgspec.json.encode({"text": "\n\n".join(lines), **plain})


def message_id(stories: Sequence[Story]) -> str:
    """The same on a retry, so that a receiver can drop repeats."""
    return hashlib.sha256(" ".join(f"{s.story}:{s.level}" for s in stories).encode()).hexdigest()[
        :32
    ]


def signature_headers(secret: str, id: str, body: bytes, now: float) -> dict[str, str]:
    """As the Standard Webhooks specification has it, so that its libraries can check them."""
    is_encoded = secret.startswith("whsec_")
    key = base64.b64decode(secret.removeprefix("whsec_") + "==") if is_encoded else secret.encode()
    digest = hmac.digest(key, f"{id}.{int(now)}.".encode() + body, "sha256")
    return {
        "webhook-id": id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


def _slack_line(story: Story) -> str:
    heading = f"{story.level.upper()} in {story.event}: {', '.join(story.types)}"
    text = " ".join(story.post.text.split())
    text = text if len(text) <= _SLACK_CHARACTERS else text[:_SLACK_CHARACTERS] + "…"
    # A zero-width space keeps addresses from becoming links, and :names: from becoming pictures.
    text = re.sub(r"([.:])(?=[^\d\s])", "\\1\u200b", text).translate(_INERT)
    link = story.post.url if re.fullmatch(r"https?://[\w./:@%-]+", story.post.url or "") else ""
    return f"{heading}\n“{text}”\n{link or ''}".rstrip()
