"""Invented payloads in providers' shapes."""

DID = "did:plc:invented"


def _commit(rkey, text="", operation="create", collection="app.bsky.feed.post"):
    record = {
        "text": text,
        "createdAt": "2026-03-01T08:15:00.000Z",
        "langs": ["en"],
        "embed": {"images": [{"image": {"ref": {"$link": "bafy"}}}]},
    }
    commit = {"operation": operation, "collection": collection, "rkey": rkey}
    return commit if operation == "delete" else commit | {"record": record}


def jetstream_v1(place, *arguments, **options):
    return {
        "did": DID,
        "time_us": place,
        "kind": "commit",
        "commit": _commit(*arguments, **options),
    }


def jetstream_v2(place, *arguments, **options):
    kind = "network.bsky.jetstream.subscribeEvents#commit"
    event = {"$type": kind, "seq": place, "did": DID, "time": "2026-03-01T08:15:01Z"}
    return {"$type": "message", "payload": event | _commit(*arguments, **options)}


def status(id, content, visibility="public"):
    return {
        "id": str(id),
        "uri": f"https://example.org/users/a/statuses/{id}",
        "content": content,
        "visibility": visibility,
        "created_at": "2026-03-01T08:15:00.000Z",
        "account": {"acct": "a@example.org"},
        "reblog": None,
    }
