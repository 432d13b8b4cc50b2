"""Serve the apps for one city."""

import contextlib
import ipaddress
import os
import socket
import threading
import warnings
import webbrowser
from typing import Any

from townlab.city.city import City
from townlab.city.load import load_city, samples
from townlab.errors import InputError

# Read by Solara when it is first imported.
ENVIRONMENT = {
    "SOLARA_APP": "townlab_widgets.pages",
    "SOLARA_MODE": "production",
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_KERNEL_CULL_TIMEOUT": "30s",  # for a tab that vanishes without saying so
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_TITLE": "townlab",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_ASSETS_FONTAWESOME_ENABLED": "false",
}
MAX_MESSAGE_BYTES = 4_000_000

served: dict[str, Any] = {}  # Solara imports the pages by name, so they find the city here


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a clash is reported before any wait."""
    try:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). "
            "Choose another --port or --host."
        ) from None


def serve(source: str, host: str, port: int, *, open_browser: bool) -> None:
    """Run until interrupted. `source` is a sample's name or a city's folder."""
    with listen(host, port) as listener:
        city = load_city(source)
        os.environ.update(ENVIRONMENT)
        import uvicorn

        address, port = listener.getsockname()[:2]
        private = ipaddress.ip_address(address).is_loopback
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        # Exported scripts name the city's folder, which is no business of other computers.
        served.update(city=city, source=source if private or source in samples() else None)
        app = _application({host, address, "localhost"} if private and ":" not in host else None)
        print(f"townlab is serving {city.name} at {url} (Ctrl+C stops it)", flush=True)
        if not private:
            print("Anyone who can reach this address can see the city's data.", flush=True)
        threading.Thread(target=_warm_up, args=(city,), daemon=True).start()
        if open_browser:
            webbrowser.open(url)
        options: dict[str, Any] = {"ws_max_size": MAX_MESSAGE_BYTES, "timeout_graceful_shutdown": 2}
        # Compressing costs more than it saves: the map's messages are compressed already.
        config = uvicorn.Config(app, log_level="warning", ws_per_message_deflate=False, **options)
        with contextlib.suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _application(hosts: set[str] | None) -> Any:
    from ipyvue.VueTemplateWidget import Events
    from solara.server import starlette
    from solara.server.cdn_helper import cdn_url_path
    from starlette.middleware.trustedhost import TrustedHostMiddleware
    from starlette.routing import Mount
    from starlette.staticfiles import StaticFiles

    import townlab_widgets.apps  # noqa: F401
    from townlab_widgets import offline
    from townlab_widgets.ui.parts import events_only

    warnings.filterwarnings("ignore", "Cookies with samesite")  # about pages inside other pages
    Events._handle_event = events_only  # for Solara's own widgets too
    if not offline.missing():
        # Solara would fetch from the CDN whatever a visitor asks for.
        local = Mount(f"/{cdn_url_path}", StaticFiles(directory=offline.folder()))
        starlette.app.router.routes.insert(0, local)
    if hosts is not None:
        # Keeps out a web page whose own name has been pointed at this computer.
        starlette.app.add_middleware(TrustedHostMiddleware, allowed_hosts=sorted(hosts))
    return starlette.app


def _warm_up(city: City) -> None:
    """Fit and pre-train for each scene's first run, so that an audience does not wait."""
    from townlab_widgets import home, offline
    from townlab_widgets.catalogue import APPS
    from townlab_widgets.run import Run, first_recipe

    home.state(city)
    offline.map_files()
    scenes = [(place, kind) for app in APPS for place, kind in enumerate(app.scenes)]
    for _, kind in sorted(scenes, key=lambda pair: pair[0]):
        with contextlib.suppress(InputError):  # the page will say what is wrong
            run = Run([kind], city, first_recipe(kind, city))
            for _ in range(kind.WARM_STEPS):
                run.skip()
            run.scene.close()
    print("Every app is ready.", flush=True)
