"""Solara's web application, set up to serve only what it holds, and only to its own pages."""

import warnings

from ipyvue.VueTemplateWidget import Events
from solara.server import starlette as solara_server
from solara.server.cdn_helper import cdn_url_path
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

import townlab_widgets.apps  # noqa: F401  (here, or two threads would race to import it)
from townlab_widgets import offline
from townlab_widgets.ui import bundle
from townlab_widgets.ui.parts import events_only
from townlab_widgets.web.addresses import Address, own_pages_only, under_path


class LocalFiles(solara_server.StaticCdn):
    """Solara's own class would fetch from the CDN whatever a visitor asks for."""

    lookup_path = StaticFiles.lookup_path


def map_script(_request: Request) -> Response:
    return Response(bundle.script(), 200, {"Content-Encoding": "gzip"}, "text/javascript")


def application(address: Address) -> ASGIApp:
    # These are about pages inside other pages, and about logging in, which the apps do not use.
    warnings.filterwarnings("ignore", "Cookies with samesite|Header x-forwarded|Origin as determ")
    Events._handle_event = events_only  # for Solara's own widgets too
    app = solara_server.app
    routes: list[BaseRoute] = [Route("/_townlab/map.js", map_script)]
    if not offline.missing():
        routes.append(Mount(f"/{cdn_url_path}", LocalFiles(directory=offline.folder())))
    app.router.routes[:0] = routes
    return own_pages_only(under_path(app, address.path), address)
