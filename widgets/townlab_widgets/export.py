"""A run as files: its data, a GIF, the Python that repeats it, and a recipe to replay.

Each is made in memory and saved by the browser, so the server's disk is never written to.
"""

import io
import zipfile

import numpy as np
from PIL import Image

from townlab import figures
from townlab.results.tables import as_csv
from townlab_widgets import still
from townlab_widgets.run import Run

GIF_FRAMES, GIF_FRAME_MS, GIF_LAST_MS = 32, 200, 2000


def data(run: Run, source: str | None) -> bytes:
    """A zip of the run's tables as CSV, with its recipe and its script."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, table in run.scene.tables().items():
            archive.writestr(f"{name}.csv", as_csv(table))
        archive.writestr("run.json", recipe(run, source))
        archive.writestr("run.py", script(run, source))
        if generated := run.picture().generated:
            archive.writestr("GENERATED.txt", f"Generated data: {', '.join(generated)}\n")
    return file.getvalue()


def recipe(run: Run, source: str | None) -> bytes:
    return run.scene.recipe.model_dump_json(indent=2).encode()


def script(run: Run, source: str | None) -> bytes:
    return run.scene.script(source).encode()


def gif(run: Run, source: str | None) -> bytes:
    """The run so far, in the present view."""
    steps = run.timeline.steps
    frames = []
    for place in np.unique(np.linspace(0, len(steps) - 1, GIF_FRAMES).round()).astype(int):
        drawn = figures.png(still.figure(run.picture(steps[place]), run.scene.city), dpi=80)
        frames.append(Image.open(io.BytesIO(drawn)).convert("RGB"))
    file = io.BytesIO()
    durations = [GIF_FRAME_MS] * (len(frames) - 1) + [GIF_LAST_MS]
    frames[0].save(file, "gif", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


FILES = {"data": ("run.zip", data), "gif": ("run.gif", gif)}
FILES |= {"script": ("run.py", script), "recipe": ("run.json", recipe)}
