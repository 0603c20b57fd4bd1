"""Keeping other sites and strangers out."""

import hmac

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler, Middleware

LOOPBACK = ("127.0.0.1", "::1", "localhost")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; img-src 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def access_check(password: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/healthz":  # it says nothing but that the server runs
            return await handler(request)
        if password and not _has_password(request, password):
            challenge = 'Basic realm="crisis-triage", charset="UTF-8"'
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": challenge})
        # Another site can point its own name at 127.0.0.1, and so become our origin.
        if not password and request.url.host not in LOOPBACK:
            raise web.HTTPForbidden(text="Open the console as 127.0.0.1 or localhost.")
        is_foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
        # No form can send JSON, and no script may without our consent, which is never given.
        is_forgeable = request.method != "GET" and request.content_type != "application/json"
        if is_forgeable or (is_foreign and request.path != "/"):
            raise web.HTTPForbidden(text="Only the console's own page may ask that.")
        return await handler(request)

    return check


async def add_security_headers(_: web.Request, response: web.StreamResponse) -> None:
    """To errors and streamed files too. A page may bring a content policy of its own."""
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def policy_with_tiles(url: str | None) -> dict[str, str]:
    """Pictures, and nothing else, may come from the host of the map's tiles."""
    origin = "/".join(url.split("/")[:3]) if url else ""
    return {"Content-Security-Policy": f"{_POLICY} {origin}".strip()}


def _has_password(request: web.Request, password: str) -> bool:
    try:
        given = BasicAuth.decode(request.headers.get("Authorization", ""), "utf-8").password
    except ValueError:
        return False
    return hmac.compare_digest(given.encode(), password.encode())
