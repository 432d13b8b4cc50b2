import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from townlab.spatial.logit import fit_logit


def choices(situations=400, alternatives=6, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(situations, alternatives, 2))
    available = rng.random((situations, alternatives)) < 0.7
    available[:, 0] = True
    shares = softmax(np.where(available, values @ [1.0, -2.0], -np.inf), axis=1)
    return values, rng.multinomial(1, shares), available


def test_two_alternatives_by_hand():
    fit = fit_logit(np.array([[[1.0], [0.0]]]), np.array([[30, 10]]))
    assert fit.coefficients == pytest.approx([np.log(3)], abs=1e-4)
    assert fit.standard_errors == pytest.approx([np.sqrt(1 / 30 + 1 / 10)], abs=1e-4)
    assert fit.log_likelihood == pytest.approx(30 * np.log(0.75) + 10 * np.log(0.25))


def test_agrees_with_a_general_optimiser():
    values, counts, available = choices()
    offset, prior_sd = values[..., 0] ** 2 / 4, np.array([np.inf, np.inf, *[0.3] * 6])

    def loss(at):
        utility = np.where(available, offset + values @ at[:2] + at[2:], -1e9)
        return -(counts * log_softmax(utility, axis=1)).sum() + ((at / prior_sd) ** 2).sum() / 2

    fit = fit_logit(
        values, counts, available=available, offset=offset, traits=np.eye(6), prior_sd=prior_sd
    )
    assert fit.coefficients == pytest.approx(minimize(loss, np.zeros(8)).x, abs=1e-4)


def test_traits_are_values_that_every_situation_shares():
    values, counts, available = choices()
    traits = np.arange(6.0)[:, None] / 3
    whole = np.concatenate([values, np.broadcast_to(traits, (400, 6, 1))], axis=2)
    short = fit_logit(values, counts, available=available, traits=traits)
    assert short.covariance == pytest.approx(
        fit_logit(whole, counts, available=available).covariance
    )


def test_copies_of_a_choice_in_one_group_add_no_precision():
    values, counts, available = choices()
    once = fit_logit(values, counts, available=available, groups=np.arange(400))
    values, counts, available = (np.repeat(each, 4, axis=0) for each in (values, counts, available))
    copied = fit_logit(values, counts, available=available, groups=np.arange(1600) // 4)
    assert copied.standard_errors == pytest.approx(once.standard_errors, rel=1e-3)
    naive = fit_logit(values, counts, available=available)
    assert naive.standard_errors == pytest.approx(once.standard_errors / 2, rel=0.2)


def test_a_constant_or_repeated_variable_has_no_standard_error():
    values, counts, _ = choices()
    values = np.concatenate([values, values[..., :1], np.full((400, 6, 1), 7.0)], axis=2)
    fit = fit_logit(values, counts)
    assert np.isfinite(fit.standard_errors).tolist() == [False, True, False, False]
    assert fit.coefficients[3] == 0
