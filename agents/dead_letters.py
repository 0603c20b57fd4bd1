"""The dead letter for a message that could not be used."""

from ..broker.publisher import Outgoing
from ..feeds.errors import Rejected
from ..feeds.payloads import MAX_PAYLOAD_BYTES
from .incoming import Incoming

_MAX_FIELD_BYTES = 4096


def dead_letter(topic: str, message: Incoming, error: Rejected) -> Outgoing:
    """The original bytes, cut only where Kafka would refuse the letter and halt the agent."""
    headers = {
        "reason": error.reason.encode(),
        "detail": str(error).encode(errors="replace")[:_MAX_FIELD_BYTES],
        "origin": f"{message.topic}:{message.partition}:{message.offset}".encode(),
    }
    if event := message.headers.get("event"):
        headers["event"] = event[:_MAX_FIELD_BYTES]
    key = message.key and message.key[:_MAX_FIELD_BYTES]
    value = message.value and message.value[: 2 * MAX_PAYLOAD_BYTES]
    if (key, value) != (message.key, message.value):
        headers["truncated"] = b"true"
    return Outgoing(topic, key, value, tuple(headers.items()))
