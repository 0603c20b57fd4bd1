"""What a report holds: an event's stories sorted into pleas, incidents, needs and finished work."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

from ...alerts.handling import not_undone
from ...alerts.incidents.gist import is_typed_a_plea
from ...alerts.incidents.news import additions
from ...alerts.position import position
from ...alerts.scene import scene
from ...places.gazetteer import Gazetteer
from ...schemas.actions import Action
from ...schemas.deleted import DeletedKeys
from ...schemas.events import EventRule
from ...schemas.ontology import Level, Need
from ...schemas.records import Location
from ...schemas.stories import Story
from ..casework import Casework
from ..event_record import EventRecord
from ..map.area import lies_outside
from .period import Period
from .volume import Volume

_IN_TOWN_KM = 10


class Case(NamedTuple):
    """A story as analysts have corrected it, and their actions on it that stand."""

    story: Story
    actions: list[Action]
    is_outside: bool  # of the event's area

    @property
    def is_open(self) -> bool:
        return not self.story.is_put_away

    @property
    def is_plea(self) -> bool:
        return is_typed_a_plea(self.story)

    @property
    def has_address(self) -> bool:
        return any(place.kind == "address" for place in self.story.places)

    @property
    def state_since(self) -> datetime:
        """When it was claimed or put away, or else when it last alerted."""
        kind = self.story.state if self.story.state != "open" or self.is_open else "label"
        times = (action.at for action in self.actions if action.kind == kind)
        return max(times, default=self.story.alerted_at)


class Incident(NamedTuple):
    """An incident's open stories, most urgent first."""

    cases: list[Case]
    news: list[Case]  # those that added something in the period, latest first
    first: Story  # open or not

    @property
    def lead(self) -> Case:
        return self.cases[0]

    @property
    def began(self) -> datetime:
        return self.first.first_seen

    @property
    def level(self) -> Level:
        return max((case.story.level for case in self.cases), key=lambda level: level.rank)

    @property
    def posts(self) -> int:
        return sum(case.story.count for case in self.cases)

    @property
    def is_claimed(self) -> bool:
        return all(case.story.state == "claimed" for case in self.cases)

    @property
    def is_outside(self) -> bool:
        return all(case.is_outside for case in self.cases)


class Whereabouts(NamedTuple):
    """A row of the needs by place. Two towns of one name have different points."""

    name: str
    kind: str
    point: Location | None = None
    is_outside: bool = False


@dataclass
class Needs:
    """The ids of a place's incidents, so that news that is told many times counts once."""

    by_need: dict[Need, set[str]] = field(default_factory=lambda: defaultdict(set))
    verified: set[str] = field(default_factory=set)
    in_all: set[str] = field(default_factory=set)

    def add(self, story: Story) -> None:
        for ids in (self.in_all, *(self.by_need[need] for need in story.needs)):
            ids.add(story.incident)
        if story.verified:
            self.verified.add(story.incident)


class Backlog(NamedTuple):
    """Posts, of any event, that a role has yet to handle."""

    role: str
    posts: int
    since: datetime


@dataclass(frozen=True)
class Situation:
    """Nothing is cut here. The period never removes what is open; it says what is new."""

    event: str
    rule: EventRule | None
    period: Period
    pleas: list[Incident]
    incidents: list[Incident]  # those with no open plea
    needs: dict[Whereabouts | None, Needs]  # the most needed first
    finished: list[list[Case]]  # in the period, by incident and outcome; pleas first
    work: Counter[tuple[str, str]]  # the period's actions, by analyst and kind
    volume: Volume
    backlogs: list[Backlog]
    withheld: int  # open stories that wait for another post to show, since theirs was deleted

    @classmethod
    def of(
        cls,
        event: str,
        record: EventRecord,
        period: Period,
        casework: Casework,
        deleted: DeletedKeys,
        volume: Volume,
        backlogs: Iterable[Backlog],
        open_gazetteer: Callable[[], Gazetteer],
    ) -> Self:
        rule, left_out = casework.rules.get(event), []
        area = rule and rule.area
        is_outside = partial(lies_outside, area, gazetteer=open_gazetteer()) if area else _never
        cases = [
            Case(story, not_undone(casework.actions.history(story)), is_outside(story))
            for story in map(casework.story, record.stories(deleted, left_out.append))
        ]
        incidents = _incidents(cases, period)
        pleas = sorted((one for one in incidents if one.lead.is_plea), key=_plea_order)
        others = [one for one in incidents if not one.lead.is_plea]
        others.sort(key=lambda one: _incident_order(one, period))
        return cls(
            event=event,
            rule=rule,
            period=period,
            pleas=pleas,
            incidents=others,
            needs=_needs(cases),
            finished=_finished(cases, period),
            work=_work(cases, period),
            volume=volume,
            backlogs=[*backlogs],
            withheld=sum(s.count > 1 and not casework.story(s).is_put_away for s in left_out),
        )


def _never(_: Story) -> bool:
    return False


def _incidents(cases: list[Case], period: Period) -> list[Incident]:
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.story.incident].append(case)
    return [_incident(group, period) for group in groups.values() if any(c.is_open for c in group)]


def _incident(group: list[Case], period: Period) -> Incident:
    """What a finished story told is no news when another tells it, unless it was a false alarm."""
    told = [case.story for case in group if case.story.state != "false_alarm"]
    still_open = {case.story.story: case for case in group if case.is_open}
    added = [story for story in additions(told) if story.story in still_open] if told[1:] else []
    news = [still_open[story.story] for story in added if period.holds(story.alerted_at)]
    return Incident(sorted(still_open.values(), key=_case_order), news[::-1], told[0])


def _case_order(case: Case) -> tuple[object, ...]:
    story = case.story
    return (
        not case.is_plea,
        -story.level.rank,
        not story.verified,
        -story.post.priority,
        story.story,
    )


def _plea_order(plea: Incident) -> tuple[object, ...]:
    """Among equals, those to which someone can be sent."""
    pin = plea.lead.story.pin
    has_spot = (pin and pin.location) or plea.lead.has_address
    return plea.is_outside, -plea.level.rank, plea.is_claimed, not has_spot, _case_order(plea.lead)


def _incident_order(incident: Incident, period: Period) -> tuple[object, ...]:
    """Yesterday's Critical warning that nobody closed must not push aside today's news."""
    told_now = sum(period.holds(case.story.last_seen) for case in incident.cases)
    weight = -incident.level.rank, -told_now, -incident.posts
    return incident.is_outside, not told_now, *weight, _case_order(incident.lead)


def _needs(cases: list[Case]) -> dict[Whereabouts | None, Needs]:
    needs: dict[Whereabouts | None, Needs] = defaultdict(Needs)
    for case in cases:
        if case.is_open and case.story.needs:
            for place in _whereabouts(case.story) or [None]:
                needs[place and place._replace(is_outside=case.is_outside)].add(case.story)

    def order(place: Whereabouts | None) -> tuple[object, ...]:
        own = (place.is_outside, -len(needs[place].in_all), place.name) if place else ()
        return not place, *own

    return {place: needs[place] for place in sorted(needs, key=order)}


def _whereabouts(story: Story) -> list[Whereabouts]:
    """Help is sent by town, so a story counts for each town where it happens; failing those, for
    any that is not on the map. An analyst's pin overrules them, unless it lies in one."""
    at, named = position(story), [one for one in scene(story.post).places if one.kind == "town"]
    towns = {Whereabouts(place.name, "town", place.point) for place in named if place.name}
    towns = towns or {Whereabouts(place.text.title(), "not on the map") for place in named}
    if story.pin:
        away = {town: at.location.km_to(town.point) for town in towns if at and town.point}
        nearest = min(away, key=away.__getitem__, default=None)
        towns = {nearest} if nearest and away[nearest] <= _IN_TOWN_KM else set()
    if towns or not at:
        return [*towns]
    if at.name:
        return [Whereabouts(at.name, at.basis, at.location)]
    kind = "analyst's pin" if story.pin else "coordinates"
    return [Whereabouts(f"{at.location.lat:.2f}, {at.location.lon:.2f}", kind)]


def _finished(cases: list[Case], period: Period) -> list[list[Case]]:
    """Pleas that were finished together stay apart: each is somebody."""
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in sorted(cases, key=lambda case: case.state_since, reverse=True):
        if not case.is_open and period.holds(case.state_since):
            story = case.story
            groups[story.story if case.is_plea else story.incident, story.state].append(case)
    return sorted(groups.values(), key=lambda group: not group[0].is_plea)


def _work(cases: list[Case], period: Period) -> Counter[tuple[str, str]]:
    """One action on a whole incident counts once."""
    actions = {action.id: action for case in cases for action in case.actions}
    return Counter((a.by, a.kind) for a in actions.values() if period.holds(a.at) and not a.follows)
