"""The loop's parts that need no Kafka."""

import asyncio
from contextlib import suppress
from unittest.mock import Mock

import pytest

from crisis_triage.agents.process.health import Health
from crisis_triage.agents.process.identity import Slot
from crisis_triage.agents.process.supervisor import _Child
from crisis_triage.agents.runtime import backlog
from crisis_triage.agents.runtime.loop import Fetch, Inbox
from crisis_triage.agents.runtime.skips import Skips
from crisis_triage.agents.score.crash_guard import CrashGuard
from crisis_triage.agents.score.slices import slices
from crisis_triage.broker.lag import Offsets
from crisis_triage.schemas.records import Post
from crisis_triage.schemas.topics import Incoming
from crisis_triage.support.errors import TriageError


def messages(offsets, value=b""):
    return [Incoming("raw", 0, offset, 1.0, None, value, {}) for offset in offsets]


def test_health_fails_only_after_the_limit_and_readiness_waits():
    now = 1000
    health = Health(60, lambda: now)
    assert (health.why_unhealthy(), bool(health.why_unready())) == (None, True)
    health.note_ready()
    now += 60
    assert health.why_unready() is None
    now += 1
    assert "no progress for 61 s" in health.why_unhealthy()
    assert health.why_unready() == health.why_unhealthy()


def test_batches_grow_with_speed_and_skip_nothing_but_an_earlier_epoch():
    async def scenario():
        inbox = Inbox(largest=100)
        await inbox.put(Fetch(1, 0, messages(range(500, 510))))
        await inbox.put(Fetch(2, 0, messages(range(200))))
        batches = [inbox.take(2)]
        for seconds in (0.01, 20, 0.01):
            inbox.took(seconds, batches[-1])
            batches.append(inbox.take(2))
        await inbox.put(Fetch(2, 1, messages([200])))
        return batches, inbox.take(3)

    batches, after_rebalance = asyncio.run(scenario())
    assert [len(batch) for batch in batches] == [32, 100, 10, 58]
    assert [m.offset for batch in batches for m in batch] == list(range(200))
    assert after_rebalance == []


def test_large_messages_make_small_batches_and_fill_the_inbox_sooner():
    async def scenario():
        inbox, sizes = Inbox(largest=512), []
        await inbox.put(Fetch(1, 0, messages(range(40), b"x" * 200_000)))
        waiting = asyncio.create_task(inbox.put(Fetch(1, 1, messages([40]))))
        for seconds in (0.001, 5, 60, 0):
            sizes.append(len(batch := inbox.take(1)))
            inbox.took(seconds, batch)
            await asyncio.sleep(0)
        return sizes, waiting.done()

    assert asyncio.run(scenario()) == ([1, 5, 2, 1], False)


def test_slices_are_bounded_and_put_long_posts_last_but_keep_a_posts_versions_in_order():
    long = [Post(id=f"long {n}", text="x" * 50_000) for n in range(3)]
    short = [Post(id=str(n), text="rain") for n in range(600)]
    edit = Post(id="long 0", text="now short")
    assert list(slices([*long, edit, *short])) == [
        short[:512],
        short[512:],
        long[:2],
        [long[2], edit],
    ]


def test_only_a_gap_that_retention_made_counts_and_only_once():
    skips, partition = Skips(), ("raw", 0)
    skips.rewind({partition: 10})
    skips.read(messages([40, 41, 45]))  # 42 to 44 were aborted
    assert skips.count(partition, start=40) == 30
    skips.rewind({partition: 10})
    skips.read(messages([40, 41, 45]))
    assert skips.count(partition, start=40) == 0
    skips.excuse(partition, 47)  # a transaction's marker
    assert [skips.count(partition, start) for start in (47, 50, 50)] == [0, 3, 0]


def test_a_message_read_while_the_lag_was_measured_is_not_counted_lost_when_it_expires():
    skips, partition = Skips(), ("raw", 0)
    skips.rewind({partition: 10})
    skips.read(messages([10, 11]))
    skips.excuse(partition, 10)
    assert skips.count(partition, start=12) == 0


def test_two_evictions_in_a_minute_show_a_twin_but_rebalances_do_not(tmp_path):
    slot = Slot(tmp_path, "score")
    joins = [("a", 0), ("a", 1), ("a", 2), ("b", 3), ("b", 4), ("c", 500), ("d", 502)]
    assert [slot.has_twin(*join) for join in joins] == [False] * 6 + [True]


def test_nothing_is_handled_past_a_dropped_fetch():
    inbox = Inbox(largest=100)
    asyncio.run(inbox.put(Fetch(1, 1, messages([5]))))
    with pytest.raises(TriageError, match="dropped a fetch"):
        inbox.take(1)


def test_two_deadly_messages_in_one_batch_are_both_found_and_no_other(tmp_path):
    batch = messages(range(10))
    for deaths in range(10):  # noqa: B007
        guard, fatal = CrashGuard(tmp_path), []
        with suppress(SystemExit):
            for part in guard.split(batch):
                if guard.is_fatal(part):
                    fatal.append(part[0].offset)
                    continue
                with guard.in_hand(part):
                    if {3, 7} & {message.offset for message in part}:
                        raise SystemExit
            break
    assert (fatal, deaths) == ([3, 7], 5)


def test_one_death_blames_nothing_and_a_damaged_note_is_ignored(tmp_path):
    with suppress(SystemExit), CrashGuard(tmp_path).in_hand(messages([1])):
        raise SystemExit
    assert not any(CrashGuard(tmp_path).is_fatal(messages([1])) for _ in range(3))
    (tmp_path / "in-hand").write_bytes(b"\xff{")
    assert len(CrashGuard(tmp_path).split(messages([2, 3]))) == 1


@pytest.mark.parametrize(("end", "is_well"), [(5, True), (6, False)])
def test_an_idle_worker_is_well_only_while_nothing_waits(monkeypatch, end, is_well):
    now, raw = 0, ("raw", 0)
    health = Health(60, lambda: now)
    health.note_ready()
    admin = Mock(**{"owned_partitions.return_value": None})
    admin.describe.return_value = Mock(topic_id="id", partitions=[0])
    admin.topic_id.return_value = "id"
    probe = Mock(**{"offsets.side_effect": [{raw: Offsets(0, 5, end)}, EOFError]})
    monkeypatch.setattr(backlog, "Admin", lambda _: admin)
    monkeypatch.setattr(backlog, "LagProbe", lambda *_: probe)
    monkeypatch.setattr(backlog, "_LAG_SECONDS", 0)
    loop = Mock(health=health, assigned=[raw], confirmed={raw: 5})
    consumer = Mock(fetched={raw: end}, **{"skips.count.return_value": 0})
    now = 100
    with pytest.raises(EOFError):  # after one look
        asyncio.run(backlog.Backlog(None, "group", ["raw"], loop, consumer).watch())
    assert (health.why_unhealthy() is None) == is_well


def test_a_role_that_is_yet_to_be_started_is_not_unhealthy(monkeypatch):
    monkeypatch.setattr(_Child, "get", lambda *_: None)
    assert _Child("score", [], stall_seconds=5).why_unhealthy() is None
