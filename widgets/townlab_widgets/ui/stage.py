"""One open app: it joins a player to the widgets that show it."""

import threading
from dataclasses import asdict
from typing import Any

import numpy as np

from townlab.city.city import City
from townlab.errors import InputError
from townlab_widgets import controls, export
from townlab_widgets.catalogue import APPS, App
from townlab_widgets.picture import Picture
from townlab_widgets.player import SPEEDS, Player
from townlab_widgets.run import Run
from townlab_widgets.ui.citymap import CityMap
from townlab_widgets.ui.parts import Handlers, Part, in_words, template
from townlab_widgets.ui.readout import readout


class Stage:
    """Nothing heavy happens until a browser shows the page, so a notebook stays small.

    source  what an exported script gives to `load_city`, if that is known
    served  whether this is a whole page of `townlab app`, and not a notebook's output
    """

    def __init__(self, app: App, city: City, source: str | None, *, served: bool = False) -> None:
        self.city, self.source, self.served = city, source, served
        self.map: CityMap | None = None
        self.player = player = Player(app.scenes, city, self)
        self._lock = threading.RLock()
        self._listed: object = None
        self._frames = 0
        self.readout = Part("readout", state={"stats": [], "cards": []})
        self.settings = Part(
            "settings",
            {"change": self._change, "preset": player.preset},
            state={"controls": [], "preset": "", "version": 0},
        )
        transport: Handlers = {
            "play": player.play,
            "pause": player.pause,
            "toggle": lambda: player.pause() if player.playing else player.play(),
            "step": player.step,
            "back": player.back,
            "reset": player.reset,
            "seek": lambda step: player.seek(float(step)),
            "speed": player.set_speed,
            "seed": lambda seed: player.reset(seed=seed),
        }
        start = {"cursor": 0, "position": 0, "length": 1, "seed": 0, "speeds": list(SPEEDS)}
        self.bar = Part("player", transport, state=start | {"playing": False, "speed": "normal"})
        handlers: Handlers = {
            "size": self._resize,
            "seen": player.seen,
            "scene": player.open_scene,
            "choose": lambda menu, choice: player.later(lambda run: run.choose(menu, str(choice))),
            "change": self._change,
            "export": self._export,
            "replay": lambda text: player.replay(str(text)),
            "dismiss": lambda: self.tell(problem=""),
            "fit": lambda: self.map.fit() if self.map else None,
            "basemap": lambda wanted: self.map.use_basemap(bool(wanted)) if self.map else None,
            "click": self._click,
        }
        page = {
            "app": app.path,
            "title": app.title,
            "city": city.name,
            "links": [[each.path, each.title] for each in APPS] if served else [],
            "scenes": [[kind.NAME, kind.LABEL] for kind in app.scenes],
            "lacking": app.lacking(city),
            "guide": asdict(app.scenes[0].GUIDE),
        }
        blank = {"legend": [], "titles": [], "menus": [], "frame": 0}
        self.picture = Part("picture", handlers, state=blank)
        parts = {"picture": self.picture, "bar": self.bar}
        parts |= {"readout": self.readout, "settings": self.settings}
        self.widget = Part(
            "frame", handlers | transport, state=page, parts=parts, css=template("style.css")
        )

    def close(self) -> None:
        self.player.close()
        with self._lock:
            for part in (self.widget, self.picture, self.bar, self.readout, self.settings):
                part.close()
            if self.map is not None:
                self.map.close()
            self.map = None

    def show(self, run: Run, picture: Picture) -> None:
        with self._lock:
            if self.map is None:
                return
            self.map.show(picture.panels)
            self._describe(run, picture)
            self.readout.state = readout(picture)
            scene, self._frames = run.scene, self._frames + 1
            self.bar.update(
                cursor=run.cursor, position=scene.position, length=scene.length, seed=scene.seed
            )
            self.picture.update(
                when=picture.when,
                caption=picture.caption,
                legend=[asdict(key) for key in picture.legend],
                frame=self._frames,
                **self.map.overlay(),
            )

    def tell(self, *, busy: str | None = None, problem: str | None = None) -> None:
        # Not under the lock, so that pausing never waits for a picture.
        self.bar.update(playing=self.player.playing, speed=self.player.speed)
        news = {"busy": busy, "problem": problem}
        if news := {name: text for name, text in news.items() if text is not None}:
            with self._lock:
                self.picture.update(**news)
        if problem:  # a control may still show the value that was refused
            self.settings.update(version=self.settings.state["version"] + 1)

    def _describe(self, run: Run, picture: Picture) -> None:
        """Send the menus and settings, if they have changed."""
        scene = run.scene
        now = scene.NAME, scene.settings, scene.menus(), run.look.chosen, picture.generated
        if now == self._listed:
            return
        self._listed, listed = now, controls.controls(scene)
        self.settings.update(controls=listed, preset=controls.preset_of(scene))
        self.widget.update(
            scene=scene.NAME, guide=asdict(scene.GUIDE), generated=in_words(picture.generated)
        )
        menus = [
            {"name": name, "label": menu.label, "chosen": run.look[name]}
            | {"choices": [list(choice) for choice in menu.choices.items()]}
            for name, menu in scene.menus().items()
            if len(menu.choices) > 1 or name == "tool"  # even a lone tool says what a click does
            if not menu.only_in or run.look["view"] in menu.only_in
        ]
        switches = [control for control in listed if control["name"] in scene.SWITCHES]
        self.picture.update(menus=menus, switches=switches)

    def _resize(self, width: float, height: float) -> None:
        """The browser's first message, which it repeats whenever the map's size changes."""
        size = np.clip(np.nan_to_num([float(width), float(height)]), 100, 10_000).tolist()
        with self._lock:
            if self.map is not None:
                self.map.resize(*size)
            elif self.player.thread.ident is None:
                self.player.start()
                self.map = CityMap(self.city, size, self._moved, served=self.served)
                self.picture.parts = {"map": self.map.widget}
        self._moved()
        self.player.seen()

    def _click(self, right: float, down: float) -> None:
        self.tell(problem="")
        if self.map is not None:
            panel, xy = self.map.under(float(right), float(down))
            if np.isfinite(xy).all():
                self.player.click(panel, xy)

    def _moved(self) -> None:
        with self._lock:
            if self.map is not None:
                self.picture.update(**self.map.overlay())

    def _change(self, name: str, typed: Any) -> None:
        if (run := self.player.run) is not None:
            self.tell(problem="")
            self.player.change(str(name), controls.parse(run.scene, name, typed))

    def _export(self, kind: str) -> None:
        def job(run: Run) -> None:
            if kind not in export.FILES:
                raise InputError(f"A run cannot be saved as {kind!r}.")
            name, make = export.FILES[kind]
            self.tell(busy=f"Writing {name}")
            self.widget.send({"method": "save", "args": [name]}, [make(run, self.source)])

        self.player.pause()
        self.player.later(job)
