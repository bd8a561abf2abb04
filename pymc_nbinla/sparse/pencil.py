"""Weighted sums of fixed sparse matrices, factorised on the subspace that some constraints leave."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import numeric, steps
from pymc_nbinla.sparse.ordering import elimination_order
from pymc_nbinla.sparse.symbolic import analyse, locate


class SingularError(np.linalg.LinAlgError):
    def __init__(self, node: int) -> None:
        super().__init__(f"the matrix is not positive definite at node {node}")
        self.node = node


class Pencil:
    """H = Σₖ cₖ·partsₖ on the subspace `constraints @ x = 0`.

    The constraints B enter one sparse matrix K = [[H, Bᵀ], [B, 0]], so K⁻¹ holds the constrained covariance and nothing
    is dense in nodes × constraints. Where H alone is singular, each of the `pins` is tied to a new free node, its
    anchor, by κ·(x − anchor)². That leaves the law of x as it was, and keeps every pivot away from zero.

    `room` is a pattern of further entries that callers add to H themselves; the nodes `last` are eliminated last.
    """

    def __init__(
        self,
        parts: Sequence[sparse.sparray],
        constraints: sparse.sparray | None = None,
        pins: ArrayLike = (),
        room: sparse.sparray | None = None,
        last: ArrayLike = (),
    ) -> None:
        self.size = n = parts[0].shape[0]
        bound = sparse.csr_array((0, n) if constraints is None else constraints)
        k = bound.shape[0]
        self.pins = np.asarray(pins if k else (), np.int64)
        anchors = n + k + np.arange(len(self.pins))
        self.rank = n - k

        lower = [sparse.tril(part, format="coo") for part in parts]
        entries = [*lower, *([] if room is None else [room.tocoo()])]
        i, j = np.concatenate([e.row for e in entries]), np.concatenate([e.col for e in entries])
        order = elimination_order(_pattern(i, j, n), np.asarray(last, np.int64), bound, self.pins)
        border = bound.tocoo()
        whole = _pattern(np.r_[i, n + border.row, anchors], np.r_[j, border.col, self.pins], len(order))
        self.order, self.layout = analyse(whole, order)
        self.place = np.argsort(self.order)
        """Each node's place in the order of elimination."""

        ties = np.column_stack([self.positions(*ij) for ij in [(self.pins,) * 2, (anchors,) * 2, (anchors, self.pins)]])
        self.diagonal = self.positions(self.order, self.order)
        signs = np.where((self.order >= n) & (self.order < n + k), -1, 1)
        border_at = self.positions(n + border.row, border.col)
        self.frame = steps.Frame(self.diagonal, signs, ties.ravel(), border_at, border.data.astype(float))
        self.parts = self.placed(lower)
        self.log_volume: float = Pencil([bound @ bound.T]).factor([1.0]).log_det if k else 0.0
        """log det BBᵀ."""

    def positions(self, i: Ints, j: Ints) -> Ints:
        """Where the entries (i, j) of the pattern lie in an array of values."""
        return locate(self.layout, self.place[i], self.place[j])

    def entries(self, at: Ints) -> tuple[Ints, Ints]:
        """The row and the column of the values `at`, as places in the order of elimination."""
        first, start, rows, base = self.layout[:4]
        columns = np.searchsorted(base, at, side="right") - 1
        return rows[np.repeat(start[:-1], np.diff(first))[columns] + at - base[columns]], columns

    def placed(self, lower: Sequence[sparse.coo_array]) -> steps.Parts:
        """Symmetric matrices within the pattern, from one triangle of each."""
        i, j, data = (np.concatenate([getattr(part, key) for part in lower]) for key in ("row", "col", "data"))
        starts, data = np.cumsum([0, *(part.nnz for part in lower)]), data.astype(float)
        return steps.Parts(starts, self.positions(i, j), data, data + data * (i != j))

    def assemble(self, coefficients: Sequence[float] | Floats) -> Floats:
        values, weights = np.zeros(self.layout.base[-1]), np.array(coefficients, float)
        if weights.shape != self.parts.starts[1:].shape:  # the kernel does not check its bounds
            raise ValueError(f"{len(self.parts.starts) - 1} coefficients are needed, not {weights.shape}")
        steps.assemble(self.parts, weights, values)
        return values

    def traces(self, symmetric: Floats) -> Floats:
        """tr(S·partₖ) for each part, where S is given by its values."""
        traces = np.empty(len(self.parts.starts) - 1)
        steps.traces(self.parts, symmetric, traces)
        return traces

    def factor(self, coefficients: Sequence[float] | Floats) -> "Factor":
        return Factor(self, self.assemble(coefficients))

    @cached_property
    def links(self) -> Ints:
        """The position, row and column of each entry of L in a multiplier's row."""
        at = np.arange(self.layout.base[-1] if self.rank < self.size else 0)
        rows, columns = self.entries(at)
        kept = (self.frame.signs[rows] < 0) & (rows > columns)
        return np.column_stack([at[kept], rows[kept], columns[kept]]).ravel()


class Factor:
    """LDLᵀ of a pencil's matrix. `values`, from `Pencil.assemble`, are overwritten."""

    def __init__(self, pencil: Pencil, values: Floats) -> None:
        self.pencil, self.values, self._d = pencil, values, np.empty(len(pencil.order))
        log_det, failed = steps.decompose(pencil.layout, pencil.frame, values, self._d, np.empty(len(pencil.pins)))
        if failed >= 0:
            raise SingularError(self._node(failed))
        self.log_det: float = log_det - pencil.log_volume
        """On the subspace, in an orthonormal basis of it."""

    @property
    def pivots(self) -> Floats:
        return self._own(self._d)

    def solve(self, b: Floats) -> Floats:
        """Σ·b, where Σ is the covariance on the subspace."""
        x = np.zeros(len(self._d))
        x[self.pencil.place[: self.pencil.size]] = b
        numeric.forward(self.pencil.layout, self.values, x)
        return self._finish(x)

    def inverse(self) -> Floats:
        """Σ wherever the factor has an entry, as an array of values."""
        selected = np.zeros(len(self.values))
        selected[self.pencil.diagonal] = 1 / self._d
        numeric.pull_back(self.pencil.layout, self.values, selected)
        return selected

    def variances(self, inverse: Floats | None = None) -> Floats:
        return self._own((self.inverse() if inverse is None else inverse)[self.pencil.diagonal])

    def colour(self, noise: Floats) -> Floats:
        """Turn rows of standard normal `noise`, each as long as `pencil.order`, into draws from N(0, Σ)."""
        pencil, scaled = self.pencil, np.array(noise, float, order="C").reshape(len(noise), len(self._d))
        for row in scaled:
            steps.scale_noise(pencil.links, self.values, self._d, row)
        return np.array([self._finish(row) for row in scaled]).reshape(len(noise), pencil.size)

    def _finish(self, x: Floats) -> Floats:
        steps.finish(self.pencil.layout, self.values, self._d, x)
        return self._own(x)

    def _own(self, ordered: Floats) -> Floats:
        return ordered[self.pencil.place[: self.pencil.size]]

    def _node(self, place: int) -> int:
        """The node to blame for a failed pivot: itself, an anchor's pin, or the nearest node before a multiplier."""
        pencil = self.pencil
        anchor = pencil.order[place] - (len(pencil.order) - len(pencil.pins))
        earlier = pencil.order[: place + 1]
        return int(pencil.pins[anchor] if anchor >= 0 else earlier[earlier < pencil.size][-1])


def _pattern(i: Ints, j: Ints, size: int) -> sparse.coo_array:
    return sparse.coo_array((np.ones(len(i), bool), (i, j)), shape=(size, size))
