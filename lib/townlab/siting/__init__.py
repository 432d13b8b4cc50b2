"""Where new stores should go: the GeoPPO paper's model, and other methods to compare it with.

Read the top level in this order.

    settings.py      what can be set, and the values of the `paper` preset
    equations.py     the formulas, one function each
    problem.py       the maximal covering problem: constraints, objective and reward terms
    environment.py   the same problem as states, an action mask and rewards
    networks.py      the actor and the critic
    geoppo.py        the training loop: observe, mask, sample, reward, PPO update, curriculum
    running.py       `run` and `solve`

Where each of the paper's numbered equations is computed:

    1        people in each cell        data.layers.Layers.people
    2        normalised density ρ       equations.normalise
    3        summed amenity weights     data.layers.Layers.amenity_weights
    4        amenity index H            equations.amenity_index, without the factor of 10
    5        service pressure           equations.service_pressure
    6        covered demand             equations.coverage; in training, objectives.coverage
    7        weighted demand a          equations.weighted_demand
    8        which site covers whom     data.places.Places.reach; a constraint in solvers.exact
    9, 15    inside the boundary        data.layers.Layers.inside
    10       not at an existing store   data.geography.Geography.is_taken
    11, 16   the reward                 equations.reward, and a function for each of its terms
    12       the state's five channels  environment.StateMaps
    13       PPO's loss                 townlab.rl.ppo.PPO.gradient_step
    14       convolutions               networks.PaperPolicy
    17, 18   the clipped ratio          townlab.rl.ppo.clipped_objective
    19       ε = 0.2                    the setting `clip`
    20       the curriculum's radius    equations.curriculum_radius

Only cells that meet equations 9, 10 and 15 become candidates. A city's own list of candidates
replaces the boundary. `Environment.legal` masks those that are picked, and `geoppo.play` applies
the mask.

The other parts prepare the data, or add to the paper.

    gymnasium_env.py   `SitingEnv`: the environment with one episode, for Gymnasium
    _kernels.py        compiled inner loops
    data/              from a city to demand points and candidates
    objectives/        coverage, sales, distance, worst, capacities, or a user's function
    solvers/           greedy, annealing, exact, auto, closing, evolutionary, or a user's function
    pretrained/        one policy for any city
    evaluate/          the scorer, bounds, baselines and access by income
    report/            the result and its figures
    analyses/          many runs on one problem: comparisons and trade-offs
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
