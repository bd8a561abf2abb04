"""A smooth, normalised density through the points of a marginal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from pymc_nbinla.errors import PyINLAError, check_rows
from pymc_nbinla.maths import Floats

type Curve = Callable[[Floats], Floats]

_POINTS = 4000  # the least in the refined grid, on which the trapezoid rule and straight lines are good to about 1e-6


@dataclass(frozen=True)
class Axis:
    """A coordinate t for x in (lower, upper), on which a very skewed density may be nearly Gaussian."""

    lower: float
    upper: float
    to_t: Curve
    to_x: Curve
    slope: Curve
    """dx/dt, as a function of x."""


_LINE = Axis(-np.inf, np.inf, np.positive, np.positive, np.ones_like)
_AXES = (
    _LINE,
    Axis(0, np.inf, np.log, np.exp, np.positive),
    Axis(0, 1, lambda x: np.log(x / (1 - x)), expit, lambda x: x * (1 - x)),
    Axis(-1, 1, np.arctanh, np.tanh, lambda x: (1 - x) * (1 + x)),
)


class Density:
    """A marginal interpolated in whichever way best predicts half of its points from the other half.

    `t` is a fine grid on `axis`; `x`, `y` and `cdf` hold the value, density and distribution function there.
    """

    def __init__(self, marginal: Any) -> None:
        x, y = _points(marginal)
        self.axis, fit = min(_methods(x, y), key=lambda method: _misfit(x, y, *method))
        knots = self.axis.to_t(x)
        self._curve = fit(knots, y * self.axis.slope(x))
        cuts = _POINTS // (len(x) - 1) + 1
        self.t = np.append(np.linspace(knots[:-1], knots[1:], cuts, endpoint=False, axis=1), knots[-1])
        self.x = np.clip(self.axis.to_x(self.t), x[0], x[-1])
        self.x[::cuts] = x
        height, width = self._curve(self.t), np.diff(self.t)
        mass = np.append(0, np.cumsum(width * (height[1:] + height[:-1]) / 2))
        self._total = mass[-1]
        self.cdf = mass / self._total
        self.y = height / self.axis.slope(self.x) / self._total
        self.weights = height * np.convolve(width, [0.5, 0.5]) / self._total

    def pdf(self, x: Floats) -> Floats:
        inside = np.clip(x, self.x[0], self.x[-1])
        return self._curve(self.axis.to_t(inside)) / self.axis.slope(inside) / self._total * (x == inside)

    def probability(self, x: Floats) -> Floats:
        return np.interp(self.axis.to_t(np.clip(x, self.x[0], self.x[-1])), self.t, self.cdf)

    def quantile(self, p: Floats) -> Floats:
        return self.axis.to_x(np.interp(p, self.cdf, self.t))


def _log_spline(t: Floats, height: Floats) -> Curve:
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(t, np.log(height))
    return lambda at: np.exp(spline(at))


def _monotone(t: Floats, height: Floats) -> Curve:
    """Less accurate, but it takes zeros and never overshoots a rough curve."""
    from scipy.interpolate import PchipInterpolator

    spline = PchipInterpolator(t, height)
    return lambda at: np.maximum(spline(at), 0)


def _methods(x: Floats, y: Floats) -> Iterator[tuple[Axis, Callable[[Floats, Floats], Curve]]]:
    for axis in _AXES:
        fits = axis.lower < x[0] and x[-1] < axis.upper and (y * axis.slope(x)).all()
        if fits and np.diff(axis.to_t(x)).all():
            yield axis, _log_spline
    yield _LINE, _monotone


def _misfit(x: Floats, y: Floats, axis: Axis, fit: Callable[[Floats, Floats], Curve]) -> float:
    """The mass misplaced at the points left out of a fit to every other one."""
    kept = np.union1d(np.arange(0, len(x), 2), len(x) - 1)
    t, slope = axis.to_t(x), axis.slope(x)
    with np.errstate(over="ignore"):
        return float(np.abs(fit(t[kept], (y * slope)[kept])(t) / slope - y) @ np.gradient(x))


def _points(marginal: Any) -> tuple[Floats, Floats]:
    """x in increasing order without repeats, and y."""
    try:
        columns = [marginal["x"], marginal["y"]] if hasattr(marginal, "keys") else np.asarray(marginal).T
        x, y = np.array(columns, dtype=float)
        if x.ndim != 1:
            raise ValueError("x and y must be one-dimensional")
    except (KeyError, TypeError, ValueError) as error:
        raise PyINLAError(
            f"marginal: this {type(marginal).__name__} cannot be read ({error}). Give a DataFrame or dict with "
            "'x' and 'y', or an n × 2 array, such as result.marginals_fixed['(Intercept)']."
        ) from None
    check_rows("marginal['x']", x, ~np.isfinite(x), "it must be finite")
    check_rows("marginal['y']", y, ~(np.isfinite(y) & (y >= 0)), "a density must be finite and not negative")
    x, first = np.unique(x, return_index=True)
    if len(x) < 3 or not y[first].any():
        raise PyINLAError(f"marginal: it needs at least 3 distinct x (it has {len(x)}), and some y above 0.")
    return x, y[first]
