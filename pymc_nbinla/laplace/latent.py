"""The spec as one Gaussian vector x: the coefficients, then each term's field, less their prior means."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy import linalg, sparse

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.design import Covariance, Design, Placed
from pymc_nbinla.maths import NUMPY, Floats, Ints, Maths, Value
from pymc_nbinla.sparse import Factor, Pencil
from pymc_nbinla.spec.spec import Fixed, Spec

LOG_2PI = np.log(2 * np.pi)
COLLINEAR = 1e7  # the condition number of the covariates' correlations above which they are orthogonalised
CROWDED = 6  # a term with more entries than this in the average row, and mostly full columns, is held dense


class Latent:
    """Prior precision Σₖ coefficients(θ)ₖ·partsₖ, and η = offset + design·x."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        fixed, fields = spec.fixed, [term.field for term in spec.terms]
        self.starts = np.cumsum([0, len(fixed.labels), *(field.size for field in fields)])
        self.size = int(self.starts[-1])
        self.mean = np.concatenate([fixed.mean, *(field.mean for field in fields)])

        self.design = self._design()
        self.offset = spec.offset + self.design.times(self.mean) if self.mean.any() else spec.offset
        precision, self._fixed_norm = sparse.diags_array(fixed.precision, format="coo"), _normal_constant(fixed)
        self.mix = _orthogonalising(fixed)
        if len(self.mix):
            self._fixed_norm += np.log(np.abs(np.diag(self.mix))).sum()
            self.mix = linalg.block_diag(self.mix, np.eye(len(self.design.dense) - len(self.mix)))
            self.design = Design(self.mix.T @ self.design.dense, self.design.dense_nodes, self.design.sparse)
            basis = sparse.csr_array(self.report(np.eye(len(fixed.labels), self.size))[:, : len(fixed.labels)])
            precision = basis @ precision @ basis.T

        blocks = list(zip(fields, self.starts[1:], strict=False))
        self.parts = [self._embed(precision, 0, 0)] + [self._embed(r, at, at) for f, at in blocks for r in f.parts]
        bounds = [self._embed(field.constraints, None, at) for field, at in blocks if field.constraints.shape[0]]
        pins = [field.pins + at for field, at in blocks if field.constraints.shape[0]]

        self._constraints = sparse.vstack(bounds) if bounds else None, np.concatenate(pins) if pins else ()
        self._stacked = sparse.vstack(self.parts, format="csr")

        self.lookup, self.weight, derived = self._listed()
        self._derived = [Design.split(derived, self.design.dense_nodes)] if derived.shape[0] else []
        self._analyse()

    @property
    def small(self) -> bool:
        """Whether work is so cheap that it is worth doing where the error would be tolerable without it."""
        return len(self.design) + self.size <= 3000

    def with_room(self, design: Design) -> "Latent":
        """The same field, with a pattern that can also hold the products of `design`."""
        twin = copy(self)
        twin._analyse(design)
        return twin

    def serving(self, spec: Spec) -> "Latent":
        twin = copy(self)
        twin.spec = spec
        return twin

    def place(self, design: Design) -> Placed:
        return Placed(design, self.pencil, self.crossed)

    def coefficients(self, theta: Sequence[Value] | Floats, xp: Maths = NUMPY) -> list[Value]:
        shares = zip(self.spec.terms, self.spec.split(theta)[1:], strict=True)
        return [1.0] + [c for term, own in shares for c in term.field.coefficients(own, xp)]

    def log_normaliser(self, theta: Sequence[Value] | Floats, xp: Maths = NUMPY) -> Value:
        """log p(x = 0 | θ)."""
        shares = zip(self.spec.terms, self.spec.split(theta)[1:], strict=True)
        return self._fixed_norm + sum(0.5 * (t.field.log_det(own, xp) - t.field.rank * LOG_2PI) for t, own in shares)

    def parts_times(self, x: Floats) -> Floats:
        """Row k is partₖ·x."""
        return (self._stacked @ x).reshape(len(self.parts), self.size)

    def factor(self, coefficients: Floats, rows: Placed, curvature: Floats) -> Factor:
        """Factorise the prior precision plus Aᵀ·diag(curvature)·A."""
        values = self.pencil.assemble(coefficients)
        rows.add_curvature(curvature, values)
        return Factor(self.pencil, values)

    def log_volume(self, factor: Factor) -> float:
        """The log of the integral of exp(−½·xᵀHx)."""
        return float(0.5 * (self.pencil.rank * LOG_2PI - factor.log_det))

    def covariance(self, factor: Factor) -> Covariance:
        values = factor.inverse()
        cross, variance, at = values[self.crossed], np.maximum(factor.variances(values), 0), self.design.dense_nodes
        if len(self.mix):
            variance[at] = np.einsum("ab,bc,ac->a", self.mix, cross[at], self.mix)
        return Covariance(values, cross, variance, self.mix)

    def report(self, x: Floats) -> Floats:
        """Working nodes, along the last axis, in the user's basis. The prior means are not added."""
        if not len(self.mix):
            return x
        x, at = x.copy(), self.design.dense_nodes
        x[..., at] = x[..., at] @ self.mix.T
        return x

    def name(self, node: int) -> str:
        """What to call a node in a message."""
        block = np.searchsorted(self.starts, node, side="right") - 1
        return f"the term {self.spec.terms[block - 1].label!r}" if block else _coefficient(self.spec.fixed, node)

    def _analyse(self, *others: Design) -> None:
        dense_nodes, designs = self.design.dense_nodes, [self.design, *self._derived]
        every = np.repeat(np.arange(self.size), len(dense_nodes)), np.tile(dense_nodes, self.size)
        pairs = [every, *(design.pairs() for design in (*designs, *others))]
        i, j = (np.concatenate(side) for side in zip(*pairs, strict=True))
        room = sparse.coo_array((np.ones(len(i), bool), (i, j)), shape=(self.size, self.size))
        self.pencil = Pencil(self.parts, *self._constraints, room, dense_nodes)
        self.crossed = self.pencil.positions(*every).reshape(self.size, len(dense_nodes))
        self.rows, *self.derived = [self.place(design) for design in designs]

    def _design(self) -> Design:
        fixed, terms = self.spec.fixed, self.spec.terms
        whole = sparse.hstack([fixed.sparse, *(term.design for term in terms)], format="csr")
        full = [
            np.arange(at, at + term.field.size)
            for term, at in zip(terms, self.starts[1:], strict=False)
            if term.design.nnz > whole.shape[0] * max(CROWDED, term.field.size / 4)
        ]
        at = np.asarray(fixed.dense_at, np.int64)
        if not full:
            return Design(fixed.dense, at, whole)
        extra = Design.split(whole, np.concatenate(full))
        return Design(np.vstack([fixed.dense, extra.dense]), np.r_[at, extra.dense_nodes], extra.sparse)

    def _listed(self) -> tuple[Ints, Floats, sparse.csr_array]:
        """Each row of the tables as a multiple of one entry of [nodes, derived rows], and those derived rows."""
        blocks = [self._embed(sparse.eye_array(self.starts[1]), None, 0)] + [
            self._embed(listing.matrix, None, at)
            for term, at in zip(self.spec.terms, self.starts[1:], strict=False)
            for listing in term.listings
        ]
        listed = sparse.vstack(blocks, format="csr")
        self.listed_mean = listed @ self.mean
        single = np.diff(listed.indptr) == 1
        lookup, weight = self.size + np.cumsum(~single) - 1, np.ones(len(single))
        lookup[single], weight[single] = (side[listed.indptr[:-1][single]] for side in (listed.indices, listed.data))
        return lookup, weight, listed[~single]

    def _embed(self, block: sparse.sparray, row: int | None, column: int) -> sparse.coo_array:
        """`block` at that row and column of the nodes; with no row, it keeps its own."""
        block = block.tocoo()
        shape = (block.shape[0] if row is None else self.size, self.size)
        return sparse.coo_array((block.data, (block.row + (row or 0), block.col + column)), shape=shape)


def _normal_constant(fixed: Fixed) -> float:
    return float(0.5 * (np.log(fixed.precision[fixed.precision > 0]) - LOG_2PI).sum())


def _coefficient(fixed: Fixed, index: int) -> str:
    return f"the coefficient {fixed.labels[index]!r}"


def _orthogonalising(fixed: Fixed) -> Floats:
    """A triangular T with β = T·x in which nearly collinear covariates, such as years, lose no digits; else empty."""
    precision = fixed.precision[fixed.dense_at]
    sample = fixed.dense[:, :: 1 + fixed.dense.shape[1] // 10_000]
    gram = sample @ sample.T + np.diag(precision)
    norms = np.sqrt(np.diag(gram))
    if len(gram) < 2 or (norms.all() and np.linalg.cond(gram / np.outer(norms, norms)) < COLLINEAR):
        return np.empty((0, 0))
    root = np.linalg.qr(np.vstack([fixed.dense.T, np.diag(np.sqrt(precision))]), mode="r")
    lost = np.abs(np.diag(root)) <= 1e-14 * np.linalg.norm(root, axis=0)
    if lost.any():
        name = _coefficient(fixed, fixed.dense_at[np.argmax(lost)])
        raise FitError(f"{name} repeats other covariates: drop it, or give it a proper prior in control['fixed'].")
    return linalg.solve_triangular(root, np.eye(len(root)))
