"""Keep the apps off the network: local copies of what they would fetch, and no calls home."""

import base64
import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

from townlab.errors import InputError

CDN = "https://cdn.jsdelivr.net/npm/"
WASM = "parquet-wasm@0.7.1/esm/parquet_wasm_bg.wasm"
EARCUT = "@geoarrow/geoarrow-js@0.3.0/dist/earcut-worker.min.js"
# Each file's path on the CDN, and the npm package that holds it.
ASSETS = {
    WASM: "parquet-wasm@0.7.1",
    EARCUT: "@geoarrow/geoarrow-js@0.3.0",
    "katex@0.16.9/dist/katex.min.js": "katex@0.16.9",
    "katex@0.16.9/dist/katex.min.css": "katex@0.16.9",
    "katex@0.16.9/dist/contrib/auto-render.min.js": "katex@0.16.9",
    "requirejs@2.3.6/require.min.js": "requirejs@2.3.6",
}
REPAIRS = {
    # deck.gl's flat columns vanish whenever their wireframe's indices are bound again.
    "Y.setVertexCount(Q),": "Y.setIndexBuffer(null),Y.setVertexCount(Q),",
    # Draw once a frame, and not once for each layer that changed. templates/map.js says when.
    "()=>Pe(new Date)": "()=>globalThis.townlabRedraws.add(Pe)",
    # And update the layers before that drawing, or the old ones are drawn first.
    'o.deck.redraw("Initial render")': '(o.deck.layerManager.updateLayers(),o.deck.redraw("new"))',
    # Several lines a frame would fill the browser's console.
    'console.time("readParquet");': "",
    'console.timeEnd("readParquet"),': "",
}
NEEDS_NETWORK = "The apps need a network to draw until `townlab offline` has been run with one."
NPM_LIMIT_S = 120


def folder() -> Path:
    """Solara's own cache, which is inside the environment and is served with every page."""
    from solara.server import settings

    return Path(settings.assets.proxy_cache_dir)


def missing() -> list[str]:
    """The files that have yet to be fetched."""
    return [path for path in ASSETS if not (folder() / path).is_file()]


def fetch() -> list[str]:
    """Get the missing files with npm, which knows the user's registry and proxy."""
    wanted = missing()
    if not wanted:
        return []
    if (npm := shutil.which("npm")) is None:
        raise InputError(f"npm was not found. Install Node.js. {NEEDS_NETWORK}")
    packages = sorted({ASSETS[path] for path in wanted})
    command = [npm, "pack", "--json", "--ignore-scripts", "--fetch-retries=0", *packages]
    with tempfile.TemporaryDirectory(dir=folder()) as scratch:
        try:
            packed = subprocess.run(
                command, cwd=scratch, capture_output=True, check=True, timeout=NPM_LIMIT_S
            )
        except subprocess.SubprocessError:
            raise InputError(f"npm could not get {', '.join(packages)}. {NEEDS_NETWORK}") from None
        archives = {entry["id"]: entry["filename"] for entry in json.loads(packed.stdout)}
        for path in wanted:
            # The CDN minifies require.js itself, so npm holds only the plain file.
            name = "package" + path.removeprefix(ASSETS[path]).replace("require.min", "require")
            with tarfile.open(Path(scratch, archives[ASSETS[path]])) as archive:
                archive.extract(name, scratch, filter="data")
            (folder() / path).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).replace(folder() / path)
    return wanted


@cache
def map_files() -> tuple[bytes, bytes]:
    """lonboard's script and its WebAssembly, gzipped. With no local copy, the second is empty."""
    script = (files("lonboard") / "static/index.js").read_text(encoding="utf-8")
    for old, new in REPAIRS.items():
        script = replace_once(script, old, new)
    wasm = b""
    if missing():
        print(NEEDS_NETWORK, file=sys.stderr)
    else:
        address = f"`{CDN}{WASM.replace('0.7.1', '${TJt}')}`"
        script = replace_once(script, address, "globalThis.townlabWasm")
        earcut = base64.b64encode((folder() / EARCUT).read_bytes()).decode()
        script = replace_once(script, CDN + EARCUT, f"data:text/javascript;base64,{earcut}")
        wasm = gzip.compress((folder() / WASM).read_bytes(), 1)
    return gzip.compress(script.encode(), 1), wasm


def replace_once(script: str, old: str, new: str) -> str:
    """Fail loudly, since a replacement that missed would show only in a hall with no network."""
    if script.count(old) != 1:
        raise RuntimeError(f"lonboard's script does not hold {old} once. Install lonboard 0.16.0.")
    return script.replace(old, new)


def silence_solara() -> None:
    """Turn off Solara's usage reports, and the two requests that it makes from a notebook."""
    import solara.checks
    from solara.server import settings, telemetry

    settings.telemetry.mixpanel_enable = False
    telemetry.jupyter_start = lambda: None
    solara.checks.should_perform_jupyter_check = lambda: False
