import arviz as az
import numpy as np
import pytest
from scipy import special, stats

import pymc_nbinla as nb
from tests.exact import Grid, log_pc_mgamma, log_pmf
from tests.laplace.test_robustness import GROUPED, grouped

ALL = {"compute": {"dic": True, "waic": True, "cpo": True}}


def test_criteria_match_quadrature_and_refits():
    y = np.array([2, 0, 5, 1, 3, 9, 0, 2, 4, 1, 14, 2])
    axes = np.linspace(-1.5, 4, 201), np.linspace(-3, 21, 241)

    def posterior(counts):
        return Grid(lambda a, theta: sum(log_pmf(v, a, theta) for v in counts) + log_pc_mgamma(theta), *axes)

    result, whole = nb.pyinla({"response": "y"}, data={"y": y}, control=ALL), posterior(y)
    a, theta = whole.mesh
    log_p = np.array([log_pmf(v, a, theta) for v in y])
    mean = (log_p * whole.mass).sum((1, 2))
    variance, po = (log_p**2 * whole.mass).sum((1, 2)) - mean**2, (np.exp(log_p) * whole.mass).sum((1, 2))
    plug_in = log_pmf(y, whole.margin(0) @ axes[0], axes[1][whole.margin(1).argmax()]).sum()
    assert result.waic["waic"] == pytest.approx(-2 * (np.log(po) - variance).sum(), abs=0.3)
    assert result.dic["dic"] == pytest.approx(-4 * mean.sum() + 2 * plug_in, abs=0.3)
    np.testing.assert_allclose(result.po["po"], po, rtol=0.03)

    refits = [posterior(np.delete(y, i)) for i in range(len(y))]
    cpo = [np.exp(whole.log_evidence - refit.log_evidence) for refit in refits]
    below = [stats.nbinom.cdf(v, np.exp(theta), special.expit(theta - a)) for v in y]
    usual = y < 14  # without its outlier, the size has another posterior altogether
    np.testing.assert_allclose(result.cpo["cpo"][usual], np.array(cpo)[usual], rtol=0.04)
    np.testing.assert_allclose(
        result.cpo["pit"], [(f * r.mass).sum() for f, r in zip(below, refits, strict=True)], atol=0.01
    )


@pytest.mark.parametrize(("levels", "thinning"), [(10, 1), (40, 1), (20, 5)])
def test_cpo_is_the_ratio_of_marginal_likelihoods_with_and_without_the_row(levels, thinning):
    data = grouped(40, levels).assign(y=lambda frame: frame["y"] // thinning)
    model = GROUPED | {"random": [{"id": "g", "model": "iid", "hyper": {"prec": {"initial": 0, "fixed": True}}}]}
    control = ALL | {"family": {"hyper": [{"initial": 2, "fixed": True}]}}
    result = nb.pyinla(model, data=data, control=control)
    refits = [
        nb.pyinla(model, data=data, control=control, weights=np.arange(40) != i).mlik.iloc[0, 0] for i in range(40)
    ]
    np.testing.assert_allclose(np.log(result.cpo["cpo"]), result.mlik.iloc[0, 0] - np.array(refits), atol=0.08)


def test_fault_24_loo_works_and_the_randomised_pit_is_uniform():
    rng = np.random.default_rng(2)
    result = nb.pyinla(
        {"response": "y"}, data={"y": rng.negative_binomial(3, 3 / 3.3, 1000)}, control=ALL, random_seed=1
    )
    assert stats.kstest(result.cpo["pit.randomised"], "uniform").pvalue > 0.01
    assert result.cpo["pit"].min() > 0.7
    assert az.loo(result.idata).elpd == pytest.approx(np.log(result.cpo["cpo"]).sum(), abs=0.5)


def test_criteria_are_none_unless_asked_for():
    result = nb.pyinla(GROUPED, data=grouped())
    assert (result.dic, result.waic, result.cpo, result.marginals_linear_predictor) == (None,) * 4
