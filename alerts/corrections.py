"""What analysts say, applied to what the model said. Everyone is shown the result."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec import UNSET
from msgspec.structs import asdict, replace

from ..schemas.ontology import ACTIONABLE, LEVEL_BOUNDS, Level
from ..schemas.records import ANALYST, Assessment, Correction, LabelledPost, ScoredPost
from ..schemas.stories import Story
from .handling import Handling
from .wording import Wording

S = TypeVar("S", bound=Story)
_TOP_PRIORITY = (*LEVEL_BOUNDS, 1.0)  # of each level


def corrected(story: Story, labels: Sequence[LabelledPost], handling: Handling) -> Story:
    """`labels` are those of the story's posts, oldest first. They replace any that were applied
    before, so a reader may apply newer ones than the alert agent had."""
    story = handling.regrouped(uncorrected(story))
    if correction := merged([_still_meant(label, story) for label in labels]):
        assessed = replace(
            _assessment(story.post), level=story.level, types=story.types, needs=story.needs
        )
        said = _applied(correction, assessed)
        story = replace(story, level=said.level, types=said.types, needs=said.needs)
        post = corrected_post(story.post, correction)
        story = replace(story, post=post, label=correction, assessed=assessed)
    state, status = handling.state_of(story), handling.status
    by = status.by if status and state != "open" else None
    return replace(
        story, state=state, by=by, verified=handling.is_verified(story), pin=handling.pin
    )


def uncorrected(story: S) -> S:
    if not (model := story.assessed):
        return story
    story = replace(story, level=model.level, types=model.types, needs=model.needs)
    return replace(story, post=uncorrected_post(story.post), label=None, assessed=None)


def corrected_post(post: ScoredPost, correction: Correction) -> ScoredPost:
    post = uncorrected_post(post)
    if not correction:
        return post
    assessed = _assessment(post)
    return replace(_assessed_as(post, _applied(correction, assessed)), assessed=assessed)


def uncorrected_post(post: ScoredPost) -> ScoredPost:
    if post.assessed is UNSET:
        return post
    return replace(_assessed_as(post, post.assessed), assessed=UNSET)


def merged(labels: Sequence[LabelledPost]) -> Correction:
    """Of each field, what the latest label that has it says."""
    if not labels:
        return Correction()
    fields = Correction.__struct_fields__
    said = ((name, getattr(label, name)) for label in labels for name in fields)
    return Correction(**{name: value for name, value in said if value is not None})


def undone(current: Correction, before: Correction, after: Correction) -> Correction:
    """Takes back the change from `before` to `after`, but not what a colleague changed since."""
    was = {
        n: value for n, value in asdict(before).items() if getattr(current, n) == getattr(after, n)
    }
    return replace(current, **was)


def combined(
    before: Correction, changes: Iterable[Correction], model: Assessment | Story | ScoredPost
) -> Correction:
    """Of labels that were each made from `before`: all that each added, removed or replaced."""
    said = asdict(before)
    for after in changes:
        for name, new in asdict(after).items():
            if new == (old := getattr(before, name)):
                continue
            if isinstance(new, list) and said[name] is not None:
                old = getattr(model, name) if old is None else old
                kept = [item for item in said[name] if item in new or item not in old]
                new = kept + [item for item in new if item not in old and item not in kept]
            said[name] = new
    return Correction(**said)


def _still_meant(label: LabelledPost, story: Story) -> LabelledPost:
    """A verdict on other words must not hold down what the story says now. A raise stands."""
    is_lowered = label.priority and label.priority.rank < story.level.rank
    if is_lowered and story.revised_at and _differ(Wording.of(label), Wording.of(story.post)):
        return replace(label, priority=None)
    return label


def _differ(one: Wording, other: Wording) -> bool:
    return (one.words, one.links) != (other.words, other.links)


def _applied(correction: Correction, model: Assessment) -> Assessment:
    level = correction.priority or model.level
    types = model.types if correction.types is None else correction.types
    if correction.priority and level != Level.LOW:
        types = [name for name in types if name != "Irrelevant"]
    return Assessment(
        level=level,
        priority=model.priority if level == model.level else _TOP_PRIORITY[level.rank],
        types=types,
        needs=model.needs if correction.needs is None else correction.needs,
        category=correction.category or model.category,
        model=ANALYST,
    )


def _assessment(post: ScoredPost) -> Assessment:
    return Assessment(**{name: getattr(post, name) for name in Assessment.__struct_fields__})


def _assessed_as(post: ScoredPost, said: Assessment) -> ScoredPost:
    return replace(post, **asdict(said), actionable=not ACTIONABLE.isdisjoint(said.types))
