import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import pymc_nbinla as nb
from pymc_nbinla.priors.pc_gamma import PCMGamma

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = stats.norm.cdf(np.linspace(-4.5, 4.5, 75))
P = np.array([0.001, 0.025, 0.3, 0.5, 0.9, 0.975, 0.999])
TWINS = {
    "normal": stats.norm(-3, 2),
    "narrow": stats.norm(5e4, 1e-3),
    "gamma": stats.gamma(1.5, scale=3),
    "lognormal": stats.lognorm(2.5, scale=100),
    "beta": stats.beta(2, 5),
    "correlation": stats.beta(8, 1.2, loc=-1, scale=2),
}
each_twin = pytest.mark.parametrize("twin", TWINS.values(), ids=TWINS)


def tabulated(twin):
    x = twin.ppf(LEVELS)
    return pd.DataFrame({"x": x, "y": twin.pdf(x)})


@each_twin
def test_density_distribution_and_quantiles(twin):
    marginal, x = tabulated(twin), twin.ppf(P)
    assert_allclose(nb.dmarginal(x, marginal), twin.pdf(x), rtol=5e-5)
    assert_allclose(nb.dmarginal(x, marginal, log=True), twin.logpdf(x), atol=5e-5)
    assert_allclose(nb.pmarginal(x, marginal), P, atol=1e-5)
    assert_allclose(twin.cdf(nb.qmarginal(P, marginal)), P, atol=1e-5)


@each_twin
def test_summary_is_of_the_tabulated_range(twin):
    def expect(fun):
        inner = integrate.fixed_quad(lambda z: fun(twin.ppf(stats.norm.cdf(z))) * stats.norm.pdf(z), -4.5, 4.5, n=80)
        return inner[0] / (LEVELS[-1] - LEVELS[0])

    marginal, mean = tabulated(twin), expect(lambda x: x)
    sd = np.sqrt(expect(lambda x: (x - mean) ** 2))
    summary = nb.zmarginal(marginal)
    assert summary["mean"] == pytest.approx(mean, abs=1e-5 * sd)
    assert summary["sd"] == pytest.approx(sd, rel=1e-5)
    assert twin.cdf(summary["quant0.975"]) == pytest.approx(0.975, abs=1e-5)
    assert_allclose(nb.emarginal(lambda x, k: (x, (x - k) ** 2), marginal, mean), [mean, sd**2], rtol=2e-5)


@pytest.mark.parametrize(
    ("name", "mode"), [("normal", -3), ("gamma", 1.5), ("lognormal", 100 * np.exp(-6.25)), ("beta", 0.2)]
)
def test_mode_and_shortest_interval(name, mode):
    twin = TWINS[name]
    assert nb.mmarginal(tabulated(twin)) == pytest.approx(mode, rel=1e-4)
    below = optimize.brentq(lambda a: twin.pdf(twin.ppf(a)) - twin.pdf(twin.ppf(a + 0.5)), 1e-15, 0.4999, xtol=1e-18)
    found = nb.hpdmarginal([0.5, 0.95], tabulated(twin))
    assert list(found.index) == ["level:0.5", "level:0.95"]
    assert_allclose(twin.cdf(found.loc["level:0.5", ["low", "high"]]), [below, below + 0.5], atol=2e-5)


def test_a_falling_density_has_its_mode_and_interval_at_the_edge():
    marginal = tabulated(stats.expon())
    assert nb.mmarginal(marginal) == marginal.x[0]
    assert_allclose(nb.hpdmarginal(0.9, marginal).iloc[0], [marginal.x[0], np.log(10)], rtol=1e-4)


def test_a_size_that_spans_fourteen_orders_of_magnitude():
    prior = PCMGamma(7.0)
    theta = np.array([optimize.brentq(lambda t, p=p: prior.log_cdf(t) - np.log(p), -5, 40) for p in LEVELS])
    marginal = {"x": np.exp(theta), "y": np.exp(prior.log_density(theta) - theta)}
    assert_allclose(np.exp(prior.log_cdf(np.log(nb.qmarginal(P, marginal)))), P, atol=1e-5)


@pytest.mark.parametrize(
    ("start", "fun", "end"),
    [
        (stats.norm(0, 2.5), np.exp, stats.lognorm(2.5)),
        (stats.lognorm(2.5), np.log, stats.norm(0, 2.5)),
        (stats.gamma(3), lambda x: 1 / x, stats.invgamma(3)),
        (stats.logistic(), special.expit, stats.uniform()),
    ],
)
def test_transformation(start, fun, end):
    marginal = nb.tmarginal(fun, tabulated(start))
    assert marginal.x.is_monotonic_increasing
    assert_allclose(nb.dmarginal(end.ppf(P), marginal), end.pdf(end.ppf(P)), rtol=1e-4)
    assert_allclose(nb.pmarginal(end.ppf(P), marginal), P, atol=2e-5)


def test_a_transformation_that_levels_off_keeps_its_quantiles():
    marginal = nb.tmarginal(np.tanh, tabulated(stats.norm(4, 4)))
    assert_allclose(nb.qmarginal([0.025, 0.25], marginal), np.tanh(stats.norm(4, 4).ppf([0.025, 0.25])), atol=1e-3)


def test_every_form_order_and_scale_is_the_same_marginal():
    frame = tabulated(TWINS["gamma"])
    for form in (frame.to_dict("list"), frame.to_numpy(), frame[::-1].assign(y=frame.y * 7), nb.smarginal(frame)):
        assert_allclose(nb.qmarginal(P, form), nb.qmarginal(P, frame), rtol=1e-4)
    assert frame.equals(tabulated(TWINS["gamma"]))


def test_outside_the_range_and_scalars():
    marginal = tabulated(TWINS["beta"])
    assert nb.dmarginal([-1, 2], marginal).tolist() == [0, 0]
    assert nb.dmarginal(-1, marginal, log=True) == -np.inf
    assert nb.pmarginal([-np.inf, 2], marginal).tolist() == [0, 1]
    assert all(isinstance(f(0.5, marginal), float) for f in (nb.dmarginal, nb.pmarginal, nb.qmarginal))


def test_zeros_and_rough_curves_do_not_overshoot():
    x = np.linspace(0, 1, 51)
    assert nb.qmarginal(0.3, {"x": x, "y": stats.beta.pdf(x, 2, 3)}) == pytest.approx(stats.beta.ppf(0.3, 2, 3), 1e-4)
    step = nb.smarginal({"x": x, "y": np.where(abs(x - 0.5) < 0.25, 1, 1e-200)})
    assert step.y.max() == pytest.approx(2, rel=0.01)


def test_fault_33_draws_follow_their_own_seed():
    marginal = tabulated(TWINS["lognormal"])
    draws = nb.rmarginal(5000, marginal, random_seed=3)
    assert stats.kstest(draws, TWINS["lognormal"].cdf).pvalue > 0.01
    assert np.array_equal(draws, nb.rmarginal(5000, marginal, random_seed=3))
    assert nb.rmarginal(1, marginal) != nb.rmarginal(1, marginal)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: nb.qmarginal(95, m), "p has 95"),
        (lambda m: nb.rmarginal(-1, m), "n is -1"),
        (lambda m: nb.tmarginal(np.square, m), "monotone"),
        (lambda m: nb.tmarginal(lambda x: 1.0, m), "one finite value"),
        (lambda m: nb.mmarginal({"a": m}), "'x' and 'y'"),
        (lambda m: nb.mmarginal([1.0, 2.0]), "n × 2"),
        (lambda m: nb.mmarginal(m[:2]), "at least 3"),
        (lambda m: nb.mmarginal(m.assign(y=-m.y)), "not negative"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(nb.PyINLAError, match=message):
        call(tabulated(TWINS["normal"]))
