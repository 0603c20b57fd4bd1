"""What every confluent-kafka client here has in common."""

import logging
from typing import Any

from ..schemas.settings import Settings

REQUEST_SECONDS = 10


def client_config(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap.servers": settings.brokers,
        "client.id": "crisis-triage",
        # A topic that the broker made by itself would lack our partitions and retention.
        "allow.auto.create.topics": False,
        "logger": logging.getLogger("librdkafka"),
    }
