"""Who shops where, and how stores price.

The model of Zhang, Paquet, Dubé and Sengupta, "Bridging data and adaptation in agent-based
modelling". The files at this level are the paper. Read them in this order:

    settings.py    what can be set; `PAPER` lists the values of the `paper` preset
    equations.py   equations 1 to 3, and ε-greedy choice
    model.py       the step loop, and `run`
    customers.py   what a customer observes (eight inputs), and how they choose
    market.py      trips, spending and sales
    reward.py      equation 3, applied to a city's customers and stores
    learning.py    the customers' replay buffers, and offline, online and hybrid learning
    stores.py      how stores choose their prices, and learn

Where each part of the paper is computed:

    Equation 1   a store's reward            equations.store_reward
    Equation 2   Huff's utility              equations.huff_utility, which store_pull calls
    Equation 3   a customer's reward         equations.trip_reward, from store_pull,
                                             slot_multipliers and cooldown_penalty
    Equation 4   AWAC                        townlab.rl.awac: td_target (y), state_value (V),
                                             advantage_weights (exp(A / λ)), and AWAC.update,
                                             which computes A and both losses
    Table 1      the seven clusters          data.typology.Typology.fit
    Table 2      habits against the log      evaluate.scoring.ObservedHabits.compare
    Table 3      measures of competition     evaluate.hexagons.competition
    Figures 1-4  the three modes compared    experiments.modes.compare_modes

The paper has no numbered algorithm. The rest of the package supports the model or adds to it:

    data/          from a city to customers, stores and a log on the model's calendar
    estimation/    the default reward: a random-utility model with habit, fitted to the log
    extensions/    the default preset's rules, a user's own rules, and stored policies
    evaluate/      the record of a run, the baselines, and the measures
    control/       changing, inspecting and saving a simulation between steps
    report/        the result and its figures
    experiments/   comparisons of many runs
    mesa_model.py  the simulation as a Mesa model
    _kernels.py    compiled loops
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
