"""Tables and density curves for a set of marginals, whichever engine made them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy import special

from pymc_nbinla.draws import BLOCK
from pymc_nbinla.jit import kernel
from pymc_nbinla.laplace.hypers.margin import Margin
from pymc_nbinla.laplace.mixture import Mixture
from pymc_nbinla.maths import Floats, Ints

type Transform = Callable[[Floats, Ints], Floats]
"""An increasing map of values whose last axis runs over the given quantities."""

CURVE = np.linspace(-4.5, 4.5, 75)


def unchanged(values: Floats, which: Ints) -> Floats:
    return values


class Marginals(ABC):
    count: int
    block = 1 << 14

    @abstractmethod
    def quantiles(self, scores: Floats, which: Ints) -> Floats:
        """scores × which: the quantiles at those normal scores."""

    @abstractmethod
    def describe(self, which: Ints, scores: Floats, transform: Transform) -> Floats:
        """Rows: mean, sd, the quantiles at `scores` and the mode after `transform`; then the skewness before it."""

    def table(self, levels: Sequence[float], transform: Transform = unchanged) -> pd.DataFrame:
        scores, values = special.ndtri(levels), np.empty((len(levels) + 4, self.count))
        for low in range(0, self.count, self.block):
            which = np.arange(low, min(low + self.block, self.count))
            with np.errstate(over="ignore", invalid="ignore"):
                values[:, low : low + self.block] = self.describe(which, scores, transform)
        values[-1] *= values[-1] / 6  # to leading order, the symmetric divergence from a normal
        columns = ["mean", "sd", *(f"{level:g}quant" for level in levels), "mode", "kld"]
        return pd.DataFrame(values.T, columns=columns, copy=False)

    def curve(self, index: int, transform: Transform = unchanged) -> pd.DataFrame:
        """The density `y` at points `x`, from the slope of the quantile function."""
        which, gap = np.array([index]), CURVE[1] - CURVE[0]
        scores = np.concatenate([CURVE, CURVE - gap / 2, CURVE + gap / 2])
        inner = self._smooth_quantiles(scores, which)
        at, below, above = inner.reshape(3, -1, 1)
        nudge = 1e-2 * (above - below)
        x, width = transform(at, which), 50 * (transform(at + nudge, which) - transform(at - nudge, which))
        keep = (width[:, 0] > 0) & np.r_[True, np.diff(x[:, 0]) > 0]
        height = np.exp(-0.5 * CURVE[keep] ** 2) / np.sqrt(2 * np.pi) * gap / width[keep, 0]
        return pd.DataFrame({"x": x[keep, 0], "y": height})

    def _smooth_quantiles(self, scores: Floats, which: Ints) -> Floats:
        return self.quantiles(scores, which)

    def _by_quadrature(
        self, which: Ints, scores: Floats, transform: Transform, nodes: Floats, weights: Floats
    ) -> Floats:
        """All of `describe` but the skewness."""
        values = transform(self.quantiles(np.r_[scores, nodes], which), which)
        inner = np.ascontiguousarray(values[len(scores) :])
        mean = weights @ inner
        return np.vstack([mean, np.sqrt(weights @ (inner - mean) ** 2), values[: len(scores)], _peak(nodes, inner)])


class Mixed(Marginals):
    """The Laplace engine's latent nodes or predictors."""

    NARROW = 0.3  # an sd for which five nodes integrate exp(2η) to 1e-6

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, self.count = mixture, len(mixture)

    def quantiles(self, scores: Floats, which: Ints) -> Floats:
        return self.mixture.quantiles(scores, which)

    def describe(self, which: Ints, scores: Floats, transform: Transform) -> Floats:
        mean, variance, skew, _ = self.mixture.moments[:, which[0] : which[-1] + 1]
        wide = (np.abs(skew) > 0.3) | (variance > self.NARROW**2) & (transform is not unchanged)
        few, weights = np.polynomial.hermite_e.hermegauss(5)
        many = np.arange(-5.25, 5.3, 0.75)
        out = np.empty((len(scores) + 4, len(which)))
        for part, rule in ((~wide, (few, weights / weights.sum())), (wide, (many, special.softmax(-0.5 * many**2)))):
            if part.any():
                out[:-1, slice(None) if part.all() else part] = self._by_quadrature(
                    which[part], scores, transform, *rule
                )
        if transform is unchanged:
            out[:2] = mean, np.sqrt(variance)
        out[-1] = skew
        return out


class Gridded(Marginals):
    """The Laplace engine's hyperparameters. Their moments are those of the central 99.95%: on the user's scale the
    whole distribution often has none."""

    def __init__(self, margins: list[Margin]) -> None:
        self.margins, self.count = margins, len(margins)

    def quantiles(self, scores: Floats, which: Ints) -> Floats:
        return np.column_stack([self.margins[i].at(scores) for i in which])

    def describe(self, which: Ints, scores: Floats, transform: Transform) -> Floats:
        nodes = np.linspace(-3.375, 3.375, 28)
        described = self._by_quadrature(which, scores, transform, nodes, special.softmax(-0.5 * nodes**2))
        return np.vstack([described, np.zeros(len(which))])


class Sampled(Marginals):
    """Draws, fetched a few quantities at a time by `fetch`, which returns draws × quantities."""

    KNOTS = np.linspace(-2.0, 2.0, 6)

    def __init__(self, fetch: Callable[[Ints], Floats], count: int, draws: int) -> None:
        self.fetch, self.count, self.block = fetch, count, max(1, BLOCK // draws)

    def quantiles(self, scores: Floats, which: Ints) -> Floats:
        return np.quantile(self.fetch(which), special.ndtr(scores), axis=0)

    def describe(self, which: Ints, scores: Floats, transform: Transform) -> Floats:
        draws = self.fetch(which)
        values, centred = transform(draws, which), draws - draws.mean(0)
        squares = centred**2
        skew = (squares * centred).mean(0) / np.maximum(squares.mean(0), 1e-100) ** 1.5
        ranked = np.quantile(values, special.ndtr(np.r_[scores, self.KNOTS]), axis=0)
        mode = _peak(self.KNOTS, ranked[len(scores) :])
        return np.vstack([values.mean(0), values.std(0), ranked[: len(scores)], mode, skew])

    def _smooth_quantiles(self, scores: Floats, which: Ints) -> Floats:
        """Local lines through the sorted draws against their normal scores, which continue into the tails."""
        ordered = np.sort(self.fetch(which)[:, 0])
        own = special.ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
        centres = np.clip(scores, 0.75 * own[0], 0.75 * own[-1])[:, None]
        weights = special.softmax(-0.5 * ((own - centres) / 0.35) ** 2 + 0.25 * own**2, axis=1)
        middle = weights @ own
        offsets = own - middle[:, None]
        slope = (weights * offsets) @ ordered / np.maximum((weights * offsets**2).sum(1), 1e-300)
        return (weights @ ordered + slope * (scores - middle))[:, None]


@kernel
def _peak(scores: Floats, values: Floats) -> Floats:
    """The mode of each column of quantiles: the top of a parabola through the log densities between them."""
    n = len(scores) - 1
    middle, bulk, out = np.empty(n), np.empty(n), np.empty(values.shape[1])
    for k in range(n):
        middle[k] = (scores[k] + scores[k + 1]) / 2
        bulk[k] = np.exp(-0.5 * middle[k] ** 2) * (scores[k + 1] - scores[k])
    for i in range(len(out)):
        best, top = 1, 0.0
        for k in range(1, n - 1):
            height = bulk[k] / (values[k + 1, i] - values[k, i])
            if height > top:
                best, top = k, height
        left = np.log(top * (values[best, i] - values[best - 1, i]) / bulk[best - 1]) / (
            middle[best] - middle[best - 1]
        )
        right = np.log(top * (values[best + 2, i] - values[best + 1, i]) / bulk[best + 1]) / (
            middle[best + 1] - middle[best]
        )
        z = (middle[best - 1] + middle[best]) / 2 + left / (left + right) * (middle[best + 1] - middle[best - 1]) / 2
        if not left + right > 0:
            z = middle[best - 1] if left < right else middle[best + 1]
        z = min(max(z, middle[best - 1]), middle[best + 1]) if top < np.inf else middle[best]
        out[i] = 0.0
        for a in range(best - 1, best + 3):  # the cubic through the four quantiles around it
            term = values[a, i]
            for b in range(best - 1, best + 3):
                term *= 1.0 if a == b else (z - scores[b]) / (scores[a] - scores[b])
            out[i] += term
        out[i] = min(max(out[i], values[best - 1, i]), values[best + 2, i])
    return out
