"""The mode of the hyperparameters and the curvature there, by quasi-Newton steps on exact gradients."""

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.maths import Floats

CLOSE = 0.3  # sds; the profiles that follow place the mode exactly
WIDEST = 4.0  # the sd given to a direction with no curvature
STEPS = 80


def first_point(surface: Surface) -> Conditional:
    """Start on the flexible side, where the likelihood has a slope; at a high precision or size it is flat."""
    initial = surface.held[surface.free]
    starts = [surface.whole(np.clip(initial, -2, 2)), surface.whole(initial)]
    with np.errstate(all="ignore"):
        priors = np.nan_to_num([surface.spec.log_prior(start) for start in starts], nan=-np.inf, neginf=-np.inf)
        if priors.max() == -np.inf:
            raise FitError("The hyperparameters' prior is zero at their start: set `initial` where it is positive.")
        return surface.solver.solve(starts[int(priors[0] < priors[1] - 100)], None, gradient=True)


def find_mode(surface: Surface, point: Conditional, guess: Floats | None = None) -> tuple[Conditional, Floats]:
    """The mode, near enough, and the negative Hessian there."""
    hessian = np.diag(1 + np.abs(point.gradient)) if guess is None else guess
    for _ in range(4 if len(hessian) else 0):
        point, hessian = _ascend(surface, point, hessian)
        hessian = _measure(surface, point, hessian)
        if _step(surface, point, hessian)[1] < 2 * CLOSE:
            break
    return point, hessian


def _ascend(surface: Surface, point: Conditional, hessian: Floats) -> tuple[Conditional, Floats]:
    radius = 1.5
    for _ in range(STEPS):
        step, distance = _step(surface, point, hessian)
        if distance < CLOSE or radius < 1e-6:
            break
        step *= min(1.0, radius / np.abs(step).max())
        trial = surface.at(surface.position(point) + step, point)
        if trial is not None:
            step = surface.position(trial) - surface.position(point)
            hessian = _update(hessian, step, point.gradient - trial.gradient)
        if trial is not None and trial.objective > point.objective - 0.02:
            point, radius = trial, max(radius, min(1.5 * np.abs(step).max(), 4.0))
        else:
            radius = np.abs(step).max() / 3
    return point, hessian


def _step(surface: Surface, point: Conditional, hessian: Floats) -> tuple[Floats, float]:
    """The Newton step of those not pressed against the edge of their support, and its length in sds."""
    at, gradient = surface.position(point), point.gradient
    loose = np.where(gradient > 0, at < surface.upper, at > surface.lower)
    step = np.zeros(len(at))
    step[loose] = np.linalg.solve(hessian[np.ix_(loose, loose)], gradient[loose])
    return step, float(np.sqrt(max(float(step @ gradient), 0.0)))


def _update(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """BFGS, with Powell's damping to stay positive definite."""
    expected = hessian @ step
    foreseen, seen = step @ expected, step @ change
    if foreseen <= 0:
        return hessian
    if seen < 0.2 * foreseen:
        change = expected + 0.8 * foreseen / (foreseen - seen) * (change - expected)
    return hessian - np.outer(expected, expected) / foreseen + np.outer(change, change) / (step @ change)


def _measure(surface: Surface, point: Conditional, guess: Floats) -> Floats:
    """Differences of the gradient over about one conditional sd, which is wide enough to drown the solver's noise."""
    at = surface.position(point)
    widths = np.minimum(0.8 / np.sqrt(np.diag(guess)), np.minimum(0.4, (surface.upper - surface.lower) / 2))
    widths *= np.where((at + widths > surface.upper) | (point.gradient < 0) & (at - widths >= surface.lower), -1, 1)
    others = surface.each(lambda move: surface.at(at + move, point), np.diag(widths))
    pairs = list(zip(others, widths, strict=True))
    hessian = np.array(
        [row if o is None else (point.gradient - o.gradient) / w for (o, w), row in zip(pairs, guess, strict=True)]
    )
    if point.state.ndim == 1:
        surface.drift = np.array([((o or point).state - point.state) / w for o, w in pairs])

    # Of the two estimates of an entry, trust the one whose gradient varies less.
    noise = np.abs(np.diag(hessian)) + 1 / WIDEST**2
    trust = (widths**2)[:, None] / noise[None, :]
    hessian = (hessian * trust + hessian.T * trust.T) / (trust + trust.T)
    scale = np.outer(np.sqrt(noise), np.sqrt(noise))
    values, vectors = np.linalg.eigh(hessian / scale)
    return (vectors * np.maximum(np.abs(values), 0.01)) @ vectors.T * scale
