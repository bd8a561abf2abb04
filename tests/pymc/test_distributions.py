from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.distribution import support_point
from scipy import stats

import pymc_nbinla as nb
from pymc_nbinla.families.links import LogOffset
from pymc_nbinla.priors import pc_gamma
from tests.families import exact

PYTHON = pytensor.Mode("py", "fast_compile")


def value_of(graph):
    return graph.eval(mode=PYTHON)


def reference(mean, size):
    return stats.nbinom(size, size / (size + mean))


@pytest.mark.parametrize(
    ("options", "mean", "size"),
    [
        ({}, 2 * np.e, 10),
        ({"variant": 1}, 2 * np.e, 20),
        ({"variant": 2}, 2 * np.e, 30),
        ({"link": "logoffset", "link_covariates": 3, "beta": 2}, 2 * (6 + np.e), 10),
        ({"link": LogOffset(1), "link_covariates": 3}, 2 * (3 - np.e), 10),
    ],
)
def test_nbinomial_variants_and_links(options, mean, size):
    dist, y = nb.NBinomial.dist(1, np.log(10), E=2, scale=3, **options), np.array([-1, 0, 3, 30])
    np.testing.assert_allclose(value_of(pm.logp(dist, y)), reference(mean, size).logpmf(y))
    assert value_of(support_point(dist)) == round(mean)


@pytest.mark.parametrize(
    ("options", "eta", "wanted"),
    [
        ({}, 40, -78.2082405307719),
        ({"link": "probit"}, 10, -104.670810831797),
        ({"link": "cloglog"}, 4, -107.40454059706),
        ({"link": "loga", "a": 0.5}, 0, stats.nbinom.logpmf(2, 3, (5**0.5 - 1) / 2)),
    ],
)
def test_fault_04_nbinomial2_links(options, eta, wanted):
    assert value_of(pm.logp(nb.NBinomial2.dist(eta, 3, **options), 2)) == pytest.approx(wanted, rel=1e-13)


def test_fault_03_observed_counts_beyond_32_bits():
    with pm.Model() as model:
        nb.NBinomial("y", np.log([3e9, 1e15]), np.log(10), observed=[3e9, 1e15])
    np.testing.assert_allclose(value_of(model.logp(sum=False)[0]), [-21.5978546774222, -34.3147529450517], rtol=1e-13)


@pytest.mark.filterwarnings("error", "ignore:The RandomType SharedVariables")
@pytest.mark.parametrize("mode", [PYTHON, "NUMBA", "JAX"], ids=["python", "numba", "jax"])
def test_fault_05_draws(mode):
    dist = nb.NBinomial.dist([*np.log([5, 5, 5]), 50], np.log([2, 1e18, np.inf, 10]), size=(40_000, 4))
    draws = pm.draw(dist, random_seed=1, mode=mode)
    np.testing.assert_allclose(draws[:, :3].mean(axis=0), 5, rtol=0.02)
    np.testing.assert_allclose(draws[:, :3].var(axis=0), [17.5, 5, 5], rtol=0.05)
    assert draws[:, 3].min() > 1e18


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, lambda y: pm.Data("data", np.array(y))])
@pytest.mark.parametrize(
    ("y", "message"), [([1, 2.5], "2.5 in row 1"), ([-1, 3], "-1.0 in row 0"), ([1, np.inf], "inf in row 1")]
)
def test_fault_08_observations_must_be_counts(wrap, y, message):
    with pm.Model(), pytest.raises(nb.PyINLAError, match=f"'y' has {message}"):
        nb.NBinomial("y", 0, 0, observed=wrap(y))


@pytest.mark.parametrize("y", [[1.0, np.nan, 2.0], pd.Series([1, pd.NA, 2], dtype="Int64")])
def test_fault_08_whole_floats_are_counts_and_gaps_are_imputed(y):
    with pm.Model() as model, pytest.warns(pm.exceptions.ImputationWarning):
        nb.NBinomial("y", 0, 0, observed=y)
    found = model.compile_logp(mode=PYTHON)({"y_unobserved": [4]})
    assert found == pytest.approx(reference(1, 1).logpmf([1, 4, 2]).sum())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nb.NBinomial.dist(0, 0, E=[1, 0]), "E has 0.0 in row 1"),
        (lambda: nb.NBinomial.dist(0, 0, E="days"), "E is 'days'"),
        (lambda: nb.NBinomial.dist(0, 0, scale=np.nan), "scale has nan"),
        (lambda: nb.NBinomial.dist(0, 0, weights=[1, -1]), "weights has -1.0 in row 1"),
        (lambda: nb.NBinomial.dist(0, 0, variant=3), "variant: 3"),
        (lambda: nb.NBinomial.dist(0, 0, link="logit"), "'logit' is not known"),
        (lambda: nb.NBinomial.dist(0, 0, link="logoffset"), "link_covariates is missing"),
        (lambda: nb.NBinomial.dist(0, 0, link_covariates=1), "link_covariates is given"),
        (lambda: nb.NBinomial.dist(0, 0, link="logoffset", link_covariates=-1), "link_covariates has -1"),
        (lambda: nb.NBinomial2.dist(0), "needs Ntrials"),
        (lambda: nb.NBinomial2.dist(0, 1.5), "Ntrials has 1.5"),
        (lambda: nb.NBinomial2.dist(0, 2, a=0.5), "a is 0.5"),
        (lambda: nb.PCMGamma.dist(0), "lam has 0"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(nb.PyINLAError, match=message):
        make()


def test_fault_30_weights():
    dist = nb.NBinomial.dist(np.log(2), np.log(3), weights=[5, 3, 2, 0])
    assert value_of(pm.logp(dist, [0, 1, 4, -1]).sum()) == pytest.approx(-16.6920294953867, rel=1e-14)


def test_log_probability_has_the_size_of_the_distribution():
    assert value_of(pm.logp(nb.NBinomial.dist(0, 0, size=(2, 3)), [1, 2, 3])).shape == (2, 3)


def test_dims_and_new_data():
    with pm.Model(coords={"row": ["a", "b"]}) as model:
        exposure, y = pm.Data("E", [1.0, 2.0], dims="row"), pm.Data("counts", [0, 3], dims="row")
        nb.NBinomial("y", pm.Normal("b"), 0, E=exposure, variant=1, observed=y, dims="row")
        pm.set_data({"E": [1.0, 2.0, 5.0], "counts": [4, 0, 7]}, coords={"row": ["c", "d", "e"]})
        prior = pm.sample_prior_predictive(5, random_seed=1, compile_kwargs={"mode": PYTHON})
    assert prior.prior_predictive["y"].row.values.tolist() == ["c", "d", "e"]
    logp, exposure = model.compile_logp(model["y"], mode=PYTHON), np.array([1, 2, 5])
    assert logp({"b": 1.0}) == pytest.approx(reference(exposure * np.e, exposure).logpmf([4, 0, 7]).sum())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
def test_both_tails_and_their_gradients_match_mpmath(mode):
    points = list(product([0, 1, 12], [-4, 0.7, 2.5, 6], [-5, 0, 3.2, 30]))
    y, eta, theta = inputs = pt.vectors("y", "eta", "theta")
    tails = [method(nb.NBinomial.dist(eta, theta), y) for method in (pm.logcdf, pm.logccdf)]
    outputs = [part for tail in tails for part in (tail, *pt.grad(tail.sum(), [eta, theta]))]
    found = np.reshape(pytensor.function(inputs, outputs, mode=mode)(*np.array(points).T), (2, 3, -1))
    for side, (row, (count, *at)) in product((0, 1), enumerate(points)):
        wanted = exact.derivatives(lambda *x, side=side, count=count: exact.log_tails(count, *x)[side], *at)
        exact.assert_close(found[side, :, row], wanted[:3])


def test_fault_31_tails():
    dist = nb.NBinomial.dist(np.log(3), np.log(1.5))
    assert value_of(pm.logp(pm.Truncated.dist(dist, lower=1), 2)) == pytest.approx(-1.61648957238479, rel=1e-13)
    wanted = [-np.inf, -0.26975892208855, -0.26975892208855, 0]
    np.testing.assert_allclose(value_of(pm.logcdf(dist, pt.as_tensor([-1, 4, 4.5, np.inf]))), wanted, rtol=1e-13)
    far = nb.NBinomial.dist(np.log(1e5), np.log(100))
    assert value_of(pm.logcdf(far, 4)) == pytest.approx(-675.538276941365, rel=1e-13)


def test_inside_other_distributions():
    y, one, two = np.array([1, 3, 6]), reference(np.e, 1), stats.nbinom(3, 0.5)
    first, second = nb.NBinomial.dist(1, 0), nb.NBinomial2.dist(0, 3)
    cases = [
        (pm.Mixture.dist([0.3, 0.7], [first, second]), 0.3 * one.pmf(y) + 0.7 * two.pmf(y)),
        (pm.Censored.dist(first, lower=1, upper=6), [one.cdf(1), one.pmf(3), one.sf(5)]),
        (pm.Truncated.dist(second, lower=1, upper=6), two.pmf(y) / (two.cdf(6) - two.cdf(0))),
    ]
    for dist, wanted in cases:
        np.testing.assert_allclose(np.exp(value_of(pm.logp(dist, y))), wanted)
        draws = pm.draw(pm.distributions.shape_utils.change_dist_size(dist, 20_000), random_seed=1, mode=PYTHON)
        np.testing.assert_allclose(np.mean(draws[:, None] == y, axis=0), wanted, atol=0.015)


def test_pc_mgamma():
    dist, prior, at = nb.PCMGamma.dist(3), pc_gamma.PCMGamma(3.0), np.array([-6, -2, 0, 4, 36.0])
    np.testing.assert_allclose(value_of(pm.logp(dist, at)), prior.log_density(at), rtol=1e-12)
    np.testing.assert_allclose(value_of(pm.logcdf(dist, at)), prior.log_cdf(at), rtol=1e-12)
    levels = np.array([1e-200, 1e-9, 0.02, 0.3, 0.5, 0.999])
    np.testing.assert_allclose(prior.log_cdf(value_of(pm.icdf(dist, levels))), np.log(levels), rtol=1e-10)
    assert value_of(pm.icdf(dist, np.array([0.0, 1.0]))).tolist() == [-np.inf, np.inf]
    assert value_of(support_point(nb.PCMGamma.dist(size=2))) == pytest.approx([3.88, 3.88], abs=0.02)


@pytest.mark.filterwarnings("error")
def test_pc_mgamma_draws():
    lam = np.array([0.5, 7.0])
    draws = pm.draw(nb.PCMGamma.dist(lam, size=(5000, 2)), random_seed=1)
    assert stats.kstest(np.exp(pc_gamma.PCMGamma(lam).log_cdf(draws)).ravel(), "uniform").pvalue > 0.001


def test_pc_mgamma_inside_other_distributions():
    dist, prior = nb.PCMGamma.dist(), pc_gamma.PCMGamma(7.0)
    cases = [
        (pm.Truncated.dist(dist, upper=5), prior.log_density(4.0) - prior.log_cdf(5.0)),
        (pm.Censored.dist(dist, lower=4, upper=None), prior.log_cdf(4.0)),
        (pm.Mixture.dist([0.5, 0.5], [dist, nb.PCMGamma.dist()]), prior.log_density(4.0)),
    ]
    for outer, wanted in cases:
        assert value_of(pm.logp(outer, 4.0)) == pytest.approx(wanted)
