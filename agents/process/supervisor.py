"""Several roles in one worker: a process each, so that a stalled one holds up no other."""

import logging
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from typing import Any, NoReturn

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

from ...schemas.settings import Settings
from ...support.errors import TriageError
from ...support.processes import free_port, running
from .exposition import Endpoints, serve
from .health import PATIENCE

log = logging.getLogger(__name__)

_STEADY_SECONDS = 30  # after a life this long, a child is started again at once
_LONGEST_PAUSE_SECONDS = 30
_FAILED_STARTS = 3
_ASK_SECONDS = 2


def announce_ready() -> None:
    """In a child. It may die before it is next asked, so it says this on its standard output."""
    with suppress(OSError):
        os.write(1, b"ready\n")


class _Child:
    def __init__(self, role: str, command: Sequence[str], stall_seconds: float) -> None:
        self.role = role
        self.port = 0
        self.restarts = -1
        self.failed_starts = 0  # in a row, that never became ready
        self._short_lives = 0
        self.process: subprocess.Popen[Any] | None = None
        self._command = [*command, "--role", role]
        self._stack = ExitStack()
        self._stall_seconds = stall_seconds
        self._started_at = self._start_at = self._answered_at = time.monotonic()

    def tend(self, now: float) -> None:
        if self.process and self._is_frozen(now):
            log.error("The %s agent is frozen; killing it", self.role)
            self.process.kill()
            self.process.wait()
        if self.process and self.process.poll() is not None:
            status, steady = self.process.returncode, now - self._started_at > _STEADY_SECONDS
            was_ready = self.process.stdout and self.process.stdout.read()
            self.failed_starts = 0 if was_ready else self.failed_starts + 1
            self._short_lives = 0 if steady else self._short_lives + 1
            pause = min(2 ** max(0, self._short_lives - 1) - 1, _LONGEST_PAUSE_SECONDS)
            log.error(
                "The %s agent ended with status %d; next start in %d s", self.role, status, pause
            )
            self._start_at = now + pause
            self.stop()
        if not self.process and now >= self._start_at:
            self.port, self._started_at, self.restarts = free_port(), now, self.restarts + 1
            self._answered_at = now
            metrics = {"TRIAGE_METRICS_HOST": "127.0.0.1", "TRIAGE_METRICS_PORT": str(self.port)}
            env = os.environ | metrics | {"TRIAGE_SUPERVISED": "1"}
            self.process = self._stack.enter_context(
                running(self._command, env=env, stdout=subprocess.PIPE)
            )

    def get(self, path: str) -> tuple[int, str] | None:
        """None if the child is down, starting or frozen."""
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, _ASK_SECONDS)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                answer = response.status, response.read().decode()
        except (OSError, HTTPException):
            return None
        self._answered_at = time.monotonic()
        return answer

    def why_unhealthy(self) -> str | None:
        if answer := self.get("/healthz"):
            return None if answer[0] == 200 else answer[1].strip()
        if self.failed_starts >= _FAILED_STARTS:
            return "it keeps failing"
        is_silent = time.monotonic() > self._answered_at + self._stall_seconds
        return "it does not answer" if is_silent else None

    def why_unready(self) -> str | None:
        status, text = self.get("/readyz") or (503, "it does not answer")
        return None if status == 200 else text.strip()

    def stop(self) -> None:
        self._stack.close()
        self.process = None

    def _is_frozen(self, now: float) -> bool:
        silence = now - self._answered_at
        is_silent = silence > _ASK_SECONDS and not self.get("/healthz")
        return is_silent and silence > PATIENCE * self._stall_seconds


def supervise(settings: Settings, command: Sequence[str], roles: Sequence[str]) -> NoReturn:
    children = [_Child(role, command, settings.stall_seconds) for role in roles]

    def reasons(ask: Callable[[_Child], str | None]) -> str | None:
        return "\n".join(f"{c.role}: {reason}" for c in children if (reason := ask(c))) or None

    checks = (partial(reasons, ask) for ask in (_Child.why_unhealthy, _Child.why_unready))
    serve(settings, Endpoints(partial(_metrics, children), *checks))
    try:
        while True:
            for child in children:
                child.tend(time.monotonic())
                # Without scoring the worker is of no use, and its own supervisor should know.
                if child.role == "score" and child.failed_starts >= _FAILED_STARTS:
                    raise TriageError("the score agent keeps failing; its errors are above")
            time.sleep(0.2)
    finally:
        for child in children:
            if child.process:
                child.process.terminate()
        for child in children:
            child.stop()


def _metrics(children: list[_Child]) -> Iterable[Metric]:
    up = GaugeMetricFamily("triage_role_up", "1 while a role's process answers", labels=["role"])
    restarts = CounterMetricFamily("triage_role_restarts", "Restarts of a role", labels=["role"])
    merged: dict[str, Metric] = {}
    for child in children:
        answer = child.get("/metrics")
        up.add_metric([child.role], answer is not None)
        restarts.add_metric([child.role], max(0, child.restarts))
        for family in text_string_to_metric_families(answer[1] if answer else ""):
            if merged.setdefault(family.name, family) is not family:
                merged[family.name].samples += family.samples
    return [up, restarts, *merged.values()]
