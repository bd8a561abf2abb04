import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_nbinla as nb
from tests.exact import COLUMNS
from tests.laplace.test_robustness import GROUPED, grouped

SIZE = "size for the nbinomial observations (1/overdispersion)"


@pytest.fixture(scope="module")
def result():
    data = grouped(120, 12).astype({"y": "Int64"})
    data.loc[[3, 7], "y"] = pd.NA
    control = {"compute": {"return_marginals_predictor": True, "dic": True, "waic": True, "cpo": True}}
    return nb.pyinla(GROUPED, data=data, control=control, draws=20_000, random_seed=1)


def test_tables_have_pyinlas_rows_and_columns(result):
    assert list(result.summary_fixed.columns) == ["mean", "sd", *COLUMNS, "mode", "kld"]
    assert list(result.summary_fixed.index) == ["(Intercept)", "x"]
    assert list(result.summary_hyperpar.index) == [SIZE, "Precision for g"]
    assert list(result.summary_random["g"]["ID"]) == list(range(12))
    assert list(result.summary_linear_predictor.index[[0, -1]]) == ["Predictor.001", "Predictor.120"]
    assert result.summary_fitted_values.index[9] == "fitted.Predictor.010"
    assert list(result.marginals_random["g"])[:2] == ["index.1", "index.2"]
    assert list(result.mlik.index) == ["log marginal-likelihood (integration)", "log marginal-likelihood (Gaussian)"]


def test_tables_describe_the_draws(result):
    posterior, eta = result.idata.posterior, result.draws.predictor(np.arange(120))
    pairs = [
        (result.summary_fixed, posterior["fixed"].values[0]),
        (result.summary_random["g"], posterior["g"].values[0]),
        (result.internal_summary_hyperpar, np.log([posterior["size"][0], posterior["g_prec"][0]]).T),
        (result.summary_linear_predictor, eta),
        (result.summary_fitted_values, np.exp(eta)),
    ]
    for table, draws in pairs:
        found = np.column_stack([draws.mean(0), draws.std(0), *np.quantile(draws, [0.025, 0.5, 0.975], axis=0)])
        assert (np.abs(table[["mean", "sd", *COLUMNS]] - found).max(axis=1) / table["sd"]).max() < 0.15


def test_marginals_are_the_densities_behind_the_tables(result):
    pairs = [
        (result.marginals_fixed["x"], result.summary_fixed.loc["x"]),
        (result.marginals_hyperpar[SIZE], result.summary_hyperpar.loc[SIZE]),
        (result.marginals_random["g"]["index.3"], result.summary_random["g"].iloc[2]),
        (result.marginals_fitted_values["fitted.Predictor.004"], result.summary_fitted_values.iloc[3]),
    ]
    for marginal, row in pairs:
        assert np.trapezoid(marginal["y"], marginal["x"]) == pytest.approx(1, abs=0.01)
        np.testing.assert_allclose(nb.pmarginal(row[COLUMNS].to_numpy(float), marginal), [0.025, 0.5, 0.975], atol=3e-3)
        assert nb.mmarginal(marginal) == pytest.approx(row["mode"], abs=0.1 * row["sd"])


def test_fault_09_missing_responses_are_predicted_and_left_out_of_loo(result):
    idata = result.idata
    assert list(idata.predictions["row"].values) == [3, 7]
    expected = result.summary_fitted_values["mean"].iloc[[3, 7]]
    np.testing.assert_allclose(idata.predictions["y"].mean(("chain", "draw")), expected, rtol=0.03)
    assert az.loo(idata).n_data_points == 118
    assert np.isnan(result.cpo["cpo"][[3, 7]]).all()


def test_the_summary_reads_in_a_terminal_and_a_notebook(result):
    for shown in (repr(result), result._repr_html_()):
        assert all(
            word in shown for word in ("(Intercept)", "Precision for g", "2 predicted", "WAIC", "Verdict: trust")
        )
    data = grouped().rename(columns={"x": "<b>"})
    assert "<b>" not in nb.pyinla({"response": "y", "fixed": ["<b>"]}, data=data)._repr_html_()


def test_a_seed_fixes_the_draws_whatever_was_read_first():
    model = nb.Model(GROUPED, data=grouped(), control={"compute": {"cpo": True}})
    state, read_first = np.random.get_state()[1].copy(), model.fit(random_seed=3)  # noqa: NPY002
    assert read_first.cpo is not None
    assert read_first.idata.equals(model.laplace(random_seed=3))
    assert not model.laplace().posterior.equals(model.laplace().posterior)
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_draws_keep_the_constraints_and_follow_the_precision():
    data = grouped(60, 30).assign(y=lambda frame: frame["y"] // 4)
    prior = {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}
    model = GROUPED | {"random": [{"id": "g", "model": "rw1", "hyper": prior}]}
    posterior = nb.Model(model, data=data).laplace(random_seed=1).posterior
    field = posterior["g"].values[0]
    assert np.abs(field.sum(1)).max() < 1e-8
    assert stats.spearmanr(np.diff(field).std(1), posterior["g_prec"][0]).statistic < -0.9


def test_rows_by_draws_groups_are_left_out_when_large_unless_asked_for():
    model = nb.Model({"response": "y", "fixed": ["x"]}, data=grouped(10_100))
    assert "log_likelihood" not in model.laplace().children
    assert model.laplace(pointwise=True).log_likelihood["y"].shape == (1, 1000, 10_100)


@pytest.mark.parametrize("link", [{"hyper": {"beta": {"fixed": False}}}, {"variant": 1}])
def test_fitted_values_follow_a_free_or_falling_logoffset(link):
    rng = np.random.default_rng(0)
    x, c = rng.normal(size=300), rng.uniform(8, 12, 300)
    mean = c + (-1 if "variant" in link else 1) * np.exp(0.5 + 0.4 * x)
    control = {"family": {"control.link": {"model": "logoffset"} | link}, "fixed": {"prec.intercept": 1, "prec": 1}}
    data = {"y": rng.poisson(mean), "x": x}
    table = nb.pyinla(
        {"response": "y", "fixed": ["x"]}, data=data, link_covariates=c, control=control
    ).summary_fitted_values
    assert (table["0.025quant"] < table["0.975quant"]).all()
    assert (np.abs(table["mean"] - mean) < 4 * table["sd"]).all()


def test_pyinlas_other_spellings():
    data = grouped()
    plain = nb.pyinla(GROUPED, data=data, E=2.0, control={"family": {"variant": 1}})
    other = nb.pyinla(
        formula=GROUPED, data=data, E=2.0, control_family={"variant": 1}, num_threads="4:2", verbose=False
    )
    pd.testing.assert_frame_equal(plain.summary_hyperpar, other.summary_hyperpar)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "nut"}, "Did you mean 'nuts'"),
        ({"ntrials": 3}, "Did you mean 'Ntrials'"),
        ({"draws": 0}, "draws is 0"),
        ({"chains": 1.5}, "chains is 1.5"),
        ({"random_seed": -1}, "random_seed is -1"),
        ({"formula": GROUPED}, "once"),
        ({"control": {"family": {}}, "control_family": {}}, "one place"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(nb.PyINLAError, match=message):
        nb.pyinla(GROUPED, data=grouped(), **arguments)
