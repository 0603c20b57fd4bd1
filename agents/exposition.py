"""Serving metrics: one role's own, or those of a supervisor's children on one port."""

import logging
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

from prometheus_client import REGISTRY, CollectorRegistry, Metric, start_http_server
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from ..schemas.errors import TriageError
from ..schemas.settings import Settings

log = logging.getLogger(__name__)


class _Collector(Collector):
    def __init__(self, families: Callable[[], Iterable[Metric]]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families()


def serve_metrics(settings: Settings, families: Callable[[], Iterable[Metric]]) -> None:
    registry = CollectorRegistry()
    registry.register(_Collector(families))
    try:
        server, _ = start_http_server(settings.metrics_port, settings.metrics_host, registry)
    except OSError as error:
        raise TriageError(
            f"can't serve metrics on port {settings.metrics_port} ({error.strerror}); "
            "set TRIAGE_METRICS_PORT to another, or to 0 for any free one"
        ) from error
    if not settings.supervised:
        log.info("Metrics: http://%s:%d/metrics", settings.metrics_host, server.server_port)


def own_metrics(role: str) -> Iterable[Metric]:
    for family in REGISTRY.collect():
        family.samples = [s._replace(labels=s.labels | {"role": role}) for s in family.samples]
        yield family


def merged_metrics(ports: Iterable[int]) -> Iterable[Metric]:
    merged: dict[str, Metric] = {}
    for port in ports:
        # A child that is starting has nothing to say yet.
        with (
            suppress(OSError, HTTPException),
            closing(HTTPConnection("127.0.0.1", port, 3)) as child,
        ):
            child.request("GET", "/metrics")
            for family in text_string_to_metric_families(child.getresponse().read().decode()):
                if merged.setdefault(family.name, family) is not family:
                    merged[family.name].samples += family.samples
    return merged.values()
