"""Writes the JSON Schemas and the AsyncAPI document: `python -m crisis_triage.schemas.generate`."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from .ontology import LEVELS, TYPES
from .records import Deletion, LabelledPost, Post, ScoredPost
from .settings import Settings
from .stories import DeletedWords
from .topics import UNASSIGNED, RecordTopic, Topic, Topics

FOLDER = Path(__file__).parent / "json"
Json = dict[str, Any]

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_DEAD_LETTER = {
    "description": "A message that could not be used, with its key and value as received.",
    "contentType": "application/octet-stream",
    "headers": {
        "type": "object",
        "required": ["reason", "detail", "origin"],
        "properties": {
            name: {"type": "string"} for name in ("reason", "detail", "origin", "event")
        },
    },
}


def documents() -> dict[str, Json]:
    """By file name. Whatever a topic declares as its record is here."""
    topics = Settings.model_construct().topics
    records = dict.fromkeys(record for _, held in _channels(topics).values() for record in held)
    schemas = {f"{_kebab(record.__name__)}.schema.json": json_schema(record) for record in records}
    return schemas | {"asyncapi.json": _asyncapi(topics, list(records))}


def json_schema(record: type) -> Json:
    schema = msgspec.json.schema(record)
    if record is ScoredPost:  # inside a story, it may be one that an earlier release wrote
        scored = schema["$defs"]["ScoredPost"]
        scored["required"] = [n for n in scored["properties"] if n not in ("assessed", "rescored")]
        scored["properties"]["types"]["items"] = {"enum": list(TYPES)}
        scored["properties"]["type_scores"]["required"] = list(TYPES)
    return _DIALECT | schema


def _channels(topics: Topics) -> dict[str, tuple[Topic[Any], list[type]]]:
    """Each topic, by its name in `Topics`, with the records that it holds."""
    named = {name: topic for name, topic in vars(topics).items() if isinstance(topic, Topic)}
    named = {"raw": topics.raw[0], "priority": topics.priority(UNASSIGNED, LEVELS[0]), **named}
    undeclared = {"raw": [Post, Deletion], "labels": [LabelledPost], "deletions": [DeletedWords]}
    undeclared["deferred"] = [Post]
    channels: dict[str, tuple[str, Topic[Any], list[type]]] = {}
    for name, topic in named.items():
        declared = [topic.record] if isinstance(topic, RecordTopic) else []
        records = channels.setdefault(topic.name, (name, topic, []))[2]
        records += declared + undeclared.get(name, [])
    return {name: (topic, records) for name, topic, records in channels.values()}


def _asyncapi(topics: Topics, records: list[type]) -> Json:
    _, schemas = msgspec.json.schema_components(records, ref_template="#/components/schemas/{name}")
    channels = {name: _channel(*declared) for name, declared in _channels(topics).items()}
    channels["dead_letter"]["messages"] = {"DeadLetter": _DEAD_LETTER}
    channels["raw"]["description"] = "Also takes the providers' payloads that docs/input.md lists."
    channels["deferred"]["description"] = "The scoring agent's own: raw messages that wait for it."
    channels["priority"] |= {
        "address": f"{topics.prefix}.{{event}}.{{level}}",
        "parameters": {"event": {"description": "The event's slug."}, "level": {"enum": [*LEVELS]}},
    }
    about = (
        "The topics, with the default settings. A null value removes a key from a compacted one."
    )
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "crisis-triage", "version": "1", "description": about},
        "defaultContentType": "application/json",
        "servers": {"local": {"host": Settings.model_construct().brokers, "protocol": "kafka"}},
        "channels": channels,
        "operations": {
            name: {
                "action": "receive" if name in ("raw", "labels") else "send",
                "channel": {"$ref": f"#/channels/{name}"},
            }
            for name in channels
        },
        "components": {"schemas": schemas},
    }


def _channel(topic: Topic[Any], records: list[type]) -> Json:
    config: Json = {k: int(v) if v.lstrip("-").isdecimal() else v for k, v in topic.config.items()}
    config["cleanup.policy"] = config["cleanup.policy"].split(",")
    return {
        "address": topic.name,
        "messages": {
            record.__name__: {"payload": {"$ref": f"#/components/schemas/{record.__name__}"}}
            for record in records
        },
        "bindings": {"kafka": {"partitions": topic.partitions, "topicConfiguration": config}},
    }


def _kebab(name: str) -> str:
    return re.sub("(?<=.)(?=[A-Z])", "-", name).lower()


if __name__ == "__main__":
    for name, document in (current := documents()).items():
        (FOLDER / name).write_text(json.dumps(document, indent=2) + "\n")
    for path in FOLDER.iterdir():
        if path.name not in current:
            path.unlink()
