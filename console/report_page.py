"""The situation report as a page of its own, which can be printed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from html import escape
from urllib.parse import urlencode

from aiohttp import web
from confluent_kafka import KafkaException

from ..schemas.settings import Settings
from ..schemas.topics import event_slug
from ..service.report.document import Document, Paragraph, Section
from ..service.report.formats import as_html, as_markdown, content_policy
from ..service.report.gather import situation_report
from ..support.errors import TriageError

_CONTROLS = """<script type="module" src="/static/report.js"></script>
<form aria-label="The report's period">
<a href="/#event={event}">Back to the queue</a>
<label>Since <input name="since" value="{since}" placeholder="6h, 08:00 or a date"></label>
<button>Update</button> <button type="button">Print</button>
<a href="{markdown}">Save as Markdown</a>
</form>
"""


class ReportPage:
    """Reports are made one at a time, since each reads its whole event."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._making = ThreadPoolExecutor(1)

    async def get(self, request: web.Request) -> web.Response:
        asked = {name: request.query.get(name, "") for name in ("event", "since", "zone")}
        asked["event"] = event_slug(asked["event"])
        is_markdown = request.query.get("format") == "markdown"
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._making, self._answer, asked, is_markdown)

    def _answer(self, asked: dict[str, str], is_markdown: bool) -> web.Response:
        try:
            document = situation_report(self._settings, **asked)
        except (TriageError, KafkaException) as error:
            problem = Section("", [Paragraph(f"No report was made: {error}.", is_warning=True)])
            return _page(Document("Situation report", "No report", [problem]), asked, status=400)
        if not is_markdown:
            return _page(document, asked)
        saving = {"Content-Disposition": f'attachment; filename="{asked["event"]}.md"'}
        return web.Response(
            text=as_markdown(document), content_type="text/markdown", headers=saving
        )


def _page(document: Document, asked: dict[str, str], status: int = 200) -> web.Response:
    event, markdown = asked["event"], f"?{urlencode(asked | {'format': 'markdown'})}"
    controls = _CONTROLS.format(
        event=event, since=escape(asked["since"]), markdown=escape(markdown)
    )
    return web.Response(
        status=status,
        text=as_html(document, controls, story_link=f"/#event={event}&story="),
        content_type="text/html",
        headers={"Content-Security-Policy": f"{content_policy(document)}; frame-ancestors 'none'"},
    )
