"""What a saved notebook shows in a widget's place, until its cell is run again."""

import base64
import secrets

from IPython.display import display

PROMPT = "Run this cell again to use the live view."
# JupyterLab would put "model not found" below the picture.
HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(.tl-still) + .jp-OutputArea-child:not(:has(.jupyter-widgets *))"
    " { display: none; }"
)


def show_still(png: bytes) -> str:
    """Display a picture and a prompt. Returns the CSS with which the live widget hides them.

    They need an output of their own: JupyterLab shows nothing else of a widget's output.
    """
    name, encoded = f"tl-still-{secrets.token_hex(6)}", base64.b64encode(png).decode()
    image = f'<img alt="A still picture" src="data:image/png;base64,{encoded}">'
    parts = f"<style>{HIDE_DEAD_WIDGET}</style>{image}<p><b>{PROMPT}</b></p>"
    html = f'<div class="tl-still {name}">{parts}</div>'
    still = {"text/html": html, "image/png": encoded}
    display(still, raw=True, metadata={"townlab": "still"})  # type: ignore[no-untyped-call]
    return f".{name} {{ display: none; }}"
