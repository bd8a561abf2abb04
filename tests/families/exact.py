"""The textbook formulas in mpmath, with enough digits that they do not cancel."""

from functools import cache
from itertools import product

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 70

COUNTS = [0, 1, 2, 9, 10, 57, 4095, 10**5, 10**9]
ETAS = [-30, -7.3, 0, 1.5, 4.04, 9.9, 11.5129, 20.7, 20.72327, 30]
THETAS = [-30, -6, 0, 2.3, 2.31, 9, 18, 24, 40]


def log_pmf(y, log_mean, log_size):
    mean, size = mp.exp(log_mean), mp.exp(log_size)
    gammas = mp.loggamma(y + size) - mp.loggamma(size) - mp.loggamma(y + 1)
    return gammas - size * mp.log1p(mean / size) - y * mp.log1p(size / mean)


def log_tails(y, log_mean, log_size):
    """log P(Y ≤ y) and log P(Y > y), for small y."""
    below = mp.fsum(mp.exp(log_pmf(k, log_mean, log_size)) for k in range(y + 1))
    return mp.log(below), mp.log(1 - below)


def derivatives(function, *at):
    """The value, the two slopes and the three second derivatives of a function of two numbers."""
    h, (a, b) = mp.mpf(10) ** -14, map(mp.mpf, at)
    f = cache(lambda i, j: function(a + i * h, b + j * h))
    first = [(f(1, 0) - f(-1, 0)) / (2 * h), (f(0, 1) - f(0, -1)) / (2 * h)]
    in_a, in_b = f(1, 0) + f(-1, 0) - 2 * f(0, 0), f(0, 1) + f(0, -1) - 2 * f(0, 0)
    in_both = (f(1, 1) + f(-1, -1) - 2 * f(0, 0) - in_a - in_b) / 2
    return np.array([f(0, 0), *first, in_a / h**2, in_both / h**2, in_b / h**2], float)


@cache
def grid():
    """The columns y, η and θ, and at each row the `derivatives` of the log probability."""
    points = list(product(COUNTS, ETAS, THETAS))
    return np.array(points).T.copy(), np.array([derivatives(lambda *x, y=y: log_pmf(y, *x), *x) for y, *x in points]).T


def assert_close(found, exact, eta=0.0, slope=0.0):
    """To 1e-10 of max(1, |value|), plus what four ulps of η would change."""
    allowed = 1e-10 * np.maximum(1, np.abs(exact)) + 4 * np.spacing(np.abs(eta)) * np.abs(slope)
    np.testing.assert_array_less(np.nan_to_num(np.abs(found - exact) / allowed, nan=np.inf), 1)


def assert_matches_grid(value, mean_slope, size_slope):
    (_, eta, _), exact = grid()
    for found, wanted, slope in zip((value, mean_slope, size_slope), exact, exact[[1, 3, 4]], strict=False):
        assert_close(found, wanted, eta, slope)


def _loga(eta, a):
    t = mp.findroot(lambda t: t - (1 - a) * mp.log1p(mp.exp(t)) - eta, max(eta, eta / a), verify=False, maxsteps=200)
    return 1 / (1 + mp.exp(-t)), 1 / (1 + mp.exp(t))


def log_rate(link, eta, shift=None):
    """log(mean / exposure). For a probability h it is log((1 − h)/h), with each of the two computed directly."""
    if link.name in ("log", "logoffset"):
        return eta if link.name == "log" else mp.log(shift + (-1) ** link.variant * mp.exp(eta))
    success, failure = {
        "logit": lambda: (1 / (1 + mp.exp(-eta)), 1 / (1 + mp.exp(eta))),
        "loga": lambda: _loga(eta, mp.mpf(link.a)),
        "cauchit": lambda: (0.5 + mp.atan(eta) / mp.pi, 0.5 - mp.atan(eta) / mp.pi),
        "probit": lambda: (mp.ncdf(eta), mp.ncdf(-eta)),
        "cloglog": lambda: (-mp.expm1(-mp.exp(eta)), mp.exp(-mp.exp(eta))),
        "loglog": lambda: (mp.exp(-mp.exp(-eta)), -mp.expm1(-mp.exp(-eta))),
    }[link.name.replace("ccloglog", "loglog")]()
    return mp.log(failure / success)
