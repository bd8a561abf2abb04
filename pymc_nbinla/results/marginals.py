"""R-INLA's functions of a marginal, with R's order of arguments.

A marginal is a density at a list of points: a DataFrame or dict with `x` and `y`, or an n × 2 array.
It is interpolated, normalised over the range of `x`, and taken as zero outside it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pymc_nbinla.errors import PyINLAError, check_rows
from pymc_nbinla.maths import Floats
from pymc_nbinla.results.density import Density


def dmarginal(x: ArrayLike, marginal: Any, log: bool = False) -> Floats:
    """The density at `x`, or its logarithm."""
    density = Density(marginal).pdf(np.asarray(x, dtype=float))
    with np.errstate(divide="ignore"):
        return np.log(density) if log else density


def pmarginal(q: ArrayLike, marginal: Any) -> Floats:
    """The probability of a value at or below `q`."""
    return Density(marginal).probability(np.asarray(q, dtype=float))


def qmarginal(p: ArrayLike, marginal: Any) -> Floats:
    """The quantiles at the probabilities `p`."""
    return Density(marginal).quantile(_probabilities(p))


def rmarginal(n: int, marginal: Any, random_seed: int | np.random.Generator | None = None) -> Floats:
    """`n` independent draws; NumPy's global generator is never used."""
    if not isinstance(n, int | np.integer) or n < 0:
        raise PyINLAError(f"n is {n!r}: the number of draws must be an integer from 0 up.")
    return qmarginal(np.random.default_rng(random_seed).random(n), marginal)


def emarginal(fun: Callable[..., ArrayLike], marginal: Any, *args: Any, **kwargs: Any) -> Floats:
    """The expectation of a function.

    Parameters
    ----------
    fun
        Called as `fun(x, *args, **kwargs)` on an array. It may return several arrays: `lambda x: (x, x**2)`.
    marginal
        The distribution of x.

    Returns
    -------
    float or ndarray
        One expectation for each array that `fun` returns.
    """
    density = Density(marginal)
    return np.sum(np.asarray(fun(density.x, *args, **kwargs)) * density.weights, axis=-1)


def tmarginal(fun: Callable[..., ArrayLike], marginal: Any, *args: Any, **kwargs: Any) -> pd.DataFrame:
    """The marginal of a transformed value.

    Parameters
    ----------
    fun
        A strictly monotone function, called as `fun(x, *args, **kwargs)` on an array.
    marginal
        The distribution of x.

    Returns
    -------
    DataFrame
        Columns `x`, increasing, and `y`.
    """
    density = Density(marginal)
    values = np.asarray(fun(density.x.copy(), *args, **kwargs), dtype=float)
    span = f"from {density.x[0]:g} to {density.x[-1]:g}"
    if values.shape != density.x.shape or not np.isfinite(values).all():
        raise PyINLAError(f"fun must give one finite value for each x of the marginal, {span}.")
    # Ties are rounding, where a function such as tanh levels off.
    values, first = np.unique(values, return_index=True)
    steps = np.diff(first)
    if len(values) < 3 or not ((steps > 0).all() or (steps < 0).all()):
        raise PyINLAError(f"fun must be strictly monotone {span}. For any other function, transform rmarginal's draws.")
    slope = np.gradient(values) / np.gradient(density.t[first]) / density.axis.slope(density.x[first])
    return pd.DataFrame({"x": values, "y": density.y[first] / np.abs(slope)})


def hpdmarginal(p: ArrayLike, marginal: Any) -> pd.DataFrame:
    """The shortest interval that holds each probability in `p`: columns `low` and `high`, rows like `level:0.95`."""
    density, levels = Density(marginal), _probabilities(p).ravel().tolist()
    intervals = [_shortest(density, level) for level in levels]
    return pd.DataFrame(intervals, index=[f"level:{level:g}" for level in levels], columns=["low", "high"])


def mmarginal(marginal: Any) -> float:
    """The mode."""
    density = Density(marginal)
    top = int(density.y.argmax())
    around = density.x[max(top - 1, 0) : top + 2]
    close = np.linspace(around[0], around[-1], 2001)
    return float(close[density.pdf(close).argmax()])


def smarginal(marginal: Any) -> pd.DataFrame:
    """The marginal on a fine grid, normalised: columns `x` and `y`."""
    density = Density(marginal)
    return pd.DataFrame({"x": density.x, "y": density.y})


def zmarginal(marginal: Any, silent: bool = True) -> dict[str, float]:
    """A summary, printed too unless `silent`: `mean`, `sd`, and `quant0.025`, `quant0.25`, ..., `quant0.975`."""
    density, levels = Density(marginal), np.array([0.025, 0.25, 0.5, 0.75, 0.975])
    mean = density.weights @ density.x
    summary = {"mean": float(mean), "sd": float(np.sqrt(density.weights @ (density.x - mean) ** 2))}
    summary |= {f"quant{level}": float(value) for level, value in zip(levels, density.quantile(levels), strict=True)}
    if not silent:
        print(pd.Series(summary).to_string())
    return summary


def _probabilities(p: ArrayLike) -> Floats:
    values = np.asarray(p, dtype=float)
    check_rows("p", values, ~((values >= 0) & (values <= 1)), "a probability lies between 0 and 1")
    return values


def _shortest(density: Density, level: float) -> Floats:
    below = np.append(density.cdf[density.cdf < 1 - level], 1 - level)
    low, high = density.quantile(np.stack([below, below + level]))
    best = int(np.argmin(high - low))
    # The width is too flat at its minimum to place it; there, the density is the same at both ends.
    near = slice(max(best - 5, 0), best + 6)
    ends = np.clip([low[near], high[near]], density.x[0], density.x[-1])
    start = np.interp(0, density.pdf(ends[0]) - density.pdf(ends[1]), below[near])
    return density.quantile(np.array([start, start + level]))
