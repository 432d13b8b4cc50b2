"""Finished runs on disk, one small file each, so that a killed study resumes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Store:
    """With no folder, nothing is kept."""

    folder: Path | None

    def get(self, key: str) -> dict[str, Any] | None:
        """The run's summary, unless it is missing or damaged."""
        if self.folder is None:
            return None
        try:
            stored = json.loads((self.folder / f"{key}.json").read_bytes())
            return dict(stored["summary"]) if stored["format_version"] == FORMAT_VERSION else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def put(self, key: str, summary: dict[str, Any]) -> None:
        """A plain write will do: a run whose file is cut short is simply run again."""
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            stored = {"format_version": FORMAT_VERSION, "summary": summary}
            (self.folder / f"{key}.json").write_text(json.dumps(stored))
