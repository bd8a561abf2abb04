"""LDLᵀ, triangular solves and the selected inverse on a `Layout`. Diagonal positions hold D, the others L.

Indices are made unsigned in the inner loops, which spares Numba's test for negative ones and lets them vectorise.
"""

import numpy as np
from numpy import uint64 as u

from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.maths import Floats
from pymc_nbinla.sparse.symbolic import Layout

BLAS_FROM = 6000  # multiplications in a supernode's update, above which a matrix product beats the loops


@kernel(fastmath=REORDER)
def factorise(layout: Layout, values: Floats) -> None:
    """Overwrite K with its factor. There is no pivoting: the caller checks D."""
    first, start, rows, base, segment, relative = layout
    update = np.empty(len(base))
    product = np.empty((0, 0))
    for s in range(len(first) - 1):
        width, height, top = first[s + 1] - first[s], start[s + 1] - start[s], base[first[s]]
        for j in range(width):
            column = top + j * height
            for k in range(j):
                other = top + k * height
                _add(values, column + j, -values[u(other + j)] * values[u(other + k)], values, other + j, height - j)
            scale = 1.0 / values[u(column + j)]
            for i in range(j + 1, height):
                values[u(column + i)] *= scale

        below = height - width
        blas = width > 3 and width * below * below > BLAS_FROM
        if blas:
            block, scaled = _below(values, top, width, height), np.empty((below, width))
            for j in range(width):
                for i in range(below):
                    scaled[i, j] = block[j, i] * values[u(top + j * height + j)]
            product = np.dot(scaled, block)
        for i in range(width, height):
            target, at = base[u(rows[u(start[s] + i)])], segment[u(start[s] + i)]
            if blas:
                for k in range(i, height):
                    values[u(target + relative[u(at + k)])] -= product[u(i - width), u(k - width)]
            elif width == 1:
                weight = values[u(top + i)] * values[u(top)]
                for k in range(i, height):
                    values[u(target + relative[u(at + k)])] -= weight * values[u(top + k)]
            else:
                for k in range(i, height):
                    update[u(k)] = 0.0
                for j in range(width):
                    column = top + j * height
                    _add(update, i, values[u(column + i)] * values[u(column + j)], values, column + i, height - i)
                for k in range(i, height):
                    values[u(target + relative[u(at + k)])] -= update[u(k)]


@kernel(fastmath=REORDER)
def forward(layout: Layout, values: Floats, x: Floats) -> None:
    """x ← L⁻¹x."""
    first, start, rows, base = layout.first, layout.start, layout.rows, layout.base
    for s in range(len(first) - 1):
        for c in range(first[s], first[s + 1]):
            known, shift = x[u(c)], base[u(c)] - start[s]
            for i in range(start[s] + c - first[s] + 1, start[s + 1]):
                x[u(rows[u(i)])] -= known * values[u(shift + i)]


@kernel(fastmath=REORDER)
def backward(layout: Layout, values: Floats, x: Floats) -> None:
    """x ← L⁻ᵀx."""
    first, start, rows, base = layout.first, layout.start, layout.rows, layout.base
    for s in range(len(first) - 2, -1, -1):
        for c in range(first[s + 1] - 1, first[s] - 1, -1):
            total, shift = 0.0, base[u(c)] - start[s]
            for i in range(start[s] + c - first[s] + 1, start[s + 1]):
                total += x[u(rows[u(i)])] * values[u(shift + i)]
            x[u(c)] -= total


@kernel(fastmath=REORDER)
def pull_back(layout: Layout, values: Floats, adjoint: Floats) -> None:
    """Turn the derivatives of some f by the factor into the symmetric S with df = tr(S·dK), in place.

    On entry `adjoint` holds ∂f/∂Lᵢⱼ / (2Dⱼ) below the diagonal, and ∂f/∂Dⱼ − Σᵢ Lᵢⱼ·adjointᵢⱼ on it. For f = log|det K|
    that is 1/D on the diagonal alone, and S is K⁻¹ on the pattern of L: Takahashi's selected inverse.
    """
    first, start, rows, base, segment, relative = layout
    gathered = np.empty(len(base))
    for s in range(len(first) - 2, -1, -1):
        width, height, top = first[s + 1] - first[s], start[s + 1] - start[s], base[first[s]]
        below = height - width
        if width > 3 and width * below * below > BLAS_FROM:
            known = np.empty((below, below))
            for i in range(below):
                target, at = base[u(rows[u(start[s] + width + i)])], segment[u(start[s] + width + i)] + width
                for k in range(i, below):
                    known[u(i), u(k)] = known[u(k), u(i)] = adjoint[u(target + relative[u(at + k)])]
            product = np.dot(_below(values, top, width, height), known)
            for j in range(width):
                for i in range(below):
                    adjoint[u(top + j * height + width + i)] -= product[j, i]
        else:
            for i in range(width, height):
                target, at = base[u(rows[u(start[s] + i)])], segment[u(start[s] + i)]
                for k in range(i, height):
                    gathered[u(k)] = adjoint[u(target + relative[u(at + k)])]
                for j in range(width):
                    _subtract_row(adjoint, values, top + j * height, i, height, gathered, 0)

        for j in range(width - 1, -1, -1):
            column = top + j * height
            for i in range(j + 1, width):
                _subtract_row(adjoint, values, column, i, height, adjoint, top + i * height)
            total = 0.0
            for i in range(j + 1, height):
                total += values[u(column + i)] * adjoint[u(column + i)]
            adjoint[u(column + j)] -= total


@kernel(inline="always")
def _subtract_row(adjoint: Floats, values: Floats, column: int, i: int, height: int, source: Floats, at: int) -> None:
    """The share of S's row i, held from its diagonal onwards at source[at + i:], in adjoint[column] −= S·L[column]."""
    weight = values[u(column + i)]
    total = weight * source[u(at + i)]
    for k in range(i + 1, height):
        entry = source[u(at + k)]
        total += entry * values[u(column + k)]
        adjoint[u(column + k)] -= entry * weight
    adjoint[u(column + i)] -= total


@kernel(inline="always")
def _add(target: Floats, at: int, weight: float, source: Floats, start: int, count: int) -> None:
    for i in range(count):
        target[u(at + i)] += weight * source[u(start + i)]


@kernel(inline="always")
def _below(values: Floats, top: int, width: int, height: int) -> Floats:
    """A contiguous copy of a supernode's block without its own rows."""
    block = np.empty((width, height - width))
    for j in range(width):
        for i in range(height - width):
            block[j, i] = values[u(top + j * height + width + i)]
    return block
