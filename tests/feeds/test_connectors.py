"""Each connector against a local server that speaks its provider's protocol, faults included."""

import asyncio
import json
import logging
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from confluent_kafka import Consumer, TopicPartition
from harness import eventually
from payloads import jetstream_v1, jetstream_v2, status
from pydantic import SecretStr

from crisis_triage.agents.forwarder import Forwarder
from crisis_triage.feeds.live.bluesky import Jetstream
from crisis_triage.feeds.live.mastodon import MastodonStream
from crisis_triage.feeds.live.progress import Progress
from crisis_triage.feeds.live.stream import Connector, Frame, Timeouts
from crisis_triage.feeds.live.x import FilteredStream
from crisis_triage.schemas.records import Post
from crisis_triage.support.errors import TriageError

TOKEN = SecretStr("t0ps3cret")
QUICK = Timeouts(silence=1.5, first_pause=0.01, rate_limit_pause=0.01)
T = 1_772_000_000_000_000
V2_PATH = "/xrpc/network.bsky.jetstream.subscribeEvents"


@asynccontextmanager
async def provider(*answers, **routes):
    """Answers each connection to the stream with the next of `answers`, and then stays silent."""
    requests, waiting = [], list(answers)

    async def handle(request):
        if route := routes.get(
            request.path.rpartition("/")[2] if "streaming" not in request.path else ""
        ):
            return web.json_response(route(request))
        requests.append((time.time(), request))
        return await (waiting.pop(0) if waiting else silent)(request)

    app = web.Application()
    app.router.add_get("/{path:.*}", handle)
    async with TestServer(app, host="127.0.0.1") as server:
        yield str(server.make_url("")), requests


async def silent(request):
    await asyncio.sleep(3600)


def refuses(code, **headers):
    async def answer(request):
        return web.Response(
            status=code, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )

    return answer


def streams(*chunks, then=None):
    async def answer(request):
        await (response := web.StreamResponse()).prepare(request)
        for chunk in chunks:
            await response.write(chunk.encode())
        return await then(request) if then else response

    return answer


def sends(*events, then=None):
    async def answer(request):
        await (socket := web.WebSocketResponse(protocols=["xrpc.v1.json"])).prepare(request)
        for event in events:
            await socket.send_json(event)
        await (then(request) if then else socket.close())
        return socket

    return answer


async def follow(source, requests, connections, cursor=None):
    """The posts' ids and the saved cursors, by the time of that many connections."""
    ids, cursors = [], []

    def deliver(frames, cursor):
        ids.extend(item.id for frame in frames for item in frame.items if isinstance(item, Post))
        cursors.append(cursor)

    task = asyncio.create_task(Connector(source, cursor, deliver, QUICK).run())
    async with asyncio.timeout(60):
        while len(requests) < connections and not task.done():
            await asyncio.sleep(0.02)
    if task.done():
        task.result()
    task.cancel()
    return [id.rpartition("/")[2] for id in ids], cursors


def test_jetstream_resumes_after_a_drop_and_a_silence_and_never_goes_back():
    async def main():
        answers = [
            sends(jetstream_v1(T + 9, "a", "x")),
            refuses(503),
            sends(jetstream_v1(T + 1, "a", "x"), jetstream_v1(T + 2, "b", "x"), then=silent),
        ]
        async with provider(*answers) as (url, requests):
            ids, cursors = await follow(Jetstream(f"ws{url[4:]}/subscribe"), requests, 4)
        assert (ids, set(cursors)) == (["a", "a", "b"], {T + 9})
        queries = [dict(request.query) for _, request in requests]
        assert queries[0] == {"wantedCollections": "app.bsky.feed.post"}
        assert {query["cursor"] for query in queries[1:]} == {str(T + 9 - 5_000_000)}

    asyncio.run(main())


def test_jetstream_v2_falls_back_to_a_time_when_its_cursor_is_too_old():
    async def main():
        answers = [refuses(400), sends(jetstream_v2(900, "a", "x"), {"$type": "error"})]
        async with provider(*answers) as (url, requests):
            ids, _ = await follow(Jetstream(f"ws{url[4:]}{V2_PATH}"), requests, 3, cursor=5)
        asked = [int(request.query["cursor"]) for _, request in requests]
        assert (ids, asked[0], asked[1] > 10**15, asked[2]) == (["a"], 5, True, 900)
        assert requests[0][1].query["collections"] == "app.bsky.feed.post"

    asyncio.run(main())


def test_x_survives_a_cut_line_waits_out_a_rate_limit_and_does_without_backfill(caplog):
    def line(id):
        return json.dumps({"data": {"id": id, "text": "a"}}) + "\r\n"

    async def main():
        reset = int(time.time()) + 3
        answers = [
            streams("\r\n", line("1")[:9], line("1")[9:], line("2")[:15]),
            refuses(429, x_rate_limit_reset=str(reset)),
            refuses(400),
            streams(line("3"), '{"errors":[{"title":"operational-disconnect"}]}\r\n', then=silent),
        ]
        async with provider(*answers) as (url, requests):
            ids, _ = await follow(FilteredStream(url, TOKEN), requests, 5)
        assert ids == ["1", "3"]
        assert requests[2][0] >= reset - 0.01
        assert [r.query.get("backfill_minutes") for _, r in requests] == [
            None,
            "1",
            "1",
            None,
            None,
        ]
        assert requests[0][1].headers["Authorization"] == "Bearer t0ps3cret"

    with caplog.at_level(logging.DEBUG):
        asyncio.run(main())
    assert "rate limited" in caplog.text
    assert "t0ps3cret" not in caplog.text


def test_mastodon_fills_a_gap_from_the_timeline_and_uses_the_streaming_host():
    def event(name, data):
        return f"event: {name}\ndata: {json.dumps(data)}\n\n"

    def timeline(request):
        newer = [id for id in range(10, 14) if id > int(request.query["min_id"])]
        return [status(id, "a") for id in reversed(newer[:2])]

    async def main():
        first = streams(
            ":thump\n", event("update", status(10, "a")), event("update", status(9, "a", "direct"))
        )
        second = streams(event("update", status(14, "a")), event("status.update", status(10, "b")))
        async with provider(first, second) as (streaming, requests):
            instance = {"configuration": {"urls": {"streaming": f"ws{streaming[4:]}"}}}
            async with provider(instance=lambda _: instance, public=timeline) as (url, _):
                ids, cursors = await follow(MastodonStream(url, TOKEN), requests, 3)
        assert ids == ["10", "11", "12", "13", "14", "10"]
        assert cursors[-1] == 14

    asyncio.run(main())


def no_live_feed(streaming, hashtag_feeds="public"):
    access = {
        "live_feeds": dict.fromkeys(("local", "remote"), "disabled"),
        "hashtag_feeds": dict.fromkeys(("local", "remote"), hashtag_feeds),
    }
    configuration = {"urls": {"streaming": streaming}, "timelines_access": access}
    return {"instance": lambda _: {"configuration": configuration}, "public": lambda _: []}


def test_mastodon_with_no_live_feed_follows_hashtags_and_takes_up_new_ones():
    hashtags = ["alder", "洪水"]

    async def stream(request):
        id = 20 + hashtags.index(request.query["tag"])
        await (response := web.StreamResponse()).prepare(request)
        await response.write(f"event: update\ndata: {json.dumps(status(id, 'a'))}\n\n".encode())
        while True:
            await asyncio.sleep(0.2)
            await response.write(b":thump\n")
            hashtags[2:] = ["quake"]

    def missed(id):
        return lambda request: [status(id, "a")] * (id > int(request.query["min_id"]))

    async def main():
        timelines = {"alder": missed(15), "洪水": missed(12), "quake": missed(0)}
        async with (
            provider(stream, stream) as (streaming, requests),
            provider(**no_live_feed(streaming), **timelines) as (url, _),
        ):
            source = MastodonStream(url, TOKEN)
            source.hashtags = hashtags.copy
            ids, cursors = await follow(source, requests, 3, cursor=10)
        assert (ids[:2], sorted(ids[2:]), cursors[-1]) == (["15", "12"], ["20", "21"], 21)
        assert [request.query["tag"] for _, request in requests] == ["alder", "洪水", "alder"]

    asyncio.run(main())


@pytest.mark.parametrize(
    ("hashtags", "access", "advice"),
    [([], "public", "events add --hashtag"), (["alder"], "disabled", "; use another server")],
)
def test_mastodon_stops_and_says_why_when_it_could_read_nothing(hashtags, access, advice):
    async def main():
        async with provider(**no_live_feed(None, access)) as (url, requests):
            source = MastodonStream(url, TOKEN)
            source.hashtags = hashtags.copy
            await follow(source, requests, 1)

    with pytest.raises(TriageError, match=f"turned off its live feed.*{advice}"):
        asyncio.run(main())


def test_a_refused_token_ends_the_connector_without_showing_it():
    async def main():
        async with provider(refuses(401)) as (url, requests):
            await follow(FilteredStream(url, TOKEN), requests, 2)

    with pytest.raises(TriageError, match="answered 401; check the token") as error:
        asyncio.run(main())
    assert "t0ps3cret" not in str(error.value)


def test_a_token_is_never_sent_in_the_clear():
    with pytest.raises(TriageError, match="only over https"):
        MastodonStream("http://social.invalid", TOKEN)


def test_the_cursor_is_saved_only_after_kafka_confirmed(deployment, tmp_path):
    too_small = {"max.message.bytes": "100"}
    settings = deployment.settings.model_copy(
        update={"raw_topics": {deployment.create("small", too_small): None}}
    )
    progress = Progress(tmp_path / "progress", "source")

    async def main():
        async with provider(sends(jetstream_v1(T, "a", "some text"), then=silent)) as (url, _):
            await Connector(
                Jetstream(f"ws{url[4:]}"), None, Forwarder(settings, progress, True)
            ).run()

    with pytest.raises(TriageError, match="Kafka did not take"):
        asyncio.run(main())
    assert progress.cursor() is None


def test_a_connector_keeps_the_posts_that_name_a_place_in_an_area(deployment, tmp_path):
    deployment.run("events", "add", "harvey", "--area", "29.8,-95.4,100")
    towns = ("Houston", "Miami")
    posts = [Post(id=town, text=f"The streets are flooded in {town}") for town in towns]
    progress = Progress(tmp_path / "progress", "source")
    Forwarder(deployment.settings, progress, False)([Frame([*posts])], None)
    assert [progress.event_of(post.key) for post in posts] == ["harvey", None]


def test_connect_keeps_an_events_posts_with_their_edits_and_deletions_across_a_restart(deployment):
    assert deployment.run("events", "add", "alder", "--keyword", "flood").returncode == 0
    before = [jetstream_v1(T + 1, "other", "lunch"), jetstream_v1(T + 2, "kept", "Flood here")]
    after = [
        jetstream_v1(T + 3, "other", operation="delete"),
        jetstream_v1(T + 4, "kept", "water here", operation="update"),
        jetstream_v1(T + 5, "kept", operation="delete"),
    ]

    async def main():
        async with provider(sends(*before, then=silent), sends(*after, then=silent)) as (
            url,
            requests,
        ):
            name = f"ws{url[4:]}/subscribe"
            progress = Progress(
                deployment.folder / f"data/{deployment.prefix}.connectors.sqlite", name
            )
            for last in (T + 2, T + 5):
                connector = deployment.start("connect", "bluesky", "--url", name)
                await asyncio.to_thread(eventually, lambda last=last: progress.cursor() == last)
                connector.kill()
        assert requests[1][1].query["cursor"] == str(T + 2 - 5_000_000)

    asyncio.run(main())
    with Consumer(deployment.client | {"group.id": "reader"}) as consumer:
        consumer.assign([TopicPartition(deployment.raw, index, 0) for index in range(6)])
        records = [json.loads(message.value()) for message in consumer.consume(4, 3)]
    assert [(r.get("text"), r.get("event")) for r in records] == [
        ("Flood here", "alder"),
        ("water here", "alder"),
        (None, None),
    ]
