"""Keep the apps off the network: local copies of what they would fetch, and no usage reports."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from townlab.errors import InputError
from townlab.files import staged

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
    if not os.access(folder(), os.W_OK):
        raise InputError(f"You cannot write in {folder()}. Ask its owner to run `townlab offline`.")
    for package in sorted({ASSETS[path] for path in wanted}):
        with tempfile.TemporaryDirectory() as scratch:
            _pack(npm, package, scratch)
            # npm's versions list the archive's name in different ways, but it is the only one here.
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                for path in wanted:
                    if ASSETS[path] == package:
                        _extract(archive, path)
    return wanted


def _pack(npm: str, package: str, scratch: str) -> None:
    command = [npm, "pack", "--ignore-scripts", "--fetch-retries=0", package]
    try:
        subprocess.run(command, cwd=scratch, capture_output=True, check=True, timeout=NPM_LIMIT_S)
    except subprocess.SubprocessError:
        raise InputError(f"npm could not get {package}. {NEEDS_NETWORK}") from None


def _extract(archive: tarfile.TarFile, path: str) -> None:
    """Write a new file. One moved from a temporary folder keeps owner-only rights on Windows."""
    # The CDN minifies require.js itself, so npm holds only the plain file.
    name = "package" + path.removeprefix(ASSETS[path]).replace("require.min", "require")
    packed, target = archive.extractfile(name), folder() / path
    assert packed is not None
    with staged(target.parent) as scratch:
        (scratch / target.name).write_bytes(packed.read())


def silence_solara() -> None:
    """Turn off Solara's usage reports, and the two requests that it makes from a notebook."""
    import solara.checks
    from solara.server import settings, telemetry

    settings.telemetry.mixpanel_enable = False
    telemetry.jupyter_start = lambda: None
    solara.checks.should_perform_jupyter_check = lambda: False
