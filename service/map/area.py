"""Whether a story lies outside its event's area."""

from ...alerts.scene import all_runs, scene
from ...places.areas import is_outside
from ...places.gazetteer import Gazetteer
from ...schemas.events import Area
from ...schemas.records import ScoredPost
from ...schemas.stories import Story


def lies_outside(area: Area, subject: Story | ScoredPost, gazetteer: Gazetteer) -> bool:
    """An analyst's pin overrules what the post says."""
    if isinstance(subject, Story) and (pin := subject.pin):
        return bool(pin.location and not area.reaches(pin.location))
    post = subject.post if isinstance(subject, Story) else subject
    runs, own = scene(post)
    # What was taken for a passing mention may be the plea's place, so it never helps to hide one.
    return all(is_outside(area, some, own, gazetteer) for some in (runs, all_runs(post)))
