"""What is done with a pencil's values, as kernels: `Factor` calls them from Python, and the sampler from Numba.

Vectors here have one entry for each node, multiplier and anchor, in the order of elimination.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import numeric
from pymc_nbinla.sparse.symbolic import Layout

ROUNDING = 1e-14  # a pivot this far below its diagonal entry is noise


class Parts(NamedTuple):
    """The lower triangles of symmetric matrices. Part k has the entries starts[k]:starts[k+1]."""

    starts: Ints
    at: Ints
    data: Floats
    both: Floats
    """`data`, doubled off the diagonal."""


class Frame(NamedTuple):
    """Where a pencil's values hold what is not H."""

    diagonal: Ints
    signs: Ints
    """Of the pivots: −1 for a multiplier."""
    ties: Ints
    """For each pin: its diagonal entry, its anchor's, and the one between them."""
    border_at: Ints
    border: Floats


@kernel
def assemble(parts: Parts, coefficients: Floats, values: Floats) -> None:
    for k in range(len(coefficients)):
        coefficient = coefficients[k]
        for e in range(parts.starts[k], parts.starts[k + 1]):
            values[u(parts.at[u(e)])] += coefficient * parts.data[u(e)]


@kernel(fastmath=REORDER)
def traces(parts: Parts, symmetric: Floats, out: Floats) -> None:
    for k in range(len(out)):
        total = 0.0
        for e in range(parts.starts[k], parts.starts[k + 1]):
            total += symmetric[u(parts.at[u(e)])] * parts.both[u(e)]
        out[k] = total


@kernel
def decompose(layout: Layout, frame: Frame, values: Floats, pivots: Floats, stiffness: Floats) -> tuple[float, int]:
    """Overwrite H with the factor of K. Returns log|det K| less the ties' share, and −1; or NaN and where it failed."""
    log_det, product = 0.0, 1.0
    for k in range(len(stiffness)):
        pin, anchor, between = frame.ties[3 * k], frame.ties[3 * k + 1], frame.ties[3 * k + 2]
        stiffness[k] = tie = values[pin] if values[pin] > 0 else 1.0
        values[pin] += tie
        values[anchor] += tie
        values[between] -= tie
        log_det -= np.log(tie)
    for e in range(len(frame.border)):
        values[u(frame.border_at[e])] = frame.border[e]
    for i in range(len(pivots)):
        pivots[i] = values[u(frame.diagonal[i])]
    numeric.factorise(layout, values)
    for i in range(len(pivots)):
        floor, pivots[i] = ROUNDING * abs(pivots[i]), values[u(frame.diagonal[i])]
        size = frame.signs[i] * pivots[i]
        if not floor < size < np.inf:
            return np.nan, i
        if 1e-200 < product * size < 1e200:  # logarithms would cost as much as a chain's whole factor
            product *= size
        else:
            log_det, product = log_det + np.log(product) + np.log(size), 1.0
    return log_det + np.log(product), -1


@kernel
def finish(layout: Layout, values: Floats, pivots: Floats, x: Floats) -> None:
    """x ← L⁻ᵀD⁻¹x."""
    for i in range(len(x)):
        x[i] /= pivots[i]
    numeric.backward(layout, values, x)


@kernel
def scale_noise(links: Ints, values: Floats, pivots: Floats, noise: Floats) -> None:
    """Turn standard normal `noise` into what `finish` makes a draw from N(0, Σ).

    Each multiplier takes the value at which its constraint holds, given the noise before it. `links` has the position,
    row and column of each entry of L in a multiplier's row, column by column.
    """
    for i in range(len(noise)):
        noise[i] *= np.sqrt(max(pivots[i], 0.0))
    for e in range(0, len(links), 3):
        noise[u(links[e + 1])] -= values[u(links[e])] * noise[u(links[e + 2])]
