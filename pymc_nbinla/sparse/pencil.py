"""Weighted sums of fixed sparse matrices, factorised on the subspace that some constraints leave."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import numeric
from pymc_nbinla.sparse.ordering import elimination_order
from pymc_nbinla.sparse.symbolic import analyse, locate

ROUNDING = 1e-14  # a pivot this far below its diagonal entry is noise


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
        order = elimination_order(_pattern(i, j, n), np.asarray(last, np.int64), bound, len(anchors))
        border = bound.tocoo()
        whole = _pattern(np.r_[i, n + border.row, anchors], np.r_[j, border.col, self.pins], len(order))
        self.order, self.layout = analyse(whole, order)
        self.place = np.argsort(self.order)
        """Each node's place in the order of elimination."""
        self.multipliers = (self.order >= n) & (self.order < n + k)

        self.diagonal = self.positions(self.order, self.order)
        self.border = self.positions(n + border.row, border.col), border.data
        self.ties = np.stack(
            [self.positions(*pair) for pair in [(self.pins,) * 2, (anchors,) * 2, (anchors, self.pins)]]
        )
        self.entries = [(self.positions(e.row, e.col), e.data.astype(float), e.row != e.col) for e in lower]
        self._log_volume = Pencil([bound @ bound.T]).factor([1.0]).log_det if k else 0.0

    def positions(self, i: Ints, j: Ints) -> Ints:
        """Where the entries (i, j) of the pattern lie in an array of values."""
        return locate(self.layout, self.place[i], self.place[j])

    def assemble(self, coefficients: Sequence[float] | Floats) -> Floats:
        values = np.zeros(self.layout.base[-1])
        for coefficient, (at, data, _) in zip(coefficients, self.entries, strict=True):
            np.add.at(values, at, coefficient * data)
        return values

    def traces(self, symmetric: Floats) -> Floats:
        """tr(S·partₖ) for each part, where S is given by its values."""
        return np.array([symmetric[at] @ (data + data * twice) for at, data, twice in self.entries])

    def factor(self, coefficients: Sequence[float] | Floats) -> "Factor":
        return Factor(self, self.assemble(coefficients))

    @cached_property
    def in_multiplier_rows(self) -> Floats:
        """1 at the values that lie in a multiplier's row, and 0 elsewhere."""
        first, start, rows, base = self.layout[:4]
        heights = np.diff(base)
        shift = np.repeat(np.repeat(start[:-1], np.diff(first)) - base[:-1], heights)
        return self.multipliers[rows[np.arange(base[-1]) + shift]].astype(float)


class Factor:
    """LDLᵀ of a pencil's matrix. `values`, from `Pencil.assemble`, are overwritten."""

    def __init__(self, pencil: Pencil, values: Floats) -> None:
        self.pencil, self.values = pencil, values
        stiffness = np.where(values[pencil.ties[0]] > 0, values[pencil.ties[0]], 1.0)
        values[pencil.ties] += np.outer([1.0, 1.0, -1.0], stiffness)
        values[pencil.border[0]] = pencil.border[1]
        floor = ROUNDING * np.abs(values[pencil.diagonal])
        numeric.factorise(pencil.layout, values)
        self._d = values[pencil.diagonal]
        sizes = np.where(pencil.multipliers, -self._d, self._d)
        self.log_det = float(np.log(sizes).sum()) if (sizes > floor).all() else np.nan
        """On the subspace, in an orthonormal basis of it."""
        if not np.isfinite(self.log_det):
            raise SingularError(self._node(np.argmin((sizes > floor) & (sizes < np.inf))))
        self.log_det -= float(np.log(stiffness).sum()) + pencil._log_volume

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
        pencil = self.pencil
        scaled = noise * np.sqrt(np.maximum(self._d, 0))
        if pencil.multipliers.any():
            # Each multiplier takes the value at which its constraint holds, given the noise before it.
            border = self.values * pencil.in_multiplier_rows
            for row in scaled:
                numeric.forward(pencil.layout, border, row)
        return np.array([self._finish(row) for row in scaled]).reshape(len(noise), pencil.size)

    def _finish(self, x: Floats) -> Floats:
        x /= self._d
        numeric.backward(self.pencil.layout, self.values, x)
        return self._own(x)

    def _own(self, ordered: Floats) -> Floats:
        return ordered[self.pencil.place[: self.pencil.size]]

    def _node(self, place: np.integer) -> int:
        """The node to blame for a failed pivot: itself, an anchor's pin, or the nearest node before a multiplier."""
        pencil = self.pencil
        anchor = pencil.order[place] - (len(pencil.order) - len(pencil.pins))
        earlier = pencil.order[: place + 1]
        return int(pencil.pins[anchor] if anchor >= 0 else earlier[earlier < pencil.size][-1])


def _pattern(i: Ints, j: Ints, size: int) -> sparse.coo_array:
    return sparse.coo_array((np.ones(len(i), bool), (i, j)), shape=(size, size))
