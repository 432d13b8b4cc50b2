"""The siting paper's equations, one small function each."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from townlab.arrays import Floats, Mask, blocks

CROWDED_CELLS = 2  # two stores nearer than this are penalised
DISPERSED_CELLS = (4, 10)  # two stores this far apart earn a bonus


def normalise(values: Floats, within: Mask | None = None) -> Floats:
    """(v − min) / (max − min) over the study area, and 0 outside it. Equation 2.

    The formula is undefined for a constant layer, which becomes 1 everywhere.
    """
    within = np.ones(values.shape, dtype=bool) if within is None else within
    low, high = values[within].min(), values[within].max()
    if high - low <= 1e-9 * abs(high):
        return within.astype(float)
    return np.where(within, (values - low) / (high - low), 0.0)


def amenity_index(weights: Floats, smoothing_cells: float, within: Mask | None = None) -> Floats:
    """H: the summed weights of each cell's amenities, smoothed and normalised. Equation 4.

    The paper gives H from 0 to 10 here, and from 0 to 1 later. We use 0 to 1 everywhere. That
    changes no coverage, but makes the reward's term β · tanh(a) up to ten times smaller.
    """
    return normalise(gaussian_filter(weights, smoothing_cells), within)


def service_pressure(site_xy: Floats, store_xy: Floats) -> Floats:
    """SP = Σ exp(−d) over existing stores, with d in km, the paper's cell. Equation 5."""
    return _sum_over_stores(site_xy, store_xy, scale_m=1000, power=1)


def coverage(demand: Floats, covered: Mask) -> float:
    """C = Σ a_i · y_i / Σ a_i, where y_i is 1 if point i is covered. Equation 6, as a share."""
    return float((demand * covered).sum() / demand.sum())


def weighted_demand(density: Floats, amenity: Floats, road: Floats, road_weight: float) -> Floats:
    """a = ρ · H · (1 + γ · T), with ρ, H and T from 0 to 1. No unit. Equation 7."""
    return density * amenity * (1 + road_weight * road)


def reward(
    coverage_term: Floats | float,
    demand_term: Floats,
    competition_term: Floats,
    spacing_term: Floats,
) -> Floats:
    """r = α · ΔC + β · tanh(a) − γ · SP, for opening one store. No unit. Equations 11 and 16.

    The next four functions give the terms. The fourth, for spacing, is in the paper's text but not
    in its equation, and is 0 in both presets.
    """
    return coverage_term + (demand_term + competition_term + spacing_term)


def coverage_reward(new_demand: Floats, total_demand: float, coverage_weight: float) -> Floats:
    """α · ΔC, where ΔC is the share of all demand that is newly covered. In equation 11."""
    return coverage_weight * new_demand / total_demand


def demand_reward(intensity: Floats, demand_weight: float) -> Floats:
    """β · tanh(a), for the demand a in the site's own cell. In equation 11."""
    return demand_weight * np.tanh(intensity)


def competition_reward(pressure: Floats, competition_weight: float) -> Floats:
    """−γ · SP, for the service pressure at the site. In equation 11."""
    return -competition_weight * pressure


def spacing_reward(cells_apart: Floats, crowding_penalty: float, dispersion_bonus: float) -> Floats:
    """A penalty for two stores under 2 cells apart, and a bonus at 4 to 10. Sections 3.3.4, 3.4."""
    cells_apart = np.round(cells_apart, 6)
    is_dispersed = (cells_apart >= DISPERSED_CELLS[0]) & (cells_apart <= DISPERSED_CELLS[1])
    return dispersion_bonus * is_dispersed - crowding_penalty * (cells_apart < CROWDED_CELLS)


def curriculum_radius(radius_m: float, progress: float) -> float:
    """R_max − (t / t_max) · (R_max − R) in metres, with R_max = 2R. Equation 20.

    `progress` is t / t_max. The paper's t_max is all of training. Ours is `curriculum_share` of it,
    after which the radius stays at R. The value of R_max is ours too.
    """
    return radius_m * (2 - min(progress, 1.0))


def store_density(xy: Floats, store_xy: Floats, bandwidth_m: float) -> Floats:
    """Stores per km² by a Gaussian kernel: Σ exp(−d² / 2h²) / 2πh². The paper's Figure 7."""
    kernels = _sum_over_stores(xy, store_xy, scale_m=bandwidth_m * 2**0.5, power=2)
    return kernels / (2 * np.pi * (bandwidth_m / 1000) ** 2)


def _sum_over_stores(xy: Floats, store_xy: Floats, scale_m: float, power: int) -> Floats:
    total = np.zeros(len(xy))
    for rows in blocks(len(xy), len(store_xy)):
        total[rows] = np.exp(-((cdist(xy[rows], store_xy) / scale_m) ** power)).sum(axis=1)
    return total
