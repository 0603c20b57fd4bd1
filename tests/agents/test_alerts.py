"""Stories and webhooks, on real Kafka."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harness import eventually

from crisis_triage.alerts.messages import signature_headers

ORDER = "evacuate the zone immediately"


def stories(deployment):
    latest = {m.key(): m.value() for m in deployment.messages("alerts")}
    return [json.loads(value) for value in latest.values() if value]


def counts(deployment):
    return sorted(story["count"] for story in stories(deployment))


def test_stories_survive_a_kill_a_new_owner_and_a_replay_and_a_deletion_retracts(deployment):
    deployment.worker()
    first = deployment.worker("alert")
    screen = deployment.start("subscribe", "--alerts", "--from-beginning")
    posts = [{"id": i, "text": "RT @a: " * bool(i) + ORDER, "event": "flood"} for i in range(51)]
    deployment.send(
        *posts[:30], {"id": "other", "text": "evacuate the lane immediately", "event": "flood"}
    )
    eventually(lambda: counts(deployment) == [1, 30])
    first.kill()

    deployment.worker("alert", TRIAGE_DATA_DIR=str(deployment.folder / "elsewhere"))
    deployment.send(*posts)
    eventually(lambda: counts(deployment) == [1, 51])
    assert sum(json.loads(m.value())["alert"] for m in deployment.messages("alerts")) == 2
    eventually(lambda: screen.stdout.count("evacuate the") == 2)

    deployment.send({"id": 0, "deleted": True})
    eventually(lambda: counts(deployment) == [1])
    eventually(lambda: "RETRACTED" in screen.stdout)


def test_a_story_too_large_for_the_topic_still_alerts_and_stops_nothing(deployment):
    deployment.create("alerts", {"max.message.bytes": "20000", "cleanup.policy": "compact"})
    noise = "".join(f"{n * n * 7919 % 100_003:x}" for n in range(10_000))[:45_000]
    deployment.worker()
    agent = deployment.worker("alert")
    media = [f"https://example.org/{noise[n * 1900 : (n + 1) * 1900]}" for n in range(20)]
    long = {"id": "long", "text": f"{ORDER}. {noise}", "media": media}
    deployment.send(long, {"id": "short", "text": ORDER})
    eventually(lambda: counts(deployment) == [1, 1])
    assert all(s["alert"] and s["post"]["text"].startswith(ORDER) for s in stories(deployment))
    assert agent.popen.poll() is None


@pytest.fixture
def endpoint():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            if not server.is_up:
                threading.Event().wait(1)  # past the time-out
                return
            server.received.append((self.headers, body))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.is_up, server.received = False, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_dead_endpoint_holds_up_nothing_and_gets_its_alerts_later(deployment, endpoint):
    settings = {
        "TRIAGE_WEBHOOK_URL": f"http://127.0.0.1:{endpoint.server_port}/hidden-path",
        "TRIAGE_WEBHOOK_SECRET": "shared",
        "TRIAGE_WEBHOOK_TIMEOUT_SECONDS": "0.5",
        "TRIAGE_WEBHOOK_EVENTS": "Flood",
        "TRIAGE_WEBHOOK_TYPES": "MovePeople",
    }
    deployment.worker()
    deployment.worker("alert")
    first = deployment.worker("webhook", **settings)
    deployment.send(
        {"id": "other-event", "text": ORDER, "event": "fire"},
        {"id": "other-type", "text": "trapped roof rescue", "event": "flood"},
        {"id": "1", "text": ORDER, "event": "flood"},
        partition=0,
    )
    eventually(lambda: first.metric("triage_webhook_requests_total", outcome="failed") >= 2)
    deployment.send({"id": "2", "text": "evacuate the lane immediately", "event": "flood"})
    eventually(lambda: len(stories(deployment)) == 4)
    first.kill()

    endpoint.is_up = True
    second = deployment.worker("webhook", **settings)
    eventually(lambda: len(endpoint.received) >= 2 and second.metric("triage_lag_messages") == 0)
    assert sorted(json.loads(body)["post"]["id"] for _, body in endpoint.received) == ["1", "2"]
    headers, body = endpoint.received[0]
    expected = signature_headers(
        "shared", headers["webhook-id"], body, int(headers["webhook-timestamp"])
    )
    assert headers["webhook-signature"] == expected["webhook-signature"]
    assert "hidden-path" not in first.stderr
