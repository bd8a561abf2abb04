import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.families.likelihood import Likelihood
from pymc_nbinla.families.links import LINKS, Cloglog, Log, Loga, Logit, LogOffset, Probit
from tests.families import exact

PROBABILITY_LINKS = [link() for name, link in LINKS["nbinomial2"].items() if name != "default"]
PROBABILITY_LINKS += [Loga(0.9), Loga(0.5), Loga(0.37), Loga(1e-4)]
EVERY_LINK = [Log(), LogOffset(0), LogOffset(1), *PROBABILITY_LINKS]


def build(link, y, weights=1.0, exposure=3.0, covariate=9.0):
    """A likelihood and its θ. The size is `exposure` for nbinomial2 and that times e^θ₀ otherwise."""
    y, weights, exposure, covariate = np.array(np.broadcast_arrays(y, weights, np.log(exposure), covariate), float)
    if isinstance(link, LogOffset):
        return Likelihood("nbinomial", link, y, weights, exposure, exposure, covariate), (0.7, 0.4)
    family, theta = ("nbinomial", (0.7,)) if link == Log() else ("nbinomial2", ())
    return Likelihood(family, link, y, weights, exposure, exposure), theta


@pytest.mark.parametrize("link", EVERY_LINK, ids=repr)
@pytest.mark.parametrize("y", [0, 4, 10**9])
def test_derivatives_match_mpmath(link, y):
    eta = np.array([-30, -9, -1, 0, 1e-3, 0.6, 2.5] + ([] if link == LogOffset(1) else [7, 30]))
    likelihood, theta = build(link, np.full(eta.size, y))

    def log_pmf(eta, _):
        log_mean = exact.log_rate(link, eta, 9 * exact.mp.exp(0.4)) + exact.mp.log(3)
        return exact.log_pmf(y, log_mean, exact.mp.log(3) + sum(theta[:1]))

    wanted = np.array([exact.derivatives(log_pmf, at, 0) for at in eta]).T
    value, slope, curvature = likelihood.derivatives(eta, theta)
    exact.assert_close(value + likelihood.constant(theta) / eta.size, wanted[0], eta, wanted[1])
    exact.assert_close(likelihood.log_density(eta, theta), wanted[0], eta, wanted[1])
    exact.assert_close(slope, wanted[1], eta, wanted[3])
    np.testing.assert_allclose(-curvature, wanted[3], rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("link", EVERY_LINK, ids=repr)
def test_start_fits_each_count(link):
    likelihood, theta = build(link, [1, 2, 8], exposure=2.0, covariate=[2, 3, 6] if link == LogOffset(1) else 0.2)
    np.testing.assert_allclose(np.exp(likelihood.log_mean(likelihood.start(theta), theta)), [1.5, 2.5, 8.5])
    likelihood, theta = build(link, [0, 1e9, 0, 1e9], covariate=[1e-3, 1e-3, 1e6, 1e6])
    assert np.isfinite(likelihood.derivatives(likelihood.start(), theta)).all()


@pytest.mark.parametrize("link", EVERY_LINK, ids=repr)
@pytest.mark.filterwarnings("error")
def test_extreme_predictors_give_no_nan(link):
    likelihood, theta = build(link, [0, 5] * 4)
    value, *slopes = likelihood.derivatives(np.repeat([-1e4, -800, 800, 1e4], 2), theta)
    assert np.all(value <= 0)
    assert np.isfinite(slopes).all()


@pytest.mark.parametrize("link", [Log(), LogOffset(1), Probit()], ids=repr)
def test_a_weight_of_zero_hides_any_predictor(link):
    likelihood, theta = build(link, [3, 0, 0, 3], weights=[0, 0, 0, 1])
    assert not np.array(likelihood.derivatives(np.array([np.nan, np.inf, 800, 0]), theta))[:, :3].any()
    assert likelihood.observed.tolist() == [False, False, False, True]


def test_a_mean_that_is_not_positive_is_impossible():
    likelihood, theta = build(LogOffset(1), [0, 2, 2], covariate=[1, 1, 0])
    value, *slopes = likelihood.derivatives(np.array([3.0, 0.4, -5]), theta)
    assert np.all(value == -np.inf)
    assert np.isfinite(slopes).all()


@pytest.mark.parametrize("link", [Log(), LogOffset(0), Cloglog()], ids=repr)
def test_rows_may_repeat(link):
    likelihood, theta = build(link, [0, 5, 2], weights=[1, 2, 0.5], exposure=[1, 2, 3], covariate=[0, 1, 2])
    eta, rows = np.array([0.3, -1, 0.8]), np.array([2, 0, 2, 1])
    for method in (likelihood.derivatives, likelihood.log_density, likelihood.cdf):
        np.testing.assert_allclose(method(eta[rows], theta, rows), np.array(method(eta, theta))[..., rows], rtol=1e-14)


@pytest.mark.parametrize("rows", [5, 600])
@pytest.mark.parametrize("varying", [0, 1])
def test_draws_of_the_parameters_broadcast(rows, varying):
    rng = np.random.default_rng(0)
    likelihood, _ = build(LogOffset(0), rng.poisson(4, rows), exposure=1 + varying * rng.random(rows), covariate=1.0)
    eta, theta = rng.normal(size=(2, 30, rows)), rng.normal(size=(2, 2, 30, 1))
    rate, exposure = np.exp(theta[1]) + np.exp(eta), np.exp(likelihood.log_exposure)
    reference = stats.nbinom(exposure * np.exp(theta[0]), 1 / (1 + rate / np.exp(theta[0])))
    np.testing.assert_allclose(likelihood.fitted(eta, theta), rate)
    np.testing.assert_allclose(likelihood.log_density(eta, theta), reference.logpmf(likelihood.y))
    np.testing.assert_allclose(likelihood.cdf(eta, theta), reference.cdf(likelihood.y))
    draws = likelihood.draw(rng, eta, theta)
    uniform = reference.cdf(draws) - rng.random(draws.shape) * reference.pmf(draws)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 0.001


def test_fitted_probabilities():
    eta = np.array([-20, -1, 0, 2.0])
    wanted = {"default": special.expit(eta), "probit": special.ndtr(eta), "cauchit": stats.cauchy.cdf(eta)}
    wanted |= {"cloglog": -np.expm1(-np.exp(eta)), "loglog": np.exp(-np.exp(-eta)), "ccloglog": np.exp(-np.exp(-eta))}
    for name, probability in wanted.items():
        np.testing.assert_allclose(LINKS["nbinomial2"][name]().inverse(eta), probability, rtol=1e-12)
    assert Loga(0.5).inverse(0.0) == pytest.approx((5**0.5 - 1) / 2, rel=1e-14)


@pytest.mark.parametrize(
    ("link", "eta", "wanted"),
    [(Logit(), 40, -78.2082405307719), (Probit(), 10, -104.670810831797), (Cloglog(), 4, -107.40454059706)],
)
def test_fault_04_probabilities_that_round_to_one(link, eta, wanted):
    assert build(link, [2])[0].log_density(np.array([eta], float), ()) == pytest.approx([wanted], rel=1e-13)


def test_fault_30_weighted_log_likelihood():
    likelihood, theta = build(Log(), [0, 1, 4, 7], weights=[5, 3, 2, 0], exposure=1.0)[0], (np.log(3),)
    value = likelihood.derivatives(np.full(4, np.log(2)), theta)[0].sum() + likelihood.constant(theta)
    assert value == pytest.approx(-16.6920294953867, rel=1e-14)
    assert replace(likelihood, y=np.zeros(4)).constant(theta) == 0


@pytest.mark.parametrize("make", [lambda: Loga(0), lambda: Loga(1.5), lambda: Loga("x"), lambda: LogOffset(2)])
def test_bad_link_constants(make):
    with pytest.raises(PyINLAError, match=r"link's .* is .*: use"):
        make()


def test_unpickles_without_pymc_or_scipy_stats():
    script = "import pickle, sys; pickle.load(sys.stdin.buffer); "
    script += "print({'pymc', 'pytensor', 'scipy.stats'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(build(Probit(), [1])), capture_output=True)
    assert done.stdout.strip() == b"set()"
