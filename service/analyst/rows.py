"""A row of the console: a story or a post, with all that analysts have said and done about it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from msgspec.structs import replace

from ...alerts.corrections import merged, uncorrected_post
from ...alerts.handling import Handling, not_undone
from ...alerts.position import Position, position
from ...schemas.actions import Action
from ...schemas.learning import Suggestion
from ...schemas.ontology import Level
from ...schemas.records import Correction, LabelledPost, ScoredPost
from ...schemas.stories import State, Story
from .. import export
from ..casework import Casework

Subject = Story | ScoredPost
# The `model` of a stand-in for a post that is known only from a suggestion, or from a label.
SUGGESTED, UNSCORED = "(suggested)", "(unscored)"
_JUST_SECONDS = 60


@dataclass(frozen=True)
class Row:
    """The list, its order, its filters and its counts are all made from these."""

    subject: Subject  # as analysts have corrected it
    label: Correction
    handling: Handling
    history: list[Action]  # for a story, also what was done to its posts
    watched: list[str]
    noticed_at: float  # when this console learned of it, or of its latest alert

    @classmethod
    def of(cls, subject: Subject, casework: Casework, noticed_at: float) -> Self:
        log = casework.actions
        if isinstance(subject, Story):
            story = casework.story(subject)
            said = story.label or Correction(), log.handling(story.story), log.history(story)
            return cls(story, *said, story.watched, noticed_at)
        post, handling = casework.post(subject), log.handling(subject.key, subject.event)
        said = merged(casework.labels_of(post)), handling, handling.history
        return cls(post, *said, casework.watched(post), noticed_at)

    @property
    def id(self) -> str:
        return self.story.story if self.story else self.post.key

    @property
    def story(self) -> Story | None:
        return self.subject if isinstance(self.subject, Story) else None

    @property
    def post(self) -> ScoredPost:
        return self.subject.post if isinstance(self.subject, Story) else self.subject

    @property
    def model_post(self) -> ScoredPost:
        return uncorrected_post(self.post)

    @property
    def model_level(self) -> Level:
        return (self.story.assessed or self.story).level if self.story else self.model_post.level

    @property
    def is_stand_in(self) -> bool:
        return self.model_post.model in (SUGGESTED, UNSCORED)

    @property
    def state(self) -> State:
        return self.story.state if self.story else "open"

    @property
    def is_verified(self) -> bool:
        return self.story.verified if self.story else bool(self.handling.verification)

    @property
    def position(self) -> Position | None:
        return position(self.subject)

    @property
    def first_seen(self) -> datetime:
        return self.story.first_seen if self.story else self.post.scored_at

    @property
    def alerted_at(self) -> datetime:
        return self.story.alerted_at if self.story else self.post.scored_at

    @property
    def standing(self) -> list[Action]:
        return not_undone(self.history)

    @property
    def notes(self) -> list[Action]:
        return [action for action in self.standing if action.kind == "note"]

    @property
    def is_queued(self) -> bool:
        return bool(self.story and not self.story.is_put_away)

    @property
    def is_plea(self) -> bool:
        """Whether it is a Critical story that nobody has taken since it last alerted."""
        status = self.handling.status
        is_taken = self.state != "open" and status and status.at >= self.alerted_at
        return self.is_queued and self.subject.level == Level.CRITICAL and not is_taken

    @property
    def raised_by(self) -> str | None:
        """The analyst who gave it its level, and to whom it is therefore no news."""
        if not self.story or self.subject.level.rank <= self.model_level.rank:
            return None
        revised_at = self.story.revised_at
        for action in reversed(self.standing):
            before, after = action.label_before or Correction(), action.label_after
            if after and after.priority != before.priority:
                return None if revised_at and revised_at > action.at else action.by
        return None

    def just_changed_by(self, now: float) -> str | None:
        last = self.history[-1] if self.history else None
        return last.by if last and now - last.at.timestamp() < _JUST_SECONDS else None

    def exported(self, casework: Casework) -> export.Row:
        if self.story:
            return export.story_row(self.story, casework)
        label = casework.labels.get(self.post.key)
        if label and self.model_post.model == UNSCORED:
            return export.label_row(replace(label, text=self.post.text))  # less a deleted quote
        return export.post_row(self.post, casework)


def stand_in(known: Suggestion | LabelledPost, now: datetime) -> ScoredPost:
    is_suggested = isinstance(known, Suggestion)
    return ScoredPost(
        id=known.id,
        source=known.source,
        event=known.event,
        text=known.text,
        created_at=None,
        scored_at=now,
        retweet_of=None if is_suggested else known.retweet_of,
        url=None,
        lang=None,
        location=None,
        types=known.predicted_types if is_suggested else [],
        type_scores={},
        actionable=False,
        priority=0,
        level=known.predicted_level if is_suggested else Level.LOW,
        model=SUGGESTED if is_suggested else UNSCORED,
    )
