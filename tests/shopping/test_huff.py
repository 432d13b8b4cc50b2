import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import townlab as tl
from townlab.shopping import fit_huff, huff_probabilities


def survey(seed=0, origins=30, trips=40):
    rng = np.random.default_rng(seed)
    values = np.stack([rng.uniform(0.3, 6, (origins, 5)), rng.uniform(500, 5000, (origins, 5))], 2)
    counts = rng.multinomial(trips, huff_probabilities(values, np.array([-2.0, 1.0])))
    table = pd.DataFrame(values.reshape(-1, 2), columns=["distance_km", "floor_area_m2"])
    return table.assign(origin=np.repeat(np.arange(origins), 5), trips=counts.ravel())


def test_probabilities_by_hand():
    values = np.array([[[1, 1000], [2, 2000]]])
    assert huff_probabilities(values, np.array([-2, 1]))[0] == pytest.approx([2 / 3, 1 / 3])


def test_likelihood_agrees_with_a_general_optimiser_on_uneven_choice_sets():
    table = survey().drop(index=[0, 1, 17, 40]).sample(frac=1, random_state=0)

    def surprise(exponents):
        pull = table["distance_km"] ** exponents[0] * table["floor_area_m2"] ** exponents[1]
        return -(
            table["trips"] * np.log(pull / pull.groupby(table["origin"]).transform("sum"))
        ).sum()

    assert fit_huff(table).exponents.to_numpy() == pytest.approx(
        minimize(surprise, [0, 0]).x, abs=1e-4
    )


def test_errors_match_the_spread_of_fits_and_ignore_repeated_trips():
    fits = [fit_huff(survey(seed)) for seed in range(60)]
    spread = np.std([fit.exponents for fit in fits], axis=0)
    assert np.mean([fit.standard_errors for fit in fits], axis=0) == pytest.approx(spread, rel=0.3)
    loyal = fit_huff(survey().assign(trips=lambda table: 10 * table["trips"]))
    assert loyal.standard_errors.to_numpy() == pytest.approx(fits[0].standard_errors.to_numpy())


def test_log_centring_is_a_regression_with_a_constant_for_each_origin():
    table = survey()
    x = np.column_stack([np.log(table.iloc[:, :2]), pd.get_dummies(table["origin"], dtype=float)])
    exponents, residue = np.linalg.lstsq(x, np.log(table["trips"] + 0.1))[:2]
    errors = np.sqrt(residue / (len(x) - x.shape[1]) * np.diag(np.linalg.inv(x.T @ x)))
    fit = fit_huff(table, method="log_centred")
    assert fit.exponents.to_numpy() == pytest.approx(exponents[:2])
    assert fit.standard_errors.to_numpy() == pytest.approx(errors[:2])


def test_recovers_the_generators_exponents():
    city = tl.generate_city(3, land=False, customers=1000, weeks=12)
    fit, truth = fit_huff(city), [city.truth["distance_exponent"], city.truth["area_exponent"]]
    assert (abs(fit.exponents - truth) < 3 * fit.standard_errors).all()
    assert (fit.standard_errors < 0.1).all()


def test_karlsruhe(field_data):
    table = pd.read_csv(field_data / "karlsruhe" / "trips.csv")
    fit = fit_huff(table, ["d_time", "salesarea_qm"], method="log_centred")
    assert fit.exponents.round(4).tolist() == [-1.2443, 0.9413]


@pytest.mark.parametrize("method", ["likelihood", "log_centred"])
def test_a_constant_variable_has_no_exponent(method):
    fit = fit_huff(survey().assign(floor_area_m2=1234.5), method=method)
    assert fit.exponents["floor_area_m2"] == 0
    assert fit.standard_errors["floor_area_m2"] == np.inf
    assert fit.exponents["distance_km"] < -1


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (survey().drop(columns="trips"), {}, "no column 'trips'"),
        (survey().assign(distance_km=0), {}, "rows '0'"),
        (survey().assign(trips="many"), {}, "rows '0'"),
        (survey().assign(trips=0), {}, "no trips"),
        (survey()[:0], {}, "empty"),
        (survey(), {"method": "ols"}, "no method"),
        (survey(), {"method": "log_centred", "offset": 0}, "offset"),
    ],
)
def test_bad_tables_are_explained(table, options, words):
    with pytest.raises(tl.InputError, match=words):
        fit_huff(table, **options)


@pytest.mark.parametrize("stores", [2, 5])
def test_one_origin_cannot_give_an_error(stores):
    fit = fit_huff(survey(origins=1, trips=100_000)[:stores])
    assert fit.standard_errors.tolist() == [np.inf, np.inf]


def test_customers_at_one_address_are_one_origin(chain):
    homes = chain.customers.set_geometry([chain.customers.geometry[0]] * 1200, crs=chain.crs)
    assert np.isinf(fit_huff(chain.replace(customers=homes)).standard_errors).all()


@pytest.mark.parametrize("origins", [2, 3, 6])
def test_with_few_origins_two_errors_still_hold_the_truth(origins):
    """Each origin has likings of its own, so its many trips tell little more than a few would."""
    rng, held = np.random.default_rng(0), []
    for seed in range(80):
        table = survey(seed, origins)
        liking = rng.lognormal(0, 0.5, len(table))
        pull = table["floor_area_m2"] / table["distance_km"] ** 2 * liking
        fit = fit_huff(
            table.assign(trips=1e4 * pull / pull.groupby(table["origin"]).transform("sum"))
        )
        held.append(abs(fit.exponents - [-2, 1]) < 2 * fit.standard_errors)
    assert np.mean(held) > 0.9


@pytest.mark.parametrize("method", ["likelihood", "log_centred"])
def test_variables_that_move_together_have_no_errors(method):
    table = survey().assign(floor_area_m2=lambda table: 1000 * table["distance_km"])
    assert np.isinf(fit_huff(table, method=method).standard_errors).all()
    assert np.isinf(fit_huff(survey(origins=1)[:3], method=method).standard_errors).all()


def test_if_everyone_takes_the_nearest_store_the_exponent_has_no_error():
    table = survey()
    nearest = table["distance_km"] == table.groupby("origin")["distance_km"].transform("min")
    fit = fit_huff(table.assign(trips=40 * nearest), ["distance_km"])
    assert fit.exponents.item() < -20
    assert fit.standard_errors.item() == np.inf
