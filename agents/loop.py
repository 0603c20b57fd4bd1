"""The loop that every agent uses: take a batch, handle it, confirm the output, commit.

Faust's own acknowledgements are off. It acknowledges the messages that it skips during a
rebalance, and can then commit past a post that nobody handled. Here an offset is committed only
after the handler has returned for it and for everything before it."""

import asyncio
import logging
import os
import signal
import threading
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import faust
from confluent_kafka import KafkaException
from faust.types import TP, Message

from ..broker.lag import LagProbe
from ..schemas.errors import TriageError
from ..schemas.settings import Settings
from . import metrics
from .identity import Slot
from .incoming import Incoming

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 0.5
_TICK_SECONDS = 0.2
_LAG_SECONDS = 2.0
_SHUTDOWN_SECONDS = 15.0


@dataclass(frozen=True)
class Agent:
    """The callbacks run off the event loop, and an exception in any of them ends the process."""

    role: str
    slot: Slot
    topics: Collection[str]
    # Returns only once the batch's output is confirmed.
    handle: Callable[[list[Incoming]], None]
    # Told the numbers of its partitions after a rebalance, before any further batch.
    take_over: Callable[[Collection[int]], None] = lambda _: None
    # Each is called a few times a second, beside the batches and the others.
    ticks: Collection[Callable[[], object]] = ()
    # For an agent whose output follows later: false while any of it is still owed.
    may_commit: Callable[[], bool] = lambda: True


def run_agent(settings: Settings, agent: Agent) -> NoReturn:
    """Runs until a stop signal (status 0) or a failure (status 1), then ends the process."""

    async def main() -> NoReturn:
        await _BatchLoop(settings, agent).run()

    asyncio.run(main())
    _exit(0)


class _BatchLoop:
    def __init__(self, settings: Settings, agent: Agent) -> None:
        self._agent = agent
        self._app = _faust_app(settings, agent)
        self._lag = LagProbe(settings, self._app.conf.id)
        self._waiting: asyncio.Queue[Message | None] = asyncio.Queue(settings.batch_size)
        self._handling = asyncio.Lock()
        self._committing = asyncio.Lock()
        self._confirmed: dict[TP, int] = {}
        self._assigned: set[TP] = set()
        self._reassigned = False

        self._app.agent(self._app.topic(*agent.topics, acks=False), name=agent.role)(self._receive)
        self._app.on_partitions_revoked.connect(self._hand_over)
        self._app.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]

    async def run(self) -> NoReturn:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        jobs = (
            self._run_faust,
            self._handle_batches,
            self._commit_often,
            self._measure_lag,
            *(partial(_repeat, tick) for tick in self._agent.ticks),
        )
        tasks = [asyncio.create_task(_vital(job)) for job in jobs]
        await stop.wait()

        # Whatever is cut short by the deadline was not committed, and will be delivered again.
        threading.Timer(_SHUTDOWN_SECONDS, _exit, [1]).start()
        await self._handling.acquire()
        await self._commit()
        for task in tasks:
            task.cancel()
        _exit(0)

    async def _run_faust(self) -> None:
        await self._app.start()
        await self._app.wait_until_stopped()
        raise TriageError(f"the consumer stopped: {self._app.crash_reason!r}")

    async def _receive(self, stream: Any) -> None:
        try:
            async for event in stream.noack().events():
                await self._waiting.put(event.message)
        except Exception as error:
            _fail(error)  # Faust would restart the agent, and go on past the message

    async def _handle_batches(self) -> None:
        """A batch is whatever arrived while the last was handled, so batches grow with load."""
        while True:
            first = await self._waiting.get()
            waiting = [first, *(self._waiting.get_nowait() for _ in range(self._waiting.qsize()))]
            async with self._handling:
                if self._reassigned:
                    await self._take_over()
                # After a rebalance every partition is read again from its committed offset.
                generation = self._app.consumer_generation_id
                if batch := [_incoming(m) for m in waiting if m and m.generation_id == generation]:
                    await asyncio.to_thread(self._agent.handle, batch)
                    self._confirmed.update({TP(m.topic, m.partition): m.offset + 1 for m in batch})
                    metrics.BATCH_SIZE.observe(len(batch))

    async def _take_over(self) -> None:
        # Reading starts again from the last commit, so nothing since then counts as done.
        self._reassigned, self._confirmed = False, {}
        await asyncio.to_thread(self._agent.take_over, [tp.partition for tp in self._assigned])
        log.info("The %s agent has %d partitions", self._agent.role, len(self._assigned))

    async def _commit_often(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_SECONDS)
            if not self._app.rebalancing:
                await self._commit()

    async def _commit(self) -> None:
        async with self._committing:
            if not self._agent.may_commit():
                return
            offsets, self._confirmed = self._confirmed, {}
            consumer: Any = self._app.consumer
            if offsets and not await consumer._commit(offsets):
                self._confirmed = offsets | self._confirmed

    async def _hand_over(self, *_: Any, **__: Any) -> None:
        """Finish the batch in hand before a rebalance, so that the next owner repeats little."""
        async with self._handling:
            await self._commit()

    async def _on_assigned(self, _: Any, assigned: set[TP], **__: Any) -> None:
        self._assigned, self._reassigned = set(assigned), True
        if self._waiting.empty():
            self._waiting.put_nowait(None)  # wakes the batch loop

    async def _measure_lag(self) -> None:
        while True:
            await asyncio.sleep(_LAG_SECONDS)
            assigned = list(self._assigned)
            try:
                lag = await asyncio.to_thread(self._lag.by_topic, assigned)
            except KafkaException as error:
                log.warning("Can't measure the lag: %s", error.args[0].str())
                continue
            for topic in self._agent.topics:
                metrics.LAG.labels(topic).set(lag[topic])


def _incoming(m: Message) -> Incoming:
    return Incoming(
        m.topic, m.partition, m.offset, m.timestamp, m.key, m.value, dict(m.headers or ())
    )


def _faust_app(settings: Settings, agent: Agent) -> faust.App:
    return faust.App(
        f"{settings.prefix}.{agent.role}",
        broker=[f"kafka://{address}" for address in settings.brokers.split(",")],
        datadir=agent.slot.folder / "faust",
        # With JSON, one undecodable message would silently stop the agent.
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        table_standby_replicas=0,
        consumer_auto_offset_reset="earliest",
        consumer_group_instance_id=agent.slot.instance_id,
        broker_session_timeout=10,
        broker_heartbeat_interval=1,
        broker_max_poll_records=settings.batch_size,
        stream_buffer_maxsize=4 * settings.batch_size,
        stream_recovery_delay=0,
    )


async def _repeat(tick: Callable[[], object]) -> None:
    while True:
        await asyncio.to_thread(tick)
        await asyncio.sleep(_TICK_SECONDS)


async def _vital(job: Callable[[], Coroutine[Any, Any, None]]) -> None:
    try:
        await job()
    except Exception as error:
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    traceback = None if isinstance(error, TriageError) else error
    log.critical("Stopping; a restart resumes where this left off: %s", error, exc_info=traceback)
    _exit(1)


def _exit(status: int) -> NoReturn:
    """Without Faust's shutdown, which can hang in a rebalance and has nothing of ours to save."""
    logging.shutdown()
    os._exit(status)
