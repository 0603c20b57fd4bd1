import gzip
import json
import os
import re
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest
from harness import COMMAND, Process, eventually, printed_json, run, write_lines

from crisis_triage.broker.embedded import HOST
from crisis_triage.support.processes import free_port

HOSTILE = "trapped roof rescue \x1b[2J\x9b31m\x07\u202e[bold]x[/bold]\nCRITICAL forged"


def test_subscribe_follows_events_created_later_from_their_first_post(deployment):
    deployment.worker()
    deployment.send({"id": "old", "text": "trapped roof rescue", "event": "first"})
    deployment.records(1)
    live = deployment.start("subscribe", "--json")
    live.wait_for("Following")
    posts = [
        {"id": "chatter", "text": "pizza football coffee"},
        {"id": "new", "text": "trapped roof rescue"},
    ]
    file = write_lines(deployment.folder / "posts.jsonl", posts)
    assert deployment.run("produce", file, "--event", "Second Event").returncode == 0

    eventually(lambda: live.stdout.endswith("\n"))
    assert json.loads(live.stdout) == deployment.records(3)["new"]
    assert live.stop() == 0

    options = ["--event", "Second Event", "--min-level", "LOW", "--from-beginning"]
    replay = deployment.start("subscribe", "--json", *options)
    eventually(lambda: replay.stdout.count("\n") == 2)
    assert {json.loads(line)["id"] for line in replay.stdout.splitlines()} == {"chatter", "new"}


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_post_cannot_send_control_codes_to_the_terminal(deployment, options):
    deployment.worker()
    deployment.send({"id": "1", "text": HOSTILE})
    subscriber = deployment.start("subscribe", "--from-beginning", "--min-level", "low", *options)
    eventually(lambda: "forged" in subscriber.stdout)

    assert not set(subscriber.stdout) & set("\x1b\x9b\x07\u202e")
    assert "\nCRITICAL forged" not in subscriber.stdout
    assert "[bold]x[/bold]" in subscriber.stdout
    if options:
        assert json.loads(subscriber.stdout)["text"] == HOSTILE


def test_score_reports_a_bad_row_and_scores_the_rest(tiny_bundle):
    lines = '{"id": "1", "text": "rain"}\n{"id": "2", "te\n\n{"id": "3", "text": "wind"}\n'
    result = run("score", "-", "--model", tiny_bundle, stdin=lines)
    assert [record["id"] for record in printed_json(result)] == ["1", "3"]
    assert "line 2: not JSON" in result.stderr
    assert result.returncode == 1


def test_a_model_its_run_file_and_its_records_evaluate_alike(tiny_bundle, tiny_files, tmp_path):
    gold = tiny_files / "dev.jsonl"
    plot = tmp_path / "found.png"
    [direct] = printed_json(run("evaluate", gold, "--model", tiny_bundle, "--json", "--plot", plot))
    assert direct["ndcg"] > 0.9
    assert plot.read_bytes().startswith(b"\x89PNG")
    for format in ("trecis", "records"):
        (tmp_path / format).write_text(
            run("score", gold, "--model", tiny_bundle, "--format", format).stdout
        )
        assert printed_json(run("evaluate", gold, "--run", tmp_path / format, "--json")) == [direct]

    printed = run("evaluate", gold, "--model", tiny_bundle).stdout
    assert f"{direct['ndcg']:.3f}" in printed
    assert "SearchAndRescue" in printed


def test_a_reader_that_stops_early_as_head_does_gets_no_error(tmp_path):
    label = {"id": "1", "event": "e", "text": "rain", "types": ["Weather"], "priority": "Low"}
    line = {"topic": "e", "runtag": "r", "tweet_id": "1", "priority": 0.1}
    line |= {"info_type_scores": [0] * 25, "info_type_labels": [0] * 25}
    gold, lines = write_lines(tmp_path / "gold", [label]), write_lines(tmp_path / "run", [line])
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as closed:
        command = [*COMMAND, "evaluate", gold, "--run", lines]
        result = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (1, "")


def test_no_broker_gets_a_remedy():
    result = run("subscribe", env={"TRIAGE_BROKERS": f"{HOST}:{free_port()}"})
    assert result.returncode == 1
    assert "start one with `crisis-triage broker`" in result.stderr


def is_alive(process):
    """One whose parent has ended is a zombie until init reaps it."""
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_the_demo_shows_alerts_and_ctrl_c_leaves_nothing_behind(tmp_path):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    env = {"TRIAGE_METRICS_PORT": "0", "TRIAGE_CONSOLE_PORT": "0", "TMPDIR": str(temporary)}
    demo = Process(["demo", "--port", free_port(), "--rate", 500, "--surge", 50], env, tmp_path)
    try:
        demo.wait_for("Kafka stays up", 600)  # all of the demo, and not one step
        children = psutil.Process(demo.popen.pid).children(recursive=True)
    finally:
        demo.popen.send_signal(signal.SIGINT)
    eventually(lambda: demo.popen.send_signal(signal.SIGINT) or demo.popen.poll() is not None)

    assert "INVENTED" in demo.stderr
    assert "CRITICAL" in demo.stdout
    assert "Tanner's Row" in demo.stdout
    assert "All 50 are scored" in demo.stderr
    assert re.search(r"PROMOTED alder-river-flood-\w+, from 30 labels", demo.stdout)
    assert len(children) >= 2
    assert [child for child in children if is_alive(child)] == []
    assert list(temporary.glob("crisis-triage-*")) == []


def test_an_official_run_is_written_and_judged_by_the_tracks_own_files(tmp_path, tiny_bundle):
    topics = tmp_path / "topics.txt"
    topics.write_text(
        "<top>\n<num>TRECIS-CTIT-H-076</num>\n<dataset>weirFlood2020</dataset>\n</top>"
    )
    post = {"id": "1" * 18, "event": "weirFlood2020", "text": "trapped roof rescue"}
    score = ("score", "-", "--model", tiny_bundle, "--format", "trecis", "--topics", topics)
    written = run(*score, stdin=f"{json.dumps(post)}\n" * 2)
    [line] = printed_json(written)
    assert (line["topic"], line["tweet_id"], len(line)) == ("TRECIS-CTIT-H-076", post["id"], 6)
    assert "no <dataset>" in run(*score, stdin=json.dumps(post | {"event": "other"})).stderr

    (tmp_path / "run.json.gz").write_bytes(gzip.compress(written.stdout.encode()))
    for types, priority in (("postCategories", "postPriority"), ("categories", "priority")):
        tweet = {"postID": post["id"], types: ["SearchAndRescue"], priority: "Critical"}
        labels = {"annotator": "é", "events": [{"eventid": "weirFlood2020", "tweets": [tweet]}]}
        (gold := tmp_path / "labels.json").write_text(
            json.dumps(labels, ensure_ascii=False), "latin-1"
        )
        options = ("--run", tmp_path / "run.json.gz", "--encoding", "latin-1", "--json")
        [report] = printed_json(run("evaluate", gold, *options))
        assert (report["it_acc"], report["high_recall"]) == (1, 1)
