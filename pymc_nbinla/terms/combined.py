"""Fields made from other fields."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from pymc_nbinla.maths import NUMPY, Ints, Maths, Value
from pymc_nbinla.sparse import Pencil
from pymc_nbinla.terms.kind import identity, no_rows
from pymc_nbinla.terms.term import Field


class Derived(Field):
    """`base` with something changed. Unless a subclass knows better, its determinant takes a factorisation."""

    def __init__(self, base: Field) -> None:
        self.base = base
        self.size, self.count, self.mean, self.parts = base.size, base.count, base.mean, base.parts
        self.constraints, self.flat, self.pins = base.constraints, base.flat, base.pins

    @cached_property
    def pencil(self) -> Pencil:
        """Q on the directions that it penalises."""
        return Pencil(self.parts, sparse.vstack([self.constraints, self.flat], format="csr"), self.pins)

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return self.base.coefficients(theta, xp)

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return xp.log_det(self.pencil, self.coefficients(theta, xp))


class Ridged(Derived):
    """Q + diagonal·I."""

    def __init__(self, base: Field, diagonal: float) -> None:
        super().__init__(base)
        self.diagonal = diagonal
        self.parts = (*base.parts, identity(base.size))
        self.flat, self.pins = no_rows(base.size), np.arange(0)

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [*self.base.coefficients(theta, xp), self.diagonal]


class Kronecker(Field):
    """Q_outer ⊗ Q_inner: a block of `inner` for each node of `outer`, with the inner constraints in every block.

    `outer` has no constraints and its log precision is 0; θ holds inner's entries and then outer's others.
    If outer is intrinsic, every inner node is constrained against its null space across the blocks. The field then
    lies in (range of Q_outer) ⊗ (inner's subspace), where the eigenvalues are products of the two fields' own.
    """

    def __init__(self, outer: Field, inner: Field) -> None:
        self.outer, self.inner = outer, inner
        self.size, self.count = outer.size * inner.size, inner.count + outer.count - 1
        self.mean = np.tile(inner.mean, outer.size)
        self.parts = tuple(_kron(left, right) for left in outer.parts for right in inner.parts)
        self.constraints = _kron(identity(outer.size), inner.constraints)
        varying = identity(outer.size)
        if outer.pins.size:
            # The inner constraints fix one node each from the others, which would make its rows redundant.
            nodes = identity(inner.size)[np.delete(np.arange(inner.size), _determined(inner.constraints))]
            self.constraints = sparse.vstack([self.constraints, _kron(outer.flat, nodes)], format="csr")
            varying = outer.parts[0][np.delete(np.arange(outer.size), outer.pins)]
        self.flat = _kron(varying, inner.flat)
        pinned = np.zeros((outer.size, inner.size), dtype=bool)
        pinned[outer.pins] = pinned[:, inner.pins] = True
        self.pins = np.flatnonzero(pinned)

    def _split(self, theta: Sequence[Value]) -> tuple[list[Value], list[Value]]:
        values = [theta[k] for k in range(self.count)]
        return [0.0, *values[self.inner.count :]], values[: self.inner.count]

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        outer, inner = self._split(theta)
        within = self.inner.coefficients(inner, xp)
        return [left * right for left in self.outer.coefficients(outer, xp) for right in within]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        outer, inner = self._split(theta)
        return self.inner.rank * self.outer.log_det(outer, xp) + self.outer.rank * self.inner.log_det(inner, xp)


def _kron(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(sparse.kron(left, right, format="csr"), dtype=float)


def _determined(rows: sparse.csr_array) -> Ints:
    """A node for each of the independent `rows`, such that those columns are invertible."""
    if len(np.unique(rows.indices)) == rows.nnz:
        return rows.indices[rows.indptr[:-1]]
    return linalg.qr(rows.toarray(), mode="r", pivoting=True)[1][: rows.shape[0]]
