from collections import Counter

import numpy as np
import pytest
from scipy import stats

import pymc_nbinla as nb
from pymc_nbinla.laplace import fit
from pymc_nbinla.results.engines import distance
from tests.exact import COLUMNS, Grid, log_group_integral, log_pc_mgamma, log_pc_prec, log_pmf
from tests.laplace.test_robustness import GROUPED, grouped

INTERCEPT = {"response": "y", "fixed": ["1"]}
PC = {"prec": {"prior": "pc.prec", "param": [3, 0.05]}}


def held(size):
    return {"family": {"hyper": [{"initial": np.log(size), "fixed": True}]}}


def counts_only(y, log_prior=lambda a: 0):
    def log_density(a, theta):
        return sum(n * log_pmf(v, a, theta) for v, n in Counter(y).items()) + log_pc_mgamma(theta) + log_prior(a)

    centre = np.log(np.mean(y))
    return Grid(log_density, centre + np.linspace(-12, 12, 801) / np.sqrt(len(y)), np.linspace(-4, 21, 501))


@pytest.mark.parametrize(
    "y",
    [[4, 5, 5, 6] * 25, [0, 0, 0, 0, 1, 0, 40, 0, 2, 95], [3], [0, 0, 1, 0]],
    ids=["fault_06", "fault_07", "one", "rare"],
)
def test_intercept_and_size_match_quadrature(y):
    result, exact = nb.pyinla(INTERCEPT, data={"y": y}), counts_only(y)
    assert exact.error(0, result.summary_fixed[COLUMNS].iloc[0]) < 0.08
    assert exact.error(1, result.internal_summary_hyperpar[COLUMNS].iloc[0]) < 0.08


def test_fault_18_marginal_likelihood_keeps_every_constant():
    result = nb.pyinla(INTERCEPT, data={"y": [2, 0, 5]}, control={"fixed": {"prec.intercept": 1}})
    assert result.mlik.iloc[0, 0] == pytest.approx(counts_only([2, 0, 5], stats.norm.logpdf).log_evidence, abs=0.01)


@pytest.mark.parametrize("zeros_first", [False, True])
def test_fault_10_a_level_with_only_zeros(zeros_first):
    data = {"g": list("bbbbaaaa" if zeros_first else "aaaabbbb"), "y": [4, 6, 5, 5, 0, 0, 0, 0]}
    result = nb.pyinla({"response": "y", "fixed": ["g"]}, data=data, control=held(10), draws=20_000, random_seed=1)

    def log_density(level, contrast):
        zeros = 4 * log_pmf(0, level - contrast if zeros_first else level + contrast, np.log(10))
        return sum(log_pmf(y, level, np.log(10)) for y in data["y"][:4]) + zeros - 0.0005 * contrast**2

    exact = Grid(log_density, np.linspace(0, 3.2, 161), np.linspace(-160, 10, 3401) + 150 * zeros_first)
    table, draws = result.summary_fixed.loc["g_b", COLUMNS], result.idata.posterior["fixed"].values[0]
    near_zero = 0 if zeros_first else 2
    assert table.iloc[near_zero] == pytest.approx(exact.quantiles(1)[near_zero], abs=0.4)
    assert exact.error(1, table) < 0.05
    assert exact.error(1, np.quantile(draws[:, 1], [0.025, 0.5, 0.975])) < 0.08
    level = draws.sum(1) if zeros_first else draws[:, 0]
    assert exact.error(0, np.quantile(level, [0.025, 0.5, 0.975])) < 0.1


def test_fault_10_with_the_size_free():
    result = nb.pyinla({"response": "y", "fixed": ["g"]}, data={"g": list("aaaabbbb"), "y": [4, 6, 5, 5, 0, 0, 0, 0]})
    assert -4.6 < result.summary_fixed.loc["g_b", "0.975quant"] < -3.6


@pytest.mark.parametrize(
    "groups",
    [
        {(0,): 210, (1,): 40, (2,): 18, (3,): 10, (5,): 10, (8,): 7, (15,): 5},
        {(0, 0, 0): 120, (0, 0, 1): 30, (0, 1, 2): 12, (3, 1, 4): 6, (9, 14, 6): 3},
        {(12, 9): 2, (3, 5): 1, (7, 7): 2},
    ],
    ids=["fault_17", "mostly_zero_triples", "five_pairs"],
)
def test_groups_match_quadrature(groups):
    every = [counts for counts, n in groups.items() for _ in range(n)]
    data = {"y": np.concatenate(every), "g": np.repeat(np.arange(len(every)), len(every[0]))}
    model = INTERCEPT | {"random": [{"id": "g", "model": "iid", "hyper": PC}]}
    result = nb.pyinla(model, data=data, control=held(5))

    def log_density(a, prec):
        return sum(n * log_group_integral(c, a, prec, np.log(5)) for c, n in groups.items()) + log_pc_prec(
            prec, 3, 0.05
        )

    few = len(every) < 10
    axes = (
        (np.linspace(-1, 5, 151), np.linspace(-4, 20, 161)) if few else (np.linspace(-5, 0, 81), np.linspace(-3, 1, 81))
    )
    exact = Grid(log_density, *axes)
    assert result.mlik.iloc[0, 0] == pytest.approx(exact.log_evidence, abs=0.05)
    assert exact.error(0, result.summary_fixed[COLUMNS].iloc[0]) < 0.1
    assert exact.error(1, result.internal_summary_hyperpar[COLUMNS].iloc[0]) < 0.1


def test_a_second_mode_of_the_default_precision_prior_is_found():
    every = [(2, 4, 3, 1), (9, 7, 12, 8), (4, 6, 5, 3), (1, 2, 0, 3), (6, 5, 8, 4)]
    data = {"y": np.concatenate(every), "g": np.repeat(np.arange(5), 4)}
    result = nb.pyinla(INTERCEPT | {"random": [{"id": "g", "model": "iid"}]}, data=data, control=held(50))

    def log_density(a, prec):
        return (
            sum(log_group_integral(c, a, prec, np.log(50)) for c in every) + prec + np.log(5e-5) - 5e-5 * np.exp(prec)
        )

    exact = Grid(log_density, np.linspace(-1, 4, 201), np.linspace(-3, 13, 161))
    assert 0.05 < exact.margin(1)[exact.axes[1] > 6].sum() < 0.95
    assert exact.error(1, result.internal_summary_hyperpar[COLUMNS].iloc[0]) < 0.1
    assert exact.error(0, result.summary_fixed[COLUMNS].iloc[0]) < 0.1
    assert result.mlik.iloc[0, 0] == pytest.approx(exact.log_evidence, abs=0.05)


def test_fitted_values_are_those_of_the_transformed_marginal():
    y = [1, 0, 2, 0, 1]
    result, exact = nb.pyinla(INTERCEPT, data={"y": [*y, np.nan]}), counts_only(y)
    rate, mass = np.exp(exact.axes[0]), exact.margin(0)
    row = result.summary_fitted_values.iloc[-1]
    assert row["mean"] == pytest.approx(mass @ rate, rel=0.01)
    assert row["sd"] == pytest.approx(np.sqrt(mass @ (rate - mass @ rate) ** 2), rel=0.05)
    assert row["mode"] == pytest.approx(rate[np.argmax(mass / rate)], rel=0.05)
    assert exact.error(0, np.log(row[COLUMNS].to_numpy(float))) < 0.05


def test_many_zeros_against_one_slope_widen_the_tables_and_the_draws():
    x = np.linspace(-1, 1, 30)
    y = np.isin(np.arange(30), [22, 27]) * 1
    result = nb.pyinla(
        {"response": "y", "fixed": ["x"]}, data={"y": y, "x": x}, control=held(20), draws=20_000, random_seed=1
    )

    def log_density(a, b):
        return sum(log_pmf(count, a + b * at, np.log(20)) for count, at in zip(y, x, strict=True)) - 0.0005 * b**2

    exact = Grid(log_density, np.linspace(-22, 1, 301), np.linspace(-6, 26, 301))
    for k in range(2):
        assert result.summary_fixed["sd"].iloc[k] == pytest.approx(exact.sd(k), rel=0.08)
        assert result.draws.x[:, k].std() == pytest.approx(result.summary_fixed["sd"].iloc[k], rel=0.03)


def test_the_expansion_agrees_with_propagation_where_data_are_rich(monkeypatch):
    data = grouped(6000, 400)
    expanded = nb.pyinla(GROUPED, data=data)
    monkeypatch.setattr(fit, "SMOOTH", 0)
    propagated = nb.pyinla(GROUPED, data=data)
    assert type(expanded.fit.solver) is not type(propagated.fit.solver)
    assert distance(expanded, propagated) < 0.03
    assert expanded.mlik.iloc[0, 0] == pytest.approx(propagated.mlik.iloc[0, 0], abs=0.1)
