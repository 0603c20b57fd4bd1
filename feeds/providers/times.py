"""Times as providers and spreadsheets write them."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

_EPOCH = re.compile(r"\d{10}((?:\d{3}){0,3})(\.\d*)?")  # in seconds, or down to nanoseconds
_X_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) ([\d:]{8}) \+0000 (\d{4})")
_MONTHS: list[str] = [*"Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()]  # noqa: SIM905
# As JavaScript and Google Forms write it. To dateutil, GMT+3 is three hours behind.
_NAMED_OFFSET = re.compile(r"(?:UTC|GMT) ?([+-][\d:.]+)(?: \(.*)?")
_OFFSET = re.compile(r"([+-]?)(\d\d?):?(\d\d)?")
_NOTHING = (None, "", "-1", -1, False)
_LONGEST = 80
_ZONE_STEP = 900  # seconds


def parse_time(value: Any, zone: Any = None) -> datetime | None:
    """A time with no zone of its own is in `zone`, or else in UTC. Raises ValueError rather than
    guess, as for 01/02/2024."""
    if value in _NOTHING:
        return None
    try:
        time = _parse(str(value).strip()[:_LONGEST])
        return (time if time.tzinfo else time.replace(tzinfo=zone_of(zone))).astimezone(UTC)
    except (ValueError, ArithmeticError, ZoneInfoNotFoundError, OSError) as error:
        shown = (f"{value} {zone}" if zone else str(value))[:_LONGEST]
        raise ValueError(
            f"the time {shown!r} is unreadable or ambiguous; write it as 2026-03-01T08:15:00Z"
        ) from error


def has_zone(value: Any) -> bool:
    try:
        return _parse(str(value).strip()[:_LONGEST]).tzinfo is not None
    except (ValueError, ArithmeticError):
        return False


def in_zone_of(value: Any, moment: float) -> datetime | None:
    """A time that has no zone, in the one zone in which it is this moment, if there is one."""
    try:
        time = _parse(str(value).strip()[:_LONGEST])
    except (ValueError, ArithmeticError):
        return None
    ahead = time.replace(tzinfo=UTC).timestamp() - moment
    offset = _ZONE_STEP * round(ahead / _ZONE_STEP)
    if time.tzinfo or abs(offset) > 14 * 3600 or abs(ahead - offset) >= 60:
        return None
    return time.replace(tzinfo=timezone(timedelta(seconds=offset)))


def zone_of(zone: Any) -> tzinfo:
    """From +0530, UTC+5:30, Asia/Kolkata, or hours or seconds as a number."""
    name = _NAMED_OFFSET.sub(r"\1", str(zone or "UTC").strip()[:_LONGEST]).replace("\u2212", "-")
    if name.upper() in ("UTC", "GMT", "Z"):
        return UTC
    if "/" in name:
        return ZoneInfo(name)
    if re.fullmatch(r"-?[1-9]\d{3,4}", name) and abs(int(name)) > 1400:  # no zone is past +1400
        return timezone(timedelta(seconds=int(name)))
    if not (match := _OFFSET.fullmatch(name)):
        return timezone(timedelta(hours=float(name)))
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def _parse(text: str) -> datetime:
    if match := _EPOCH.fullmatch(text):
        return datetime.fromtimestamp(float(text) / 10 ** len(match[1]), UTC)
    if match := _X_TIME.fullmatch(text):  # common, and so worth the speed
        text = f"{match[4]}-{_MONTHS.index(match[1]) + 1:02}-{match[2]}T{match[3]}Z"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        text = _NAMED_OFFSET.sub(r"\1", text)
    year_first = bool(re.match(r"\d{4}", text))
    # Read two ways, a date that is incomplete or could be either gives two answers.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first and not year_first, tzinfos=_offset)
        for default, day_first in ((datetime(2001, 1, 1), False), (datetime(2002, 2, 2), True))
    )
    if first != second:
        raise ValueError(text)
    return first


def _offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError(name)  # IST is in India, Ireland and Israel
    return offset
