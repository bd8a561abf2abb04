"""The kernels behind the sparse Ops, each followed by its reverse-mode derivative.

A pencil travels as one array of integers and one of floats, and a factor as its values, pivots and ties in one array.
A derivative takes its kernel's inputs, then its outputs, then the cotangents of those that can be differentiated.
"""

import numpy as np
from numpy import uint64 as u

from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.laplace import rows
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import Pencil, numeric, steps
from pymc_nbinla.sparse.symbolic import Layout

PLACE, LINKS = 12, 13  # among the packed arrays


def pack(pencil: Pencil, parts: steps.Parts) -> tuple[Ints, Floats]:
    """The integers begin with the length of a factor, and then say where each of their arrays lies."""
    arrays = [*pencil.layout, *pencil.frame[:4], parts.starts, parts.at, pencil.place[: pencil.size], pencil.links]
    length = pencil.layout.base[-1] + len(pencil.order) + len(pencil.pins)
    ints = np.concatenate([[length], np.cumsum([len(arrays) + 2, *map(len, arrays)]), *arrays], dtype=np.int64)
    return ints, np.concatenate([parts.data, parts.both, pencil.frame.border, [pencil.log_volume]])


@kernel
def _array(ints: Ints, k: int) -> Ints:
    return ints[ints[k + 1] : ints[k + 2]]


@kernel
def _unpack(ints: Ints, floats: Floats) -> tuple[Layout, steps.Frame, steps.Parts]:
    a, count = [_array(ints, k) for k in range(PLACE)], ints[PLACE + 1] - ints[PLACE]
    frame = steps.Frame(a[6], a[7], a[8], a[9], floats[2 * count : len(floats) - 1])
    parts = steps.Parts(a[10], a[11], floats[:count], floats[count : 2 * count])
    return Layout(a[0], a[1], a[2], a[3], a[4], a[5]), frame, parts


@kernel
def _split(layout: Layout, factor: Floats) -> tuple[Floats, Floats, Floats]:
    values, pivots = layout.base[-1], len(layout.base) - 1
    return factor[:values], factor[values : values + pivots], factor[values + pivots :]


@kernel
def _spread(place: Ints, own: Floats, size: int) -> Floats:
    ordered = np.zeros(size)
    for i in range(len(place)):
        ordered[u(place[i])] = own[i]
    return ordered


@kernel
def _gather(place: Ints, ordered: Floats) -> Floats:
    own = np.empty(len(place))
    for i in range(len(place)):
        own[i] = ordered[u(place[i])]
    return own


@kernel
def factorise(ints: Ints, floats: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    layout, frame, parts = _unpack(ints, floats)
    factor = np.zeros(ints[0])
    values, pivots, stiffness = _split(layout, factor)
    steps.assemble(parts, coefficients, values)
    return factor, np.asarray(steps.decompose(layout, frame, values, pivots, stiffness)[0] - floats[-1])


@kernel(fastmath=REORDER)
def factorise_back(
    ints: Ints, floats: Floats, coefficients: Floats, factor: Floats, _: Floats, by_factor: Floats, by_log_det: Floats
) -> tuple[Floats]:
    layout, frame, parts = _unpack(ints, floats)
    (values, pivots, stiffness), (by_values, by_pivots, _ties) = _split(layout, factor), _split(layout, by_factor)
    adjoint, by_coefficients = np.zeros(len(values)), np.empty(len(coefficients))
    for c in range(len(pivots)):
        total, half = by_pivots[c] + by_log_det[0] / pivots[c], 0.5 / pivots[c]
        for e in range(frame.diagonal[c] + 1, layout.base[c + 1]):
            adjoint[u(e)] = entry = by_values[u(e)] * half
            total -= values[u(e)] * entry
        adjoint[u(frame.diagonal[c])] = total
    numeric.pull_back(layout, values, adjoint)
    for k in range(len(stiffness)):  # each tie is as stiff as its pin's diagonal entry
        pin, anchor, between = frame.ties[3 * k], frame.ties[3 * k + 1], frame.ties[3 * k + 2]
        adjoint[pin] += adjoint[pin] + adjoint[anchor] - 2 * adjoint[between] - by_log_det[0] / stiffness[k]
    steps.traces(parts, adjoint, by_coefficients)
    return (by_coefficients,)


@kernel(fastmath=REORDER)
def colour(ints: Ints, floats: Floats, factor: Floats, h: Floats, z: Floats) -> tuple[Floats, ...]:
    """x and hᵀΣh; then, for the derivative, w = L⁻¹h, the scaled noise r, and the whole x = L⁻ᵀD⁻¹(w + r)."""
    layout, place = _unpack(ints, floats)[0], _array(ints, PLACE)
    values, pivots, _ = _split(layout, factor)
    w, r, x, square = _spread(place, h, len(z)), z.copy(), np.empty(len(z)), 0.0
    numeric.forward(layout, values, w)
    steps.scale_noise(_array(ints, LINKS), values, pivots, r)
    for i in range(len(z)):
        x[i] = w[i] + r[i]
        square += w[i] * w[i] / pivots[i]
    steps.finish(layout, values, pivots, x)
    return _gather(place, x), np.asarray(square), w, r, x


@kernel(fastmath=REORDER)
def colour_back(
    ints: Ints, floats: Floats, factor: Floats, h: Floats, z: Floats,
    _x: Floats, _square: Floats, w: Floats, r: Floats, x: Floats, by_x: Floats, by_square: Floats,
) -> tuple[Floats, Floats, Floats]:  # fmt: skip
    (layout, frame, _parts), place, links = _unpack(ints, floats), _array(ints, PLACE), _array(ints, LINKS)
    by_factor, by_h, by_z = np.zeros(len(factor)), np.empty(len(z)), np.empty(len(z))
    (values, pivots, _), (by_values, by_pivots, _) = _split(layout, factor), _split(layout, by_factor)
    pulled = _spread(place, by_x, len(z))
    numeric.forward(layout, values, pulled)
    for i in range(len(z)):
        inverse = 1 / pivots[i]
        by_z[i] = pulled[i] * inverse
        by_h[i] = by_z[i] + 2 * by_square[0] * w[i] * inverse
        by_pivots[i] = -(by_z[i] * (w[i] + r[i]) + by_square[0] * w[i] * w[i] * inverse) * inverse
    numeric.backward(layout, values, by_h)
    for s in range(len(layout.first) - 1):
        for c in range(layout.first[s], layout.first[s + 1]):
            shift, through_x, through_w = layout.start[s] - layout.base[u(c)], pulled[u(c)], w[u(c)]
            for e in range(frame.diagonal[u(c)] + 1, layout.base[u(c + 1)]):
                row = u(layout.rows[u(shift + e)])
                by_values[u(e)] = -(x[row] * through_x + by_h[row] * through_w)
    for e in range(len(links) - 3, -1, -3):
        at, row, column = u(links[e]), u(links[e + 1]), u(links[e + 2])
        by_z[column] -= values[at] * by_z[row]
        by_values[at] -= by_z[row] * r[column]
    for i in range(len(z)):
        by_z[i] *= np.sqrt(max(pivots[i], 0.0))
        by_pivots[i] += 0.5 * by_z[i] * z[i] / pivots[i]
    return by_factor, _gather(place, by_h), by_z


@kernel
def whiten(ints: Ints, floats: Floats, factor: Floats, x: Floats) -> tuple[Floats]:
    """√D·Lᵀx for an ordered x that meets the constraints: noise that `colour` takes to it when h is 0."""
    layout, frame, _ = _unpack(ints, floats)
    values, pivots, _ties = _split(layout, factor)
    z = x.copy()
    for s in range(len(layout.first) - 1):
        for c in range(layout.first[s], layout.first[s + 1]):
            for e in range(frame.diagonal[c] + 1, layout.base[c + 1]):
                z[c] += values[e] * x[layout.rows[layout.start[s] - layout.base[c] + e]]
            z[c] *= np.sqrt(max(pivots[c], 0.0))
    return (z,)


@kernel(fastmath=REORDER)
def squares(starts: Ints, pairs: Ints, both: Floats, coefficients: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Σₖ cₖ·xᵀRₖx with its two gradients. `pairs` has the row and column of each entry of the lower triangles."""
    value, by_coefficients, by_x = 0.0, np.empty(len(coefficients)), np.zeros(len(x))
    for k in range(len(coefficients)):
        total, coefficient = 0.0, coefficients[k]
        for e in range(starts[k], starts[k + 1]):
            i, j, entry = u(pairs[u(2 * e)]), u(pairs[u(2 * e + 1)]), both[u(e)]
            total += entry * x[i] * x[j]
            by_x[i] += coefficient * entry * x[j]
            by_x[j] += coefficient * entry * x[i]
        by_coefficients[k] = total
        value += coefficient * total
    return np.asarray(value), by_coefficients, by_x


@kernel
def predict(
    dense: Floats, nodes: Ints, indptr: Ints, indices: Ints, data: Floats, offset: Floats, x: Floats
) -> tuple[Floats]:
    eta = rows.times(rows.Rows(dense, nodes, indptr, indices, data), x)
    for i in range(len(eta)):
        eta[i] += offset[i]
    return (eta,)


@kernel
def predict_back(
    dense: Floats, nodes: Ints, indptr: Ints, indices: Ints, data: Floats, offset: Floats, x: Floats,
    _eta: Floats, by_eta: Floats,
) -> tuple[Floats]:  # fmt: skip
    return (rows.transposed_times(rows.Rows(dense, nodes, indptr, indices, data), by_eta, len(x)),)
