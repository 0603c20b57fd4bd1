"""When each event is due an update, new suggestions or rescoring. Every time is passed in."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from ..schemas.settings import Settings

_QUIET_SECONDS = 1.0  # labels come in bursts; wait for the end of one
_LONGEST_WAIT_SECONDS = 10.0
_RETRY_SECONDS = 60.0
_SUGGEST_SECONDS = 60.0
_SWAP_SECONDS = 2.0  # for the scoring workers to take up a model
_REST_SECONDS, _REST_FACTOR = 15.0, 4  # after rescoring: at least, and times its work

# How many of an event's posts or labels are newer than a time.
CountSince = Callable[[str, float], int]


@dataclass
class _Times:
    fitted_change: float = 0.0  # the last change to the labels that was fitted
    waiting_since: float | None = None
    retry_at: float = inf
    trained_at: float = 0.0
    suggested_at: float = 0.0
    checked: object = None
    check_at: float = inf


class UpdateSchedule:
    """Remembers when each event last had each kind of work, and says when it is due again."""

    def __init__(self, settings: Settings, posts_since: CountSince) -> None:
        self._settings = settings
        self._posts_since = posts_since
        self._times: dict[str, _Times] = defaultdict(_Times)

    def take_fit(self, event: str, labels_changed_at: float, now: float) -> bool:
        """Whether a quick fit is due. If so, it counts as done."""
        times = self._times[event]
        if labels_changed_at == times.fitted_change:
            if is_due := now >= times.retry_at:
                times.retry_at = inf
            return is_due
        since = times.waiting_since = times.waiting_since or now
        if now < min(labels_changed_at + _QUIET_SECONDS, since + _LONGEST_WAIT_SECONDS):
            return False
        times.fitted_change, times.waiting_since = labels_changed_at, None
        return True

    def fit_again(self, event: str, after_change: float = 0.0) -> None:
        """For an event that has lost its model. The labels may have been fitted up to a change."""
        self._times[event] = _Times(after_change, suggested_at=self._times[event].suggested_at)

    def note_failed_fit(self, event: str, now: float) -> None:
        self._times[event].retry_at = now + _RETRY_SECONDS

    def take_check(self, event: str, state: object, now: float) -> bool:
        """Whether to look for withdrawn labels: once for each `state` of the model and labels."""
        times = self._times[event]
        if is_due := state != times.checked or now >= times.check_at:
            times.checked, times.check_at = state, inf
        return is_due

    def note_failed_check(self, event: str, now: float) -> None:
        self._times[event].check_at = now + _RETRY_SECONDS

    def in_turn(self, events: Iterable[str]) -> list[str]:
        """One CrisisMatch update runs at a time, so the longest-waiting event goes first."""
        return sorted(events, key=lambda event: self._times[event].trained_at)

    def is_due_training(self, event: str, now: float) -> bool:
        times, settings = self._times[event], self._settings
        if times.waiting_since or now < times.trained_at + settings.train_interval_seconds:
            return False
        return self._posts_since(event, times.trained_at) >= settings.train_min_posts

    def note_training(self, event: str, now: float) -> None:
        self._times[event].trained_at = now

    def is_due_suggestions(
        self, event: str, labels_changed_at: float, is_full: bool, now: float
    ) -> bool:
        """New labels renew the list at once. New posts renew a full one only now and then."""
        last = self._times[event].suggested_at
        has_waited = now > last + _SUGGEST_SECONDS or not is_full
        return labels_changed_at > last or (has_waited and self._posts_since(event, last) > 0)

    def take_suggestions(self, due: Iterable[str], now: float) -> str | None:
        """One event at a time, so that a quick fit never waits long behind suggestions."""
        if event := min(due, key=lambda event: self._times[event].suggested_at, default=None):
            self._times[event].suggested_at = now
        return event


class RescoringSchedule:
    """An analyst can bring a new model every few seconds. So an event rests after each pass, for
    longer if it was much work, and one pass then follows all the models that came meanwhile."""

    def __init__(self) -> None:
        self._wanted_at: dict[str, float] = {}
        self._rested_at: dict[str, float] = defaultdict(float)

    def want(self, event: str, now: float) -> None:
        """This holds even if the last pass's model comes back, as another has scored meanwhile."""
        self._wanted_at.setdefault(event, now)

    def is_due(self, event: str, now: float, may_rest: bool = True) -> bool:
        is_resting = may_rest and now < self._rested_at[event]
        return not is_resting and now >= self._wanted_at.get(event, inf) + _SWAP_SECONDS

    def note_start(self, event: str) -> None:
        self._wanted_at.pop(event, None)

    def note_pass(self, event: str, now: float, work_seconds: float, has_failed: bool) -> None:
        least = _RETRY_SECONDS if has_failed else _REST_SECONDS
        self._rested_at[event] = now + max(least, _REST_FACTOR * work_seconds)

    def in_turn(self, events: Iterable[str]) -> list[str]:
        return sorted(events, key=lambda event: self._rested_at[event])
