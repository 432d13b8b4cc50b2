"""Start townlab's servers and drive them with Chromium. The benchmarks use this too."""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader"]
PATIENCE_S = 120


def until(condition, what, patience_s=None, rest=lambda: time.sleep(0.1)):
    deadline = time.monotonic() + (patience_s or PATIENCE_S)
    while not (answer := condition()):
        assert time.monotonic() < deadline, (
            f"Gave up waiting for {what() if callable(what) else what}"
        )
        rest()
    return answer


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Server:
    def __init__(self, process, log):
        self.process, self.log = process, log
        self.url = self.wait_for(r"http://127\.0\.0\.1:[1-9]\d*\S*")

    def wait_for(self, pattern):
        def found():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(pattern, self.log.read_text())

        return until(found, self.log.read_text).group()


@contextmanager
def serving(*arguments, module="townlab", **environment):
    """A server on loopback, which is stopped afterwards."""
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w") as log:
        places = ("SOLARA_HOME", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
        env = os.environ | dict.fromkeys(places, home) | environment
        env["SOLARA_ASSETS_CDN"] = "offline:"
        env.pop("PYTEST_CURRENT_TEST", None)  # under which Solara would hold back its own calls
        command = [sys.executable, "-m", module, *map(str, arguments)]
        process = subprocess.Popen(command, env=env, stdout=log, stderr=subprocess.STDOUT)
        try:
            yield Server(process, Path(log.name))
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


def in_terminal(url, line):
    """What a new terminal of the Jupyter server at `url`, with its token, shows for a command."""
    from websockets.sync.client import connect

    root, token = re.fullmatch(r"(.*)/lab\b.*token=(\w+)", url).groups()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    name = json.load(direct.open(f"{root}/api/terminals?token={token}", b"{}"))["name"]
    with connect(f"ws{root[4:]}/terminals/websocket/{name}?token={token}", proxy=None) as terminal:
        terminal.send(json.dumps(["stdin", f"{line}; echo status $?\n"]))
        shown = ""
        while not re.search(r"status \d", shown):
            kind, text = json.loads(terminal.recv(PATIENCE_S))[:2]
            shown += text if kind == "stdout" else ""
    return shown


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


class Tab:
    """A page that may reach its own server only. `faults` lists errors and blocked requests."""

    def __init__(self, browser, url, size=(1280, 720), script=""):
        self.page = page = browser.new_page(viewport={"width": size[0], "height": size[1]})
        self.faults = []
        origin = re.escape(re.match(r"http://[^/]+", url).group() + "/")
        page.set_default_timeout(1000 * PATIENCE_S)
        page.route(re.compile(f"^(?!{origin}|blob:|data:)"), self._block)
        page.on("pageerror", lambda error: self.faults.append(str(error)[:500]))
        page.on("console", self._hear)
        page.add_init_script(script)
        page.goto(url)

    def _hear(self, note):
        if note.type == "error" or note.text.startswith("WebGL: INVALID"):
            self.faults.append(note.text[:500])

    def _block(self, route):
        self.faults.append(f"asked for {route.request.url}")
        route.abort()

    def until(self, condition, what):
        def explain():
            return f"{what}; {self.faults}; {self.page.locator('.tl-notice').all_inner_texts()}"

        return until(condition, explain, rest=lambda: self.page.wait_for_timeout(100))

    def press(self, name):
        self.page.locator(".tl").get_by_role("button", name=name, exact=True).click()

    def see(self, text):
        """Wait for some words, but not once the app has reported a problem."""
        words, problem = (
            self.page.locator(".tl").get_by_text(text),
            self.page.locator(".tl-problem"),
        )
        words.or_(problem).first.wait_for()
        assert words.count(), problem.inner_text()

    def number(self, name):
        """The step on show, or the count of frames drawn."""
        return int(self.page.locator(f"[data-{name}]").get_attribute(f"data-{name}"))

    def pixels(self):
        """The map, less the edges, where buttons and messages lie over it."""
        box = self.page.locator(".tl-map").bounding_box()
        box |= {"y": box["y"] + 0.15 * box["height"], "height": 0.75 * box["height"]}
        return np.asarray(Image.open(io.BytesIO(self.page.screenshot(clip=box))).convert("RGB"))

    def wait_for_map(self):
        """Until a frame has come and the map has colour or an outline in it."""
        self.page.wait_for_selector(".tl-main:not([data-frame='0']) canvas")
        self.until(lambda: (self.pixels().min(axis=2) < 150).sum() > 100, "a map")

    def wait_for_change(self, before):
        def changed():
            if (now := self.pixels()).shape == before.shape:
                return (now != before).any(axis=2).sum()
            # A longer legend has resized the map, which moves every pixel. Count the coloured ones.
            return np.ptp([(np.ptp(each, axis=2) > 40).sum() for each in (now, before)])

        self.until(lambda: changed() > 100, "the map to change")

    def on_map(self, across, down):
        box = self.page.locator(".tl-map").bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def click_map(self, across, down):
        self.page.mouse.click(*self.on_map(across, down))

    def play_to(self, step):
        self.press("Play")
        self.until(lambda: self.number("step") >= step, f"step {step}")
        if self.page.get_by_role("button", name="Pause").count():
            self.press("Pause")
