"""The built model under PyMC's own samplers and backends."""

import arviz as az
import jax
import numpy as np
import pymc as pm
import pytensor
import pytest
from pymc.sampling.jax import get_jaxified_logp

from pymc_nbinla.pymc import nuts
from tests.pymc.funnel import assert_exact, funnel
from tests.pymc.kinds import PATH, PROPER, PYTHON, TERMS, model

QUIET = {"chains": 2, "random_seed": 1, "progressbar": False, "compute_convergence_checks": False}


def test_fault_22_spawned_chains_sample_a_funnel():
    with funnel().to_pymc():
        idata = pm.sample(20_000, tune=500, cores=2, mp_ctx="spawn", nuts_sampler="pymc", **QUIET)
        thinned = idata.isel(draw=slice(200))
        pm.compute_log_likelihood(thinned, progressbar=False, compile_kwargs={"mode": PYTHON})
    posterior = idata["posterior"]
    assert_exact(posterior["theta"].values, np.log(posterior["a_prec"].values), posterior["fixed"].values)
    assert idata["sample_stats"]["diverging"].mean() < 0.002
    assert thinned["log_likelihood"]["y"].shape == (2, 200, 15)


def test_fault_11_badly_scaled_covariates_need_no_tuning():
    income = 5e4 + 3e3 * np.random.default_rng(0).normal(size=10)
    data = {"year": np.arange(2001, 2011), "income": income, "y": [0, 1, 0, 2, 13000, 0, 5, 1, 0, 3]}
    m = model(fixed=["1", "year", "income"], data=data)
    with m.to_pymc():
        idata = pm.sample(2000, **QUIET)
    assert not idata["sample_stats"]["diverging"].any()
    assert az.ess(idata)["fixed"].min() > 1000
    table = m.fit().summary_fixed
    assert (abs(idata["posterior"]["fixed"].mean(["chain", "draw"]).values - table["mean"]) < 0.2 * table["sd"]).all()


def test_prior_draws_under_the_default_backend():
    with model(TERMS["rw1, replicated"], control=PROPER).to_pymc():
        prior = pm.sample_prior_predictive(200, random_seed=1)
    np.testing.assert_allclose(prior["prior"]["a"].sum("a_level"), 0, atol=1e-9)
    assert prior["prior"]["fixed"].std().item() == pytest.approx(1, abs=0.15)
    assert prior["prior_predictive"]["y"].dims == ("chain", "draw", "row")
    beside_a_flat_intercept = model(TERMS["iid"]).to_pymc()["a"]
    assert pm.draw(beside_a_flat_intercept, 3, mode="FAST_COMPILE").shape == (3, 6)


def test_jax_has_the_same_density_and_gradient():
    built = model(TERMS["ar1, constrained"], [], family="nbinomial2", Ntrials=3).to_pymc()
    rng = np.random.default_rng(0)
    point = [rng.normal(size=value.type.shape) for value in built.value_vars]
    outputs = [built.logp(), built.dlogp()]
    expected = pytensor.function(built.value_vars, outputs, mode=PYTHON)(*point)
    value, gradient = jax.value_and_grad(get_jaxified_logp(built))(point)
    np.testing.assert_allclose(np.hstack([value, *gradient]), np.hstack(expected), rtol=1e-7, atol=1e-9)
    compiled = pytensor.function(built.value_vars, outputs, mode="JAX")(*point)
    np.testing.assert_allclose(np.hstack(compiled), np.hstack(expected), rtol=1e-7, atol=1e-9)


def test_nuts_agrees_with_a_model_in_stock_pymc():
    rng, area = np.random.default_rng(2), np.arange(30) % 6
    y = rng.negative_binomial(4, 4 / (4 + np.exp(1 + 0.4 * np.sin(area))))
    values, vectors = np.linalg.eigh(np.diag(PATH.sum(axis=1)) - PATH)
    with pm.Model():
        sd, size = pm.Exponential("sd", -np.log(0.05)), pm.Gamma("size", 2, 0.2)
        field = pm.Deterministic("field", sd * ((vectors[:, 1:] / np.sqrt(values[1:])) @ pm.Normal("z", size=5)))
        pm.NegativeBinomial("y", mu=pm.math.exp(pm.Normal("b") + field[area]), alpha=size, observed=y)
        stock = pm.sample(4000, target_accept=0.95, **QUIET)["posterior"]
    random = [{"id": "a", "model": "besag", "graph": PATH, "hyper": {"prec": {"prior": "pc.prec", "param": [1, 0.05]}}}]
    control = PROPER | {"family": {"hyper": {"theta": {"prior": "loggamma", "param": [2, 0.2]}}}}
    spec = model(random, ["1"], {"y": y, "a": area + 1}, control=control).spec
    draws = nuts.sample(spec, draws=4000, chains=2, seed=1, progressbar=False)[0]
    ours = np.column_stack([draws.theta[:, 0], np.exp(-draws.theta[:, 1] / 2), draws.x])
    theirs = np.dstack([np.log(stock["size"]), stock["sd"], stock["b"], stock["field"]]).reshape(ours.shape)
    gaps = np.subtract(*(np.quantile(each, [0.1, 0.5, 0.9], axis=0) for each in (ours, theirs)))
    assert np.abs(gaps / theirs.std(axis=0)).max() < 0.15
