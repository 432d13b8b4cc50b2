"""Solara's web application, set up to serve only what it holds, and only to its own pages."""

import warnings
from urllib.parse import urlsplit

from ipyvue.VueTemplateWidget import Events
from solara.server import starlette as solara_server
from solara.server.cdn_helper import cdn_url_path
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

import townlab_widgets.apps  # noqa: F401  (here, or two threads would race to import it)
from townlab_widgets import offline
from townlab_widgets.ui import bundle
from townlab_widgets.ui.parts import events_only


class LocalFiles(solara_server.StaticCdn):
    """Solara's own class would fetch from the CDN whatever a visitor asks for."""

    lookup_path = StaticFiles.lookup_path


def own_pages_only(app: ASGIApp) -> ASGIApp:
    """A browser lets any site open a socket to any server, and Solara would answer it."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        foreign = False
        if scope["type"] == "websocket" and (origin := Headers(scope=scope).get("origin")):
            foreign = urlsplit(origin).netloc != Headers(scope=scope).get("host")
        await (WebSocketClose() if foreign else app)(scope, receive, send)

    return guarded


def map_script(_request: Request) -> Response:
    return Response(bundle.script(), 200, {"Content-Encoding": "gzip"}, "text/javascript")


def application(hosts: set[str] | None) -> Starlette:
    """`hosts` are the names by which it may be reached, or None for any."""
    warnings.filterwarnings("ignore", "Cookies with samesite")  # about pages inside other pages
    Events._handle_event = events_only  # for Solara's own widgets too
    app = solara_server.app
    routes: list[BaseRoute] = [Route("/_townlab/map.js", map_script)]
    if not offline.missing():
        routes.append(Mount(f"/{cdn_url_path}", LocalFiles(directory=offline.folder())))
    app.router.routes[:0] = routes
    app.add_middleware(own_pages_only)
    if hosts is not None:
        # Keeps out a web page whose own name has been pointed at this computer.
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=sorted(hosts))
    return app
