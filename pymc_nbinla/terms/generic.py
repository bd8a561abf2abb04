"""Terms whose matrices the user supplies."""

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Ints
from pymc_nbinla.sparse import Pencil, SingularError
from pymc_nbinla.terms.axis import numbered
from pymc_nbinla.terms.kind import Scaled, View, identity, log_gram
from pymc_nbinla.terms.settings import Settings

JITTER = 1e-12


class Generic0(Scaled):
    """Q = τ·C for a symmetric positive semi-definite `Cmatrix`, whose null space is found here."""

    keys: tuple[str, ...] = ("Cmatrix",)

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.read_structure(options)
        self.axis = numbered(options, self.size)

    def read_structure(self, options: Settings) -> None:
        matrix, where = options.matrix("Cmatrix"), options.at("Cmatrix")
        if matrix.shape[0] != matrix.shape[1] or not matrix.nnz:
            raise PyINLAError(f"{where} has shape {matrix.shape} and {matrix.nnz} non-zeros: give a square matrix.")
        skew = abs(matrix - matrix.T)
        if skew.max() > 1e-8 * abs(matrix).max():
            i, j = map(int, np.unravel_index(skew.argmax(), skew.shape))
            raise PyINLAError(f"{where} has {matrix[i, j]} at {i, j} but {matrix[j, i]} at {j, i}: make it symmetric.")
        matrix = sparse.csr_array((matrix + matrix.T) / 2)
        try:
            pins = _pins(matrix)
            null, log_minor = _null_space(matrix, pins)
        except SingularError as fault:
            raise PyINLAError(
                f"{where} has a negative eigenvalue, or some too near zero to tell its rank: give a positive "
                "semi-definite precision matrix, and for a long random walk use the model 'rw2'."
            ) from fault
        self.define([matrix], null, pins)
        self.log_constant = log_minor + log_gram(null)


def _pins(matrix: sparse.csr_array) -> Ints:
    """The nodes whose pivot is zero: those where it grows in step with a jitter on the diagonal."""
    diagonal = np.abs(matrix.diagonal())
    pencil = Pencil([matrix, sparse.diags_array(np.where(diagonal > 0, diagonal, diagonal.max()), format="csr")])
    small = np.array(pencil.factor([1.0, JITTER]).pivots)
    return np.flatnonzero(pencil.factor([1.0, 4 * JITTER]).pivots > 2 * small)


def _null_space(matrix: sparse.csr_array, pins: Ints) -> tuple[sparse.csr_array, float]:
    """For each pin the null vector that is 1 there and 0 at the others; and the log determinant without the pins."""
    n = matrix.shape[0]
    free = np.delete(np.arange(n), pins)
    columns = matrix[:, free]
    if pins.size and (doubtful := _pins(columns[free])).size:
        raise SingularError(int(free[doubtful[0]]))
    factor = Pencil([columns[free]]).factor([1.0])
    rows = [sparse.csr_array((0, n))]
    for pin in pins:
        vector = np.zeros(n)
        vector[pin], vector[free] = 1.0, -factor.solve(columns[[pin]].toarray()[0])
        rows.append(sparse.csr_array(np.where(np.abs(vector) > 1e-12, vector, 0.0)[None]))
    return sparse.vstack(rows, format="csr"), float(factor.log_det)


class Z(Generic0):
    """The effect Z·z of coefficients z with precision τ·C, by default τI. The ids number the rows of `Z`."""

    keys = ("Z", "Cmatrix", "precision")

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.basis = options.matrix("Z")
        rows, columns = self.basis.shape
        self.axis = numbered(options, rows)
        if "Cmatrix" in options:
            self.read_structure(options)
        else:
            self.define([identity(columns)])
            self.log_constant = 0.0
        if self.size != columns:
            raise PyINLAError(f"{options.at('Cmatrix')} has {self.size} rows: give one per column of Z, {columns}.")

    def views(self) -> list[View]:
        return [
            View("", "level", self.axis.labels, self.basis, tied=True),
            View("coef", "column", pd.Index(np.arange(1, self.size + 1)), identity(self.size)),
        ]
