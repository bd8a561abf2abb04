"""Coordinates in which the Laplace fit is standard normal: u for the free hyperparameters, and z for the nodes."""

from dataclasses import dataclass, replace

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.fit import Fit, blas, fit
from pymc_nbinla.laplace.hypers.copula import unit_diagonal
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.pymc.quantiles import SCORES, Quantiles
from pymc_nbinla.pymc.scales import onto_support
from pymc_nbinla.pymc.surrogate import Blend, from_point, rough
from pymc_nbinla.spec.spec import Options, Spec

APART = 1.5  # the scores of the size at which the two surrogates are made


@dataclass(frozen=True, eq=False)
class Preconditioner:
    latent: Latent
    quantiles: Quantiles
    """Of θ, or of its logit within the support where the prior has one."""
    blend: Blend

    def theta(self, values: Value, xp: Maths = NUMPY) -> tuple[list[Value], Value]:
        """The whole θ and its log Jacobian, from what `quantiles` give along the first axis."""
        spec, log_jacobian = self.latent.spec, 0.0
        theta: list[Value] = [hyper.initial for hyper in spec.hypers]
        for k, i in enumerate(spec.free):
            scale = onto_support(spec.hypers[i])
            theta[i], log_jacobian = scale.to_user(values[k], xp), log_jacobian + scale.log_slope(values[k], xp)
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


def _unbounded(spec: Spec, theta: Floats) -> Floats:
    """Row k holds values of the free hyperparameter k."""
    rows = [onto_support(spec.hypers[i]).to_internal(row) for i, row in zip(spec.free, theta, strict=True)]
    return np.reshape(rows, theta.shape)
