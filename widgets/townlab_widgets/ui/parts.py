"""The widgets of a page. Each is a template with one `state`, and one call into Python."""

import threading
from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any

import ipyvue
import ipywidgets
import traitlets

type Handlers = dict[str, Callable[..., object]]


def template(name: str) -> str:
    return (files("townlab_widgets") / "templates" / name).read_text(encoding="utf-8")


def in_words(layers: Iterable[str]) -> str:
    """Layers' names, for an audience."""
    return ", ".join(layers).replace("population.", "").replace("pois", "amenities")


def events_only(widget: Any, _sender: Any, content: dict[str, Any], _buffers: Any) -> None:
    """In place of ipyvue's own handler, which also lets a browser import and call any class."""
    if content.get("event") in widget.events:
        getattr(widget, f"vue_{content['event']}")(content.get("data", {}))


class Part(ipyvue.VueTemplate):  # type: ignore[misc]
    """The template calls `ask([name, ...values])`, which goes to the handler of that name."""

    state = traitlets.Dict().tag(sync=True)
    parts = traitlets.Dict().tag(sync=True, **ipywidgets.widget_serialization)
    _handle_event = events_only

    def __init__(self, name: str, handlers: Handlers | None = None, **traits: Any) -> None:
        self.handlers, self._updating = handlers or {}, threading.Lock()
        super().__init__(template=template(f"{name}.vue"), **traits)

    def vue_ask(self, request: list[Any]) -> None:
        name, *values = request
        self.handlers[name](*values)

    def update(self, **changes: Any) -> None:
        """The page's thread and the player's both call this, and neither may undo the other."""
        with self._updating:
            self.state = {**self.state, **changes}

    def close(self) -> None:
        self.handlers = {}
        super().close()
