"""The apps' main path in the system's Firefox. It is not part of `./run test`.

Playwright cannot drive Debian's Firefox ESR, so this speaks WebDriver BiDi to it directly.
Headless Firefox has no WebGL on Linux, so with no screen run this under `xvfb-run -a`.
"""

import base64
import io
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image
from websockets.sync.client import connect

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "apps"))
from driving import PATIENCE_S, free_port, serving, until

# With no DNS, Firefox cannot reach its makers' services. Loopback needs none.
PREFERENCES = {"webgl.force-enabled": True, "network.dns.disabled": True}
PAGE_DOWN = "\ue00f"


class Page:
    def __init__(self, socket):
        self.socket, self.numbers, self.errors = socket, count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.do("browsingContext.setViewport", viewport={"width": 1280, "height": 720})

    def send(self, method, **params):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(PATIENCE_S))).get("id") != number:
            if reply["params"].get("level") == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def do(self, method, **params):
        return self.send(method, context=self.context, **params)

    def value(self, code):
        options = {"target": {"context": self.context}, "awaitPromise": False}
        reply = self.send("script.evaluate", expression=f"JSON.stringify({code})", **options)
        return json.loads(reply.get("result", {}).get("value", "null"))

    def see(self, words):
        until(lambda: words in (self.value("document.body.innerText") or ""), f"{words!r}")
        print("saw", words, flush=True)

    def click(self, words="", selector=".tl :is(a, button)"):
        found = f"[...document.querySelectorAll({selector!r})]"
        box = self.value(
            f"{found}.find(e => e.innerText.includes({words!r})).getBoundingClientRect()"
        )
        x, y = (int(box[at] + box[size] / 2) for at, size in (("x", "width"), ("y", "height")))
        actions = [{"type": "pointerMove", "x": x, "y": y}]
        actions += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self.do(
            "input.performActions", actions=[{"type": "pointer", "id": "m", "actions": actions}]
        )

    def press(self, key):
        actions = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.do("input.performActions", actions=[{"type": "key", "id": "k", "actions": actions}])

    def coloured_pixels(self):
        """In the middle of the map, where only WebGL draws."""
        png = base64.b64decode(self.do("browsingContext.captureScreenshot")["data"])
        pixels = np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))[180:500, 250:650]
        return (np.ptp(pixels, axis=2) > 60).sum()


@contextmanager
def firefox():
    program, port = shutil.which("firefox-esr") or shutil.which("firefox"), free_port()
    assert program, "Firefox is not on PATH."
    with tempfile.TemporaryDirectory() as profile, Path(profile, "log").open("w") as log:
        lines = [f'user_pref("{key}", {json.dumps(value)});' for key, value in PREFERENCES.items()]
        Path(profile, "user.js").write_text("\n".join(lines))
        command = [program, "--profile", profile, f"--remote-debugging-port={port}"]
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            until(lambda: "BiDi listening" in Path(log.name).read_text(), "Firefox")
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None) as socket:
                yield Page(socket)
        finally:
            process.terminate()
            process.wait()


def main():
    with serving("app", "san_francisco", "--port", 0, "--no-browser") as server, firefox() as page:
        page.do("browsingContext.navigate", url=server.url, wait="complete")
        assert page.value("!!document.createElement('canvas').getContext('webgl2')"), "No WebGL 2."
        page.see("Where do stores go?")
        page.click("Where do stores go?")
        page.see("Update 0 of")
        page.press(PAGE_DOWN)
        page.see("Update 1 of")
        page.click(selector=".tl-timeline input")
        page.press(PAGE_DOWN)
        page.see("Update 2 of")
        page.click("Reset")
        page.see("Update 0 of")
        page.click("Undo")
        page.see("Update 2 of")
        page.click("Beat the algorithm")
        page.see("stores placed")
        until(lambda: page.coloured_pixels() > 500, lambda: f"a map; {page.errors}")
        assert page.errors == [], page.errors
    print("The apps work in Firefox.")


if __name__ == "__main__":
    main()
