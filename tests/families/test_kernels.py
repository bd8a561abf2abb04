import numpy as np
import pytest
from scipy import stats

from pymc_nbinla.families import counts, density, tails, total
from tests.families import exact


@pytest.mark.parametrize("log_pmf", [counts.log_pmf, density.log_pmf], ids=["kernel", "formula"])
def test_value_and_slopes_match_mpmath(log_pmf):
    exact.assert_matches_grid(*log_pmf(*exact.grid()[0]))


def test_second_derivatives_match_mpmath():
    points, wanted = exact.grid()
    np.testing.assert_allclose(density.second_derivatives(*points, *wanted[1:3]), wanted[3:], rtol=1e-9, atol=1e-10)


def test_one_size_for_all_rows_changes_nothing():
    rng = np.random.default_rng(0)
    y, eta = np.floor(rng.lognormal(3, 2, 2500)), rng.normal(3, 2, 2500)
    np.testing.assert_allclose(counts.log_pmf(y, eta, 1.2), counts.log_pmf(y, eta, np.full(2500, 1.2)), rtol=1e-13)


@pytest.mark.parametrize("theta", exact.THETAS)
def test_summing_kernel_matches_mpmath(theta):
    (y, eta, thetas), wanted = exact.grid()
    for row in np.flatnonzero(thetas == theta):
        value, slopes, size_slope = total.log_likelihood(
            np.full(1100, int(y[row])), np.full(1100, eta[row]), float(theta)
        )
        exact.assert_close(
            [value / 1100, slopes[-1], size_slope / 1100], wanted[:3, row], eta[row], wanted[[1, 3, 4], row]
        )


@pytest.mark.parametrize("theta", [-400.0, -90.0, 1.0, 25.0, np.inf])
@pytest.mark.parametrize("rows", [0, 7, 5001])
def test_summing_kernel_takes_any_mix_of_rows(theta, rows):
    rng = np.random.default_rng(1)
    y, eta = rng.lognormal(2, 3, rows).astype(int), rng.normal(2, 4, rows)
    eta[::500] = -800
    value, slopes, size_slope = counts.log_pmf(y, eta, theta)
    found = total.log_likelihood(y, eta, theta)
    np.testing.assert_allclose(found[::2], [value.sum(), size_slope.sum()], rtol=1e-11, atol=1e-10 * rows)
    np.testing.assert_allclose(found[1], slopes, rtol=1e-11, atol=1e-12)


@pytest.mark.parametrize(("count", "eta", "wanted"), [(-1, 0.0, -np.inf), (0, -np.inf, -np.inf), (3, np.nan, np.nan)])
def test_one_impossible_row_spoils_the_sum(count, eta, wanted):
    np.testing.assert_equal(total.log_likelihood(np.r_[count, [2] * 1999], np.r_[eta, np.ones(1999)], 1.0)[0], wanted)


@pytest.mark.parametrize("log_size", [1.0, np.ones(100)])
def test_only_counts_have_probability(log_size):
    assert np.all(counts.log_pmf(np.tile([-1, 2.5, np.inf, np.nan], 25), 0.0, log_size)[0] == -np.inf)


def test_infinite_size_is_poisson():
    y, mean = np.arange(40), np.linspace(0.01, 60, 40)
    value, slope, size_slope = counts.log_pmf(y, np.log(mean), np.inf)
    np.testing.assert_allclose(value, stats.poisson.logpmf(y, mean), rtol=1e-13)
    np.testing.assert_allclose([slope, size_slope], [y - mean, 0 * y], rtol=1e-13, atol=1e-100)
    np.testing.assert_allclose(counts.cdf(y, np.log(mean), np.inf), stats.poisson.cdf(y, mean), rtol=1e-12)


def test_fault_01_large_sizes():
    wanted = [-2.25909747402638, -2.25909598902671, -2.25909597419338, -2.25909597402671]
    np.testing.assert_allclose(counts.log_pmf(7, np.log(5), np.log([1e6, 1e8, 9e9, 1e16]))[0], wanted, rtol=1e-14)
    assert counts.log_pmf(5, 1.5, 18)[2] == pytest.approx(3.60292087e-8, rel=1e-8, abs=0)


@pytest.mark.parametrize(
    ("y", "mean", "size", "wanted"), [(5, 1e-3, 10, -38.4512998250107), (3, 1e-5, 0.1, -30.888428138118)]
)
def test_fault_02_no_jump_at_the_poisson_switch(y, mean, size, wanted):
    steps = np.array([-1e-7, 0, 1e-7])
    value, slope, _ = counts.log_pmf(y, np.log(mean) + steps, np.log(size))
    np.testing.assert_allclose(value, wanted + slope * steps, rtol=1e-13)


def test_fault_03_huge_counts():
    found = counts.log_pmf([3e9, 1e15, 1e9], [np.log(3e9), np.log(1e15), 20.7], [np.log(10), np.log(10), 24])[0]
    np.testing.assert_allclose(found, [-21.5978546774222, -34.3147529450517, -258948.996516], rtol=2e-12)


def test_fault_04_means_beyond_the_range_of_floats():
    value, slope, _ = counts.log_pmf(3, [800, -800], np.log(2))
    np.testing.assert_allclose([value, slope], [[-1597.22741127776, -2400.69314718056], [-2, 3]], rtol=1e-14)


def test_fault_05_draws_at_the_extremes():
    rng = np.random.default_rng(0)
    for log_size in (np.log(1e18), np.inf):
        draws = counts.draw(rng, np.log(5), log_size, (100_000,))
        np.testing.assert_allclose([draws.mean(), draws.var()], 5, rtol=0.02)
    assert counts.draw(rng, 50.0, 2.0, (1000,)).min() > 1e18
    assert not counts.draw(rng, 0.0, -800.0, (1000,)).any()


@pytest.mark.parametrize("size", [0.01, 1, 3, 40.5, 1e6])
def test_cdf_matches_scipy(size):
    mean = np.array([0.02, 1, 7, 300, 1e7])[:, None]
    y = np.floor(mean * [0, 0.3, 0.999, 1, 1.001, 2, 9])
    wanted = stats.nbinom.cdf(y, size, size / (size + mean))
    np.testing.assert_allclose(counts.cdf(y, np.log(mean), np.log(size)), wanted, rtol=1e-9, atol=1e-300)


def test_tail_slopes_at_a_whole_size_where_the_fraction_ends_early():
    def ratio(*at):
        return -exact.mp.exp(exact.log_tails(9, *at)[1] - exact.log_pmf(9, *at))

    found = tails.ratios_and_slopes(np.array([9.0]), np.array([1.0]), np.array([0.0]))
    np.testing.assert_allclose(np.ravel(found), exact.derivatives(ratio, 1, 0)[:3], rtol=1e-12)
