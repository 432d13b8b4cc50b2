"""Reading and checking: a real city, a long log, and how time and memory grow."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import field_data, main, peak_gb, show, timed

import townlab as tl


def apart(function, *arguments):
    """Call in a new process, so that imports and peak memory are that call's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write(folder, customers, weeks):
    """A city whose log is a shuffled CSV, the slowest form to read."""
    city = tl.generate_city(customers=customers, weeks=weeks, land=False)
    toml = tl.city.write_city(city.replace(transactions=city.transactions.head(1)), folder)
    log = pa.Table.from_pandas(city.transactions, preserve_index=False)
    log = log.take(np.random.default_rng(0).permutation(len(log)))
    log = log.set_column(2, "time", log["time"].cast(pa.timestamp("s")))
    pyarrow.csv.write_csv(log, folder / "log.csv", pyarrow.csv.WriteOptions(quoting_style="none"))
    toml.write_text(toml.read_text().replace("transactions.parquet", "log.csv"))
    return len(log)


def read_and_cluster(folder):
    load, prepare, settings = tl.load_city, tl.shopping.prepare, tl.shopping.ShoppingSettings()
    imports_gb = peak_gb()
    city, read_s = timed(lambda: load(folder))
    _, cluster_s = timed(lambda: prepare(city, settings))
    return {
        "read_s": read_s,
        "cluster_s": cluster_s,
        "imports_gb": imports_gb,
        "peak_gb": peak_gb(),
    }


def logs():
    rows = []
    for customers, weeks in [(3000, 26), (30_000, 26), (300_000, 43)]:
        with tempfile.TemporaryDirectory() as folder:
            count = apart(write, Path(folder), customers, weeks)
            rows.append({"customers": customers, "rows": count, **apart(read_and_cluster, folder)})
    show("A CSV log, read, checked and clustered (target: 20 million rows, 60 s, 4 GB)", rows)


def montreal():
    folder = field_data() / "montreal"
    rows = [
        {"load": name, "seconds": timed(lambda: tl.load_city(folder))[1]}
        for name in ("first, with imports", "again")
    ]
    show("Real Montreal (target: 3 s)", rows)


if __name__ == "__main__":
    main(montreal, logs)
