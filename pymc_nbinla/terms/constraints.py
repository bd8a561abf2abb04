"""`constr` and `extraconstr`: a field conditioned, exactly, on A·x = e."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.terms.combined import Derived
from pymc_nbinla.terms.kind import Kind, Scaled, no_rows
from pymc_nbinla.terms.settings import Settings
from pymc_nbinla.terms.term import Field

MAX_EXTRA = 5_000
ROUNDING = 1e-9


class Constrained(Derived):
    """`base` given rows·x = rows·mean."""

    def __init__(self, base: Field, rows: sparse.csr_array) -> None:
        super().__init__(base)
        self.constraints, self.flat = rows, _still_flat(base.flat, rows)


class ConstrainedScale(Constrained):
    """e^θ·R given rows·x = e. Neither the conditional mean nor log det R on the subspace depends on θ."""

    def __init__(self, base: Scaled, rows: sparse.csr_array, e: Floats) -> None:
        super().__init__(base, rows)
        if e.any():
            nearest = rows.T @ linalg.solve((rows @ rows.T).toarray(), e, assume_a="pos")
            self.mean = nearest - self.pencil.factor([1.0]).solve(self.parts[0] @ nearest)

    @cached_property
    def log_constant(self) -> float:
        matrix, rows = self.parts[0], _unit(self.constraints)
        if self.rank == self.base.rank and abs(rows @ matrix).max() <= 1e-13 * abs(rows).max() * abs(matrix).max():
            return float(self.base.log_det([0.0]))  # Only null directions were removed.
        return float(self.pencil.factor([1.0]).log_det)

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return self.rank * theta[0] + self.log_constant


def constrain(kind: Kind, options: Settings) -> Field:
    """The field under the constraints that `options` ask for, or have by default."""
    summed = options.flag("constr", kind.constr)
    if not summed and "extraconstr" not in options:
        return kind
    rows = kind.sums() if summed else no_rows(kind.size)
    e: Floats = np.zeros(rows.shape[0])
    if "extraconstr" in options:
        rows, e = _with_extra(rows, options.section("extraconstr", ("A", "e")))
    if rows.shape[0] >= kind.size:
        raise PyINLAError(
            f"{options.where} has {kind.size} node(s) and as many constraints, which leaves nothing to estimate: "
            "set 'constr' to False, or drop the term."
        )
    if isinstance(kind, Scaled):
        return ConstrainedScale(kind, rows, e)
    if not np.allclose(rows @ kind.mean, e, rtol=ROUNDING, atol=ROUNDING):
        raise PyINLAError(
            f"{options.where} has constraints that its prior mean does not meet, which only a model whose one "
            "hyperparameter is its precision can hold: set 'e' and the mean to 0, and put the shift in the offset."
        )
    return Constrained(kind, rows)


def _with_extra(sums: sparse.csr_array, extra: Settings) -> tuple[sparse.csr_array, Floats]:
    """Both sets of rows and their right-hand side, without the rows that others imply."""
    given = extra.matrix("A")
    if given.shape[1] != sums.shape[1] or given.shape[0] > MAX_EXTRA:
        raise PyINLAError(
            f"{extra.at('A')} has shape {given.shape}: give {sums.shape[1]} columns and at most {MAX_EXTRA:,} rows."
        )
    if not (filled := np.diff(given.indptr) > 0).all():
        raise PyINLAError(f"{extra.at('A')} has only zeros in row {filled.argmin()}: remove that row.")
    rows = sparse.vstack([sums, given], format="csr")
    e = np.append(np.zeros(sums.shape[0]), extra.vector("e", given.shape[0], 0.0))
    unit, target = _unit(rows), e / sparse.linalg.norm(rows, axis=1)
    gram = (unit @ unit.T).toarray()
    _, order, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-11)
    keep = np.sort(order[:rank] - 1)
    implied = gram[:, keep] @ linalg.solve(gram[np.ix_(keep, keep)], target[keep], assume_a="pos")
    if np.abs(implied - target).max() > 1e-7 * np.abs(target).max():
        raise PyINLAError(f"{extra.where} has rows that contradict each other or 'constr': remove one of them.")
    return rows[keep], e[keep]


def _unit(rows: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(1 / sparse.linalg.norm(rows, axis=1)) @ rows)


def _still_flat(null: sparse.csr_array, rows: sparse.csr_array) -> sparse.csr_array:
    """The combinations of the `null` directions that the constraints allow."""
    if not null.shape[0]:
        return null
    null = _unit(null)
    cosines = sparse.csr_array(_unit(rows) @ null.T)
    cosines.data[np.abs(cosines.data) < ROUNDING] = 0.0
    cosines.eliminate_zeros()
    # Most constraints forbid one direction outright, and most directions meet no constraint: only the rest is dense.
    single = np.diff(cosines.indptr) == 1
    tangled = np.setdiff1d(cosines.indices, cosines[single].indices)
    untouched = null[np.setdiff1d(np.arange(null.shape[0]), cosines.indices)]
    if not tangled.size:
        return untouched
    allowed = linalg.null_space(cosines[~single][:, tangled].toarray(), rcond=ROUNDING)
    return sparse.vstack([untouched, sparse.csr_array(allowed.T) @ null[tangled]], format="csr")
