from dataclasses import replace

import arviz as az
import numpy as np
import pytest
import xarray as xr
from matplotlib import pyplot

import pymc_nbinla as nb
from pymc_nbinla.results.crosscheck import Crosscheck
from pymc_nbinla.results.engines import NutsResult
from tests.laplace.test_interactions import space_time
from tests.laplace.test_robustness import grouped

PC = {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}
MODEL = {"response": "y", "fixed": ["1", "x"], "random": [{"id": "g", "model": "iid", "hyper": PC}]}


@pytest.fixture(scope="module")
def report():
    model = nb.Model(MODEL, data=grouped(), control={"compute": {"cpo": True, "waic": True, "dic": True}})
    return model.crosscheck(random_seed=1, progressbar=False)


def judged(report, stats=None, **changes):
    nuts = report.results["nuts"]
    return Crosscheck(
        report.results["laplace"], NutsResult(replace(nuts.draws, **changes), stats or nuts.stats, 0, False)
    )


def test_twenty_honest_fits_agree():
    models = (nb.Model(MODEL, data=grouped(60 + 20 * seed, 8 + 2 * seed, seed)) for seed in range(20))
    assert [model.crosscheck(random_seed=1, progressbar=False).agrees for model in models] == [True] * 20


@pytest.mark.parametrize(("part", "column", "block"), [("theta", 0, 0), ("theta", 1, 1), ("x", 0, 2), ("x", 9, 11)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_a_planted_bias_is_caught_and_named(report, part, column, block, sign):
    values = getattr(report.results["nuts"].draws, part).copy()
    values[:, column] += sign * 0.3 * values[:, column].std()
    biased = judged(report, **{part: values})
    assert biased.agrees is False
    assert list(np.flatnonzero(~biased.table["agrees"])) == [block]
    assert biased.table.index[block][1] in biased.verdict


def test_a_wrong_spread_is_caught(report):
    x = report.results["nuts"].draws.x
    assert judged(report, x=x.mean(0) + 1.3 * (x - x.mean(0))).agrees is False


def test_no_judgement_is_passed_on_a_bad_run(report):
    nuts = report.results["nuts"]
    x, diverging = nuts.draws.x, xr.zeros_like(nuts.stats["diverging"])
    diverging[0, 0] = True
    runs = {
        "divergent": judged(report, nuts.stats.assign(diverging=diverging)),
        "R-hat": judged(report, x=x + x.std(0) * (np.arange(len(x)) < len(x) / 4)[:, None]),
        "too few": judged(report, x=np.repeat(x[::50], 50, axis=0)),
    }
    for word, run in runs.items():
        assert run.agrees is None
        assert word in run.verdict


def test_the_report_prints_and_plots(report):
    assert all("The engines agree on all 24" in shown for shown in (repr(report), report._repr_html_()))
    figure = report.plot()
    assert len(figure.axes[1].collections[1].get_offsets()) == 24
    pyplot.close(figure)


def test_arviz_reads_both_engines_alike(report):
    for group in ("posterior", "log_likelihood", "posterior_predictive", "observed_data"):
        ours, theirs = (xr.zeros_like(idata[group].to_dataset()) for idata in (report.laplace, report.nuts))
        xr.testing.assert_identical(ours, theirs.assign_attrs(ours.attrs))
    ours, theirs = (az.summary(idata, var_names="fixed", round_to="none") for idata in (report.laplace, report.nuts))
    np.testing.assert_allclose(ours[["mean", "sd"]], theirs[["mean", "sd"]], atol=0.01)
    without = nb.Model({"response": "y", "fixed": ["1"]}, data=grouped()).laplace(random_seed=1)
    assert az.compare({"laplace": report.laplace, "nuts": report.nuts, "without": without}).index[-1] == "without"
    for idata in (report.laplace, report.nuts):
        assert az.plot_dist(idata, var_names=["fixed", "theta"]).viz["figure"].item().axes
    pyplot.close("all")


def test_criteria_agree_between_the_engines_and_with_loo(report):
    ours, theirs = report.results.values()
    loo, log_cpo = az.loo(report.nuts, pointwise=True), np.log(ours.cpo["cpo"])
    worst = loo.elpd_i.values.argmin()  # reweighting is noisy for the most outlying row, so that one is refitted
    reliable = (loo.pareto_k.values < 0.7) & (np.arange(200) != worst)
    assert reliable.mean() > 0.98
    np.testing.assert_allclose(log_cpo[reliable], loo.elpd_i[reliable], atol=0.1)
    np.testing.assert_allclose(np.log(theirs.cpo["cpo"])[reliable], loo.elpd_i[reliable], atol=0.02)
    refit = nb.pyinla(MODEL, data=grouped(), weights=np.arange(200) != worst)
    assert log_cpo[worst] == pytest.approx(ours.mlik.iloc[0, 0] - refit.mlik.iloc[0, 0], abs=0.1)
    np.testing.assert_allclose(ours.cpo["pit"], theirs.cpo["pit"], atol=0.02)
    assert (ours.waic["waic"], ours.dic["dic"]) == pytest.approx((theirs.waic["waic"], theirs.dic["dic"]), abs=1)


def test_tables_and_marginals_agree_between_the_engines(report):
    ours, theirs = report.results.values()
    for name in ("summary_fixed", "internal_summary_hyperpar", "summary_linear_predictor", "summary_fitted_values"):
        table, other = getattr(ours, name), getattr(theirs, name)
        assert table.index.equals(other.index)
        assert (table - other).abs().div(table["sd"], axis=0).drop(columns="kld", errors="ignore").max(axis=None) < 0.3
    marginal, row = theirs.marginals_fixed["x"], ours.summary_fixed.loc["x"]
    assert nb.qmarginal(0.975, marginal) == pytest.approx(row["0.975quant"], abs=0.15 * row["sd"])


def test_fault_19_one_coefficient_one_row_and_one_level():
    model = nb.Model(MODEL | {"fixed": ["1"]}, data={"y": [3], "g": ["only"]}, control={"fixed": {"prec.intercept": 1}})
    ours, theirs = (
        model.laplace(200, chains=2, random_seed=1),
        model.nuts(200, chains=2, random_seed=1, progressbar=False),
    )
    xr.testing.assert_equal(xr.zeros_like(ours.posterior.to_dataset()), xr.zeros_like(theirs.posterior.to_dataset()))
    assert dict(ours.posterior.sizes) == {"chain": 2, "draw": 200, "coef": 1, "g_level": 1}


def test_fault_06_both_engines_agree_on_an_underdispersed_size():
    report = nb.Model({"response": "y"}, data={"y": [4, 5, 5, 6] * 25}).crosscheck(random_seed=1, progressbar=False)
    assert report.agrees
    assert report.table["nuts_mean"].iloc[0] > 5


def test_a_type_iv_interaction_gives_the_same_fitted_values_under_both_engines():
    report = space_time(3, 5, "besag", "rw1").crosscheck(random_seed=1, progressbar=False)
    ours, theirs = (result.summary_fitted_values for result in report.results.values())
    assert report.agrees
    assert ((ours["mean"] - theirs["mean"]).abs() / theirs["sd"]).max() < 0.08
    np.testing.assert_allclose(ours["sd"], theirs["sd"], rtol=0.08)
