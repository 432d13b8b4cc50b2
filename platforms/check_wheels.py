"""Ask uv whether PyPI has wheels of everything that the course needs, on each platform.

    python platforms/check_wheels.py [UV_OPTION ...]

It installs nothing. It fails only if a platform in SUPPORTED lacks one of the tested versions.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PLATFORMS = {
    "Linux, x86-64": ("x86_64-manylinux_2_28", ""),
    "Windows, x86-64": ("x86_64-pc-windows-msvc", ""),
    **{f"macOS {n}, Apple silicon": ("aarch64-apple-darwin", f"{n}.0") for n in (15, 14, 13)},
    "macOS 15, Intel": ("x86_64-apple-darwin", "15.0"),
}
SUPPORTED = list(PLATFORMS)[:4]


def problem(target, macos, *options):
    """The resolver's complaint, or None."""
    command = ["uv", "pip", "compile", "-q", "pyproject.toml", "--extra=course", "--extra=osm"]
    command += ["--python-version=3.12", f"--python-platform={target}", "--only-binary=:all:"]
    done = subprocess.run(
        [*command, *options, *sys.argv[1:]],
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": macos},
        capture_output=True,
        text=True,
    )
    return " ".join(done.stderr.split())[:260] if done.returncode else None


if __name__ == "__main__":
    failed = False
    for name, platform in PLATFORMS.items():
        pinned = problem(*platform, "--constraint=constraints.txt")
        print(f"{name}, tested versions: {pinned or 'resolves'}", flush=True)
        if pinned:
            print(f"{name}, any versions: {problem(*platform) or 'resolves'}", flush=True)
            failed |= name in SUPPORTED
    sys.exit(failed)
