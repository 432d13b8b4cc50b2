"""The pages of `townlab app`. Solara reads `routes`; the cities are those that `serve` offers."""

from typing import Any
from urllib.parse import parse_qsl

import solara

from townlab_widgets.apps import LiveApp
from townlab_widgets.catalogue import APPS
from townlab_widgets.ui.stage import Visit
from townlab_widgets.web import home, server


@solara.component
def Bare(children: list[Any]) -> Any:
    """In place of Solara's own layout, since the pages draw their own heading."""
    return solara.Div(children=children)


@solara.component
def Page() -> Any:
    router, offers = solara.use_router(), server.served
    players: dict[Any, Any] = solara.use_memo(dict, [])
    first = next(iter(offers))
    queries = {key: "" if key == first else f"?city={key}" for key in offers}
    asked = dict(parse_qsl(router.search or "")).get("city")
    key = asked if asked in offers else first
    city, source = offers[key].city, offers[key].source
    app = next((app for app in APPS if app.path == router.path.strip("/")), None)
    title = solara.Title(f"{app.title if app else 'townlab'} · {city.name}")
    if app is None:
        cities = [[offer.name, queries[each]] for each, offer in offers.items()]
        body = home.Home(city, queries[key], cities)  # type: ignore[no-untyped-call]
    else:
        app = server.own_apps.get((city, app.path), app)
        body = LiveApp(app, city, source, Visit(queries[key], players))  # type: ignore[no-untyped-call]
    return solara.Div(children=[title, body])


routes = [
    solara.Route("/", component=Page, layout=Bare),
    *(solara.Route(app.path, component=Page) for app in APPS),
]
