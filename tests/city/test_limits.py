"""Oversized input is refused before memory is spent on it, shown under caps on memory and time."""

import subprocess
import sys

import pytest

CAPPED = """
import resource
import numpy as np, pyarrow as pa, pyarrow.parquet as pq, rasterio
from affine import Affine
import townlab as tl

city = tl.load_city("montreal")
runs = tl.siting.run, tl.growth.run, tl.shopping.run
with rasterio.open(
    "huge.tif", "w", "GTiff", 100_000, 100_000, 1, "EPSG:32618", Affine(1, 0, 5e5, 0, -1, 5e6),
    "uint8", tiled=True, sparse_ok=True,
):
    pass
with open("huge.csv", "wb") as file:
    file.truncate(5_000_000_000)
block = pa.table({"x": pa.nulls(10_000_000)})
with pq.ParquetWriter("huge.parquet", block.schema) as file:
    for _ in range(11):
        file.write_table(block)

# From here on: one more GB, and 20 more seconds of processor time.
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 10**9,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(resource.getrusage(0)[:2])) + 20,) * 2)
for attempt in [
    lambda: tl.make_city(land={"maps": {2000: "huge.tif"}, "residential": 1, "convertible": 0}),
    lambda: tl.make_city(population="huge.tif"),
    lambda: tl.make_city(population="huge.csv"),
    lambda: tl.make_city(population="huge.parquet"),
    lambda: city.grid(0.3),
    lambda: tl.siting.run(city, cell_m=0.3),
    lambda: tl.siting.run(city, cell_m=20, radius_m=20_000),
    lambda: tl.growth.run(city, newcomers=10**11),
    lambda: tl.shopping.run(city, customers=10**10),
    lambda: tl.generate_city(customers=10**10),
]:
    try:
        attempt()
        print("accepted")
    except tl.InputError as error:
        print("refused:", " ".join(error.problems))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_oversized_input_is_refused_with_the_limit(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    answers = done.stdout.splitlines()
    assert len(answers) == 10
    assert all(answer.startswith("refused") for answer in answers), answers
    assert all("over the limit of" in answer for answer in answers[:5]), answers
