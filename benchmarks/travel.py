"""Routing and access against their targets and peers: python benchmarks/travel.py [CASE ...]"""

import os
import resource
import subprocess
import sys
import tempfile
from itertools import pairwise
from math import dist
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import shapely
from common import field_data, main, peak_gb, show, timed
from scipy.sparse.csgraph import dijkstra

import townlab as tl
from townlab.spatial import Travel
from townlab.spatial.residents import spread_over_zones

ORIGINS, DESTINATIONS = 500, 10_000
PEER_ORIGINS = int(os.environ.get("PEER_ORIGINS", 50))  # the peers' times are scaled up from these


def graph_of_lines(roads):
    """An edge for each straight segment. It uses nothing of townlab's routing."""
    segments = (pair for line in roads.geometry for pair in pairwise(line.coords))
    return nx.Graph((one, other, {"weight": dist(one, other)}) for one, other in segments)


def matrix():
    """From reading [roads] into a network to the finished matrix. The kernels are loaded before."""
    small = tl.generate_city(area_km2=1, land=False, log=False)
    Travel.of(small, "walk").metres(small.stores, small.stores)
    city = tl.load_city(field_data() / "singapore")
    graph = graph_of_lines(city.roads)
    vertices, rng = list(graph), np.random.default_rng(0)
    origins, ends = (rng.choice(len(vertices), n, False) for n in (ORIGINS, DESTINATIONS))
    xy = np.array(vertices)

    travel, network_s = timed(lambda: Travel.of(city, "walk"))
    ours, first_s = timed(lambda: travel.metres(xy[origins], xy[ends]))
    again_s = timed(lambda: travel.metres(xy[origins], xy[ends]))[1]

    def by_networkx():
        some = (vertices[row] for row in origins[:PEER_ORIGINS])
        found = (nx.single_source_dijkstra_path_length(graph, start) for start in some)
        return np.array([[lengths[vertices[row]] for row in ends] for lengths in found])

    edges = nx.to_scipy_sparse_array(graph)
    edges.indices, edges.indptr = edges.indices.astype(np.int32), edges.indptr.astype(np.int32)
    peers = {
        "SciPy, untuned": timed(lambda: dijkstra(edges, indices=origins[:PEER_ORIGINS])[:, ends]),
        "networkx": timed(by_networkx),
    }
    rows = [
        {"method": "townlab, with building its network", "seconds": network_s + first_s},
        {"method": "townlab, a further matrix", "seconds": again_s},
    ]
    for name, (theirs, seconds) in peers.items():
        apart_m = np.abs(theirs - ours[:PEER_ORIGINS]).max()
        scaled = seconds * ORIGINS / PEER_ORIGINS
        rows.append({"method": name, "seconds": scaled, "largest difference, m": apart_m})
    title = f"{ORIGINS} × {DESTINATIONS:,} distances on Singapore's {len(vertices):,} vertices"
    show(f"{title} (target: 3 s). Peak memory {peak_gb():.2f} GB", rows)


def faulty_files():
    """Coquimbo's streets with the faults of real files, against the same streets without them."""
    city, rng = tl.load_city("coquimbo"), np.random.default_rng(0)
    roads, homes = city.roads, spread_over_zones(city.population, 3000)
    stores = tl.city.draw_customers(city, 80, rng)  # as many for each resident as Montreal has
    one_layer = shapely.line_merge(shapely.multilinestrings(roads.geometry.to_numpy()))
    versions = {
        "every vertex moved by about 5 cm": roads.set_geometry(
            shapely.transform(
                roads.geometry.to_numpy(), lambda xy: xy + rng.normal(0, 0.04, xy.shape)
            ),
            crs=city.crs,
        ),
        "every line twice": pd.concat([roads, roads]),
        "one multi-line, with no class": roads[:1]
        .filter(["geometry"])
        .set_geometry([one_layer], crs=city.crs),
        "main roads only": roads[
            roads["class"].isin(["trunk", "primary", "secondary", "tertiary"])
        ],
    }

    def nearest_m(streets):
        # With no population, sparse roads are not refused, and their error can be seen.
        travel = Travel.of(city.replace(roads=streets, population=None), "walk")
        return travel.nearest(homes.xy, stores)[0]

    true_m, rows = nearest_m(roads), []
    found = {"as it is": true_m} | {name: nearest_m(streets) for name, streets in versions.items()}
    found["straight lines"] = Travel().nearest(homes.xy, stores)[0]
    for name, metres in found.items():
        error = np.quantile(np.abs(metres / true_m - 1), [0.5, 0.9])
        rows.append(
            {
                "file": name,
                "median error": error[0],
                "90th percentile": error[1],
                "within 800 m": np.average(metres <= 800, weights=homes.people),
            }
        )
    show("The walk to the nearest store", rows)


def command(line):
    """The seconds and peak memory of one command on Singapore, from files to report."""
    with tempfile.TemporaryDirectory() as folder:
        name, *options = line.split()
        words = [name, field_data() / "singapore", *options, "--out", Path(folder) / "out"]
        run = [sys.executable, "-m", "townlab", *words]
        seconds = timed(lambda: subprocess.run(run, check=True, capture_output=True))[1]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit / 1e9
    show("Singapore", [{"command": line, "seconds": seconds, "GB": peak}])


def sales():
    """The target is 30 s and 2 GB."""
    command("site --objective sales --stores 10 --travel drive")


def coverage():
    command("site --stores 10 --travel walk --minutes 15")


def access():
    command("access --travel drive --minutes 10")


if __name__ == "__main__":
    main(matrix, faulty_files, sales, coverage, access)
