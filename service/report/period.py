"""The time that a report covers, read from what people type and written with its zone."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Self

from dateutil import parser, tz
from dateutil.relativedelta import relativedelta

from ...feeds.providers.times import zone_of
from ...support.errors import TriageError

_LONGEST = 80
_UNITS = {"seconds": "s sec secs", "minutes": "m min mins", "hours": "h hr hrs"}
_UNITS |= {"days": "d", "weeks": "w"}
_UNIT_OF = {
    word: unit for unit, short in _UNITS.items() for word in (unit, unit[:-1], *short.split())
}
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?([a-z]+) ?")
_DURATION = re.compile(rf"(?:last |-)?((?:{_AMOUNT.pattern})+)(?:ago)?")
_NAMED_DAY = re.compile(r"\b(?:today|(yesterday))\b", re.IGNORECASE)
_WITHOUT_COLON = re.compile(r"^([01]\d|2[0-3])([0-5]\d)(?= ?[A-Za-z]*$)")  # 0800, 0800Z
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT) ?(?=[+-])", re.IGNORECASE)  # dateutil reverses its sign
_DAY_OR_MONTH_FIRST = re.compile(r"(?<![\d./:-])(\d\d?)[./-](\d\d?)(?!\d)")
# 6 and 1h30 may be times or lengths of time; the others, unlike a weekday, are whole months.
_UNCLEAR = re.compile(
    r"[\d.]{1,7}|\d+[hm] ?\d+|\d{4}-\d\d?|(?!mon|tu|we|th|fr|sa|su)[a-z]+(?: \d{4})?", re.I
)
_EXAMPLES = "write it as 6h, 08:00, yesterday 18:00, 2 Mar or 2026-03-02T08:00Z"


@dataclass(frozen=True)
class Period:
    """From `since`, or from the event's beginning, until `now`."""

    since: datetime | None
    now: datetime
    zone: tzinfo

    @classmethod
    def parse(cls, since: str | None, zone: str | None, now: datetime) -> Self:
        """With no zone, it is this machine's."""
        local = _zone(zone) if zone else tz.tzlocal()
        if not (text := " ".join((since or "").split())[:_LONGEST]):
            return cls(None, now, local)
        try:
            start = _ago(text, now) or _latest(text, now.astimezone(local)).astimezone(UTC)
            shown = cls(start, now, local).moment(start, with_year=True)
        except (ValueError, ArithmeticError, OSError) as error:
            problem = f"the time {text!r} is unreadable or ambiguous; {_EXAMPLES}"
            raise TriageError(problem) from error
        if start > now:
            raise TriageError(f"a report can't begin in the future, at {shown}")
        return cls(start, now, local)

    def holds(self, moment: datetime | None) -> bool:
        """It has no end, since records keep arriving while a report is made."""
        return moment is not None and (not self.since or moment >= self.since)

    def moment(self, moment: datetime, with_year: bool = False) -> str:
        """Each says its zone, since lines get copied and clocks change."""
        local = moment.astimezone(self.zone)
        has_year = with_year or local.year != self.now.astimezone(self.zone).year
        year = f" {local.year}" if has_year else ""
        zone = name if (name := local.tzname() or "").isalpha() else offset(local)
        return f"{local.day} {local:%b}{year} {local:%H:%M} {zone}"


def offset(moment: datetime) -> str:
    digits = f"{moment:%z}"
    return f"UTC{digits[:3]}:{digits[3:5]}" if moment.utcoffset() else "UTC"


def _zone(name: str) -> tzinfo:
    try:
        return zone_of(name)
    except (ValueError, ArithmeticError, LookupError, OSError) as error:
        problem = (
            f"there is no time zone {name[:_LONGEST]!r}; write it as Asia/Manila, UTC or +08:00"
        )
        raise TriageError(problem) from error


def _ago(text: str, now: datetime) -> datetime | None:
    match = _DURATION.fullmatch(text.lower())
    amounts = _AMOUNT.findall(match[1]) if match else []
    if not amounts or any(word not in _UNIT_OF for _, word in amounts):
        return None
    spans = (timedelta(**{_UNIT_OF[word]: float(number)}) for number, word in amounts)
    return now.astimezone(UTC) - sum(spans, timedelta())


def _latest(text: str, now: datetime) -> datetime:
    """A time with no date, a weekday, or a date with no year is the latest such that has passed."""
    named_day = _NAMED_DAY.search(text)
    text = _WITHOUT_COLON.sub(r"\1:\2", _NAMED_DAY.sub("", text).strip() or "00:00")
    text = _NAMED_OFFSET.sub("", text)
    either = _DAY_OR_MONTH_FIRST.search(text)
    if _UNCLEAR.fullmatch(text) or (either and max(map(int, either.groups())) <= 12):
        raise ValueError(text)

    def zone(name: str | None, seconds: int | None) -> tzinfo | int | None:
        year = (now - timedelta(days=days) for days in (0, 120, 240))
        if seconds is None and name and name not in {moment.tzname() for moment in year}:
            raise ValueError(name)  # IST is in India, Ireland and Israel
        return now.tzinfo if seconds is None else seconds

    def read(day: datetime) -> datetime:
        return parser.parse(text, default=datetime.combine(day, time()), tzinfos=zone)

    today = now.astimezone(read(now).tzinfo)
    if named_day:
        return read(today - timedelta(days=bool(named_day[1])))
    days = (today - timedelta(days=back) for back in range(8))
    candidates = [*map(read, days), read(today - relativedelta(years=1))]
    return max((one for one in candidates if one <= now), default=candidates[0])
