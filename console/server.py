"""The console's web server. The page asks for its whole view once a second."""

import asyncio
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from cachetools import LRUCache
from xstatic.pkg import leaflet

from ..broker.publisher import DeliveryError, Publisher
from ..schemas.settings import Settings
from ..service.analyst.actions import Actions
from ..service.analyst.commands import AnyCommand
from ..service.analyst.filters import QueueFilter
from ..service.analyst.listing import events
from ..service.analyst.live_state import LiveState
from ..service.export import WRITERS
from ..service.map.outlines import outlines
from ..service.map.window import Window
from ..support.errors import TriageError
from . import vocabulary
from .access import LOOPBACK, access_check, add_security_headers, policy_with_tiles
from .report_page import ReportPage
from .views import Question, page_view
from .worker_check import WorkerCheck

log = logging.getLogger(__name__)
T = TypeVar("T")
_STATIC = Path(__file__).parent / "static"
_MAX_REQUEST_BYTES = 1_000_000
_MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "geojson": "application/geo+json"}
_SAVE_SECONDS = 2  # after which the page is told that an action is still on its way
_CHECK_SECONDS, _SILENT_SECONDS = 5, 15
_SILENCE = "Kafka is slow to answer. What you see may be out of date."


class ConsoleServer:
    """The web server, and the loops that keep its state fresh."""

    def __init__(self, settings: Settings) -> None:
        secret = settings.console_password
        self._password = secret.get_secret_value() if secret else None
        if settings.console_host not in LOOPBACK and not self._password:
            raise TriageError(f"to listen on {settings.console_host}, set TRIAGE_CONSOLE_PASSWORD")
        self._settings = settings
        self._state = LiveState.from_settings(settings)
        self._workers = WorkerCheck(settings)
        self._checked_at = time.monotonic()
        self._actions = Actions(self._state, Publisher(settings))
        self._acting = ThreadPoolExecutor(1)  # in the order that they were decided
        self._outcomes: LRUCache[str, Future[None]] = LRUCache(1000)  # by the command's id

    async def run(self) -> None:
        check = access_check(self._password)
        app = web.Application(middlewares=[check], client_max_size=_MAX_REQUEST_BYTES)
        app.on_response_prepare.append(add_security_headers)
        app.router.add_get("/", self._page)
        app.router.add_get("/report", ReportPage(self._settings).get)
        app.router.add_get("/healthz", self._health)
        app.router.add_get("/api/view", self._view)
        app.router.add_post("/api/view", self._view)
        app.router.add_get("/api/export.{format:csv|geojson}", self._export)
        app.router.add_get("/api/outlines", self._outlines)
        app.router.add_post("/api/act", self._act)
        app.router.add_get("/static/vocabulary.js", self._vocabulary)
        app.router.add_get("/static/tiles.js", self._tiles)
        app.router.add_static("/leaflet", leaflet.BASE_DIR)
        app.router.add_static("/static", _STATIC)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        host, port = self._settings.console_host, self._settings.console_port
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise TriageError(
                f"the console can't listen on {host}:{port}; try another --port"
            ) from error
        log.info(
            "Console: http://%s:%d/", f"[{host}]" if ":" in host else host, runner.addresses[0][1]
        )
        await asyncio.gather(self._follow(), self._check_workers())

    async def _follow(self) -> None:
        while True:
            is_busy = await asyncio.to_thread(self._state.refresh)
            await asyncio.sleep(0.005 if is_busy else 0.1)

    async def _check_workers(self) -> None:
        while True:
            await asyncio.to_thread(self._workers.check, time.monotonic())
            self._checked_at = time.monotonic()
            await asyncio.sleep(_CHECK_SECONDS)

    async def _page(self, _: web.Request) -> web.FileResponse:
        policy = policy_with_tiles(self._settings.map_tiles)
        return web.FileResponse(_STATIC / "index.html", headers=policy)

    async def _health(self, _: web.Request) -> web.Response:
        return web.Response(text=await self._locked(lambda: "ok\n"))

    async def _vocabulary(self, _: web.Request) -> web.Response:
        return web.Response(text=vocabulary.as_module(), content_type="text/javascript")

    async def _tiles(self, _: web.Request) -> web.Response:
        tiles = {"url": self._settings.map_tiles, "credit": self._settings.map_credit}
        module = b"export default %s;\n" % msgspec.json.encode(tiles)
        return web.Response(body=module, content_type="text/javascript")

    async def _outlines(self, request: web.Request) -> web.Response:
        window = _query(request, Window)
        body = await asyncio.to_thread(lambda: msgspec.json.encode(outlines(window)))
        return web.Response(body=body, content_type="application/json")

    async def _view(self, request: web.Request) -> web.Response:
        """The page uses POST, since the ids of its rows would not fit in a URL."""
        if request.method == "POST":
            question = await _body(request, Question)
        else:
            question = Question(filter=_query(request, QueueFilter))
        view = await self._locked(lambda: page_view(self._state, question))
        is_silent = time.monotonic() > self._checked_at + _SILENT_SECONDS
        view["problems"] = [_SILENCE] if is_silent else self._workers.problems
        return web.Response(body=msgspec.json.encode(view), content_type="application/json")

    async def _export(self, request: web.Request) -> web.StreamResponse:
        wanted, format = _query(request, QueueFilter), request.match_info["format"]
        if format == "geojson":  # an empty layer would look like an event with no pleas
            names = [one.name for one in await self._locked(lambda: events(self._state.queue))]
            if wanted.event not in names:
                raise web.HTTPNotFound(text=f"Name one of these in ?event=: {', '.join(names)}")
        chunks = WRITERS[format](self._state.export(wanted))
        name = re.sub(r"[^a-z0-9-]", "", wanted.event) or "stories"
        response = web.StreamResponse(
            headers={
                "Content-Type": _MEDIA_TYPES[format],
                "Content-Disposition": f'attachment; filename="{name}.{format}"',
            }
        )
        await response.prepare(request)
        with suppress(ConnectionResetError):  # the download was cancelled
            while chunk := await asyncio.to_thread(next, chunks, b""):
                await response.write(chunk)
        return response

    async def _act(self, request: web.Request) -> web.Response:
        """A page that is told 202 or 503 asks again with the same id."""
        command = await _body(request, AnyCommand)
        if command.id not in self._outcomes:
            self._outcomes[command.id] = self._acting.submit(self._actions.perform, command)
        outcome = self._outcomes[command.id]
        try:
            await asyncio.wait_for(asyncio.shield(asyncio.wrap_future(outcome)), _SAVE_SECONDS)
        except TimeoutError:
            return web.Response(status=202)
        except DeliveryError as error:
            self._outcomes.pop(command.id, None)
            raise web.HTTPServiceUnavailable(text=str(error)) from error
        except TriageError as error:
            raise web.HTTPConflict(text=str(error)) from error
        return web.Response(status=204)

    async def _locked(self, work: Callable[[], T]) -> T:
        def run() -> T:
            with self._state.lock:
                return work()

        return await asyncio.to_thread(run)


async def _body(request: web.Request, type: Any) -> Any:
    try:
        return msgspec.json.decode(await request.read(), type=type, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


def _query(request: web.Request, type: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query), type, strict=False)
    except msgspec.ValidationError as error:
        raise web.HTTPBadRequest(text=str(error)) from error
