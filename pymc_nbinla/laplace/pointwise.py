"""Expectations of each row's likelihood under a Laplace fit, with the row and without it."""

import numpy as np
from scipy import special

from pymc_nbinla.families.likelihood import Likelihood
from pymc_nbinla.laplace import tilted
from pymc_nbinla.laplace.conditional import Conditional
from pymc_nbinla.laplace.fit import Fit, blas
from pymc_nbinla.laplace.hypers.integrate import widely
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.laplace.propagation import Propagation
from pymc_nbinla.laplace.shapes import reshape, shapes
from pymc_nbinla.maths import Floats, Ints

FEW = 3000  # rows, up to which one of them can move θ
SIBLINGS = 5  # rows in a cluster, up to which the others alone are too few to be normal
ALONE = 0.01  # the share of a predictor's precision that must be left once its row is out
RULES = np.array([5, 9, 25, 65, 161, tilted.FINEST])


def expectations(fit: Fit) -> Floats:
    """The rows of `criteria.Pointwise`. Points of θ are reweighted for each row that is left out."""
    solver, spec, points, weights = fit.solver, fit.solver.spec, fit.integral.points, fit.integral.weights
    likelihood, observed = spec.likelihood, np.flatnonzero(spec.likelihood.observed)
    surface, table = Surface(solver), np.full((8, len(likelihood.y)), np.nan)
    siblings = solver.clusters.siblings(SIBLINGS) if isinstance(solver, Propagation) else np.empty((0, 0), int)

    def over_theta(rows: Ints) -> Floats:
        each = [_Rows(likelihood, spec.split(point.theta)[0], point, rows, siblings).expect() for point in points]
        eta, mean, variance, log_po, log_cpo, pit, atom, failure = np.stack(each, axis=1)
        without = np.log(weights + 1e-300)[:, None] - log_cpo
        shares = special.softmax(without, axis=0)
        with_row = weights @ eta, weights @ mean, weights @ (variance + (mean - weights @ mean) ** 2)
        logs = special.logsumexp(log_po, 0, weights[:, None]), -special.logsumexp(without, 0)
        return np.array(
            [*with_row, *logs, (shares * pit).sum(0), (shares * atom).sum(0), (shares * failure).sum(0) > 0.5]
        )

    with blas().limit(limits=1):
        if len(points) > 1 and len(observed) <= FEW:
            points, weights = widely(fit.integral, surface)
        table[:, observed] = np.hstack(surface.each(over_theta, np.array_split(observed, 1 + len(observed) // 5000)))
    return table


class _Rows:
    """Some rows at one θ.

    A row's marginal is taken as a normal N(m, 1/p) times exp ℓ, the likelihood of the row and its siblings. Stein's
    identities give p = (1 + Cov(ℓ′, η))/Var η and m = E η − E ℓ′/p, with no division by a small likelihood.
    """

    def __init__(self, likelihood: Likelihood, family: Floats, point: Conditional, rows: Ints, siblings: Ints) -> None:
        self.likelihood, self.family, self.point, self.rows, self.siblings = likelihood, family, point, rows, siblings
        self.mean, variance, self.skew, self.kurtosis = (part[rows] for part in point.predictor)
        self.sd, self.weight = np.sqrt(variance, dtype=float), likelihood.weights[rows]
        value = likelihood.derivatives(self.mean, family, rows)[0]
        self.constant = likelihood.log_density(self.mean, family, rows) - value / self.weight

    def expect(self) -> Floats:
        mean, sd, out = self.mean, self.sd, np.empty((8, len(self.rows)))
        left, pull = np.empty((2, len(mean)))
        for at, z, mass in _rules(sd):
            standard = reshape(shapes(), self.skew[at], self.kurtosis[at], np.tile(z, (len(at), 1)))
            eta = mean[at, None] + sd[at, None] * standard
            log_p, slope = self._own(eta, at)
            slope += self._others(eta, at)[1]
            out[1, at], pull[at] = log_p @ mass, slope @ mass
            out[2, at], out[3, at] = (log_p - out[1, at, None]) ** 2 @ mass, _log_mean(log_p, mass)
            left[at] = 1 + sd[at] * ((slope * standard) @ mass - pull[at] * (standard @ mass))
        wide = sd / np.sqrt(np.maximum(left, ALONE / 10))
        centre, log_total = mean - pull * wide**2, np.empty(len(mean))
        out[0], out[7] = mean, left < ALONE

        for at, z, mass in _rules(np.maximum(wide, np.sqrt(np.maximum((wide / sd) ** 2 - 1, 0)) / 2)):
            eta = centre[at, None] + wide[at, None] * z
            others = self._others(eta, at)[0]
            log_total[at] = _log_mean(others, mass)
            below = self.likelihood.cdf(eta.T, self.family, self.rows[at]).T
            out[5, at] = (below * np.exp(others - log_total[at, None])) @ mass
        for at, z, mass in _rules(
            sd
        ):  # the likelihood may be far narrower than the rest, so stay where the posterior is
            eta = mean[at, None] + sd[at, None] * z
            rest = 0.5 * (z**2 - ((eta - centre[at, None]) / wide[at, None]) ** 2) + self._others(eta, at)[0]
            rest += (np.log(sd / wide) - log_total)[at, None]
            log_p = self._own(eta, at)[0]
            out[4, at] = _log_mean(rest + self.weight[at, None] * log_p, mass)
            out[6, at] = np.exp(_log_mean(rest + log_p, mass))
        return out

    def _own(self, eta: Floats, at: Ints) -> tuple[Floats, Floats]:
        """The unweighted log likelihood, and its weighted slope."""
        value, slope = self._evaluate(eta, self.rows[at])
        return value / self.weight[at, None] + self.constant[at, None], slope

    def _others(self, eta: Floats, at: Ints) -> Floats:
        """The siblings' log likelihood and its slope, each at its regression on the row's η."""
        total, (mean, variance, _, _), alignment = np.zeros((2, *eta.shape)), self.point.predictor, self.point.alignment
        if alignment is None:
            return total
        for others in self.siblings[:, self.rows[at]]:
            has = others >= 0
            k, i = others[has], self.rows[at][has]
            rate = (alignment[i] * alignment[k] * np.sqrt(variance[k] / variance[i]))[:, None]
            value, slope = self._evaluate(mean[k, None] + rate * (eta[has] - mean[i, None]), k)
            total[:, has] += value, rate * slope
        return total

    def _evaluate(self, eta: Floats, rows: Ints) -> tuple[Floats, Floats]:
        value, slope, _ = self.likelihood.derivatives(eta.ravel(), self.family, np.repeat(rows, eta.shape[1]))
        return np.maximum(value, -1e10).reshape(eta.shape), slope.reshape(eta.shape)


def _rules(width: Floats) -> list[tuple[Ints, Floats, Floats]]:
    """The rows that share a quadrature rule, with its nodes and weights."""
    counts, (nodes, log_weights) = RULES[np.searchsorted(RULES, tilted.node_counts(width))], tilted.rules()
    return [(np.flatnonzero(counts == k), nodes[k, :k], special.softmax(log_weights[k, :k])) for k in np.unique(counts)]


def _log_mean(values: Floats, mass: Floats) -> Floats:
    top = values.max(1)
    return top + np.log(np.exp(values - top[:, None]) @ mass)
