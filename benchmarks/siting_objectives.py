"""Sales, distance, worst and capacities: python benchmarks/siting_objectives.py [CASE ...]

Each published case is written as a city with a table of distances, and run with the default
settings. Each plan's value is worked out again from the published file, without townlab.
Seconds are the run's own, with its baselines and tables.
"""

import itertools
import subprocess
import sys
import tempfile
import time

import numpy as np
import pandas as pd
from common import field_data, main, peak_gb, show, timed
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.city.city import coordinates
from townlab.siting import make_problem, solve


def as_city(metres, counts, rivals=0, **site_columns):
    """`metres` is points × sites, and its first columns are the rivals. Positions are arbitrary."""
    rng, (points, sites) = np.random.default_rng(0), metres.shape

    def table(prefix, size, **columns):
        x, y = rng.uniform(0, 10_000, (2, size)) + np.array([[500_000], [5_000_000]])
        data = pd.DataFrame(
            {"id": [f"{prefix}{k}" for k in range(size)], "x": x, "y": y, **columns}
        )
        return {"data": data, "x": "x", "y": "y", "crs": "EPSG:32618"}

    tables = {
        "population": table("p", points, count=counts),
        "candidates": table("c", sites - rivals, **site_columns),
        **({"stores": table("r", rivals, own=False)} if rivals else {}),
    }
    ends = [*(f"r{k}" for k in range(rivals)), *tables["candidates"]["data"]["id"]]
    pairs = pd.MultiIndex.from_product([tables["population"]["data"]["id"], ends])
    distances = pairs.to_frame(index=False, name=["origin", "destination"])
    return tl.make_city("Case", distances=distances.assign(metres=metres.ravel()), **tables)


def run(city, **settings):
    """The result, the numbers of its sites, and what to show of it."""
    began = time.process_time()
    result = tl.siting.run(city, points=True, **settings)
    shown = {name: result.summary[name] for name in ("gap", "optimal", "seconds")}
    sites = result.sites["id"].str[1:].astype(int).to_numpy()
    return result, sites, {**shown, "cpu_s": time.process_time() - began}


def warm(**settings):
    """Compile the kernels, so that no case is charged for that."""
    capacity = {"capacity": 9} if settings.pop("capacities", False) else {}
    metres = np.random.default_rng(0).uniform(0, 9000, (20, 12))
    run(as_city(metres, 1, rivals=1, **capacity), stores=3, **settings)


def capture():
    """A rival's other scale α is written into its distances."""
    warm(objective="sales")
    rows = []
    for (file, alpha), cases in pd.read_csv(field_data() / "capture/best_known.csv").groupby(
        ["file", "alpha"]
    ):
        data = np.loadtxt(field_data() / "capture" / file, skiprows=1)
        weight, km = data[0], -np.vstack([alpha * data[1], data[2:]]).T
        city = as_city(1000 * km, weight, rivals=1)
        for case in cases.itertuples():
            pull = {"decay": "exponential", "distance_decay": case.beta}
            result, sites, shown = run(city, objective="sales", stores=case.r, **pull)
            ours, rival = (
                np.exp(-case.beta * km[:, 1 + sites]).sum(axis=1),
                np.exp(-case.beta * km[:, 0]),
            )
            value = weight @ (ours / (ours + rival))
            assert np.isclose(value, result.summary["added_sales"], rtol=1e-7)
            rows.append({"file": file, "best_known": value > case.best_value - 1e-6, **shown})
    columns = {
        "cases": ("gap", "size"),
        "best_known": ("best_known", "sum"),
        "proved": ("optimal", "sum"),
    }
    columns |= {
        f"{how}_{name}": (name, how)
        for name in ("gap", "seconds", "cpu_s")
        for how in ("mean", "max")
    }
    table = pd.DataFrame(rows).groupby("file", as_index=False).agg(**columns)
    show("Maximum capture (target: every best known value, 1 s each)", table.to_dict("records"))


def network(file):
    """An OR-Library network's shortest paths, and its number of stores."""
    numbers = np.array((field_data() / "pmedian" / file).read_text().split(), dtype=int)
    lengths = np.zeros((numbers[0], numbers[0]))
    for one, other, length in numbers[3:].reshape(-1, 3):
        lengths[one - 1, other - 1] = lengths[other - 1, one - 1] = length
    return shortest_path(sparse.csr_array(lengths)), int(numbers[2])


def pmedian():
    warm(objective="distance")
    rows = []
    for file, optimum in pd.read_csv(field_data() / "pmedian/optima.csv").to_numpy():
        metres, stores = network(file)
        _, sites, shown = run(as_city(metres, 1), objective="distance", stores=stores)
        total = metres[:, sites].min(axis=1).sum()
        rows.append(
            {
                "file": file,
                "points": len(metres),
                "stores": stores,
                "over": total - optimum,
                **shown,
            }
        )
    show("p-median (target: 0 over the optimum, 2 s each)", rows)


def pcentre():
    """The same networks. No optimum is given with them, so the proof is the only check."""
    warm(objective="worst")
    rows = []
    for file in pd.read_csv(field_data() / "pmedian/optima.csv")["file"]:
        metres, stores = network(file)
        _, sites, shown = run(as_city(metres, 1), objective="worst", stores=stores)
        rows.append(
            {"file": file, "stores": stores, "worst": metres[:, sites].min(axis=1).max(), **shown}
        )
    show("p-centre", rows)


def capacitated_rows(numbers):
    warm(objective="distance", capacities=True)
    rows = []
    for file, best in pd.read_csv(field_data() / "capacitated/best_known.csv").to_numpy()[numbers]:
        path = field_data() / "capacitated" / file
        stores, data = int(path.read_text().split()[1]), np.loadtxt(path, skiprows=1)
        metres = np.floor(cdist(data[:, :2], data[:, :2]))
        # Rows of under five people would be taken for homes, whose assignment is not shown.
        city = as_city(metres, 5 * data[:, 3], capacity=5 * data[:, 2])
        result, _, shown = run(city, objective="distance", stores=stores, demand="rows")
        sent = result.tables["assignment"]
        home, site = (sent[name].str[1:].astype(int).to_numpy() for name in ("id", "store"))
        assert sorted(home) == list(range(len(data))) and len(set(site)) <= stores
        assert (np.bincount(site, data[home, 3], len(data)) <= data[:, 2]).all()
        rows.append({"file": file, "over": metres[home, site].sum() / best - 1, **shown})
    return rows


def capacitated():
    show("Capacitated p-median (target: 0.001 over, 10 s each)", capacitated_rows(slice(None)))


def beside_spopt(file, objective):
    """Both are timed from their own input, a matrix or a city, to a plan and its proof."""
    import pulp
    from spopt.locate import PCenter, PMedian

    (metres, stores), solver = network(file), pulp.HiGHS(msg=False)
    weights = (np.ones(len(metres)),) * (objective == "distance")

    def theirs():
        model = (PMedian if weights else PCenter).from_cost_matrix(metres, *weights, stores)
        return model.solve(solver, results=False).problem.objective.value()

    warm(objective=objective)
    city, key = as_city(metres, 1), "total_m" if weights else "worst_m"
    value, seconds = timed(theirs)
    plan, ours = timed(lambda: solve(make_problem(city, objective=objective, stores=stores)))
    row = {
        "file": file,
        "objective": objective,
        "spopt": value,
        "townlab": plan.score.own_objective[key],
    }
    return row | {
        "proved": plan.optimal,
        "spopt_s": seconds,
        "townlab_s": ours,
        "times": seconds / ours,
    }


def spopt_median():
    rows = [beside_spopt(file, "distance") for file in ("pmed6.txt", "pmed15.txt")]
    show("Beside spopt with HiGHS (target: 20 times as fast)", rows)


def spopt_centre():
    show("Beside spopt with HiGHS", [beside_spopt("pmed5.txt", "worst")])


def singapore():
    """The whole command, from files to report. The first run compiles the kernels."""
    rows = []
    for travel in ("straight", "drive", "walk"):
        with tempfile.TemporaryDirectory() as out:
            words = [
                sys.executable,
                "-m",
                "townlab",
                "site",
                field_data() / "singapore",
                "--out",
                out,
            ]
            words += ["--objective=sales", "--stores=10", f"--travel={travel}"]
            seconds = timed(lambda: subprocess.run(words, check=True, capture_output=True))[1]  # noqa: B023
            summary = tl.siting.SitingResult.load(out).summary
        shown = {name: summary[name] for name in ("added_sales", "greedy_value", "gap")}
        rows.append(
            {"travel": travel, **shown, "seconds": seconds, "peak_gb": peak_gb(children=True)}
        )
    show("Singapore, 10 stores for sales (target: 30 s, 2 GB)", rows)


def on_a_fine_grid(city, plan, objective):
    """The plan's measure, with each zone's people on a 25 m grid and no help from townlab."""
    import geopandas as gpd

    west, south, east, north = city.population.total_bounds
    xy = np.stack(np.meshgrid(np.arange(west, east, 25), np.arange(south, north, 25)), -1).reshape(
        -1, 2
    )
    point, zone = city.population.sindex.query(gpd.points_from_xy(*xy.T), "intersects")
    people = city.population["count"].to_numpy()[zone] / np.bincount(zone)[zone]
    xy, people, stores = xy[point][people > 0], people[people > 0], city.open_stores
    own, area, new = (
        stores["own"].to_numpy(),
        stores["floor_area_m2"].to_numpy(),
        coordinates(plan.sites),
    )
    found = []
    for some in np.array_split(xy, 200):
        old_m, new_m = cdist(some, coordinates(stores)), cdist(some, new)
        if objective != "sales":
            found.append(np.minimum(old_m[:, own].min(axis=1), new_m.min(axis=1)))
            continue
        old, added = area / old_m.clip(250) ** 2, np.median(area[own]) / new_m.clip(250) ** 2
        rivals, total = old[:, ~own].sum(axis=1), old.sum(axis=1)
        found.append(rivals / total - rivals / (total + added.sum(axis=1)))
    found = np.concatenate(found)
    return {
        "sales": people @ found,
        "distance": people @ found / people.sum(),
        "worst": found.max(),
    }[objective]


def montreal():
    """Real zones and stores: the reported value beside an independent one, and the baselines."""
    city, rows = tl.load_city(field_data() / "montreal"), []
    for objective, stores in itertools.product(("sales", "distance", "worst"), (3, 20)):
        warm(objective=objective)
        result = tl.siting.run(city, objective=objective, stores=stores)
        summary, true = result.summary, on_a_fine_grid(city, result, objective)
        row = {
            "objective": objective,
            "stores": stores,
            "error": summary["objective_value"] / true - 1,
        }
        rows.append(
            row
            | {
                name: summary[name]
                for name in ("objective_value", "greedy_value", "gap", "seconds")
            }
        )
    show("Real Montreal", rows)


if __name__ == "__main__":
    main(capture, pmedian, pcentre, capacitated, spopt_median, spopt_centre, singapore, montreal)
