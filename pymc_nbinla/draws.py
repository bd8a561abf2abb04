"""Joint posterior draws as plain arrays: what either engine hands to the results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.spec.spec import Spec

BLOCK = 1 << 20  # rows × draws held at a time


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws lie along the first axis, chain after chain."""

    spec: Spec
    theta: Floats
    """draws × hyperparameters, on the internal scale, fixed ones included."""
    x: Floats
    """draws × nodes: the coefficients, then each term's field, as the user's priors describe them."""
    chains: int = 1

    def fields(self) -> list[Floats]:
        """The coefficients, then each term's part of `x`."""
        sizes = [len(self.spec.fixed.labels), *(term.field.size for term in self.spec.terms)]
        return np.split(self.x, np.cumsum(sizes)[:-1], axis=1)

    def listed(self) -> Floats:
        """The coefficients, then the rows of each table in `summary_random`."""
        coefficients, *fields = self.fields()
        pairs = zip(self.spec.terms, fields, strict=True)
        return np.hstack([coefficients, *(x @ listing.matrix.T for term, x in pairs for listing in term.listings)])

    @property
    def family(self) -> list[Floats]:
        """The family's hyperparameters, as columns that broadcast against draws × rows."""
        return list(self.spec.split(self.theta.T[:, :, None])[0])

    def predictor(self, rows: Ints) -> Floats:
        """draws × rows of η."""
        fixed = self.spec.fixed
        eta = self.x[:, fixed.dense_at] @ fixed.dense[:, rows] + self.spec.offset[rows]
        eta += (self._design[rows] @ self._by_node).T
        return eta

    def blocks(self, rows: Ints) -> Iterator[Ints]:
        """`rows` in pieces whose draws take little memory."""
        yield from np.array_split(rows, max(1, min(len(rows), len(rows) * len(self.x) // BLOCK)))

    @cached_property
    def _design(self) -> sparse.csr_array:
        return sparse.hstack([self.spec.fixed.sparse, *(term.design for term in self.spec.terms)], format="csr")

    @cached_property
    def _by_node(self) -> Floats:
        return np.ascontiguousarray(self.x.T)
