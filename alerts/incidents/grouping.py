"""Which incident each story belongs to.

A story's record on `triage.alerts` names its incident, so grouping keeps no state of its own.
An incident's id is always that of one of its stories."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from ...schemas.stories import State, Story
from ...schemas.topics import Outgoing
from ..handling import ActionLog, following, new_action
from ..index import StoryIndex
from .gist import LEAST_COSINES, Gist, is_typed_a_plea
from .news import News
from .similar import SimilarStories

MAX_STORIES = 50  # then another incident begins; analysts may merge more
_QUIET_LIMIT = timedelta(hours=12)
_RECENT_STORIES = 10_000  # those of the latest incidents, which others may still join
_AGENT = "crisis-triage"  # its name in a story's history

Change = tuple[Story | None, Story | None]  # as it was published, and as it is now


@dataclass(slots=True)
class _Incident:
    """One that other stories may join."""

    event: str
    joined_at: datetime
    gists: dict[str, Gist | None] = field(default_factory=dict)  # by story
    states: dict[str, State] = field(default_factory=dict)
    told: News = field(default_factory=News)

    def add(self, story: Story, gist: Gist | None) -> bool:
        """Returns whether the story only repeats the others."""
        self.gists[story.story], self.states[story.story] = gist, story.state
        self.joined_at = max(self.joined_at, story.first_seen)
        if not (repeats := self.told.covers(news := News.of(story, gist))):
            self.told |= news
        return repeats

    def admits(self, story: Story, gist: Gist) -> bool:
        """It must agree with every story, or a vague one would link two places."""
        return (
            len(self.gists) < MAX_STORIES
            and story.last_seen - self.joined_at < _QUIET_LIMIT
            and all(other and not gist.conflicts_with(other) for other in self.gists.values())
        )


class Incidents:
    """Gives stories their incidents, and keeps the index's copy of each as it is published."""

    def __init__(self, index: StoryIndex, log: ActionLog) -> None:
        self._index = index
        self._log = log
        self._recent: OrderedDict[str, _Incident] = OrderedDict()
        self._incident_of: dict[str, str] = {}  # for the stories of those
        self._similar: dict[str, SimilarStories] = defaultdict(SimilarStories)  # by event
        self._unreviewed: set[str] = set()
        self._actions: list[Outgoing] = []
        self._put_off: deque[str] = deque(maxlen=_RECENT_STORIES)

    def restore(self) -> None:
        """Once the index has all that was published."""
        for id in self._index.latest_incidents(_RECENT_STORIES):
            self._remember(id, self._index.incident(id))
        self._unreviewed = set(self._index.incidents_without_their_first())  # after a crash

    def settle(self, changes: Mapping[str, Change], may_group: bool) -> dict[str, Story | None]:
        """The records to publish for these changes, with those of other stories that they move.
        Unless it `may_group`, a new story stands alone until `catch_up` comes to it."""
        records: dict[str, Story | None] = {}
        unplaced, shrunk = [], set()
        for id, (old, story) in changes.items():
            if story and self._needs_a_place(old, story):
                unplaced.append(self._without_others_verdict(story))
                story = None
            else:
                records[id] = story
            if old or story:
                self._index.set_published(id, story)
            if old and not story:
                shrunk.add(old.incident)
            if not (old and story and _basis(old) == _basis(story)):
                self._unreviewed.update(one.incident for one in (old, story) if one)
            elif incident := self._recent.get(story.incident):
                incident.states[id] = story.state
        unreviewed = {id: self._index.incident(id) for id in sorted(self._unreviewed)}
        self._unreviewed.clear()
        for id in unreviewed:
            self._forget(id)
        for id, stories in unreviewed.items():
            if stories:
                self._review(stories, records, has_shrunk=id in shrunk)
        for story in unplaced:
            if may_group:
                story = self._placed(story, is_new=not changes[story.story][0])
            else:
                story = _alone(story)
                self._put_off.append(story.story)
            records[story.story] = story
            self._index.set_published(story.story, story)
        return records

    def catch_up(self, most: int) -> dict[str, Story | None]:
        """Quiet records for those of the stories that were put off that join an incident."""
        records: dict[str, Story | None] = {}
        for _ in range(min(most, len(self._put_off))):
            stories = self._index.incident(id := self._put_off.popleft())
            if len(stories) == 1 and not stories[0].regrouped:
                self._forget(id)
                if (story := self._placed(stories[0], is_new=False)).incident != id:
                    records[id] = story = replace(story, alert=False)
                    self._index.set_published(id, story)
        return records

    def take_actions(self) -> list[Outgoing]:
        """Those that `settle` made. They must be published before their stories."""
        actions, self._actions = self._actions, []
        return actions

    def _needs_a_place(self, old: Story | None, story: Story) -> bool:
        """It is new, says something else now, or has turned out not to belong."""
        if story.regrouped != (old and old.regrouped):  # an analyst has just moved it
            return False
        if not old or old.revised_at != story.revised_at:
            return True
        if story.regrouped or _wording(old) == _wording(story):
            return False
        others = [one for one in self._index.incident(story.incident) if one.story != story.story]
        if not (gist := Gist.of(story)):
            return any(not other.regrouped for other in others)
        gists = (Gist.of(other) for other in others if not other.regrouped)
        return any(other and gist.conflicts_with(other) for other in gists)

    def _without_others_verdict(self, story: Story) -> Story:
        """One that leaves its incident, perhaps as a plea, must be read after all."""
        if not (status := story.repeats and self._log.handling(story.story).finished_unread(story)):
            return story
        opening = new_action("open", story, _AGENT, status.at, takes_over_from=status.by)
        self._actions.append(self._log.add(opening))
        return replace(story, state="open", by=None)

    def _review(
        self, stories: list[Story], records: dict[str, Story | None], has_shrunk: bool
    ) -> None:
        """After a story has left an incident, was moved into it, or has changed.

        If one has left, all the others are published again: a reader that was sent only that one
        needs another in its place."""
        id = stories[0].story
        for story, repeats in zip(stories, self._remember(id, stories), strict=True):
            if has_shrunk or (story.incident, story.repeats) != (id, repeats):
                is_alert = story.alert and story.story in records
                records[story.story] = replace(story, incident=id, repeats=repeats, alert=is_alert)
                self._index.set_published(story.story, records[story.story])

    def _placed(self, story: Story, is_new: bool) -> Story:
        gist = Gist.of(story)
        if not (gist and (id := self._incident_for(story, gist))):
            story = _alone(story)
            if gist:
                self._remember(story.story, [story], [gist])
            return story
        incident = self._recent[id]
        if is_new and incident.told.covers(News.of(story, gist)):
            story = self._handled_like(incident, story)
        self._recent.move_to_end(id)
        return replace(story, incident=id, repeats=self._add(id, story, gist))

    def _incident_for(self, story: Story, gist: Gist) -> str | None:
        refused = set()
        for cosine, alike in self._similar[story.event].like(gist.terms, min(LEAST_COSINES)):
            incident = self._recent[id := self._incident_of[alike]]
            other = incident.gists[alike]
            if id in refused or not (other and gist.retells(other, cosine)):
                continue
            if incident.admits(story, gist):
                return id
            refused.add(id)
        return None

    def _handled_like(self, incident: _Incident, story: Story) -> Story:
        """A repeat of what has all been claimed or put away is claimed or put away too."""
        states = incident.states
        if "open" in states.values() or story.story in self._log:
            return story
        last = max(reversed(states), key=lambda id: states[id] == "claimed")
        handling = self._log.handling(last)
        if not handling.status or handling.status.state == "open":  # the log is ahead of us
            return story
        verdict = handling.standing[handling.status.action or ""]
        self._actions.append(self._log.add(following(verdict, story, takes_over_from=None)))
        return replace(story, state=handling.status.state, by=verdict.by)

    def _remember(
        self, id: str, stories: list[Story], gists: Iterable[Gist | None] = ()
    ) -> list[bool]:
        """Returns whether each story only repeats those before it."""
        self._forget(id)
        self._recent[id] = _Incident(stories[0].event, stories[0].first_seen)
        pairs = zip(stories, gists or map(Gist.of, stories), strict=True)
        return [self._add(id, story, gist) for story, gist in pairs]

    def _add(self, id: str, story: Story, gist: Gist | None) -> bool:
        self._incident_of[story.story] = id
        if gist:
            self._similar[story.event].add(story.story, gist.terms)
        while len(self._incident_of) > _RECENT_STORIES and len(self._recent) > 1:
            self._forget(next(iter(self._recent)))
        return self._recent[id].add(story, gist)

    def _forget(self, id: str) -> None:
        if incident := self._recent.pop(id, None):
            for story in incident.gists:
                del self._incident_of[story]
                self._similar[incident.event].remove(story)


def _alone(story: Story) -> Story:
    return replace(story, incident=story.story, repeats=False)


def _wording(story: Story) -> tuple[object, ...]:
    """All that its gist is made from."""
    return story.post.text, story.post.places, story.location, is_typed_a_plea(story)


def _basis(story: Story) -> tuple[object, ...]:
    """All that its place in an incident, and what it adds there, depend on."""
    return story.incident, story.level, story.watched, *_wording(story)
