"""The posterior distribution of Huff's parameters and of every store's quality.

Gauss-Newton steps find the most probable values. Around them the model is linear:

    observations = A · parameters + B · qualities + noise

With normal priors, that has a closed-form posterior and marginal likelihood (the Laplace
approximation). The form of decay, its rough size, and the standard deviations of quality and
noise are tried on a grid, and averaged with their posterior probabilities.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from townlab.arrays import Floats
from townlab.spatial.calibration.priors import DECAY, QUALITY_SD, SCALE, SIZE, Prior, State
from townlab.spatial.huff import Decay

MOST_STEPS, SMALL_STEP, LARGEST_STEP = 25, 0.01, 1.0
# The prior of ln(distance decay) as a sum of narrow normal curves, in its standard deviations.
CENTRES, WIDTH = (0.0, 0.9, 1.8, 2.7, -0.9, -1.8, -2.7), 0.5


class Linear(NamedTuple):
    """Observations near a state. Each has the same noise, independently."""

    residuals: Floats  # observed less predicted
    slopes: Floats  # of each prediction: by ln(distance decay), ln(scale), then each ln(attraction)
    constant: float = 0.0  # the part of the log-likelihood that the residuals leave out


type Observations = Callable[[State], Linear]


class Draw(NamedTuple):
    decay: Decay
    parameters: Floats
    qualities: Floats
    quality_sd: float
    noise_sd: float


@dataclass(frozen=True, eq=False)
class Component:
    """One linear model, solved at each point of the grid of standard deviations.

    The observations are rotated onto the eigenvectors of B · Bᵀ, which makes them independent
    once the parameters are given. Arrays with a first axis for the grid are marked (grid).
    """

    decay: Decay
    prior_mean: Floats
    rotation: Floats
    observed: Floats
    by_parameter: Floats  # A
    by_quality: Floats  # B
    quality_sd: Floats  # (grid)
    noise_sd: Floats  # (grid)
    precision: Floats  # (grid) of each observation, given the parameters
    shift: Floats  # (grid) the parameters' posterior mean, less their prior mean
    covariance: Floats  # (grid)
    log_weight: Floats  # (grid) ln(prior probability × marginal likelihood)

    def qualities(self, at: int, shift: Floats, offset: Floats | float = 0.0) -> Floats:
        """Their posterior mean at a point of the grid, given the parameters."""
        left = self.precision[at] * (self.observed - self.by_parameter @ shift - offset)
        return np.asarray(self.quality_sd[at] ** 2 * left @ self.by_quality)

    def mean(self) -> tuple[Floats, Floats]:
        """The parameters and the qualities, averaged over the grid."""
        weight = softmax(self.log_weight)
        qualities = (weight * self.quality_sd**2) @ self._left() @ self.by_quality
        return self.prior_mean + weight @ self.shift, qualities

    def draw(self, at: int, rng: np.random.Generator) -> Draw:
        """Qualities come from their prior, and are then corrected by the data (Matheron's rule)."""
        normal = rng.standard_normal(len(self.prior_mean))
        shift = self.shift[at] + np.linalg.cholesky(self.covariance[at]) @ normal
        quality_sd, noise_sd = float(self.quality_sd[at]), float(self.noise_sd[at])
        qualities = np.asarray(rng.normal(0, quality_sd, self.by_quality.shape[1]))
        simulated = self.by_quality @ qualities + rng.normal(0, noise_sd, len(self.observed))
        qualities += self.qualities(at, shift, simulated)
        return Draw(self.decay, self.prior_mean + shift, qualities, quality_sd, noise_sd)

    def left_out(self) -> tuple[Floats, Floats]:
        """(grid) Each observation's error when predicted from the others, and its variance.

        With C the observations' covariance, these are (C⁻¹ y)_i / C⁻¹_ii and 1 / C⁻¹_ii.
        """
        mixed = self.rotation @ (self.precision[..., None] * self.by_parameter)
        diagonal = self.precision @ self.rotation.T**2 - (mixed @ self.covariance * mixed).sum(2)
        return self._left() @ self.rotation.T / diagonal, 1 / diagonal

    def _left(self) -> Floats:
        return np.asarray(self.precision * (self.observed - self.shift @ self.by_parameter.T))


@dataclass(frozen=True, eq=False)
class Posterior:
    prior: Prior
    components: Sequence[Component]

    @classmethod
    def fit(
        cls,
        prior: Prior,
        observations: Sequence[Observations],
        noise_sd: Mapping[float, float] | None = None,
    ) -> Self:
        """Without `noise_sd`, each observation has been divided by its own standard deviation.

        With it the data are few, and distance decay is too uncertain for one linear model.
        """
        levels = (QUALITY_SD, noise_sd or {1.0: 1.0}, prior.scale_sd)
        grid = np.array(list(product(*levels)))
        log_prior = np.log(list(product(*(level.values() for level in levels)))).sum(axis=1)
        is_split = noise_sd is not None and prior.distance_decay is None
        components = []
        for decay, probability in prior.decays.items():
            start: tuple[Floats, Floats] = prior.mean, np.zeros(len(prior.features))
            for mean, sd, share in _parts(prior, decay, is_split):
                log_weight = log_prior + np.log(probability * share)
                part = _Part(prior, decay, mean, sd, grid, log_weight)
                components.append(part.fit(observations, *start))
                start = components[-1].mean()
        return cls(prior, components)

    @classmethod
    def assumed(cls, prior: Prior) -> Self:
        """With no data there is only the prior, under its more probable form of decay."""
        decay = max(prior.decays, key=prior.decays.__getitem__)
        return cls(prior, cls.fit(replace(prior, decays={decay: 1.0}), []).components)

    @property
    def weights(self) -> Floats:
        """By component and point of the grid."""
        return np.asarray(softmax([part.log_weight for part in self.components]))

    def likeliest(self) -> "Posterior":
        """The part with the more probable form of decay."""
        decay = max(self.prior.decays, key=self.probability_of)
        return Posterior(self.prior, [part for part in self.components if part.decay == decay])

    def probability_of(self, decay: Decay) -> float:
        return float(self.weights[[part.decay == decay for part in self.components]].sum())

    def centre(self) -> Draw:
        """The posterior means, under the more probable form of decay."""
        best = self.likeliest()
        weights, first = best.weights, best.components[0]
        means = zip(*(part.mean() for part in best.components), strict=True)
        parameters, qualities = (weights.sum(axis=1) @ np.array(mean) for mean in means)
        parameters = parameters.round(12)  # so that an assumed 1 is exactly 1
        sds = (float(weights.sum(axis=0) @ sd) for sd in (first.quality_sd, first.noise_sd))
        return Draw(first.decay, parameters, qualities, *sds)

    def covariance(self) -> Floats:
        """Of the parameters, under the more probable form of decay."""
        best = self.likeliest()
        means = np.array([part.prior_mean + part.shift for part in best.components])
        apart = means - self.centre().parameters
        within = np.array([part.covariance for part in best.components])
        return np.tensordot(best.weights, within + apart[..., None] * apart[..., None, :])

    def draws(self, count: int, rng: np.random.Generator) -> list[Draw]:
        weights = self.weights
        picked = rng.choice(weights.size, count, p=weights.ravel())
        parts, points = np.unravel_index(picked, weights.shape)
        return [self.components[n].draw(at, rng) for n, at in zip(parts, points, strict=True)]

    def left_out(self) -> tuple[Floats, Floats]:
        """Each observation's error, and its standard deviation, when the fit does not see it."""
        errors, variances = map(
            np.vstack, zip(*(c.left_out() for c in self.components), strict=True)
        )
        # The observation must not help to weigh the grid either.
        log_weight = np.concatenate([part.log_weight for part in self.components])[:, None]
        log_weight = log_weight + 0.5 * (np.log(variances) + errors**2 / variances)
        weight = np.exp(log_weight - logsumexp(log_weight, axis=0))
        error = (weight * errors).sum(axis=0)
        return error, np.sqrt((weight * (variances + (errors - error) ** 2)).sum(axis=0))


def _parts(prior: Prior, decay: Decay, is_split: bool) -> Iterator[tuple[Floats, Floats, float]]:
    """Normal priors that sum to the whole one: each mean, standard deviation and probability."""
    centres, width = (np.array(CENTRES), WIDTH) if is_split else (np.zeros(1), 1.0)
    for centre, share in zip(centres, softmax(-0.5 * centres**2 / (1 - WIDTH**2)), strict=True):
        mean, sd = prior.mean, prior.sd(decay)
        mean[DECAY], sd[DECAY] = centre * sd[DECAY], width * sd[DECAY]
        yield mean, sd, share


@dataclass(frozen=True, eq=False)
class _Part:
    """One normal prior of the parameters. The grid's columns are sds of quality, noise, scale."""

    prior: Prior
    decay: Decay
    mean: Floats
    sd: Floats
    grid: Floats
    log_prior: Floats

    def fit(
        self, observations: Sequence[Observations], parameters: Floats, qualities: Floats
    ) -> Component:
        """Gauss-Newton steps from these values. Later steps are shorter, which ends any cycle."""
        for step in range(MOST_STEPS):
            state = self.prior.state(self.decay, parameters, qualities)
            component = self._solve(
                [observe(state) for observe in observations], parameters, qualities
            )
            to_parameters, to_qualities = component.mean()
            moves = np.r_[np.delete(to_parameters - parameters, SCALE), to_qualities - qualities]
            if (largest := np.abs(moves).max()) < SMALL_STEP:
                break
            length = min(1, LARGEST_STEP / largest) * min(1, 5 / (step + 1))
            parameters = parameters + length * (to_parameters - parameters)
            qualities = qualities + length * (to_qualities - qualities)
        return component

    def _solve(self, linear: list[Linear], parameters: Floats, qualities: Floats) -> Component:
        slopes = np.vstack([np.empty((0, SIZE + len(qualities))), *(one.slopes for one in linear)])
        by_quality = slopes[:, SIZE:]
        by_parameter = np.hstack([slopes[:, :SIZE], by_quality @ self.prior.features.to_numpy()])
        observed = np.concatenate([[], *(one.residuals for one in linear)])
        observed += by_parameter @ (parameters - self.mean) + by_quality @ qualities
        sizes, rotation = np.linalg.eigh(by_quality @ by_quality.T)
        observed, by_parameter = observed @ rotation, rotation.T @ by_parameter

        quality_sd, noise_sd, scale_sd = self.grid.T
        precision = 1 / (np.outer(quality_sd**2, sizes.clip(0)) + noise_sd[:, None] ** 2)
        sd = np.tile(self.sd, (len(self.grid), 1))
        sd[:, SCALE] = scale_sd
        scaled = by_parameter * sd[:, None]  # so that the prior's covariance is the identity
        information = scaled.mT @ (precision[..., None] * scaled) + np.eye(len(self.sd))
        covariance = sd[..., None] * np.linalg.inv(information) * sd[:, None]
        score = precision * observed @ by_parameter
        shift = (covariance @ score[..., None])[..., 0]
        misfit = precision @ observed**2 - (score * shift).sum(axis=1)
        volume = np.linalg.slogdet(information)[1] - np.log(precision).sum(axis=1)
        log_weight = self.log_prior + sum(one.constant for one in linear) - (misfit + volume) / 2
        rotated = rotation, observed, by_parameter, rotation.T @ by_quality
        solved = precision, shift, covariance, log_weight
        return Component(self.decay, self.mean, *rotated, quality_sd, noise_sd, *solved)
