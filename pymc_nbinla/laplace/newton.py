"""Laplace's method at the mode of x, with the next order of its expansion."""

from typing import NamedTuple

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.laplace.conditional import Conditional, Moments, Solver, row_shape, zeros
from pymc_nbinla.laplace.design import Covariance
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import Bools, Floats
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


class Expansion(NamedTuple):
    variance: Floats
    tilt: Floats
    node_shape: Floats
    own_skew: Floats
    skew: Floats
    log_factor: float
    """The sums over the rows in log p(y | θ)."""
    roughness: float


class Newton(Solver):
    """With ℓ₃ and ℓ₄ the rows' higher derivatives, v their variances and t = ½·Aᵀ(ℓ₃v):

    E x = mode + Σt,    log p(y | θ) = Laplace + ½·tᵀΣt + Σ ℓ₄v²/8 + Σ ℓ₃·κ₃(η)/12.

    Unless `corrected`, the result is the plain Gaussian at the mode.
    """

    def __init__(self, latent: Latent, corrected: bool = True) -> None:
        super().__init__(latent)
        self.corrected, self.sites = corrected, latent.rows

    def solve(self, theta: Floats, state: Floats | None, gradient: bool = False) -> Conditional:
        latent, family, on = self.latent, self.spec.split(theta)[0], int(self.corrected)
        at, factor, pull, step = self.climb(theta, state)
        covariance = latent.covariance(factor)
        beyond = self._expand(at, family, covariance)
        shift = factor.solve(beyond.tilt)
        objective = at.value + self.likelihood.constant(family) + latent.log_normaliser(theta)
        objective += self.spec.log_prior(theta) + latent.log_volume(factor) + (0.5 * pull + beyond.tilt) @ step
        moved = latent.design.times(step + shift)

        def expected(near: Floats) -> float:
            value, slope, curvature = self.likelihood.derivatives(at.eta, near)
            return float(value.sum() + slope @ moved - 0.5 * (curvature @ beyond.variance))

        slopes: Floats = np.empty(0)
        if gradient:
            squares = at.products @ (at.x + 2 * (step + shift)) + latent.pencil.traces(covariance.values)
            slopes = self._gradient(theta, squares, expected)

        mean = at.x + step + on * shift
        eta = np.add(at.eta, moved if on else latent.design.times(step), out=moved)
        predictor = Moments.compact(eta, beyond.variance, *[beyond.skew][:on])
        return Conditional(
            theta=theta,
            log_density=objective + on * (0.5 * beyond.tilt @ shift + beyond.log_factor),
            objective=objective,
            gradient=slopes,
            state=at.x + step,
            mean=mean,
            listed=self._listed(mean, covariance, beyond.node_shape[:on]),
            predictor=predictor,
            curvature=at.curvature.astype(np.float32),
            site_shape=Moments.compact(zeros(len(eta)), predictor.variance, *[beyond.own_skew][:on]),
            alignment=None,
            roughness=beyond.roughness,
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
            largest, mean_square = _size_of(change, at.curvature, observed)
            if largest < 0.02 and latent.size * mean_square <= SETTLED and pull @ step < 10:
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

    def _expand(self, at: Position, family: Floats, covariance: Covariance) -> Expansion:
        """Arrays over the rows are reused, since on large data they are most of the memory."""
        third, fourth = (self.likelihood.derivatives(at.eta + h, family)[2] - at.curvature for h in (-NUDGE, NUDGE))
        third -= fourth
        fourth *= 2
        fourth += third  # −NUDGE²·ℓ₄
        third *= 0.5 / NUDGE
        spread = self.sites.spread(covariance, third[None])
        variance = spread.variance
        third *= variance
        tilt = 0.5 * self.latent.design.transposed_times(third)
        fourth *= variance
        log_factor = fourth @ variance / (-8 * NUDGE**2)

        # The next terms of the expansion: in log p(y | θ), against its spread over θ; and in a node's variance.
        leverage = np.abs(np.multiply(at.curvature, variance, out=fourth), out=fourth)
        effective = 1 + leverage.sum()
        leverage *= variance
        roughness = max(leverage @ variance / 12 / np.sqrt(effective), np.abs(spread.node_shape).max() ** 2 / 4)

        third *= np.sqrt(variance, out=fourth)
        own = third.astype(np.float32)
        del third, fourth, leverage
        (skew,) = row_shape(spread, [own])
        log_factor += float(own @ skew) / 12
        return Expansion(variance, tilt, spread.node_shape, own, skew, float(log_factor), float(roughness))

    def _improper(self, node: int) -> FitError:
        return FitError(
            f"The data and the priors do not determine {self.latent.name(node)}: it is confounded with another effect, "
            "or all its counts are zero. Give it a proper prior or a constraint, or leave one of the effects out."
        )


@kernel(fastmath=REORDER)
def _size_of(change: Floats, curvature: Floats, observed: Bools) -> tuple[float, float]:
    """The largest change in an observed row's η, and the mean square weighted by curvature."""
    largest, squares, total = 0.0, 0.0, 1e-300
    for i in range(len(change)):
        largest = max(largest, abs(change[i]) * observed[i])
        squares += abs(curvature[i]) * change[i] * change[i]
        total += abs(curvature[i])
    return largest, squares / total
