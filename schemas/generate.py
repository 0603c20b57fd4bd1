"""Writes the JSON Schemas: `python -m crisis_triage.schemas.generate`."""

import json
from pathlib import Path
from typing import Any

import msgspec

from .ontology import TYPES
from .records import Post, ScoredPost
from .stories import Story

FOLDER = Path(__file__).parent / "json"


def json_schemas() -> dict[str, dict[str, Any]]:
    scored = msgspec.json.schema(ScoredPost)
    record = scored["$defs"]["ScoredPost"]
    record["required"] = list(record["properties"])
    record["properties"]["types"]["items"] = {"enum": list(TYPES)}
    record["properties"]["type_scores"]["required"] = list(TYPES)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        "post.schema.json": dialect | msgspec.json.schema(Post),
        "story.schema.json": dialect | msgspec.json.schema(Story),
        "scored-post.schema.json": dialect | scored,
    }


if __name__ == "__main__":
    for name, schema in json_schemas().items():
        (FOLDER / name).write_text(json.dumps(schema, indent=2) + "\n")
