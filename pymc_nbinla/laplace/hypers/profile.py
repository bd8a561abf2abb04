"""Each hyperparameter's profile: the highest log density along its values, followed out into both tails."""

from typing import NamedTuple

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional
from pymc_nbinla.laplace.hypers.margin import Margin
from pymc_nbinla.laplace.hypers.surface import LIMIT, Surface
from pymc_nbinla.maths import Floats

STRIDE = 1.75  # sds
NEGLECTED = 8e-4  # of the mass, in each tail
SHARP = 0.15  # an sd below which no plateau of the likelihood can be near
OFF_RIDGE = 0.3  # nats
WIDE = np.sinh(np.linspace(-1, 1, 801) * np.arcsinh(LIMIT))


class Knot(NamedTuple):
    theta: Floats
    log_density: float


def profiles(surface: Surface, mode: Conditional, hessian: Floats) -> list[Margin]:
    walks = [_Walk(surface, mode, hessian, j) for j in range(len(hessian))]
    sides = surface.each(lambda job: job[0].outwards(job[1]), [(walk, sign) for walk in walks for sign in (-1, 1)])
    knots = [[*sides[2 * j][:0:-1], *sides[2 * j + 1]] for j in range(len(walks))]
    return surface.each(lambda j: walks[j].margin(knots[j]), range(len(walks)))


class _Walk:
    def __init__(self, surface: Surface, mode: Conditional, hessian: Floats, j: int) -> None:
        self.surface, self.mode, self.j, self.hyper = surface, mode, j, surface.hypers[j]
        column = np.linalg.inv(hessian)[j]
        self.sd, self.ridge = np.sqrt(column[j]), column / column[j]
        others = np.ix_(*[np.arange(len(hessian)) != j] * 2)
        self.across = np.zeros_like(hessian)
        self.across[others] = np.linalg.inv(hessian[others])

    def log_prior(self, theta: Floats) -> Floats:
        """Its own prior is known everywhere, so only the rest is interpolated."""
        prior = self.hyper.prior
        if prior is None or prior.count > 1:
            return np.zeros_like(theta)
        with np.errstate(all="ignore"):
            return np.fmax(prior.log_density(theta), np.full(len(theta), -1e300))

    def outwards(self, sign: int) -> list[Knot]:
        surface, j, near = self.surface, self.j, self.mode
        knots, ridge, length = [self._on_ridge(near)[0]], self.ridge, min(STRIDE * self.sd, 1.5)
        edge = (surface.lower if sign < 0 else surface.upper)[j]
        while knots[-1].theta[j] != edge and length > 1e-3 * min(self.sd, 1):
            last = knots[-1]
            found = self._visit(last.theta + sign * length * ridge, near)
            if found is None:
                length /= 4
                continue
            top = max(knot.log_density for knot in knots)
            before, after = (np.sqrt(2 * max(top - knot.log_density, 0)) for knot in (last, found[0]))
            if after > max(before + 2 * STRIDE, 6) and before < 3:  # over a cliff
                length /= 2.5
                continue
            knots.append(found[0])
            near, ridge = found[1], (found[0].theta - last.theta) / (found[0].theta[j] - last.theta[j])
            if self._far_enough(knots, sign):
                return knots
            length *= np.clip(STRIDE / max(abs(after - before), 1e-3), 0.6, 1.6)
        if abs(knots[-1].theta[j]) == LIMIT and not (self.hyper.prior and self.hyper.prior.proper):
            raise FitError(f"The posterior of {self.hyper.label!r} is improper: give it a proper prior.")
        return knots

    def _curve(self, knots: list[Knot]) -> Floats:
        """Rows: this hyperparameter at each knot, and the log density there."""
        return np.array([(knot.theta[self.j], knot.log_density) for knot in knots]).T

    def _far_enough(self, knots: list[Knot], sign: int) -> bool:
        at, height = self._curve(knots)
        height -= height.max()
        allowed = NEGLECTED * 2 * abs(np.trapezoid(np.exp(height), at))
        fall = (height[-2] - height[-1]) / abs(at[-1] - at[-2])
        if np.exp(height[-1]) > allowed * fall:
            return False
        if self.sd < SHARP:
            return True
        # The likelihood may level off from here, and leave the rest to the prior: to a long tail or a second mode.
        beyond = np.r_[at[-1], WIDE[sign * WIDE > sign * at[-1]][::sign]]
        prior = self.log_prior(beyond)
        return bool(abs(np.trapezoid(np.exp(np.minimum(height[-1] + prior - prior[0], 50)), beyond)) < 4 * allowed)

    def _visit(self, theta: Floats, near: Conditional) -> tuple[Knot, Conditional] | None:
        point = self.surface.at(theta, near, gradient=len(theta) > 1)
        if point is None:
            return None
        knot, gain = self._on_ridge(point)
        for _ in range(4):
            if gain < OFF_RIDGE * (1 + 0.2 * max(self.mode.log_density - knot.log_density, 0)):
                break
            trial = self.surface.at(knot.theta, point)
            if trial is not None and trial.objective > point.objective:
                point, (knot, gain) = trial, self._on_ridge(trial)
            else:
                knot, gain = Knot((knot.theta + self.surface.position(point)) / 2, point.log_density), gain / 2
        return knot, point

    def _on_ridge(self, point: Conditional) -> tuple[Knot, float]:
        """The ridge as one bounded Newton step in the other hyperparameters foresees it, and the gain foreseen."""
        at = self.surface.position(point)
        if len(at) == 1:
            return Knot(at, point.log_density), 0.0
        step = self.across @ point.gradient
        step = self.surface.clip(at + step / max(1, np.abs(step).max() / 1.5)) - at
        gain = max(float(step @ point.gradient) / 2, 0.0)
        return Knot(at + step, point.log_density + min(gain, 2 * OFF_RIDGE)), gain

    def margin(self, knots: list[Knot]) -> Margin:
        """Interpolate the knots, after adding more wherever leaving one out would change the curve."""
        if len(knots) < 2:
            raise FitError(f"The posterior of {self.hyper.label!r} could not be explored: give it a firmer prior.")
        for _ in range(3):
            at, height = self._curve(knots)
            rest = height - self.log_prior(at)
            doubt = _doubt(at, rest) * np.exp(0.5 * (np.maximum(height[1:], height[:-1]) - height.max()))
            more = [
                self._visit((knots[i].theta + knots[i + 1].theta) / 2, self.mode) for i in np.flatnonzero(doubt > 0.04)
            ]
            knots = sorted([*knots, *(found[0] for found in more if found)], key=lambda knot: knot.theta[self.j])
            if len(knots) == len(at):
                break
        at, height = self._curve(knots)
        ends = np.r_[at[0] - 1.5 * (at[1] - at[0]), at, at[-1] + 1.5 * (at[-1] - at[-2])]
        grid = np.interp(np.linspace(0, len(ends) - 1, 32 * len(ends)), np.arange(len(ends)), ends)
        grid = np.unique(np.clip(grid, self.surface.lower[self.j], self.surface.upper[self.j]))
        return Margin(grid, _interpolate(at, height - self.log_prior(at), grid) + self.log_prior(grid))


def _bends(x: Floats, y: Floats) -> Floats:
    """Second divided differences at each knot; an end takes its neighbour's."""
    inner = np.diff(np.diff(y) / np.diff(x)) / (x[2:] - x[:-2])
    return np.concatenate([inner[:1], inner, inner[-1:]]) if len(inner) else np.zeros(2)


def _doubt(x: Floats, y: Floats) -> Floats:
    """At each interval's middle, how far the parabolas through its left and right neighbours are from their mean."""
    return np.abs(np.diff(_bends(x, y))) * np.diff(x) ** 2 / 8


def _interpolate(x: Floats, y: Floats, grid: Floats) -> Floats:
    """Blend those two parabolas, which unlike a spline keeps a cliff's influence local; continue straight outside."""
    i = np.clip(np.searchsorted(x, grid) - 1, 0, len(x) - 2)
    inside, bends = np.clip(grid, x[0], x[-1]), _bends(x, y)
    bend = np.interp(inside, x, bends)
    slope = (np.diff(y) / np.diff(x))[i]
    outward = slope + np.minimum(bend, 0) * (2 * inside - x[i] - x[i + 1])
    return y[i] + (inside - x[i]) * (slope + bend * (inside - x[i + 1])) + outward * (grid - inside)
