"""What a rough fit tells the variables of a PyMC model: starting values and transforms, never their density."""

import numpy as np
import pytensor.tensor as pt
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints, Value
from pymc_nbinla.pymc.sparse_ops import times, triangles
from pymc_nbinla.pymc.surrogate import rough
from pymc_nbinla.sparse import Factor, steps
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.terms.kind import identity

FEW = 100  # coefficients, up to which their covariance is held dense


class Guide:
    def __init__(self, spec: Spec) -> None:
        self.latent, self.surrogate = latent, surrogate = rough(spec)
        self.start = latent.report(surrogate.mean) + latent.mean
        self.count = count = len(spec.fixed.labels)
        self.coefficient_prior = latent.parts[0].tocsr()[:count, :count]
        self.basis: sparse.csr_array | None = None
        """Takes the working coefficients to the user's, if they differ."""
        if len(latent.mix):
            basis, at = identity(count).tolil(), spec.fixed.dense_at
            basis[np.ix_(at, at)] = latent.mix[: len(at), : len(at)]
            self.basis = basis.tocsr()

    def given_others(self, nodes: Ints) -> tuple[sparse.csr_array, Floats]:
        """G and h for these nodes, with the others held at their means."""
        rows, others = self.surrogate.gram[nodes], self.surrogate.mean.copy()
        others[nodes] = 0
        return rows[:, nodes], self.surrogate.h[nodes] - rows @ others

    def pull(self, nodes: Ints, earlier: list[tuple[Ints, Value]]) -> Value:
        """The change in that h when the `earlier` nodes take their values instead."""
        total = pt.constant(np.zeros(len(nodes)))
        for others, value in earlier:
            cross = self.surrogate.gram[nodes][:, others]
            if self.basis is not None and others[0] < self.count:
                cross = cross @ sparse.linalg.inv(self.basis.tocsc())
            total -= times(cross, value - self.start[others])
        return total

    def of_coefficients(self) -> tuple[sparse.csr_array, Floats]:
        """G and h with the terms integrated out, since those follow the coefficients."""
        latent, pencil, count = self.latent, self.latent.pencil, self.count
        if count > FEW or count == latent.size:
            return self.given_others(np.arange(count))
        values = pencil.assemble(latent.coefficients(self.surrogate.theta))
        steps.assemble(pencil.placed(triangles([self.surrogate.gram])), np.ones(1), values)
        factor = Factor(pencil, values)
        precision = np.linalg.inv([factor.solve(np.eye(1, latent.size, k)[0])[:count] for k in range(count)])
        return sparse.csr_array(precision) - self.coefficient_prior, precision @ self.surrogate.mean[:count]
