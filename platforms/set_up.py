"""For run.cmd: make `.venv` with pip, unless it is up to date. PyPI's Windows torch is small."""

import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON, READY = ENVIRONMENT / "Scripts" / "python.exe", ENVIRONMENT / ".course-ready"


def say(text):
    print(f"townlab: {text}", file=sys.stderr, flush=True)


def succeeds(*arguments):
    return subprocess.call([PYTHON, "-m", *arguments], cwd=ROOT, stdout=sys.stderr) == 0


def main():
    # An editable install points at its checkout, so a moved checkout is out of date too.
    files = [(ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")]
    wanted = hashlib.sha256(b"".join([bytes(ROOT), *files])).hexdigest()
    if READY.exists() and READY.read_text() == wanted:
        return
    say(f"setting up with pip in {ENVIRONMENT} (several minutes)")
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    if not succeeds("pip", "install", "-c", "constraints.txt", "-e", ".[course,osm]"):
        say(r"pip failed. If it names a long path, move this folder to one such as C:\townlab")
        sys.exit(1)
    if not succeeds("townlab", "offline"):
        say("going on without that; the apps will use the network")
    READY.write_text(wanted)


if __name__ == "__main__":
    main()
