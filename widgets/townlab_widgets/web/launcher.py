"""A button for the apps in JupyterLab's launcher, wherever jupyter-server-proxy is installed."""

import os
import sys
from importlib.resources import files
from typing import Any


def server_process() -> dict[str, Any]:
    """Jupyter starts this at the first visit, and lets only its own user through to it."""
    city = os.environ.get("TOWNLAB_APP_CITY", "montreal")
    options = ["--socket={unix_socket}", "--base-url={base_url}townlab/"]
    return {
        "command": [sys.executable, "-m", "townlab", "app", city, *options],
        "unix_socket": True,  # every user of a shared computer can reach a port on loopback
        "absolute_url": True,
        "timeout": 120,
        "launcher_entry": {
            "title": "townlab apps",
            "icon_path": str(files("townlab_widgets") / "assets" / "favicon.svg"),
        },
    }
