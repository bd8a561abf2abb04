import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_nbinla as nb

Y = np.random.default_rng(0).negative_binomial(2, 0.4, 300)
QUIET = {"draws": 400, "tune": 300, "chains": 2, "random_seed": 1, "progressbar": False}


def assert_matches_quadrature(idata, log_likelihood):
    """The posterior mean of b ~ N(0, 1), given the log likelihood of a SciPy distribution with mean e^b and size 2."""
    b = np.linspace(0, 2, 400)
    log_weights = log_likelihood(stats.nbinom(2, 2 / (2 + np.exp(b[:, None])))).sum(axis=1) - b**2 / 2
    wanted = np.average(b, weights=np.exp(log_weights - log_weights.max()))
    assert idata.posterior["b"].mean().item() == pytest.approx(wanted, abs=0.015)


def test_fault_22_spawned_chains():
    with pm.Model():
        nb.NBinomial("y", pm.Normal("b"), np.log(2), observed=Y)
        idata = pm.sample(cores=2, mp_ctx="spawn", nuts_sampler="pymc", **QUIET)
        pm.compute_log_likelihood(idata, progressbar=False)
    assert_matches_quadrature(idata, lambda dist: dist.logpmf(Y))
    assert az.loo(idata).p == pytest.approx(1, abs=0.4)


def test_fault_31_truncated_under_nutpie():
    with pm.Model():
        theta = pm.Normal("theta", np.log(2), 0.01)
        pm.Truncated("y", nb.NBinomial.dist(pm.Normal("b"), theta), lower=2, observed=Y[Y >= 2])
        idata = pm.sample(nuts_sampler="nutpie", **QUIET)
    assert_matches_quadrature(idata, lambda dist: dist.logpmf(Y[Y >= 2]) - dist.logsf(1))
