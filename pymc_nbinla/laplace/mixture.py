"""Marginals of many quantities at once, each a mixture over θ of skewed shapes."""

import heapq
import math

import numpy as np
from scipy import special

from pymc_nbinla.jit import kernel
from pymc_nbinla.laplace.conditional import Moments
from pymc_nbinla.laplace.shapes import Shapes, shapes, standard_quantile
from pymc_nbinla.maths import Bools, Floats, Ints

COMPONENTS = 64  # more points than this are pooled with their like
ALIKE = 0.06  # the kurtosis, or half the skewness, that mixing may add before one shape no longer fits
KNOTS = np.linspace(-6, 6, 25)


class Mixture:
    def __init__(self, components: list[Moments], weights: Floats) -> None:
        if len(weights) > COMPONENTS:
            groups = similar(components, weights, COMPONENTS)
            components = [Moments(*pool([components[i] for i in g], weights[g])[0]) for g in groups]
            weights = np.array([weights[g].sum() for g in groups])
        self.components, self.weights = components, weights
        self.moments, self.uneven = pool(components, weights)
        """Rows: mean, variance, skewness and excess kurtosis."""

    def __len__(self) -> int:
        return len(self.uneven)

    def quantiles(self, scores: Floats, which: Ints) -> Floats:
        """scores × which: the quantiles at those normal scores."""
        out = _single(shapes(), self.moments.take(which, axis=1), scores)
        hard = self.uneven[which]
        if hard.any():
            parts = np.array([[row[which[hard]] for row in component] for component in self.components], float)
            out[:, hard] = _mixed(shapes(), np.ascontiguousarray(parts.T), self.weights, scores, special.ndtr(scores))
        return out


def pool(components: list[Moments], weights: Floats) -> tuple[Floats, Bools]:
    """A mixture's mean, variance, skewness and excess kurtosis, and whether its components differ much."""
    weights = weights / weights.sum()
    sums = np.zeros((6, len(components[0].mean)))
    for component, weight in zip(components, weights, strict=True):
        sums[0] += weight * component.mean
    for component, weight in zip(components, weights, strict=True):
        _accumulate(sums, weight, component.mean, *(np.require(part, np.float32, ["C", "W"]) for part in component[1:]))
    _, variance, mixing_skew, mixing_kurtosis, skew, kurtosis = sums
    np.maximum(variance, 1e-60, out=variance)
    sums[2::2] /= variance * np.sqrt(variance)
    sums[3::2] /= variance * variance
    mixing_kurtosis -= 3
    uneven = ((np.abs(mixing_kurtosis) > ALIKE) | (np.abs(mixing_skew) > 2 * ALIKE)) & (variance > 1e-30)
    mixing_skew += skew
    mixing_kurtosis += kurtosis
    return sums[:4], uneven


def similar(components: list[Moments], weights: Floats, count: int) -> list[Ints]:
    """At most `count` groups of components with like means and sds, by halving the most varied group in turn."""
    watched = np.unique(np.linspace(0, len(components[0].mean) - 1, 24).astype(int))
    mean, variance = (np.array([component[k][watched] for component in components]) for k in range(2))
    variance += 1e-30
    features = np.hstack([np.log(variance) / 2, (mean - weights @ mean) / np.sqrt(weights @ variance) / 2])

    def entry(members: Ints) -> tuple[float, int, Ints, Bools]:
        share = np.sqrt(weights[members])  # the root keeps the tails in finer groups
        centred = features[members] - share @ features[members] / share.sum()
        spread = share @ centred**2
        upper = centred[:, spread.argmax()] > 0
        return -spread.sum() * (upper.any() and not upper.all()), members[0], members, upper

    groups = [entry(np.arange(len(weights)))]
    while len(groups) < count and groups[0][0] < 0:
        _, _, members, upper = heapq.heappop(groups)
        for half in (members[upper], members[~upper]):
            heapq.heappush(groups, entry(half))
    return [members for _, _, members, _ in groups]


@kernel
def _accumulate(sums: Floats, weight: float, mean: Floats, variance: Floats, skew: Floats, kurtosis: Floats) -> None:
    """Add a component's central moments: as if it were normal to rows 1 to 3, and the rest to rows 4 and 5."""
    for i in range(len(mean)):
        gap, v = mean[i] - sums[0, i], np.float64(variance[i])
        third = skew[i] * v * np.sqrt(v)
        sums[1, i] += weight * (v + gap * gap)
        sums[2, i] += weight * gap * (3 * v + gap * gap)
        sums[3, i] += weight * (3 * v * v + gap * gap * (6 * v + gap * gap))
        sums[4, i] += weight * third
        sums[5, i] += weight * (kurtosis[i] * v * v + 4 * gap * third)


@kernel
def _single(table: Shapes, moments: Floats, scores: Floats) -> Floats:
    out = np.empty((len(scores), moments.shape[1]))
    for i in range(moments.shape[1]):
        sd = np.sqrt(moments[1, i])
        for k in range(len(scores)):
            out[k, i] = moments[0, i] + sd * standard_quantile(table, moments[2, i], moments[3, i], scores[k])
    return out


@kernel
def _mixed(table: Shapes, parts: Floats, weights: Floats, scores: Floats, levels: Floats) -> Floats:
    """Solve for each quantile by Newton's method inside a bracket; `parts` is quantity × moment × component."""
    out, curves = np.empty((len(scores), len(parts))), np.empty((len(weights), len(KNOTS)))
    for i in range(len(parts)):
        for c in range(len(weights)):
            sd = np.sqrt(parts[i, 1, c])
            for k in range(len(KNOTS)):
                curves[c, k] = parts[i, 0, c] + sd * standard_quantile(table, parts[i, 2, c], parts[i, 3, c], KNOTS[k])
        for k in range(len(scores)):
            low, high, x = np.inf, -np.inf, 0.0
            for c in range(len(weights)):
                own = parts[i, 0, c] + np.sqrt(parts[i, 1, c]) * standard_quantile(
                    table, parts[i, 2, c], parts[i, 3, c], scores[k]
                )
                low, high, x = min(low, own), max(high, own), x + weights[c] * own
            sign = -1.0 if scores[k] > 0 else 1.0
            target = levels[k] if sign > 0 else 1 - levels[k]
            for _ in range(40):
                tail, density = _tail(curves, weights, x, sign)
                gap = sign * np.log(tail / target)
                low, high = (low, x) if gap > 0 else (x, high)
                x -= gap * tail / density
                if not low <= x <= high:
                    x = (low + high) / 2
                elif abs(gap) < 0.02:
                    break
            out[k, i] = x
    return out


@kernel(inline="always")
def _tail(curves: Floats, weights: Floats, x: float, sign: float) -> tuple[float, float]:
    """The mass below x, or above it if `sign` is −1, and the density there."""
    tail, density = 1e-300, 1e-300
    for c in range(len(weights)):
        low, high = 0, len(KNOTS) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if curves[c, middle] <= x else (low, middle)
        rate = (KNOTS[1] - KNOTS[0]) / max(curves[c, high] - curves[c, low], 1e-150)
        z = KNOTS[low] + (x - curves[c, low]) * rate
        tail += weights[c] * 0.5 * math.erfc(-sign * z / math.sqrt(2))
        density += weights[c] * rate * math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
    return tail, density
