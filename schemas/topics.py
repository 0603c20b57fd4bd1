"""Topic names, and the slugs that keep users' event names safe inside them."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

from .ontology import LEVELS, Level

UNASSIGNED = "unassigned"
_SLUG = re.compile(r"[a-z0-9][a-z0-9-]{0,63}")


def event_slug(name: str) -> str:
    """Case and outer spaces aren't part of a name. Any other change adds a hash of the name,
    so that `a.b` and `a_b` stay apart with no registry to consult."""
    name = unicodedata.normalize("NFC", name).strip().lower()
    if not name:
        return UNASSIGNED
    if _SLUG.fullmatch(name):
        return name
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    stem = "-".join(re.findall(r"[a-z0-9]+", unaccented))[:48] or "event"
    return f"{stem}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


@dataclass(frozen=True)
class Topics:
    prefix: str

    @property
    def scored(self) -> str:
        return f"{self.prefix}.scored"

    @property
    def dead_letter(self) -> str:
        return f"{self.prefix}.dead-letter"

    @property
    def alerts(self) -> str:
        return f"{self.prefix}.alerts"

    @property
    def status(self) -> str:
        return f"{self.prefix}.status"

    @property
    def labels(self) -> str:
        return f"{self.prefix}.labels"

    @property
    def events(self) -> str:
        return f"{self.prefix}.events"

    @property
    def models(self) -> str:
        return f"{self.prefix}.models"

    @property
    def suggestions(self) -> str:
        return f"{self.prefix}.suggestions"

    @property
    def deletions(self) -> str:
        return f"{self.prefix}.deletions"

    @property
    def expiring(self) -> tuple[str, ...]:
        """Compacted, and also subject to retention."""
        return (self.alerts, self.status, self.deletions)

    @property
    def compacted(self) -> tuple[str, ...]:
        return (self.labels, self.events, self.models, self.suggestions, *self.expiring)

    def priority(self, event: str, level: Level) -> str:
        return f"{self.prefix}.{event}.{level}"

    def priority_pattern(self, event: str | None = None, min_level: Level = Level.LOW) -> str:
        """A regular expression that Python and librdkafka read alike. Group 1 is the event."""
        prefix = self.prefix.replace(".", r"\.")
        levels = "|".join(LEVELS[min_level.rank :])
        return rf"^{prefix}\.({event or '[a-z0-9-]+'})\.({levels})$"

    def event_of(self, topic: str) -> str | None:
        match = re.match(self.priority_pattern(), topic)
        return match[1] if match else None
