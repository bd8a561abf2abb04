"""The posterior in the sampler's coordinates (u, z), and the way back from them.

With H = Q(θ) + G, the nodes x(θ, z) have the law q = N(H⁻¹h, H⁻¹) when z is standard normal. So under the density
N(z)·p(x, θ, y)/q(x) they have the exact posterior, whatever G and h are. xᵀQx cancels in that ratio, which leaves

    −½·zᵀz + log π(θ) + log p(x = 0 | θ) − ½·log det H + ½·hᵀH⁻¹h + log p(y | x, θ) − hᵀx + ½·xᵀGx.
"""

import numpy as np
import pytensor.tensor as pt

from pymc_nbinla.draws import Draws
from pymc_nbinla.laplace.design import Design
from pymc_nbinla.maths import Floats, Value
from pymc_nbinla.pymc import sparse_kernels, sparse_ops
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.ops import BelowSaturated, LogPmf
from pymc_nbinla.pymc.preconditioner import Preconditioner
from pymc_nbinla.pymc.quantiles import Stretch


class Target:
    def __init__(self, preconditioner: Preconditioner) -> None:
        self.preconditioner, self.latent, self.blend = preconditioner, preconditioner.latent, preconditioner.blend
        self.spec, pencil = self.latent.spec, self.latent.pencil
        self.grams = [surrogate.gram for surrogate in self.blend.surrogates]
        self.plan = sparse_ops.plan(pencil, pencil.placed(sparse_ops.triangles([*self.latent.parts, *self.grams])))
        self.sizes = len(self.spec.free), len(pencil.order)
        """Of u and z."""

    def log_density(self, u: Value, z: Value) -> tuple[Value, list[Value]]:
        """Up to a constant. Also returns the scalars that hold numbers from the data."""
        values, log_stretch = Stretch()(*self.preconditioner.quantiles, u)[:2]
        theta, log_jacobian = self.preconditioner.theta(values, TENSOR)
        weights = self.blend.weights(theta, TENSOR)
        h = sum(weight * pt.constant(each.h) for weight, each in zip(weights, self.blend.surrogates, strict=True))
        coefficients = sparse_ops.vector([*self.latent.coefficients(theta, TENSOR), *weights])
        factor, log_det = sparse_ops.Factorise()(*self.plan, coefficients)
        x, square = sparse_ops.Colour()(*self.plan, factor if self.spec.terms else self._fixed_factor(), h, z)[:2]
        of_theta = TENSOR.sum(self.latent.log_normaliser(theta, TENSOR))
        total = self._log_likelihood(x, theta) + log_stretch + log_jacobian + self.spec.log_prior(theta, TENSOR)
        total += (
            0.5 * sparse_ops.squares(self.grams, sparse_ops.vector(weights), x) - (h * x).sum() - 0.5 * (z * z).sum()
        )
        if self.spec.terms:
            total += of_theta + 0.5 * (square - log_det)
        return total, [of_theta, *(weight for weight in weights if isinstance(weight, pt.Variable))]

    def draws(self, points: Floats) -> Draws:
        """From chains × draws × (u, z)."""
        u, z = np.split(points.reshape(points.shape[0] * points.shape[1], -1), self.sizes[:1], axis=1)
        values = np.array([Stretch.kernel(*self.preconditioner.quantiles, row.copy())[0] for row in u])
        theta = self.preconditioner.theta(values.T)[0]
        weights = _columns(self.blend.weights(theta), len(u))
        coefficients = np.hstack([_columns(self.latent.coefficients(theta), len(u)), weights])
        (ints, floats), pulls = (part.data for part in self.plan), np.array([s.h for s in self.blend.surrogates])
        x, fixed = np.empty((len(u), self.latent.size)), None if self.spec.terms else self._fixed_factor()
        for k in range(len(u)):
            factor = sparse_kernels.factorise(ints, floats, coefficients[k])[0] if fixed is None else fixed
            x[k] = sparse_kernels.colour(ints, floats, factor, weights[k] @ pulls, z[k].copy())[0]
        reported = self.latent.report(x)
        reported += self.latent.mean
        return Draws(self.spec, _columns(theta, len(u)), reported, len(points))

    def _fixed_factor(self) -> Floats:
        """With no terms, H does not depend on θ."""
        return sparse_ops.Factorise().call(*(part.data for part in self.plan), np.ones(2))[0]

    def _log_likelihood(self, x: Value, theta: list[Value]) -> Value:
        likelihood, design, family = self.spec.likelihood, self.latent.design, self.spec.split(theta)[0]
        rows = np.flatnonzero(likelihood.observed)
        if len(rows) < len(design):
            design = Design(design.dense[:, rows], design.dense_nodes, design.sparse[rows])
        eta = sparse_ops.Predict()(*design.rows, self.latent.offset[rows], x)
        log_mean, log_size = likelihood.log_mean(eta, family, TENSOR, rows), likelihood.log_size(family, TENSOR, rows)
        # Where each row has a known size of its own, the costly gamma terms are constant.
        density = BelowSaturated() if isinstance(log_size, np.ndarray) else LogPmf()
        values, weights = density(likelihood.y[rows].astype(np.int64), log_mean, log_size)[0], likelihood.weights[rows]
        return (values if (weights == 1).all() else weights * values).sum()


def _columns(values: list[Value], count: int) -> Floats:
    return np.reshape([np.broadcast_to(value, count) for value in values], (len(values), count)).T.astype(float)
