"""Passes over the rows of a design A = [dense, sparse]. Rows go in cache-sized chunks so the dense part vectorises."""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from pymc_nbinla.jit import REORDER, kernel
from pymc_nbinla.maths import Floats, Ints

CHUNK = 256
CERTAIN = 1e-60  # the variance given to a row that no node moves


class Rows(NamedTuple):
    dense: Floats
    """len(dense_nodes) × rows."""
    dense_nodes: Ints
    indptr: Ints
    indices: Ints
    data: Floats


@kernel(fastmath=REORDER)
def times(rows: Rows, x: Floats) -> Floats:
    """A·x."""
    dense, dense_nodes, indptr, indices, data = rows
    out = np.zeros(dense.shape[1])
    for low in range(0, len(out), CHUNK):
        high = min(low + CHUNK, len(out))
        for a in range(len(dense)):
            coefficient = x[dense_nodes[a]]
            for r in range(low, high):
                out[u(r)] += coefficient * dense[a, u(r)]
        for r in range(low, high if len(data) else low):
            for e in range(indptr[u(r)], indptr[u(r + 1)]):
                out[u(r)] += data[u(e)] * x[u(indices[u(e)])]
    return out


@kernel(fastmath=REORDER)
def transposed_times(rows: Rows, g: Floats, size: int) -> Floats:
    """Aᵀ·g."""
    dense, dense_nodes, indptr, indices, data = rows
    out = np.zeros(size)
    for low in range(0, len(g), CHUNK):
        high = min(low + CHUNK, len(g))
        for a in range(len(dense)):
            total = 0.0
            for r in range(low, high):
                total += g[u(r)] * dense[a, u(r)]
            out[dense_nodes[a]] += total
        for r in range(low, high if len(data) else low):
            for e in range(indptr[u(r)], indptr[u(r + 1)]):
                out[u(indices[u(e)])] += data[u(e)] * g[u(r)]
    return out


@kernel
def pairs(indptr: Ints, indices: Ints, count: int) -> tuple[Ints, Ints]:
    """Row by row, each sparse entry with itself and then with those before it: the order the kernels below follow."""
    i, j, pair = np.empty(count, np.int64), np.empty(count, np.int64), 0
    for r in range(len(indptr) - 1):
        for e in range(indptr[r], indptr[r + 1]):
            for f in range(e, indptr[r] - 1, -1):
                i[pair], j[pair] = indices[e], indices[f]
                pair += 1
    return i, j


@kernel(fastmath=REORDER)
def add_gram(rows: Rows, paired: Ints, crossed: Ints, c: Floats, values: Floats) -> None:
    """Add Aᵀ·diag(c)·A to `values`; `paired` locates the sparse pairs and `crossed` each node with each dense one."""
    dense, dense_nodes, indptr, indices, data = rows
    cross, scaled, pair = np.zeros(crossed.shape), np.empty(CHUNK), 0
    for low in range(0, len(c), CHUNK):
        count = min(CHUNK, len(c) - low)
        for a in range(len(dense)):
            for r in range(count):
                scaled[r] = c[u(low + r)] * dense[a, u(low + r)]
            for b in range(a + 1):
                total = 0.0
                for r in range(count):
                    total += scaled[r] * dense[b, u(low + r)]
                cross[dense_nodes[a], b] += total
        for r in range(low, low + count if len(data) else low):
            for e in range(indptr[u(r)], indptr[u(r + 1)]):
                weight, node = c[u(r)] * data[u(e)], u(indices[u(e)])
                for a in range(len(dense)):
                    cross[node, a] += weight * dense[a, u(r)]
                for f in range(e, indptr[u(r)] - 1, -1):
                    values[u(paired[u(pair)])] += weight * data[u(f)]
                    pair += 1
    for j in range(len(cross)):
        for a in range(len(dense)):
            values[u(crossed[j, a])] += cross[j, a]


@kernel(fastmath=REORDER)
def spread(
    rows: Rows, paired: Ints, cross: Floats, inverse: Floats, mix: Floats, scale: Floats, sources: Floats
) -> tuple[Floats, Floats, Ints, Floats]:
    """Each row's variance under Σ, and what the row shares with the nodes it loads on.

    `cross` is Σ between each node and each dense one, and `mix`, unless empty, takes dense nodes to reported ones. With
    t = Cov(row, node)·scale[node], row k of the second result sums sources[k, row]·t^(3+k) by node. The last two
    results are each row's node of largest |t|, and that t over the row's sd.
    """
    dense, dense_nodes, indptr, indices, data = rows
    p, n = dense.shape
    variance, sums = np.zeros(n), np.zeros((len(sources), len(scale)))
    best, share = np.zeros(n, np.int32), np.zeros(n, np.float32)
    with_dense, with_sparse, mixed, pair = np.empty((p, CHUNK)), np.empty(len(data)), np.empty(CHUNK), np.int64(0)
    for low in range(0, n, CHUNK):
        count = min(CHUNK, n - low)
        pair = _covary(rows, paired, cross, inverse, low, count, pair, with_dense, with_sparse)
        for r in range(low, low + count if len(data) else low):
            for e in range(indptr[u(r)], indptr[u(r + 1)]):
                covariance, node = with_sparse[u(e - indptr[low])], u(indices[u(e)])
                variance[u(r)] += covariance * data[u(e)]
                t = covariance * scale[node]
                for k in range(len(sources)):
                    sums[k, node] += sources[k, u(r)] * t * t * t * (t if k else 1.0)
                _keep_largest(best, share, u(r), indices[u(e)], t)
        for a in range(p):
            for r in range(count):
                variance[u(low + r)] += with_dense[a, r] * dense[a, u(low + r)]
            if len(mix):
                _combine(mixed, mix[a], with_dense, 0, count)
            shared, j = mixed if len(mix) else with_dense[a], dense_nodes[a]
            unit = scale[j]
            for k in range(len(sources)):
                total = 0.0
                for r in range(count):
                    t = shared[r] * unit
                    total += sources[k, u(low + r)] * t * t * t * (t if k else 1.0)
                sums[k, j] += total
            for r in range(count):
                _keep_largest(best, share, u(low + r), j, shared[r] * unit)
        for r in range(low, low + count):
            variance[u(r)] = max(variance[u(r)], CERTAIN)
            share[u(r)] = min(max(share[u(r)] / np.sqrt(variance[u(r)]), -1.0), 1.0)
    return variance, sums, best, share


@kernel
def covariances(rows: Rows, paired: Ints, cross: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """Each row's covariance with the dense nodes, shaped as `dense`, and with its sparse ones, shaped as `data`."""
    with_dense, with_sparse = np.empty(rows.dense.shape), np.empty(len(rows.data))
    _covary(rows, paired, cross, inverse, np.int64(0), rows.dense.shape[1], np.int64(0), with_dense, with_sparse)
    return with_dense, with_sparse


@kernel(fastmath=REORDER)
def _covary(
    rows: Rows,
    paired: Ints,
    cross: Floats,
    inverse: Floats,
    low: int,
    count: int,
    pair: int,
    with_dense: Floats,
    with_sparse: Floats,
) -> int:
    """`covariances` for `count` rows from `low`, whose pairs begin at `pair`. Returns where the next row's begin."""
    dense, dense_nodes, indptr, indices, data = rows
    for a in range(len(dense)):
        _combine(with_dense[a], cross[dense_nodes[a]], dense, low, count)
    first = indptr[low]
    for r in range(low, low + count if len(data) else low):
        for e in range(indptr[u(r)], indptr[u(r + 1)]):
            node, own = u(indices[u(e)]), data[u(e)]
            total = own * inverse[u(paired[u(pair)])]
            pair += 1
            for a in range(len(dense)):
                between = cross[node, u(a)]
                total += between * dense[u(a), u(r)]
                with_dense[u(a), u(r - low)] += between * own
            for f in range(e - 1, indptr[u(r)] - 1, -1):
                between = inverse[u(paired[u(pair)])]
                total += between * data[u(f)]
                with_sparse[u(f - first)] += between * own
                pair += 1
            with_sparse[u(e - first)] = total
    return pair


@kernel(inline="always")
def _combine(out: Floats, weights: Floats, matrix: Floats, low: int, count: int) -> None:
    for r in range(count):
        out[r] = 0.0
    for b in range(len(weights)):
        weight = weights[b]
        for r in range(count):
            out[r] += weight * matrix[b, u(low + r)]


@kernel(inline="always")
def _keep_largest(best: Ints, share: Floats, r: np.uint64, node: int, t: float) -> None:
    held, holder = share[r], best[r]
    larger = abs(t) > abs(held)
    best[r], share[r] = np.int32(node) if larger else holder, np.float32(t) if larger else held
