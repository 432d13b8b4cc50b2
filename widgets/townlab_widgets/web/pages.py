"""The pages of `townlab app`. Solara reads `routes`; the city is the one that `serve` was given."""

from typing import Any

import solara

from townlab_widgets.apps import LiveApp
from townlab_widgets.catalogue import APPS
from townlab_widgets.web import home, server


@solara.component
def Bare(children: list[Any]) -> Any:
    """In place of Solara's own layout, since the pages draw their own heading."""
    return solara.Div(children=children)


@solara.component
def Page() -> Any:
    city, source = server.served["city"], server.served["source"]
    path = solara.use_router().path.strip("/")
    app = next((app for app in APPS if app.path == path), None)
    title = solara.Title(f"{app.title if app else 'townlab'} · {city.name}")
    if app is None:
        return solara.Div(children=[title, home.Home(city)])  # type: ignore[no-untyped-call]
    body = LiveApp(app, city, source, served=True)  # type: ignore[no-untyped-call]
    return solara.Div(children=[title, body])


routes = [
    solara.Route("/", component=Page, layout=Bare),
    *(solara.Route(app.path, component=Page) for app in APPS),
]
