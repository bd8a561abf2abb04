"""Each closed form against its definition in 80-digit arithmetic, and its draws against its density."""

import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from pymc_nbinla.priors.pc_gamma import PCMGamma
from pymc_nbinla.priors.registry import make_prior

pytestmark = pytest.mark.filterwarnings("error")

THETA = np.r_[-30, -12, -1e-3, -1e-7, 1e-12, 1.9e-4, 2.1e-4, 0.7, 1.1, 25, 40, np.random.default_rng(1).normal(2, 5, 9)]


def size_distance(theta):
    return mp.sqrt(2 * (theta - mp.digamma(mp.exp(theta))))


def pc_mgamma(theta, lam):
    d = size_distance(theta)
    return mp.log(lam / d * (mp.psi(1, mp.exp(theta)) - mp.exp(-theta))) - lam * d + theta


def pc_prec(theta, u, alpha):
    lam, sigma = -mp.log(alpha) / u, mp.exp(-theta / 2)
    return mp.log(lam * sigma / 2) - lam * sigma


def logtnormal(theta, m, p):
    sigma = mp.exp(-theta / 2)
    return mp.log(mp.npdf(sigma, m, 1 / mp.sqrt(p)) / mp.ncdf(m * mp.sqrt(p)) * sigma / 2)


def pc_cor0(theta, u, alpha):
    rho, lam = mp.tanh(theta / 2), -mp.log(alpha) / mp.sqrt(-mp.log(1 - u**2))
    d = mp.sqrt(-mp.log(1 - rho**2))
    return mp.log(lam / 2 * abs(rho) / (2 * d)) - lam * d


def pc_cor1(theta, u, alpha):
    lam = mp.findroot(lambda lam: mp.expm1(-lam * mp.sqrt(1 - u)) / mp.expm1(-lam * mp.sqrt(2)) - alpha, 1)
    rho = mp.tanh(theta / 2)
    d = mp.sqrt(1 - rho)
    return mp.log(lam / -mp.expm1(-lam * mp.sqrt(2)) / (2 * d) * (1 - rho**2) / 2) - lam * d


CASES = [
    ("pc.mgamma", [7], pc_mgamma),
    ("pc.gamma", [0.5], lambda t, lam: pc_mgamma(-t, lam)),
    ("normal", [1, 0.15], lambda t, m, p: mp.log(mp.npdf(t, m, 1 / mp.sqrt(p)))),
    ("loggamma", [0.5, 5e-5], lambda t, a, b: mp.log(b**a / mp.gamma(a)) + a * t - b * mp.exp(t)),
    ("pc.prec", [2, 0.01], pc_prec),
    ("logtnormal", [-1, 0.3], logtnormal),
    ("logitbeta", [0.5, 3], lambda t, a, b: mp.log(mp.sigmoid(t) ** a * mp.sigmoid(-t) ** b / mp.beta(a, b))),
    ("pc.cor0", [0.5, 0.4], pc_cor0),
    ("pc.cor1", [0.2, 0.9], pc_cor1),
]
each_case = pytest.mark.parametrize(("name", "param", "twin"), CASES, ids=[case[0] for case in CASES])


def exactly(function, *param):
    with mp.workdps(80):
        return [float(function(mp.mpf(theta), *map(mp.mpf, param))) for theta in THETA]


@each_case
def test_log_density(name, param, twin):
    prior = pickle.loads(pickle.dumps(make_prior(name, param, "here")))
    assert_allclose(prior.log_density(THETA), exactly(twin, *param), rtol=1e-12, atol=1e-12)
    assert prior.log_density(0.0) == pytest.approx(prior.log_density(1e-15), abs=1e-13)


@each_case
def test_the_density_has_unit_mass_and_the_draws_follow_it(name, param, twin):
    prior, grid = make_prior(name, param, "here"), np.linspace(-150, 150, 60_001)
    mass = integrate.cumulative_simpson(np.exp(prior.log_density(grid)), x=grid, initial=0)
    assert mass[-1] == pytest.approx(1, abs=1e-8)
    draws = prior.draw(np.random.default_rng(2), (100, 200))
    assert draws.shape == (100, 200)
    assert stats.kstest(draws.ravel(), lambda theta: np.interp(theta, grid, mass)).pvalue > 0.001
    assert np.shape(prior.draw(np.random.default_rng(2), ())) == ()


def test_fault_06_pc_mgamma_far_into_its_tail():
    right = [-8.74755483049774, -13.7472391728209, -16.7472371381145, -18.7472370459327]
    assert_allclose(PCMGamma(7).log_density(np.array([20.0, 30, 36, 40])), right, rtol=1e-14)
    assert PCMGamma(7).log_density(800.0) == pytest.approx(np.log(3.5) - 400, rel=1e-14)


def test_pc_mgamma_distribution_function():
    assert_allclose(PCMGamma(7).log_cdf(THETA), exactly(lambda theta: -7 * size_distance(theta)), rtol=1e-12)


def test_pc_mgamma_draws_invert_the_distance_for_an_array_of_rates():
    lam = np.geomspace(1e-6, 1e6, 50)
    theta = PCMGamma(lam).draw(np.random.default_rng(3), ())
    assert_allclose(-PCMGamma(lam).log_cdf(theta), np.random.default_rng(3).standard_exponential(50), rtol=1e-12)


def test_wishart2d_is_scipys_wishart_times_the_jacobian():
    def precision(theta):
        sd, rho = np.exp(-theta[:2] / 2), np.tanh(theta[2] / 2)
        return np.linalg.inv(np.outer(sd, sd) * [[1, rho], [rho, 1]])

    prior = make_prior("wishart2d", [4.5, 2, 0.7, -0.6], "here")
    twin = stats.wishart(4.5, np.linalg.inv([[2, -0.6], [-0.6, 0.7]]))
    for theta in np.random.default_rng(4).normal(size=(10, 3)):
        jacobian = [precision(theta + 1e-20j * step).imag[np.triu_indices(2)] * 1e20 for step in np.eye(3)]
        right = twin.logpdf(precision(theta)) + np.linalg.slogdet(jacobian)[1]
        assert prior.log_density(list(theta)) == pytest.approx(right, rel=1e-12)
    ours = np.array([precision(theta) for theta in prior.draw(np.random.default_rng(5), (3000,))])
    assert stats.ks_2samp(ours.reshape(-1, 4), twin.rvs(3000, random_state=6).reshape(-1, 4)).pvalue.min() > 0.001
