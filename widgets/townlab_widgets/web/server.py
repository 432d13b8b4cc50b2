"""Serve the apps for some cities."""

import contextlib
import ipaddress
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from townlab.city.city import City
from townlab.errors import InputError
from townlab_widgets.cities import Offer, offers, source_of
from townlab_widgets.web.addresses import Address

# Read by Solara when it is first imported.
ENVIRONMENT = {
    "SOLARA_APP": "townlab_widgets.web.pages",
    "SOLARA_MODE": "production",
    "SOLARA_TELEMETRY_MIXPANEL_ENABLE": "false",
    "SOLARA_KERNEL_CULL_TIMEOUT": "30s",  # for a tab that vanishes without saying so
    "SOLARA_THEME_FORCE_REFRESH": "true",  # such a tab reloads itself when the laptop wakes
    "SOLARA_THEME_LOADER": "plain",
    "SOLARA_THEME_TITLE": "townlab",
    "SOLARA_THEME_SHOW_BANNER": "false",
    "SOLARA_ASSETS_FONTAWESOME_ENABLED": "false",
}
MAX_MESSAGE_BYTES = 4_000_000

served: dict[str, Offer] = {}  # Solara imports the pages by name, so they find the cities here
own_apps: dict[tuple[City, str], Any] = {}  # by city and path, those that differ from the catalogue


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


def listen_privately(file: Path) -> socket.socket:
    """A Unix socket that only this user can open."""
    if sys.platform == "win32":
        raise InputError("Windows has no Unix sockets. Use --port.")
    listener = socket.socket(socket.AF_UNIX)
    try:
        if file.is_socket():  # an earlier server left it
            file.unlink()
        listener.bind(str(file))
        file.chmod(0o600)
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {file} ({error}). Choose another --socket.") from None
    listener.listen()
    return listener


def serve(
    sources: Sequence[str],
    host: str,
    port: int,
    *,
    base_url: str = "/",
    socket_file: Path | None = None,
    scenarios: Path | None = None,
    open_browser: bool,
) -> None:
    """Run until interrupted. Each source is a sample's name or a city's folder.

    `scenarios` is a file of growth scenarios for the first of them.
    """
    with listen_privately(socket_file) if socket_file else listen(host, port) as listener:
        if socket_file:  # no browser can open it, so the proxy decides who may enter
            address, url, private = Address.parse(base_url, None), str(socket_file), True
        else:
            ip, port = listener.getsockname()[:2]
            private = ipaddress.ip_address(ip).is_loopback
            address = Address.parse(base_url, {host.lower(), ip, "localhost"} if private else None)
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}{address.path}/"
        private = private and not address.origin
        # Exported scripts name a city's folder, which is no business of other computers.
        served.update(offers(sources, private=private))
        # The command's own come first, and are read now so that a mistake shows at once.
        cities = [offer.city for offer in [*served.values()][: len({*map(source_of, sources)})]]
        # Compressing the page's scripts pays only if they must cross a network.
        is_remote = bool(socket_file) or not private
        os.environ.update(ENVIRONMENT, SOLARA_SERVER_HTTP_GZIP=str(is_remote))
        if address.path:
            os.environ["SOLARA_ROOT_PATH"] = address.path
            os.environ["SOLARA_BASE_URL"] = f"{address.origin}{address.path}/"
        import uvicorn

        from townlab_widgets.web.application import application

        if scenarios is not None:
            from townlab.growth import with_scenarios
            from townlab_widgets.catalogue import growth_app

            with_scenarios(cities[0], scenarios)  # so that a mistake in the file shows now
            own_apps[cities[0], "growth"] = growth_app(scenarios)
        app = application(address)
        names = ", ".join(city.name for city in cities)
        print(f"townlab is serving {names} at {url} (Ctrl+C stops it)", flush=True)
        if address.origin:
            print(f"Through the proxy, it is at {address.origin}{address.path}/", flush=True)
        if not private:
            print("Anyone who can reach this address can see the city's data.", flush=True)
        options: dict[str, Any] = {"ws_max_size": MAX_MESSAGE_BYTES, "timeout_graceful_shutdown": 2}
        # Compressing costs more than it saves: the map's messages are compressed already.
        config = uvicorn.Config(app, log_level="warning", ws_per_message_deflate=False, **options)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Thread(target=_warm_up, args=(cities[0],), daemon=True).start()
            if open_browser and not socket_file:
                webbrowser.open(url)
            uvicorn.Server(config).run([listener])


def _warm_up(city: City) -> None:
    """Fit and pre-train for each scene's first run, so that an audience does not wait."""
    from townlab_widgets.catalogue import APPS
    from townlab_widgets.run import Run, first_recipe
    from townlab_widgets.ui import bundle
    from townlab_widgets.web import home

    home.state(city)
    bundle.script()
    apps = [own_apps.get((city, app.path), app) for app in APPS if not app.lacking(city)]
    scenes = [(place, kind) for app in apps for place, kind in enumerate(app.scenes)]
    for _, kind in sorted(scenes, key=lambda pair: pair[0]):
        with contextlib.suppress(InputError):  # the page will say what is wrong
            run = Run([kind], city, first_recipe(kind, city))
            for _ in range(kind.WARM_STEPS):
                run.skip()
            run.scene.close()
    print("Every app is ready.", flush=True)
