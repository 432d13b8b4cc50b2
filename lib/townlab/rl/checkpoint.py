"""Checkpoints are tensors and JSON in one safetensors file, so loading one runs no code."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from townlab.errors import InputError
from townlab.files import check_format, staged

FORMAT_VERSION = 2


def save_checkpoint(
    path: str | Path,
    kind: str,
    tensors: Mapping[str, torch.Tensor],
    facts: Mapping[str, Any],
    *,
    overwrite: bool = False,
) -> None:
    """Store named tensors, and `facts` as JSON. `kind` says what they belong to.

    `overwrite` replaces a checkpoint of the same kind, and no other file.
    """
    path = Path(path)

    def same_kind(folder: Path) -> list[str]:
        with suppress(InputError):
            load_checkpoint(path, kind)
            return [path.name]
        return []

    header = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, "facts": facts})
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    with staged(path.parent, overwrite=overwrite, earlier=same_kind) as scratch:
        (scratch / path.name).write_bytes(save(copies, {"townlab": header}))


def load_checkpoint(path: str | Path, kind: str) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """The tensors and facts that `save_checkpoint` stored."""
    try:
        with safe_open(path, framework="pt") as file:
            header = json.loads((file.metadata() or {}).get("townlab", "{}"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, ValueError) as error:
        raise InputError(f"{path} is not a townlab checkpoint: {error}.") from None
    check_format(header.get("format_version"), FORMAT_VERSION, path)
    if header["kind"] != kind:
        raise InputError(f"{path} holds a {header['kind']}, and a {kind} is needed here.")
    return tensors, header["facts"]
