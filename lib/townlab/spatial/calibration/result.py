"""What `calibrate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from townlab.arrays import Floats
from townlab.results import report
from townlab.spatial.calibration.posterior import Draw, Posterior
from townlab.spatial.calibration.priors import DECAY, FIXED_SD, OWN, SCALE, SIZE
from townlab.spatial.calibration.totals import errors_of
from townlab.spatial.huff import Huff, Source

IDENTIFIED = 0.75  # the data must cut a parameter's standard deviation to this share of its prior's


class Plausible(NamedTuple):
    """One set of values that the evidence allows."""

    huff: Huff
    sales_per_demand: float
    noise_sd: float  # of the logarithm of a store's sales, beyond what Huff's model explains


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Huff's model for one city, and how sure it is.

    A store's weekly sales, in `unit`, are `sales_per_demand` × its share of the population's
    `demand_column`.

    predictions  with store totals: each store's sales as predicted without them, by each method
    used         the city's layers and columns that were read
    """

    evidence: Source
    demand_column: str
    unit: str
    posterior: Posterior
    stores: pd.DataFrame
    predictions: pd.DataFrame | None = None
    used: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)

    @cached_property
    def huff(self) -> Huff:
        """The best estimate."""
        return self._plausible(self.posterior.centre(), self._covariance()).huff

    @cached_property
    def sales_per_demand(self) -> float:
        return float(np.exp(self.posterior.centre().parameters[SCALE]))

    @property
    def errors(self) -> pd.DataFrame | None:
        """With store totals: each method's error when each store is left out in turn."""
        return None if self.predictions is None else errors_of(self.predictions)

    @property
    def parameters(self) -> pd.DataFrame:
        """Each estimate, its 95% interval, and whether it is fitted, assumed or given."""
        prior, centre = self.posterior.prior, self.posterior.centre()
        sd, prior_sd = np.sqrt(np.diag(self.posterior.covariance())), prior.sd(centre.decay)
        prior_sd[SCALE] = np.sqrt(sum(share * sd**2 for sd, share in prior.scale_sd.items()))
        table: dict[str, ArrayLike] = {"parameter": prior.names}
        for name, z in (("estimate", 0), ("low", -1.96), ("high", 1.96)):
            table[name] = self._natural(centre, centre.parameters + z * sd)
        is_given, is_fitted = prior_sd == FIXED_SD, sd < IDENTIFIED * prior_sd
        source = np.select([is_given, is_fitted], ["given", "fitted"], "mostly assumed")
        if self.evidence == "assumed":
            source[~is_given] = "assumed"
        return pd.DataFrame(table).assign(source=source)

    def draws(self, count: int, seed: int = 0) -> list[Plausible]:
        """Random sets of values from the posterior, each with a quality for every store."""
        rng = np.random.default_rng([seed, 11])
        return [self._plausible(draw) for draw in self.posterior.draws(count, rng)]

    def _natural(self, draw: Draw, parameters: Floats) -> Floats:
        """The parameters, without the logarithms of the first two."""
        state = self.posterior.prior.state(draw.decay, parameters, draw.qualities)
        return np.array([state.distance_decay, np.exp(state.log_scale), *parameters[SIZE:]])

    def _covariance(self) -> pd.DataFrame:
        centre, names = self.posterior.centre(), self.posterior.prior.names
        slope = np.r_[self._natural(centre, centre.parameters)[:SIZE], np.ones(len(names) - SIZE)]
        return pd.DataFrame(self.posterior.covariance() * np.outer(slope, slope), names, names)

    def _plausible(self, draw: Draw, covariance: pd.DataFrame | None = None) -> Plausible:
        values, prior = self._natural(draw, draw.parameters).tolist(), self.posterior.prior
        huff = Huff(
            draw.decay,
            values[DECAY] if prior.distance_decay is None else prior.distance_decay,
            values[SIZE] if prior.size_exponent is None else prior.size_exponent,
            values[OWN],
            dict(zip(prior.brands, values[OWN + 1 :], strict=True)),
            prior.new_brand,
            dict(zip(self.stores["id"].tolist(), draw.qualities.tolist(), strict=True)),
            draw.quality_sd,
            covariance,
            self.evidence,
        )
        return Plausible(huff, values[SCALE], draw.noise_sd if self.evidence == "totals" else 0.0)

    def __repr__(self) -> str:
        tables = [table for table in (self.parameters, self.errors) if table is not None]
        shown = [report.as_text(table).to_string(index=False) for table in tables]
        return "\n\n".join([*shown, "\n".join(self.notes)])
