"""Several roles in one worker: a process each, so that a stalled one holds up no other."""

import logging
import os
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, NoReturn

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from ..broker.processes import free_port, running
from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from .exposition import merged_metrics, serve_metrics

log = logging.getLogger(__name__)

_STEADY_SECONDS = 30  # a child that lived this long was not failing at start
_LONGEST_PAUSE_SECONDS = 30
_FAILED_STARTS = 3


class _Child:
    def __init__(self, role: str, command: Sequence[str]) -> None:
        self.role = role
        self.port = 0
        self.restarts = -1
        self.failed_starts = 0
        self.process: subprocess.Popen[Any] | None = None
        self._command = [*command, "--role", role]
        self._stack = ExitStack()
        self._started_at = self._start_at = 0.0

    def tend(self, now: float) -> None:
        if self.process and self.process.poll() is not None:
            status, steady = self.process.returncode, now - self._started_at > _STEADY_SECONDS
            # One that was killed from outside did not fail by itself.
            self.failed_starts = 0 if steady or status < 0 else self.failed_starts + 1
            pause = min(2**self.failed_starts - 1, _LONGEST_PAUSE_SECONDS)
            log.error(
                "The %s agent ended with status %d; next start in %d s", self.role, status, pause
            )
            self._start_at = now + pause
            self.stop()
        if not self.process and now >= self._start_at:
            self.port, self._started_at, self.restarts = free_port(), now, self.restarts + 1
            metrics = {"TRIAGE_METRICS_HOST": "127.0.0.1", "TRIAGE_METRICS_PORT": str(self.port)}
            env = os.environ | metrics | {"TRIAGE_SUPERVISED": "1"}
            self.process = self._stack.enter_context(running(self._command, env=env))

    def stop(self) -> None:
        self._stack.close()
        self.process = None


def supervise(settings: Settings, command: Sequence[str], roles: Sequence[str]) -> NoReturn:
    children = [_Child(role, command) for role in roles]
    serve_metrics(settings, lambda: _metrics(children))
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
    up = GaugeMetricFamily("triage_role_up", "1 while a role's process runs", labels=["role"])
    restarts = CounterMetricFamily("triage_role_restarts", "Restarts of a role", labels=["role"])
    for child in children:
        up.add_metric([child.role], child.process is not None)
        restarts.add_metric([child.role], max(0, child.restarts))
    return [up, restarts, *merged_metrics(child.port for child in children if child.process)]
