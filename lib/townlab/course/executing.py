"""Run a chapter and store its figures and text, without timings, widget state or local paths."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from townlab.errors import InputError
from townlab.files import bundled, staged
from townlab.moving import digest

WIDGET = "application/vnd.jupyter.widget-view+json"
LIVE_NOTE = "*A live widget belongs here. Run this cell in JupyterLab to use its controls.*"
CELL_LIMIT_S = 600
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def execute(path: str | Path) -> Path:
    """Run a notebook from a fresh kernel, and save it in place. If it fails, it stays as it was."""
    import nbclient
    import nbformat
    from nbclient.exceptions import CellControlSignal, DeadKernelError

    path = Path(path)
    as_read = digest(path)
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a Jupyter notebook. Name an .ipynb file.") from error
    client = nbclient.NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=CELL_LIMIT_S,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(path.parent)}},
    )
    client.widget_registry = {}  # its replacement for an Output widget needs the stored state
    try:
        client.execute()
    except AssertionError:  # on Ctrl-C, nbclient shuts its kernel down twice, which fails
        raise KeyboardInterrupt from None
    except (CellControlSignal, DeadKernelError) as error:
        raise InputError(f"{path} failed, and is unchanged. Mend this cell.\n{error}") from error
    notebook.metadata = METADATA
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type == "code":
            cell.metadata.pop("execution", None)  # timings that an editor saved
            cell.outputs = [still for output in cell.outputs for still in _stills(output)]
            _refuse_machine_paths(cell.outputs, f"{path}, cell {number},")
    if digest(path) != as_read:
        raise InputError(f"{path} was saved while it ran, and is kept as saved. Run it again.")
    with staged(path.parent, overwrite=True, earlier=lambda folder: [path.name]) as scratch:
        nbformat.write(nbformat.from_dict(notebook), scratch / path.name)
    return path


def _stills(output: dict[str, Any]) -> list[dict[str, Any]]:
    """A widget does not work without its kernel, so keep its picture, if it has one, and a note."""
    data = output.get("data", {})
    if output.get("metadata", {}).get("townlab") == "still":  # the picture of the next output
        picture = {"image/png": data["image/png"]}
        return [{"output_type": "display_data", "data": picture, "metadata": {}}]
    if WIDGET not in data:
        return [output]
    pictures = [{"image/png": data["image/png"]}] if "image/png" in data else []
    return [
        {"output_type": "display_data", "data": still, "metadata": {}}
        for still in (*pictures, {"text/markdown": LIVE_NOTE})
    ]


def _refuse_machine_paths(outputs: list[dict[str, Any]], place: str) -> None:
    folders = (bundled("notebooks").parent, sys.prefix, Path.home(), tempfile.gettempdir())
    for output in outputs:
        texts = [part for kind, part in output.get("data", {}).items() if kind.startswith("text/")]
        shown = "\n".join([output.get("text", ""), *texts])
        for line in shown.splitlines():
            if any(str(Path(folder, "_"))[:-1] in line for folder in folders if Path(folder).name):
                raise InputError(
                    f"{place} shows a path on this machine: {line.strip()[:200]}\n"
                    "Show the file's name alone, or mend the cause of the warning."
                )
