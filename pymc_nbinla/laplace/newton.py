"""Laplace's method at the mode of x, with the next order of its expansion."""

from typing import NamedTuple

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional, Moments, Solver, row_shape, zeros
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import Floats
from pymc_nbinla.sparse import Factor, SingularError

ITERATIONS = 150
NUDGE = 0.01  # for differences in η of the curvature
SETTLED = 0.002  # nats that a last step may change the log determinant by, beyond its first-order effect


class Position(NamedTuple):
    x: Floats
    eta: Floats
    value: float
    """The log likelihood, less its constant, and the prior's exponent."""
    slope: Floats
    curvature: Floats
    products: Floats
    """Row k is partₖ·x."""


class Newton(Solver):
    """With ℓ₃ and ℓ₄ the rows' higher derivatives, v their variances and t = ½·Aᵀ(ℓ₃v):

    E x = mode + Σt,    log p(y | θ) = Laplace + ½·tᵀΣt + Σ ℓ₄v²/8 + Σ ℓ₃·κ₃(η)/12.

    Unless `corrected`, the result is the plain Gaussian at the mode.
    """

    def __init__(self, latent: Latent, corrected: bool = True) -> None:
        super().__init__(latent)
        self.corrected, self.sites = corrected, latent.rows

    def solve(self, theta: Floats, state: Floats | None, gradient: bool = False) -> Conditional:
        latent, design, family = self.latent, self.latent.design, self.spec.split(theta)[0]
        at, factor, pull, step = self.climb(theta, state)
        third, fourth = self._higher(at, family)
        covariance = latent.covariance(factor)
        spread = self.sites.spread(covariance, third[None])
        variance, sd = spread.variance, np.sqrt(spread.variance)
        weighted = third * variance
        tilt = 0.5 * design.transposed_times(weighted)
        shift = factor.solve(tilt)
        moved = design.times(step + shift)
        own = weighted * sd
        (skew,) = row_shape(spread, [own])

        objective = at.value + self.likelihood.constant(family) + latent.log_normaliser(theta)
        objective += self.spec.log_prior(theta) + latent.log_volume(factor) + (0.5 * pull + tilt) @ step
        square = variance * variance
        correction = 0.5 * tilt @ shift + fourth @ square / 8 + own @ skew / 12

        def expected(near: Floats) -> float:
            value, slope, curvature = self.likelihood.derivatives(at.eta, near)
            return float(value.sum() + slope @ moved - 0.5 * curvature @ variance)

        slopes: Floats = np.empty(0)
        if gradient:
            squares = at.products @ (at.x + 2 * (step + shift)) + latent.pencil.traces(covariance.values)
            slopes = self._gradient(theta, squares, expected)

        # The next terms of the expansion: in log p(y | θ), against its spread over θ; and in a node's variance.
        leverage = np.abs(at.curvature) * variance
        roughness = max(leverage @ square / 12 / np.sqrt(1 + leverage.sum()), np.abs(spread.node_shape).max() ** 2 / 4)

        mode, on = at.x + step, int(self.corrected)
        mean = mode + on * shift
        return Conditional(
            theta=theta,
            log_density=objective + on * correction,
            objective=objective,
            gradient=slopes,
            state=mode,
            mean=mean,
            listed=self._listed(mean, covariance, spread.node_shape[:on]),
            predictor=Moments.compact(at.eta + (moved if on else design.times(step)), variance, *[skew][:on]),
            curvature=at.curvature.astype(np.float32),
            site_shape=Moments.compact(zeros(len(own)), variance, *[own][:on]),
            alignment=None,
            roughness=float(roughness),
        )

    def climb(self, theta: Floats, x: Floats | None) -> tuple[Position, Factor, Floats, Floats]:
        """A position all but at the mode, with its Hessian's factor, its gradient and the Newton step that is left."""
        latent, design, observed = self.latent, self.latent.design, self.likelihood.observed
        family, coefficients = self.spec.split(theta)[0], np.array(latent.coefficients(theta))

        def visit(x: Floats, eta: Floats) -> Position:
            value, slope, curvature = self.likelihood.derivatives(eta, family)
            products = latent.parts_times(x)
            return Position(
                x, eta, float(value.sum() - 0.5 * coefficients @ (products @ x)), slope, curvature, products
            )

        at = None if x is None else visit(x, latent.offset + design.times(x))
        if at is None or not np.isfinite(at.value):
            x = self._least_squares(coefficients, family)
            at = visit(x, latent.offset + design.times(x))
        reach = 4.0
        for _ in range(ITERATIONS):
            at, factor = self._factor(coefficients, at)
            pull = design.transposed_times(at.slope) - coefficients @ at.products
            step = factor.solve(pull)
            change = design.times(step)
            squared = change * change * observed
            largest, weights = np.sqrt(squared.max()), np.abs(at.curvature)
            if largest < 0.02 and latent.size * (weights @ squared) <= SETTLED * weights.sum() and pull @ step < 10:
                return at, factor, pull, step
            # The likelihood's tails are linear, so a full step can overshoot without bound.
            length = min(1.0, reach / max(largest, 1e-9))
            reach *= 2 if length < 1 else 1
            while length * largest > 1e-12 or length == 1:
                trial = visit(at.x + length * step, at.eta + length * change)
                if trial.value >= at.value - 1e-11 * abs(at.value) or (
                    length * largest < 1e-3 and np.isfinite(trial.value)
                ):
                    at = trial
                    break
                length, reach = length / 2, 4.0
        raise self._improper(int(np.argmax(np.nan_to_num(np.abs(latent.report(step))))))

    def _least_squares(self, coefficients: Floats, family: Floats) -> Floats:
        """A first x, from a quadratic likelihood around an η that fits each count."""
        eta = self.likelihood.start(family)
        _, slope, curvature = self.likelihood.derivatives(eta, family)
        at, factor = self._factor(coefficients, Position(eta, eta, 0.0, slope, np.abs(curvature), eta))
        return factor.solve(self.latent.design.transposed_times(at.curvature * (eta - self.latent.offset)))

    def _factor(self, coefficients: Floats, at: Position) -> tuple[Position, Factor]:
        try:
            return at, self.latent.factor(coefficients, self.sites, at.curvature)
        except SingularError as fault:
            if (at.curvature < 0).any():  # some links are not log-concave away from the mode
                return self._factor(coefficients, at._replace(curvature=np.abs(at.curvature)))
            raise self._improper(fault.node) from None

    def _higher(self, at: Position, family: Floats) -> tuple[Floats, Floats]:
        below, above = (self.likelihood.derivatives(at.eta + nudge, family)[2] for nudge in (-NUDGE, NUDGE))
        third = below - above
        third *= 0.5 / NUDGE
        below += above
        below -= 2 * at.curvature
        below *= -1 / NUDGE**2
        return third, below

    def _improper(self, node: int) -> FitError:
        return FitError(
            f"The data and the priors do not determine {self.latent.name(node)}: it is confounded with another effect, "
            "or all its counts are zero. Give it a proper prior or a constraint, or leave one of the effects out."
        )
