"""The smaller tail of the distribution as a multiple of P(Y = y), which neither underflows nor needs a gamma function.

The ratio is P(Y ≤ y)/P(Y = y) or, with a minus sign to tell it apart, P(Y > y)/P(Y = y). Either tail is an incomplete
beta function I_x(a, b), evaluated by the even part of its continued fraction. The steps are plain arithmetic, so they
also run on JAX arrays, and on complex numbers: f′(x) = Im f(x + i·STEP)/STEP, with no cancellation.
"""

import numpy as np
from numba.extending import register_jitable

from pymc_nbinla.families.elementary import clip
from pymc_nbinla.families.kernels import LOG_INFINITY, LOG_LIMIT
from pymc_nbinla.jit import loop
from pymc_nbinla.maths import Floats, Value

STEP = 1e-15
MOST_TERMS = 1_000_000

type State = tuple[Value, Value, Value]  # the sum so far, its last term, and the ratio of the last two denominators
type Fraction = tuple[Value, Value, Value, Value]  # a, b, x and 1 + a − (a + b)·x


@register_jitable
def begin(y: Value, mean: Value, size: Value) -> tuple[Fraction, State]:
    """The fraction that converges faster, and its first term. For y = 0 that term is 1 and the next is 0."""
    p, q = size / (mean + size), mean / (mean + size)
    gap = p * (mean - y - 1)
    lower = 1.0 * (((gap + q - p).real > 0) | (y == 0))
    upper = 1 - lower
    a, b = lower * size + upper * (y + 1), lower * (y + 1) + upper * size
    lead = lower * (p * (mean - y) + q) + upper * (1 - gap)
    ratio = (a + 1) / a / lead
    first = (y == 0) + (y != 0) * (lower - upper) * (y + size) * q * ratio
    return (a, b, lower * p + upper * q, lead), (first, first * (y != 0), ratio)


@register_jitable
def advance(k: Value, fraction: Fraction, state: State) -> State:
    """Add term k = 1, 2, … by Steed's recurrence."""
    a, b, x, lead = fraction
    total, term, ratio = state
    inverse = 1 / (a + (2 * k - 1))
    spread = k * (b - k) * x * inverse
    numerator = (a + (k - 1)) * ratio * spread * ((a + b + (k - 1)) * x * inverse)
    ratio = 1 / (k + spread + (a + k) / (a + (2 * k + 1)) * (lead + k * (2 - x)) + numerator)
    term = -numerator * ratio * term
    return total + term, term, ratio


@register_jitable
def unfinished(state: State) -> Value:
    """The derivative is watched too: at a whole size the fraction ends early, but its derivative does not."""
    total, term, _ = state
    return abs(term.real) + abs(term.imag) / STEP > 1e-16 * abs(total.real)


@loop
def ratios(y: Floats, log_mean: Floats, log_size: Floats, mean_step: Value, size_step: Value) -> Value:
    """Each row's signed ratio, with the steps (0, or i·STEP for a derivative) added to log μ and log n."""
    result = np.full(y.size, mean_step)
    for i in range(y.size):
        mean = np.exp(clip(log_mean[i], -LOG_LIMIT, LOG_LIMIT)) * (1 + mean_step)
        size = np.exp(clip(log_size[i], -LOG_LIMIT, LOG_INFINITY)) * (1 + size_step)
        fraction, state = begin(y[i], mean, size)
        k = 1.0
        while unfinished(state) and k < MOST_TERMS:
            state, k = advance(k, fraction, state), k + 1
        result[i] = state[0]
    return result


@loop
def ratios_and_slopes(y: Floats, log_mean: Floats, log_size: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's signed ratio, and its slopes in log μ and log n."""
    by_mean, by_size = ratios(y, log_mean, log_size, STEP * 1j, 0j), ratios(y, log_mean, log_size, 0j, STEP * 1j)
    value, mean_slope, size_slope = np.empty(y.size), np.empty(y.size), np.empty(y.size)
    for i in range(y.size):
        value[i], mean_slope[i], size_slope[i] = by_size[i].real, by_mean[i].imag / STEP, by_size[i].imag / STEP
    return value, mean_slope, size_slope
