"""Slow, independent posteriors by quadrature, which share no code with the package."""

import numpy as np
from scipy import special, stats

LEVELS = np.array([0.025, 0.5, 0.975])
COLUMNS = ["0.025quant", "0.5quant", "0.975quant"]


def log_pmf(y, eta, theta):
    size = np.exp(theta)
    return stats.nbinom.logpmf(y, size, special.expit(theta - eta))


def log_pc_mgamma(theta, rate=7.0):
    size = np.exp(theta)
    distance = np.sqrt(2 * (theta - special.digamma(size)))
    return np.log(rate) - rate * distance - np.log(distance) + np.log(special.polygamma(1, size) - 1 / size) + theta


def log_pc_prec(theta, u, alpha):
    rate = -np.log(alpha) / u
    return np.log(rate / 2) - rate * np.exp(-theta / 2) - theta / 2


class Grid:
    """A posterior given by its log density on the product of evenly spaced axes."""

    def __init__(self, log_density, *axes):
        self.axes, self.mesh = axes, np.meshgrid(*axes, indexing="ij", sparse=True)
        values = log_density(*self.mesh)
        self.log_evidence = special.logsumexp(values) + sum(np.log(axis[1] - axis[0]) for axis in axes)
        self.mass = special.softmax(values)

    def margin(self, k):
        return self.mass.sum(tuple(i for i in range(len(self.axes)) if i != k))

    def quantiles(self, k):
        mass = self.margin(k)
        return np.interp(LEVELS, np.cumsum(mass) - mass / 2, self.axes[k])

    def sd(self, k):
        mass, axis = self.margin(k), self.axes[k]
        return np.sqrt(mass @ (axis - mass @ axis) ** 2)

    def error(self, k, quantiles):
        """The largest gap to the exact quantiles, in posterior sds."""
        return np.abs(np.asarray(quantiles, float) - self.quantiles(k)).max() / self.sd(k)


def log_group_integral(counts, intercept, log_precision, theta):
    """log ∫ Π P(y | intercept + u) N(u) du for one group's counts."""
    z = np.linspace(-8, 8, 161)
    eta = intercept[..., None] + np.exp(-log_precision / 2)[..., None] * z
    return special.logsumexp(sum(log_pmf(y, eta, theta) for y in counts) + special.log_softmax(-(z**2) / 2), axis=-1)
