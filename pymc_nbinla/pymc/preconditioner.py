"""Coordinates in which the Laplace fit is standard normal: u for the free hyperparameters, and z for the nodes."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.fit import Fit, blas, fit
from pymc_nbinla.laplace.hypers.copula import unit_diagonal
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.pymc.surrogate import Blend, from_point, rough
from pymc_nbinla.spec.spec import Options, Spec

SCORES = np.linspace(-4, 4, 17)  # where each margin's quantiles are matched
SOFTNESS = 0.15  # in scores, of the corners between them
APART = 1.5  # the scores of the size at which the two surrogates are made


@dataclass(frozen=True, eq=False)
class Quantiles:
    """A smooth increasing map from normal scores to each free θ, through its approximate quantiles.

    It takes out skewness, long tails and steep walls, which are what make a trajectory diverge.
    """

    root: Floats
    """scores = root @ u."""
    table: Floats
    """For each θ: its value and slope far to the left, then the change of slope at each inner score."""

    @classmethod
    def through(cls, quantiles: Floats, correlation: Floats) -> "Quantiles":
        slopes = np.diff(quantiles) / np.diff(SCORES)
        slopes = np.maximum(slopes, 0.05 * np.median(slopes, axis=1, keepdims=True) + 1e-9)
        start = quantiles[:, len(SCORES) // 2] - slopes[:, : len(SCORES) // 2].sum(axis=1) * (SCORES[1] - SCORES[0])
        table = np.column_stack([start - slopes[:, 0] * SCORES[0], slopes[:, 0], np.diff(slopes)])
        return cls(np.linalg.cholesky(correlation), table)

    def __call__(self, u: Value, xp: Maths = NUMPY) -> tuple[Value, Value]:
        """For u along the last axis: the values, and the log of each one's slope in its score."""
        scores = xp.sum(self.root * u[..., None, :], axis=-1)
        past, bends = (scores[..., None] - SCORES[1:-1]) / SOFTNESS, self.table[:, 2:]
        values = self.table[:, 0] + self.table[:, 1] * scores + xp.sum(SOFTNESS * bends * xp.softplus(past), axis=-1)
        return values, xp.log(self.table[:, 1] + xp.sum(bends * xp.sigmoid(past), axis=-1))


@dataclass(frozen=True, eq=False)
class Preconditioner:
    latent: Latent
    quantiles: Quantiles
    """Of θ, or of its logit within the support where the prior has one."""
    blend: Blend

    def theta(self, u: Value, xp: Maths = NUMPY) -> tuple[list[Value], Value]:
        """The whole θ, and the log Jacobian up to a constant."""
        spec = self.latent.spec
        theta: list[Value] = [hyper.initial for hyper in spec.hypers]
        if not len(spec.free):
            return theta, 0.0
        values, log_slopes = self.quantiles(u, xp)
        log_jacobian = xp.sum(log_slopes, axis=-1)
        for k, (i, (lower, upper)) in enumerate(zip(spec.free, _supports(spec), strict=True)):
            theta[i] = value = values[..., k]
            if np.isfinite(lower):
                theta[i] = lower + (upper - lower) * xp.sigmoid(value)
                log_jacobian = log_jacobian - xp.softplus(value) - xp.softplus(-value)
        return theta, log_jacobian


def precondition(spec: Spec) -> Preconditioner:
    """From the default Laplace fit, or from something cruder if that fails although the posterior is proper."""
    try:
        return _from_fit(fit(replace(spec, options=Options())))
    except (FitError, np.linalg.LinAlgError):
        if not all(prior.proper for i in spec.free if (prior := spec.hypers[i].prior)):
            raise
    latent, surrogate = rough(spec)
    quantiles = _unbounded(spec, surrogate.theta[spec.free, None]) + SCORES
    return Preconditioner(latent, Quantiles.through(quantiles, np.eye(len(quantiles))), Blend.of(surrogate))


def _from_fit(result: Fit) -> Preconditioner:
    solver, integral, spec = result.solver, result.integral, result.solver.spec
    quantiles = np.reshape([margin.at(SCORES) for margin in integral.margins], (-1, len(SCORES)))
    correlation, blend = _correlation(result), Blend.of(from_point(solver, result.mode))
    if spec.terms and spec.family_hypers and not spec.family_hypers[0].fixed:
        ridge = [
            np.array([margin.at(side * along) for margin, along in zip(integral.margins, correlation[0], strict=True)])
            for side in (-APART, APART)
        ]
        with blas().limit(limits=1):
            low, high = (Surface(solver).at(theta, result.mode, gradient=False) for theta in ridge)
        if low and high:
            blend = Blend.of(from_point(solver, low), from_point(solver, high)).following_size(
                solver.latent, result.mode
            )
    return Preconditioner(solver.latent, Quantiles.through(_unbounded(spec, quantiles), correlation), blend)


def _correlation(result: Fit) -> Floats:
    """Of the scores, over the points of integration."""
    integral, count = result.integral, len(result.integral.margins)
    if count < 2:
        return np.eye(count)
    covariance = np.cov(np.reshape(integral.scores, (-1, count)).T, aweights=integral.weights, ddof=0)
    return unit_diagonal(covariance + 0.003 * np.eye(count))


def _supports(spec: Spec) -> list[tuple[float, float]]:
    return [prior.support if (prior := spec.hypers[i].prior) else (-np.inf, np.inf) for i in spec.free]


def _unbounded(spec: Spec, theta: Floats) -> Floats:
    """Row k holds values of the free hyperparameter k."""
    rows = [
        special.logit(np.clip((row - lower) / (upper - lower), 1e-6, 1 - 1e-6)) if np.isfinite(lower) else row
        for row, (lower, upper) in zip(theta, _supports(spec), strict=True)
    ]
    return np.reshape(rows, theta.shape)
