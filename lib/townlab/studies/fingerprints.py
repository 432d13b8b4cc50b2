"""Digests of everything that a run depends on, so that a stale result is never reused."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

import townlab

LIBRARIES = ("numpy", "scipy", "pandas", "numba", "torch", "scikit-learn", "highspy", "pymoo")


def fingerprint(value: Any) -> str:
    """A digest of a city, or of any nest of arrays, tables and plain values."""
    digest = hashlib.sha256()
    for part in _parts(value):
        digest.update(b"%d:" % len(part) + part)
    return digest.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
    if isinstance(value, Mapping | pd.DataFrame):
        for key, part in value.items():
            yield from _parts(key)
            yield from _parts(part)
    elif isinstance(value, pd.Series):
        plain = pd.Series(value.to_wkb()) if value.dtype == "geometry" else value
        yield pd.util.hash_pandas_object(plain, index=False).to_numpy().tobytes()
    elif isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        yield b"[%d]" % len(value)
        for part in value:
            yield from _parts(part)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, shapely.Geometry):
        yield value.wkb
    else:
        yield (value.to_wkt() if isinstance(value, CRS) else repr(value)).encode()


@cache
def source_version() -> str:
    """A digest of townlab's own code and shipped policies. A version number would miss edits."""
    package = Path(townlab.__file__).parent
    files = [*package.rglob("*.py"), *package.rglob("*.safetensors")]
    contents = {file.relative_to(package).as_posix(): file.read_bytes() for file in files}
    bundled = ("data_samples/", "notebooks/")  # in a wheel only
    return fingerprint(
        [
            (name, hashlib.sha256(contents[name].replace(b"\r\n", b"\n")).hexdigest())
            for name in sorted(contents)
            if not name.startswith(bundled)
        ]
    )


@cache
def code_version() -> str:
    """townlab's code, and the versions of the libraries that compute for it."""
    import xgboost  # its distribution's name differs by platform

    versions = [version(name).split("+")[0] for name in LIBRARIES]
    return fingerprint([source_version(), versions, xgboost.__version__])
