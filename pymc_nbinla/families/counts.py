"""The negative binomial distribution on NumPy arrays that broadcast, given its log mean and log size."""

import numpy as np
from scipy import special

from pymc_nbinla.families import kernels
from pymc_nbinla.maths import Floats, Ints, Value

_LOG_LARGEST_RATE = np.log(9e18)  # a Poisson draw still fits a 64-bit integer


def flat(values: Value, shape: tuple[int, ...]) -> Floats:
    """`values` broadcast to `shape`, as the one type of array that the kernels are compiled for."""
    values = values if np.shape(values) == shape else np.broadcast_to(values, shape)
    return np.require(np.ravel(values), np.float64, "CW")


def log_pmf(y: Value, log_mean: Value, log_size: Value) -> tuple[Floats, ...]:
    """log P(Y = y), and its slopes in the log mean and the log size."""
    shape = np.broadcast(y, log_mean, log_size).shape
    log_size = flat(log_size, np.shape(log_size) if np.size(log_size) == 1 else shape)
    return tuple(part.reshape(shape) for part in kernels.log_pmf(flat(y, shape), flat(log_mean, shape), log_size))


def cdf(y: Value, log_mean: Value, log_size: Value) -> Floats:
    """P(Y ≤ y) = I_p(n, y + 1), from whichever of p and 1 − p is the smaller, and so the more accurate."""
    y, log_mean, log_size = np.broadcast_arrays(y, log_mean, _finite(log_size))
    size, smaller = np.exp(log_size), special.expit(-np.abs(log_mean - log_size))
    wide = log_mean > log_size
    result = np.empty(y.shape)
    result[wide] = special.betainc(size[wide], y[wide] + 1, smaller[wide])
    result[~wide] = special.betaincc(y[~wide] + 1, size[~wide], smaller[~wide])
    return result


def draw(rng: np.random.Generator, log_mean: Value, log_size: Value, shape: tuple[int, ...] | None = None) -> Ints:
    """Poisson counts at gamma-distributed rates. They level off at 9e18, just short of overflowing."""
    shape = np.broadcast(log_mean, log_size).shape if shape is None else shape
    size = np.exp(_finite(log_size))
    with np.errstate(divide="ignore"):
        log_rate = log_mean + np.log(rng.standard_gamma(size, shape) / size)
    return np.asarray(rng.poisson(np.exp(np.minimum(log_rate, _LOG_LARGEST_RATE))))


def _finite(log_size: Value) -> Floats:
    return np.clip(np.asarray(log_size, np.float64), -kernels.LOG_LIMIT, kernels.LOG_INFINITY)
