"""Hyperparameters as PyMC variables, on the scale that users read."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy import special

from pymc_nbinla.hyper import Hyper, Scale
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior
from pymc_nbinla.pymc.law import Law
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.scales import Same, onto_support

CELLS = 150  # along each axis, for a draw from a joint prior given some of its values


class Internal(Transform):
    """To θ, and on to its logit if the prior's support is bounded."""

    name, ndim_supp = "internal", 0

    def __init__(self, hyper: Hyper) -> None:
        self.scale, self.support = hyper.scale, onto_support(hyper)

    def forward(self, value: Value, *inputs: Value) -> Value:
        return self.support.to_internal(self.scale.to_internal(value, TENSOR), TENSOR)

    def backward(self, value: Value, *inputs: Value) -> Value:
        return self.scale.to_user(self.support.to_user(value, TENSOR), TENSOR)

    def log_jac_det(self, value: Value, *inputs: Value) -> Value:
        return self.scale.log_slope(self.support.to_user(value, TENSOR), TENSOR) + self.support.log_slope(value, TENSOR)


class HyperLaw(Law):
    """The last of `members`, given the earlier ones: those that its prior, if joint, has covered so far.

    The last variable under a joint prior carries the whole density, and the others have 0.
    """

    def __init__(self, prior: Prior, members: Sequence[Hyper], theta: float) -> None:
        self.prior, self.name, hyper = prior, type(prior).__name__, members[-1]
        self.scales: list[Scale] = [member.scale for member in members]
        self.start = np.array(hyper.scale.to_user(theta), float)
        self.transform = None if hyper.scale == onto_support(hyper) == Same() else Internal(hyper)

    def log_density(self, value: Value, *parameters: Value) -> Value:
        theta = self._internal([*parameters, value], TENSOR)
        density = -self.scales[-1].log_slope(theta[-1], TENSOR)
        if len(theta) == self.prior.count:
            density += self.prior.log_density(theta if len(theta) > 1 else theta[0], TENSOR)
        return TENSOR.where(pt.isnan(theta[-1]), -np.inf, density)

    def draw(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        given = self._internal(parameters)
        return self.scales[-1].to_user(self._given(rng, given) if given else self.prior.draw(rng, (1,)).flat[0])

    def _internal(self, values: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [scale.to_internal(value, xp) for scale, value in zip(self.scales, values, strict=False)]

    def _given(self, rng: np.random.Generator, given: list[Value]) -> Floats:
        """A joint prior states no conditionals, so its density is weighed on a grid of the values still to come."""
        edges = self._edges[len(given) :]
        centres, widths = (np.ix_(*side) for side in ((edges[:, 1:] + edges[:, :-1]) / 2, np.diff(edges)))
        log_mass = self.prior.log_density([*given, *centres]) + sum(map(np.log, widths))
        cell = rng.choice(CELLS, p=special.softmax(log_mass).reshape(CELLS, -1).sum(axis=1))
        return np.asarray(rng.uniform(*edges[0, cell : cell + 2]))

    @cached_property
    def _edges(self) -> Floats:
        draws = self.prior.draw(np.random.default_rng(0), (100_000,))
        return np.quantile(draws, special.ndtr(np.linspace(-4.3, 4.3, CELLS + 1)), axis=0).T
