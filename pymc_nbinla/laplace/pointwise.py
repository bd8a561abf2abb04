"""Expectations of each row's likelihood under a Laplace fit, with the row and without it."""

import numpy as np
from scipy import special

from pymc_nbinla.families.likelihood import Likelihood
from pymc_nbinla.laplace import tilted
from pymc_nbinla.laplace.conditional import Moments
from pymc_nbinla.laplace.fit import Fit
from pymc_nbinla.laplace.sampling import systematic
from pymc_nbinla.laplace.shapes import reshape, shapes
from pymc_nbinla.maths import Floats, Ints

POINTS = 96  # of θ, at most
ALONE = 0.01  # the share of a predictor's precision that must be left once its row is out
RULES = np.array([5, 9, 25, 65, 161, tilted.FINEST])


def expectations(fit: Fit) -> Floats:
    """The rows of `criteria.Pointwise`. Points of θ are reweighted for each row that is left out."""
    spec, weights = fit.solver.spec, fit.integral.weights
    likelihood, used = spec.likelihood, np.arange(len(weights))
    if len(weights) > POINTS:
        used, counts = np.unique(systematic(weights, POINTS, 0.5), return_counts=True)
        weights = counts / POINTS
    points, observed = [fit.integral.points[k] for k in used], np.flatnonzero(likelihood.observed)
    table = np.full((8, len(likelihood.y)), np.nan)
    for rows in np.array_split(observed, 1 + len(observed) // 5000):
        each = [_at_point(likelihood, spec.split(point.theta)[0], point.predictor, rows) for point in points]
        eta, mean, variance, log_po, log_cpo, pit, atom, failure = np.stack(each, axis=1)
        without = np.log(weights)[:, None] - log_cpo
        shares = special.softmax(without, axis=0)
        table[:, rows] = (
            weights @ eta,
            weights @ mean,
            weights @ (variance + (mean - weights @ mean) ** 2),
            special.logsumexp(log_po, 0, weights[:, None]),
            -special.logsumexp(without, 0),
            (shares * pit).sum(0),
            (shares * atom).sum(0),
            (shares * failure).sum(0) > 0.5,
        )
    return table


def _at_point(likelihood: Likelihood, family: Floats, predictor: Moments, rows: Ints) -> Floats:
    """The row is divided out of its marginal by Stein's identities. If the rest is N(m, 1/p), then
    p = (1 + Cov(ℓ′, η))/Var η and m = E η − E ℓ′/p."""
    mean, variance, skew, kurtosis = (part[rows] for part in predictor)
    sd, weight = np.sqrt(variance, dtype=float), likelihood.weights[rows]
    constant = likelihood.log_density(mean, family, rows) - likelihood.derivatives(mean, family, rows)[0] / weight
    out = np.empty((8, len(rows)))
    out[0] = mean

    def evaluate(eta: Floats, at: Ints) -> tuple[Floats, Floats]:
        value, slope, _ = likelihood.derivatives(eta.ravel(), family, np.repeat(rows[at], eta.shape[1]))
        log_p = value.reshape(eta.shape) / weight[at, None] + constant[at, None]
        return np.maximum(log_p, -1e10), slope.reshape(eta.shape)

    left, centre = np.empty((2, len(rows)))
    for at, z, mass in _rules(sd):
        standard = reshape(shapes(), skew[at], kurtosis[at], np.tile(z, (len(at), 1)))
        log_p, slope = evaluate(mean[at, None] + sd[at, None] * standard, at)
        out[1, at] = log_p @ mass
        out[2, at] = (log_p - out[1, at, None]) ** 2 @ mass
        out[3, at] = _log_mean(log_p, mass)
        left[at] = 1 + sd[at] * ((slope * standard) @ mass - (slope @ mass) * (standard @ mass))
        centre[at] = slope @ mass
    out[7] = left < ALONE
    wide = sd / np.sqrt(np.maximum(left, ALONE / 10))
    centre = mean - centre * wide**2

    for at, z, mass in _rules(sd):  # the likelihood may be far narrower than the rest, so stay where the posterior is
        eta = mean[at, None] + sd[at, None] * z
        log_p = evaluate(eta, at)[0]
        ratio = 0.5 * (z**2 - ((eta - centre[at, None]) / wide[at, None]) ** 2) + np.log(sd / wide)[at, None]
        out[4, at] = _log_mean(ratio + weight[at, None] * log_p, mass)
        out[6, at] = np.exp(_log_mean(ratio + log_p, mass))
    for at, z, mass in _rules(np.maximum(wide, np.sqrt(np.maximum((wide / sd) ** 2 - 1, 0)) / 2)):
        out[5, at] = mass @ likelihood.cdf(centre[at] + wide[at] * z[:, None], family, rows[at])
    return out


def _rules(width: Floats) -> list[tuple[Ints, Floats, Floats]]:
    """The rows that share a quadrature rule, with its nodes and weights."""
    counts, (nodes, log_weights) = RULES[np.searchsorted(RULES, tilted.node_counts(width))], tilted.rules()
    return [(np.flatnonzero(counts == k), nodes[k, :k], special.softmax(log_weights[k, :k])) for k in np.unique(counts)]


def _log_mean(values: Floats, mass: Floats) -> Floats:
    top = values.max(1)
    return top + np.log(np.exp(values - top[:, None]) @ mass)
