"""Store siting against its targets and its peers: python benchmarks/siting.py [CASE ...]

Shares are of coverage, with existing stores ignored. Cases on the paper's grid use its coverage,
since only there is the optimum proved in seconds. The generated cities are seeds 0 to 9;
settings were chosen on seeds from 100, and the pretrained policy saw neither.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
import shapely
from common import field_data, main, peak_gb, show, timed
from scipy.spatial.distance import cdist

import townlab as tl
from townlab.siting import SitingEnv, make_problem, score, solve
from townlab.siting.running import load_method
from townlab.siting.solvers.greedy import greedy, randomised_greedy
from townlab.siting.solvers.timer import Timer

SEEDS = range(int(os.environ.get("SEEDS", 5)))
PEER_SECONDS = float(os.environ.get("PEER_SECONDS", 160))
PAPER_GRID = {"cell_m": 1000, "cell_centres": True}


def generated(seed):
    return tl.generate_city(seed=seed, land=False, log=False)


def montreal():
    return tl.load_city(field_data() / "montreal")


def test_cities():
    return [montreal(), *map(generated, range(10))]


def paper_sized():
    """Each test city, 20 stores at 2 km on the paper's grid, and the proved optimum's coverage."""
    for city in test_cities():
        problem = make_problem(city, greenfield=True, **PAPER_GRID)
        best = solve(problem.replace(time_limit_s=120))
        assert best.optimal
        yield city, problem, best.score.grid_coverage


def learners_default():
    """The same on the learners' default sites, by true coverage, beside auto's plan among them."""
    for city in test_cities():
        problem = make_problem(city, greenfield=True).coarse()
        yield city, problem, solve(problem).score.coverage


def covered(problem, sites):
    found = score(problem, sites)
    return found.coverage if found.grid_coverage is None else found.grid_coverage


def by_shapely(city, xy, radius_m):
    """The share of people in the circles, by cutting the zones and with no help from townlab."""
    zones, people = city.population.geometry.to_numpy(), city.population["count"].to_numpy()
    circles = shapely.union_all(shapely.buffer(shapely.points(xy), radius_m, quad_segs=64))
    inside = shapely.area(shapely.intersection(zones, circles)) / shapely.area(zones)
    return inside @ people / people.sum()


def default_questions():
    for name in ("montreal", field_data() / "montreal"):
        for radius_m, greenfield in itertools.product((500, 1000, 2000, 5000), (False, True)):
            row = {"city": "sample" if name == "montreal" else "real", "radius_m": radius_m}
            yield name, {**row, "greenfield": greenfield}


def accuracy():
    """The default plan by exact geometry, beside a far longer search on a grid of radius / 8."""
    rows = []
    for name, row in default_questions():
        city, radius_m = tl.load_city(name), row["radius_m"]
        asked = {"radius_m": radius_m, "greenfield": row["greenfield"]}
        plan = solve(problem := make_problem(city, **asked))
        fine = solve(
            make_problem(city, cell_m=radius_m / 8, swaps=20_000_000, prove=False, **asked)
        )
        before, ours, theirs = (
            by_shapely(city, np.vstack([problem.own.xy, xy]), radius_m)
            for xy in (np.empty((0, 2)), plan.score.stores.xy, fine.score.stores.xy)
        )
        row |= {"coverage": plan.score.coverage, "error_points": 100 * (plan.score.coverage - ours)}
        added = (ours - before) / (theirs - before) if theirs - before > 1e-4 else np.nan
        rows.append({**row, "share": ours / theirs, "share_of_added": added, "gap": plan.gap})
    show("The default (targets: error under 0.5 points, share above 0.98)", rows)


def command():
    """The whole of `townlab site`, from starting Python to the last file."""
    rows = []
    for name, row in default_questions():
        with tempfile.TemporaryDirectory() as out:
            words = [sys.executable, "-m", "townlab", "site", name, "--out", out]
            words += [f"--radius-m={row['radius_m']}", *["--greenfield"] * row["greenfield"]]
            run = partial(subprocess.run, words, check=True, capture_output=True)
            rows.append({**row, "seconds": timed(run)[1]})
    show("The default command (target: 6 s)", rows)


def exact():
    """How long a proof for true coverage takes, and what it adds to auto on the same sites."""
    rows = []
    for city, stores in itertools.product((tl.load_city("montreal"), montreal()), (5, 20)):
        problem = make_problem(city, greenfield=True, stores=stores, method="exact")
        plan, quick = solve(problem), solve(problem, "auto")
        row = {"stores": stores, "coverage": plan.score.coverage, "auto": quick.score.coverage}
        rows.append({**row, "proved": plan.optimal, "seconds": plan.seconds})
    show("exact on the sample, and then on real Montreal", rows)


def with_mean(rows):
    return [*rows, {"city": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}]


def learner_rows(method, problems):
    rows = []
    for city, problem, best in problems:
        runs = []
        for seed in SEEDS:
            plan = solve(problem, method, seed=seed)
            rng, samples = np.random.default_rng(seed), problem.settings.samples
            plans = {
                "plan": plan.sites,
                "likeliest": plan.likeliest,
                "untrained": untrained(method, problem, seed).best,
                "randomised_greedy": randomised_greedy(problem, samples, rng),
                "greedy": greedy(problem),
            }
            shares = {name: covered(problem, sites) / best for name, sites in plans.items()}
            runs.append({**shares, "seconds": plan.seconds})
        runs = pd.DataFrame(runs)
        rows.append({"city": city.name, **runs.mean(), "worst_seed": runs["plan"].min()})
    return with_mean(rows)


def untrained(method, problem, seed):
    if method == "geoppo":
        return tl.siting.GeoPPO(problem, seed).plan()
    return tl.siting.TransferPolicy(seed).plan(problem, seed)


def geoppo():
    target = "(target: 0.99 in 20 s, above greedy)"
    show(f"GeoPPO, share of auto's plan {target}", learner_rows("geoppo", learners_default()))
    show("On the paper's grid, share of the optimum", learner_rows("geoppo", paper_sized()))


def geoppo_small():
    """Small and irregular problems. The learner's settings were chosen with the first two."""
    francisco, coquimbo = tl.load_city("san_francisco"), tl.load_city("coquimbo")
    small = [tl.generate_city(seed=seed, area_km2=30, land=False, log=False) for seed in (0, 1)]
    problems = [
        (francisco, make_problem(francisco, stores=4, curriculum=True)),
        *(
            (city, make_problem(city, stores=8, radius_m=radius_m, greenfield=True).coarse())
            for city, radius_m in ((coquimbo, 2000), (small[0], 1000), (small[1], 700))
        ),
    ]
    cases = ((city, problem, solve(problem).score.coverage) for city, problem in problems)
    show("GeoPPO, share of auto's plan (target: 0.99)", learner_rows("geoppo", cases))


def pretrained():
    rows = learner_rows("pretrained", learners_default())
    show("Pretrained, share of auto's plan (target: 0.985 in 0.5 s, above greedy)", rows)
    show("On the paper's grid, share of the optimum", learner_rows("pretrained", paper_sized()))


def transfer():
    """The pretrained policy on sizes, radii and store counts other than the paper's."""
    city, rows = montreal(), []
    problems = []
    for cell_m, radius_m, stores in (
        (2000, 4000, 6),
        (1000, 4000, 5),
        (500, 1500, 30),
        (500, 3000, 10),
    ):
        settings = {"cell_m": cell_m, "radius_m": radius_m, "stores": stores, "greenfield": True}
        problems.append((f"Montreal, {cell_m} m cells", make_problem(city, **settings)))
    problems.append(("Montreal, own stores", make_problem(city, radius_m=1000, stores=60).coarse()))
    blocks = tl.load_city(field_data() / "manhattan")
    problems.append(
        ("Manhattan, points", make_problem(blocks, points=True, radius_m=400, stores=50))
    )
    for name, problem in problems:
        best = solve(problem.replace(prove=False)).score.added_coverage
        row = {
            "city": name,
            "radius_m": problem.settings.radius_m,
            "stores": problem.settings.stores,
        }
        for method in ("greedy", "pretrained"):
            plan = solve(problem, method)
            row[method] = plan.score.added_coverage / best
        rows.append({**row, "seconds": plan.seconds})
    show("Pretrained elsewhere, share of auto's added coverage", rows)


def maskable_ppo():
    """sb3-contrib's default MLP for 160 s, and when GeoPPO's own picks first do as well."""
    from sb3_contrib import MaskablePPO
    from stable_baselines3.common.callbacks import BaseCallback

    class UntilTime(BaseCallback):
        def _on_step(self):
            return time.perf_counter() < deadline

    def episode(deterministic):
        seen, over = env.reset()[0], False
        while not over:
            action, _ = peer.predict(
                seen, action_masks=env.action_masks(), deterministic=deterministic
            )
            seen, _, over, _, info = env.step(action)
        return info["coverage"]

    problem = make_problem(montreal(), greenfield=True).coarse()
    best, env = solve(problem).score.coverage, SitingEnv(problem)
    peer = MaskablePPO("MlpPolicy", env, seed=0)
    deadline = time.perf_counter() + PEER_SECONDS
    peer.learn(10**9, callback=UntilTime())
    # Read exactly as ours is: the best of the likeliest picks and the same number of samples.
    theirs = max(episode(n == 0) for n in range(problem.settings.samples + 1))
    rows = [{"method": "MaskablePPO", "share": theirs / best, "seconds": PEER_SECONDS}]

    load_method("geoppo")
    started, trainer = time.perf_counter(), tl.siting.GeoPPO(problem)
    while (ours := score(problem, trainer.plan().best).coverage) < theirs and trainer.running:
        trainer.step()
    name = f"GeoPPO after {trainer.update} updates"
    rows.append({"method": name, "share": ours / best, "seconds": time.perf_counter() - started})
    plan = solve(problem, "geoppo")
    rows.append(
        {
            "method": "GeoPPO, whole run",
            "share": plan.score.coverage / best,
            "seconds": plan.seconds,
        }
    )
    show("Against MaskablePPO on Montreal (target: its result in a tenth of its time)", rows)


def auto():
    rows = []
    for city, _, best in paper_sized():
        result = tl.siting.run(city, greenfield=True, time_limit_s=1, **PAPER_GRID)
        row = {"share": result.summary["grid_coverage"] / best, "proved": result.summary["optimal"]}
        times = {name: result.summary[name] for name in ("search_seconds", "seconds")}
        rows.append({"city": city.name, **row, **times})
    show("auto on the paper's grid (target: 0.999 in 1 s)", with_mean(rows))


def published_cases():
    for name in ("manhattan", "bronx"):
        city = tl.load_city(field_data() / name)
        for case in pd.read_csv(field_data() / name / "best_known.csv").itertuples():
            settings = {"stores": case.stores, "radius_m": case.radius_m}
            yield name, make_problem(city, points=True, **settings), case.covered_people


def published():
    rows = []
    for name, problem, best in published_cases():
        plan = solve(problem.replace(time_limit_s=10))
        shares = {"greedy": solve(problem, "greedy"), "auto": plan}
        shares = {method: found.score.covered_people / best for method, found in shares.items()}
        row = {"city": name, "stores": problem.settings.stores, **shares}
        rows.append({**row, "gap": plan.gap, "seconds": plan.seconds})
    show("auto, share of the best known (target: mean 0.9995, least 0.998, 10 s)", with_mean(rows))


def spopt():
    """Manhattan with 50 stores. spopt's time includes building its model, as ours does."""
    import pulp
    from spopt.locate import MCLP

    _, problem, best = next(published_cases())
    s = problem.settings

    def theirs():
        metres = cdist(problem.demand_xy, problem.candidates.xy)
        model = MCLP.from_cost_matrix(metres, problem.demand, s.radius_m, s.stores)
        return model.solve(pulp.HiGHS(msg=False), results=False).problem.objective.value()

    load_method("auto")
    covered, seconds = timed(theirs)
    plan, ours = timed(lambda: solve(problem.replace(time_limit_s=seconds / 22, prove=False)))
    rows = [
        {"method": "spopt with HiGHS", "share": covered / best, "seconds": seconds},
        {"method": "auto", "share": plan.score.covered_people / best, "seconds": ours},
    ]
    show("Against spopt (target: 0.999 in a twentieth of its time)", rows)


def large():
    """100,000 demand points, 10,000 candidates and 200 stores, drawn from a generated city."""
    city = tl.generate_city(area_km2=2000, block_m=100, land=False, log=False)
    people = city.population.sample(100_000, random_state=0).reset_index(drop=True)
    sites = people[["id", "geometry"]].head(10_000).assign(required=False)
    city = city.replace(population=people, candidates=sites)
    load_method("auto")
    settings = {"points": True, "greenfield": True, "stores": 200, "radius_m": 1500}
    result, seconds = timed(lambda: tl.siting.run(city, **settings))
    row = {name: result.summary[name] for name in ("coverage", "greedy_coverage", "bound")}
    row |= {"seconds": seconds, "peak_gb": peak_gb()}
    show("auto at scale (target: 30 s, 2 GB, above greedy)", [row])


def table_4():
    problem = make_problem(montreal(), preset="paper")
    show(
        "Table 4 on Montreal",
        tl.siting.compare_methods(problem, seeds=SEEDS).table.to_dict("records"),
    )


def ablation():
    problem = make_problem(montreal(), preset="paper")
    show("The ablation on Montreal", tl.siting.ablation(problem, SEEDS).table.to_dict("records"))


def tuning():
    """How ga's and pso's settings were chosen: mean objective on three generated cities."""
    from townlab.siting.solvers.evolution import genetic_algorithm, particle_swarm

    problems = [make_problem(generated(seed), preset="paper") for seed in (100, 101, 102)]
    grids = {
        genetic_algorithm: {"population": (20, 60), "moved": (0.7, 1.5), "jump_share": (0.3, 0.7)},
        particle_swarm: {"population": (20, 60), "inertia": (0.4, 0.7), "pull": (1.2, 1.8)},
    }
    for search, grid in grids.items():
        rows = []
        for values in itertools.product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            found = [
                score(p, search(p, np.random.default_rng(0), Timer(), **chosen)) for p in problems
            ]
            rows.append({**chosen, "objective": np.mean([plan.objective for plan in found])})
        show(search.__name__, rows)


if __name__ == "__main__":
    main(
        accuracy,
        command,
        exact,
        geoppo,
        geoppo_small,
        pretrained,
        transfer,
        maskable_ppo,
        auto,
        published,
        spopt,
        large,
        table_4,
        ablation,
        tuning,
    )
