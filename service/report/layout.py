"""The report's sections and all its fixed words. The rest is counted or quoted."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime

from ...alerts.position import position
from ...alerts.scene import scene
from ...schemas.ontology import LEVELS, NEEDS, Level
from ...schemas.stories import Story
from ...support.text import RIGHT_TO_LEFT
from .document import Block, Document, Item, Paragraph, Quote, Section, Table
from .period import Period, offset
from .situation import Case, Incident, Needs, Situation

# Longer lists go on at the end, so that they don't bury the other sections.
_FIRST_PLEAS, _FIRST_INCIDENTS, _FIRST_PLACES = 15, 10, 20
_OTHER_INCIDENTS, _NEWS, _FINISHED = 10, 3, 20
_CHARACTERS, _NAME_CHARACTERS = 600, 100
_WORK = {
    "Claimed": ["claimed"],
    "Done": ["done"],
    "False alarm": ["false_alarm"],
    "Reopened": ["open"],
    "Verified": ["verified"],
    "Corrected": ["label"],
    "Pinned": ["pin"],
    "Merged or split": ["merge", "split"],
    "Notes": ["note"],
}
_STATES = {"claimed": "Claimed", "done": "Done", "false_alarm": "False alarm"}
_BACKLOGS = {"score": "to be scored", "alert": "to become stories"}
_CAUTION = (
    "Quotes are posts as their authors wrote them. A model chose them and gave them their levels, "
    "needs and places, and it is often wrong. Only those marked Verified have been checked."
)


def laid_out(situation: Situation) -> Document:
    period = situation.period
    pleas, more_pleas = _pleas(situation)
    needs, more_needs = _needs(situation)
    incidents, more_incidents = _incidents(situation)
    sections = [
        Section("", [*_opening(situation)]),
        Section("Open pleas", pleas),
        Section("Needs by place", needs),
        Section("Main incidents", incidents),
        Section("Volume over time", _volume(situation)),
        Section("What was done", _done(situation)),
        Section("Open pleas, continued", more_pleas),
        Section("Needs by place, continued", more_needs),
        Section("Main incidents, continued", more_incidents),
    ]
    title = f"Situation report: {situation.event}"
    footer = f"{title}, {period.moment(period.now, with_year=True)}"
    return Document(title, footer, [section for section in sections if section.blocks])


def _opening(situation: Situation) -> Iterator[Block]:
    period, rule = situation.period, situation.rule
    start = period.moment(period.since) if period.since else "the event's beginning"
    end = period.moment(period.now, with_year=True)
    zone = offset(period.now.astimezone(period.zone))
    lines = [f"From {start} to {end}{'' if end.endswith(zone) else f' ({zone})'}."]
    if rule and rule.closed_at and rule.closed:
        lines.append(f"The event was closed on {period.moment(rule.closed_at)}.")
    yield Paragraph(" ".join(lines))
    for role, posts, since in situation.backlogs:
        waiting = f"{_counted(posts, 'post')} of all events, the oldest from {period.moment(since)}"
        yield Paragraph(
            f"This report may be incomplete. Waiting {_BACKLOGS[role]}: {waiting}.", True
        )
    if situation.withheld:
        stories = _counted(situation.withheld, "open story", "open stories")
        yield Paragraph(
            f"Left out until another post replaces one that was deleted: {stories}.", True
        )
    yield _summary(situation)
    yield Paragraph(_CAUTION)


def _summary(situation: Situation) -> Table:
    period = situation.period
    columns: dict[str, Callable[[Incident], bool]] = {
        "In all": lambda _: True,
        "Critical": lambda one: one.level == Level.CRITICAL,
        "Unclaimed": lambda one: not one.is_claimed,
        "Verified": lambda one: any(case.story.verified for case in one.cases),
    }
    if period.since:
        columns["New"] = lambda one: period.holds(one.began)
    if any(one.is_outside for one in (*situation.pleas, *situation.incidents)):
        columns["Outside the area"] = lambda one: one.is_outside
    lists = {"Pleas": situation.pleas, "Other incidents": situation.incidents}
    rows = [[name, *(sum(map(f, all_)) for f in columns.values())] for name, all_ in lists.items()]
    return Table(["Open now", *columns], rows)


def _pleas(situation: Situation) -> tuple[list[Block], list[Block]]:
    period, count = situation.period, len(situation.pleas)
    items = [_plea(f"P{n}", plea, period) for n, plea in enumerate(situation.pleas, 1)]
    if not items:
        return [Paragraph("No plea is open.")], []
    lines = [
        "Every open plea is listed, however old: Critical first, and unclaimed before claimed."
    ]
    if count > _FIRST_PLEAS:
        lines.append(f"The first {_FIRST_PLEAS} of {count:,} are here, and the rest at the end.")
    return [Paragraph(" ".join(lines)), *items[:_FIRST_PLEAS]], [*items[_FIRST_PLEAS:]]


def _plea(number: str, plea: Incident, period: Period) -> Item:
    """Every plea of an incident is quoted: analysts may have merged those of two people."""
    shown = [case for case in plea.cases if case.is_plea or _is_important(case)]
    return _item(number, plea, [*shown, *_unshown(plea.news, shown)], period)


def _incidents(situation: Situation) -> tuple[list[Block], list[Block]]:
    every, period = situation.incidents, situation.period
    minor = [one for one in every if not any(map(_is_important, one.cases))]
    left_out = {one.lead.story.story for one in minor[_OTHER_INCIDENTS:]}
    main = [one for one in every if one.lead.story.story not in left_out]
    items = [_incident(f"I{n}", incident, period) for n, incident in enumerate(main, 1)]
    if not items:
        return [Paragraph("No other incident is open.")], []
    lines = ["Open news other than pleas, the most urgent and most told first."]
    if period.since:
        lines.append("Those with no post in this period come last.")
    if left_out:
        lines.append(f"Left out: {len(left_out):,} below Critical that nobody has worked on.")
    if len(items) > _FIRST_INCIDENTS:
        lines.append(f"The list goes on at the end, to I{len(items)}.")
    if any("Update" in quote.marks for item in items for quote in item.quotes):
        lines.append("An update adds a figure, a name or a level.")
    first, rest = items[:_FIRST_INCIDENTS], items[_FIRST_INCIDENTS:]
    return [Paragraph(" ".join(lines)), *first], [*rest]


def _is_important(case: Case) -> bool:
    """One with an address may be a plea that the model gave the wrong type."""
    story = case.story
    return story.level == Level.CRITICAL or case.has_address or any([story.watched, story.casework])


def _incident(number: str, incident: Incident, period: Period) -> Item:
    noted = [case for case in incident.cases[1:] if case.story.verified or _notes(case, period)]
    shown = [incident.lead, *noted]
    return _item(number, incident, [*shown, *_unshown(incident.news, shown)], period)


def _unshown(news: Sequence[Case], shown: Sequence[Case]) -> list[Case]:
    ids = {case.story.story for case in shown}
    return [case for case in news if case.story.story not in ids][:_NEWS]


def _item(number: str, incident: Incident, shown: Sequence[Case], period: Period) -> Item:
    cases, ids = incident.cases, {case.story.story for case in shown}
    news = {case.story.story for case in incident.news} - {incident.first.story}
    lead = _heading(incident.lead)
    quotes = [_quote(case, period, case.story.story in news, lead) for case in shown]
    closing = []
    if len(cases) > 1:
        new = sum(period.holds(case.story.first_seen) for case in cases)
        in_period = f", {new:,} of them new" if period.since and new else ""
        posts = f", in {incident.posts:,} posts" * (incident.posts > len(cases))
        closing.append(f"{len(cases):,} open stories{in_period}{posts}.")
        closing.append(f"First seen {period.moment(incident.began)}.")
    if unshown := len(news - ids):
        closing.append(f"Not quoted: {_counted(unshown, 'earlier update')}.")
    return Item(number, incident.level, lead, quotes, " ".join(closing))


def _heading(case: Case) -> str:
    needs = ", ".join(need.replace("_", " ") for need in case.story.needs)
    outside = "outside the event's area" * case.is_outside
    return " · ".join(filter(None, [_where(case.story), outside, needs and f"needs {needs}"]))


def _where(story: Story) -> str:
    """The finest that is known, with any address as it was written."""
    at, places = position(story), scene(story.post).places
    addresses = [place.text for place in places if place.kind == "address"]
    unpinned = [one.text for one in places if one.kind in ("site", "town") and not one.point]
    pinned = [place.name for place in places if place.name and place.kind in ("site", "town")]
    if story.pin:  # the analyst has overruled the gazetteer
        unpinned, pinned = [], []
    names = [*unpinned, *pinned, *([at.name] if at and at.name else [])]
    names = [name for name in names if not any(name.lower() in one.lower() for one in addresses)]
    distinct = {name.lower(): name for name in (*addresses, *names)}
    return ", ".join(_name(name) for name in [*distinct.values()][:4]) or (
        str(at.location) if at else "No place known"
    )


def _position(story: Story) -> str:
    """The middle of a town is no place to send anyone, so its coordinates are not given."""
    at = position(story)
    if story.pin:
        by = _name(story.pin.by)
        return f"pinned by {by} at {at.location}" if at else f"unpinned by {by}"
    if not at or at.is_coarse:
        return f"located only to the {at.basis}" if at else ""
    return f"{_name(at.name)} is at {at.location}" if at.name else f"posted from {at.location}"


def _quote(case: Case, period: Period, is_news: bool = False, heading: str = "") -> Quote:
    """A plea and a Critical post are never cut: the address may be their last line."""
    story, post = case.story, case.story.post
    marks = [_change(story, period), "Update" * is_news]
    marks.append("Verified" if story.verified else "Unverified")
    facts = [_state(case, period), "" if heading in ("", own := _heading(case)) else own]
    facts += [_position(story), f"watchlist: {', '.join(story.watched)}" * bool(story.watched)]
    facts += [post.category or "", "corrected by an analyst" * bool(story.label and case.is_open)]
    written = post.created_at and _safe_moment(post.created_at, period)
    source = [f"by {_name(post.author)}" if post.author else ""]  # no name may begin a line
    source.append(f"written {written}" if written else f"seen {period.moment(story.first_seen)}")
    source.append(f"{story.count:,} posts" * (story.count > 1))
    is_whole = case.is_plea or story.level == Level.CRITICAL
    text = post.text if is_whole else _cut(post.text, _CHARACTERS)
    marks, facts, source = ([*filter(None, parts)] for parts in (marks, facts, source))
    return Quote(marks, facts, text, source, post.url, story.story, _notes(case, period))


def _safe_moment(moment: datetime, period: Period) -> str:
    """A feed may date a post at the edge of the calendar, where no zone can be applied."""
    return period.moment(moment) if datetime.min.year < moment.year < datetime.max.year else ""


def _change(story: Story, period: Period) -> str:
    if not period.since or story.is_put_away:
        return ""
    changes = {"New": story.first_seen, "Revised": story.revised_at, "Raised": story.alerted_at}
    return next((name for name, moment in changes.items() if period.holds(moment)), "")


def _state(case: Case, period: Period) -> str:
    story = case.story
    if story.state != "open":
        return f"{_STATES[story.state]} by {_name(story.by)}, {period.moment(case.state_since)}"
    if not case.is_open:
        return f"Lowered to {story.level.title()}, {period.moment(case.state_since)}"
    return f"Unclaimed, open for {_age(story.first_seen, period.now)}"


def _age(start: datetime, now: datetime) -> str:
    hours, minutes = divmod(max(0, int((now - start).total_seconds() // 60)), 60)
    if hours >= 48:
        return f"{hours // 24} days"
    return f"{hours} h {minutes} min" if hours else f"{minutes or 'under 1'} min"


def _notes(case: Case, period: Period) -> list[str]:
    """Those of the period, or else the latest."""
    notes = [action for action in case.actions if action.kind == "note"]
    shown = [note for note in notes if period.holds(note.at)] or notes[-1:]
    return [f"Note by {_name(note.by)}, {period.moment(note.at)}: {note.note}" for note in shown]


def _needs(situation: Situation) -> tuple[list[Block], list[Block]]:
    if not (places := situation.needs):
        return [Paragraph("No open story names a need.")], []
    needs = [need for need in NEEDS if any(need in counts.by_need for counts in places.values())]
    columns = ["Place", *(need.replace("_person", "").title() for need in needs)]
    columns += ["In all", "Verified"]

    def row(name: str, counts: Needs) -> list[str | int]:
        sets = [*(counts.by_need.get(need, ()) for need in needs), counts.in_all, counts.verified]
        return [name, *map(len, sets)]

    rows = []
    for place, counts in places.items():
        if place:
            said = [place.kind] * (place.kind != "town") + ["outside the area"] * place.is_outside
            suffix = f" ({', '.join(said)})" if said else ""
            rows.append(row(_name(place.name) + suffix, counts))
    first, rest = rows[:_FIRST_PLACES], rows[_FIRST_PLACES:]
    first += [row("No place known", places[None])] if None in places else []
    lines = ["Open pleas and incidents that name a need, not people. Each counts in all its towns."]
    more: list[Block] = []
    if rest:
        lines.append(f"Another {_counted(len(rest), 'place follows', 'places follow')} at the end.")
        more.append(Table(columns, rest))
    return [Paragraph(" ".join(lines)), Table(columns, first)], more


def _volume(situation: Situation) -> list[Block]:
    volume, period = situation.volume, situation.period
    if not volume.last_received:
        return [Paragraph("Kafka holds no post of this event.")]
    in_all = f" in the period, of {volume.in_all:,} in all" if period.since else ""
    lines = [f"{_counted(volume.in_period, 'post')} arrived{in_all}."]
    lines.append(f"The last came on {period.moment(volume.last_received)}.")
    levels = LEVELS[::-1]
    rows = [
        [period.moment(step.start), *(step.posts[one] for one in levels), sum(step.posts.values())]
        for step in volume.steps
    ]
    lines += ["The levels are the model's."] * bool(rows)
    if stray := volume.in_period - sum(row[-1] for row in rows):
        lines.append(f"Written long before or after these times: {stray:,}.")
    table = Table(["Written from", *(level.title() for level in levels), "In all"], rows, bars=True)
    return [Paragraph(" ".join(lines)), *[table] * bool(rows)]


def _done(situation: Situation) -> list[Block]:
    work, finished, blocks = situation.work, situation.finished, []
    analysts = sorted({by for by, _ in work})
    counts = {
        name: [sum(work[by, kind] for kind in kinds) for by in analysts]
        for name, kinds in _WORK.items()
    }
    if columns := {name: column for name, column in counts.items() if any(column)}:
        rows = [*zip(analysts, *columns.values(), strict=True)]
        rows += [("In all", *map(sum, columns.values()))] * (len(rows) > 1)
        blocks.append(Table(["Analyst", *columns], rows))
    if finished:
        pleas = sum(group[0].is_plea for group in finished)
        others = _counted(len(finished) - pleas, "other incident")
        line = f"Left the queue in this period: {_counted(pleas, 'plea')} and {others}."
        if len(finished) > _FINISHED:
            line += f" These are the latest {_FINISHED}, pleas first. An export has them all."
        blocks.append(Paragraph(line))
    for number, (case, *alike) in enumerate(finished[:_FINISHED], 1):
        closing = f"With {_counted(len(alike), 'more story', 'more stories')} of its incident."
        quotes = [_quote(case, situation.period)]
        blocks.append(Item(f"D{number}", "", _heading(case), quotes, closing * bool(alike)))
    return blocks or [Paragraph("Analysts recorded nothing in this period.")]


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def _name(text: str | None) -> str:
    """Without a left-to-right mark, an Arabic name would draw the digits after it to its left."""
    name = _cut(text or "", _NAME_CHARACTERS)
    return f"{name}\u200e" if not name.isascii() and RIGHT_TO_LEFT.search(name) else name


def _cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else f"{text[:characters].rstrip()} […]"
