"""The apps as Solara components. End a notebook cell with one, such as `MarketApp(city)`."""

from pathlib import Path
from typing import Any

import ipywidgets
import solara
from IPython.display import display

from townlab.city.city import City
from townlab.city.load import load_city
from townlab_widgets import catalogue, offline
from townlab_widgets.catalogue import App
from townlab_widgets.cities import source_of
from townlab_widgets.posters import poster
from townlab_widgets.reopening import show_still
from townlab_widgets.ui.stage import Stage, Visit

offline.silence_solara()


@solara.component
def LiveApp(
    app: App, city: City, source: str | None, visit: Visit | None = None, css: str = ""
) -> Any:
    """Each use has a stage of its own, which ends when the page or the output goes."""
    stage = solara.use_memo(lambda: Stage(app, city, source, visit, css), [app, city])
    solara.use_effect(lambda: stage.close, [stage])
    return ipywidgets.VBox.element(children=[stage.widget])


def _in_a_cell(app: App, city: City | str | Path) -> Any:
    loaded, source = (city, None) if isinstance(city, City) else (load_city(city), source_of(city))

    def show() -> None:
        css = show_still(poster(app, loaded))
        display(LiveApp(app, loaded, source, css=css))  # type: ignore[no-untyped-call]

    element = LiveApp(app, loaded, source)  # type: ignore[no-untyped-call]
    element._ipython_display_ = show
    return element


def MarketApp(city: City | str | Path) -> Any:
    """Who shops where, and how stores price. `city` is a `City`, a sample's name or a folder."""
    return _in_a_cell(catalogue.MARKET, city)


def GrowthApp(city: City | str | Path, scenarios: str | Path | None = None, **rules: Any) -> Any:
    """Where newcomers settle, pass by pass. `utility=` and `developer=` take your own functions.

    `scenarios` is a TOML file of scenarios to show side by side.
    """
    return _in_a_cell(catalogue.growth_app(scenarios, **rules), city)


def SitingApp(city: City | str | Path) -> Any:
    """GeoPPO learning, the race of methods, and a game against them."""
    return _in_a_cell(catalogue.SITING, city)


def WhatIfApp(city: City | str | Path) -> Any:
    """The three models chained: the market before and after a plan."""
    return _in_a_cell(catalogue.WHAT_IF, city)
