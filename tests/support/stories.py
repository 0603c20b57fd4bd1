"""Scored posts and stories made by hand."""

from datetime import UTC, datetime, timedelta

from crisis_triage.alerts.folding import fold
from crisis_triage.alerts.index import StoryIndex
from crisis_triage.schemas.ontology import Level
from crisis_triage.schemas.records import ScoredPost

START = datetime(2026, 3, 1, tzinfo=UTC)


def scored(id, text, level="high", hours=0.0, **fields):
    defaults = dict.fromkeys(("created_at", "url", "lang", "location")) | {
        "event": "e",
        "types": ["EmergingThreats"],
        "type_scores": {},
        "actionable": True,
        "priority": 0.2 + Level(level).rank / 4,
        "scored_at": START + timedelta(hours=hours),
        "model": "m",
    }
    return ScoredPost(id=str(id), text=text, level=Level(level), **defaults | fields)


def story_of(post):
    [story] = fold(StoryIndex(), [post], [], post.scored_at).values()
    return story
