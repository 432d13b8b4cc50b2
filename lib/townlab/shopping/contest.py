"""The baselines, run on a simulation's customers and stores and judged by its scorer."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from townlab.progress import progress_bar
from townlab.shopping import baselines
from townlab.shopping.clock import FOUR_WEEKS, WEEK
from townlab.shopping.history import History
from townlab.shopping.huff import VARIABLES
from townlab.shopping.landscape import Landscape
from townlab.shopping.learning import Shoppers, epsilon
from townlab.shopping.market import STRATEGIES
from townlab.shopping.optimum import best_routines
from townlab.shopping.scoring import Scorer, shares_of_optimal
from townlab.shopping.simulation import Simulation
from townlab.shopping.views import view_of

# Enough to measure a rule that does not learn.
MOST_CUSTOMERS, CUSTOMER_WEEKS = 20_000, 80_000
SETTLING_STEPS = 8 * WEEK


@dataclass
class Contest:
    """What the baselines add to a result."""

    methods: list[dict[str, Any]] = field(default_factory=list)
    pricing: list[dict[str, Any]] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def pricing_row(name: str, landscape: Landscape, history: History, steps: int) -> dict[str, Any]:
    """The share of stores that show each promotion, and all their sales, over the last steps."""
    last = history.steps_table(landscape, len(history) - steps)
    shares = last[list(STRATEGIES)].mean()
    return {"pricing": name, **shares, "sales_per_week": last["sales"].mean() * WEEK}


def compared_steps(review_steps: int, customers: int) -> int:
    """The last steps over which the learner and every baseline are compared.

    They are the same for all, since a longer stretch has less noise and so looks more like the log.
    """
    return min(review_steps, max(CUSTOMER_WEEKS // customers * WEEK, FOUR_WEEKS))


def contest(run: Simulation, scorer: Scorer, measured: int, progress: bool) -> Contest:
    """Shopping rules run at normal prices. Pricing rules face the learned customers, frozen."""
    found, everyone, view = Contest(), run.landscape, run.shoppers.view
    landscape, evidence = everyone, run.setup.evidence
    if len(run.customers) > MOST_CUSTOMERS:
        rows = np.arange(MOST_CUSTOMERS) * len(run.customers) // MOST_CUSTOMERS
        landscape = replace(everyone, customers=run.customers.take(rows))
        scorer, view = (
            Scorer(landscape, best_routines(landscape), scorer.yardstick),
            view_of(landscape),
        )
        found.notes.append(f"The baselines ran on {MOST_CUSTOMERS:,} of the customers.")
    steps = SETTLING_STEPS + max(measured, FOUR_WEEKS)
    simulate = partial(baselines.simulate, landscape, steps=steps, seed=run.seed)

    nearest = best_routines(landscape, landscape.nearest_store)
    shares = shares_of_optimal(nearest.reward_per_step, scorer.optimum.reward_per_step)
    names = "nearest_share_of_optimal", "nearest_median_share_of_optimal"
    found.measures = dict(zip(names, shares, strict=True))
    rules: dict[str, baselines.Rule] = {
        "Exact optimum": scorer.optimum.choose,
        "Nearest store, best timing": nearest.choose,
        "Nearest store, usual pace": baselines.nearest_store(landscape),
    }
    if evidence is None:
        rules["Huff, not fitted"] = baselines.huff_choice(landscape, baselines.TEXTBOOK_EXPONENTS)
    else:
        exponents, errors = baselines.fitted_exponents(evidence, landscape)
        columns = {"variable": VARIABLES, "exponent": exponents, "standard_error": errors}
        found.tables["huff"] = pd.DataFrame(columns)
        rules["Fitted Huff"] = baselines.huff_choice(landscape, exponents)
        clone = Shoppers(everyone, evidence, run.seed, view=run.shoppers.view)
        clone.pretrain(imitate=True)
        rules["Behaviour cloning"] = partial(view.choose, clone.awac.actor)

    chance = epsilon(run.settings, run.market.step)
    learned = partial(view.choose, run.shoppers.awac.actor, epsilon=chance)
    with progress_bar("Baselines", len(rules) + 2, show=progress) as bar:
        for name, rule in rules.items():
            history = simulate(rule)
            likeness = scorer.likeness(history.tally(landscape, measured))
            found.methods.append({"method": name, **scorer.last_four_weeks(history), **likeness})
            bar.update()
        for name in ("random", "normal"):
            history = simulate(learned, random_prices=name == "random")
            found.pricing.append(pricing_row(name, landscape, history, measured))
            found.pricing[-1]["sales_per_week"] *= len(run.customers) / len(landscape.customers)
            bar.update()
    return found
