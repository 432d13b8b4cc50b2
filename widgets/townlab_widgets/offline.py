"""Keep the apps off the network: local copies of what they would fetch, and no usage reports."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from townlab.errors import InputError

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


def silence_solara() -> None:
    """Turn off Solara's usage reports, and the two requests that it makes from a notebook."""
    import solara.checks
    from solara.server import settings, telemetry

    settings.telemetry.mixpanel_enable = False
    telemetry.jupyter_start = lambda: None
    solara.checks.should_perform_jupyter_check = lambda: False
