"""Where the non-zeros of L fall in K = LDLᵀ, grouped into supernodes: runs of columns that share their rows."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pymc_nbinla.jit import kernel
from pymc_nbinla.maths import Ints

WIDEST = 48  # wider runs are cut, so that most of their work goes to BLAS


class Layout(NamedTuple):
    """Supernode s has the columns first[s]:first[s+1] and the rows rows[start[s]:start[s+1]], its own columns first.

    Its values are a dense columns × rows block; column c begins at base[c]. Its entry in the rows k ≥ i falls in an
    ancestor at base[rows[start[s] + i]] + relative[segment[start[s] + i] + k].
    """

    first: Ints
    start: Ints
    rows: Ints
    base: Ints
    segment: Ints
    relative: Ints


def analyse(pattern: sparse.coo_array, order: Ints) -> tuple[Ints, Layout]:
    """Lay out the factor of a symmetric pattern. Returns an equivalent order in which subtrees are contiguous."""
    order = order[_postorder(_tree(*_earlier_neighbours(pattern, order)))]
    pointers, neighbours = _earlier_neighbours(pattern, order)
    parent = _tree(pointers, neighbours)
    nodes = np.arange(len(order))
    count = np.ones(len(order), np.int64)
    _climb(pointers, neighbours, nodes, parent, count, nodes[:0])

    begins = np.r_[True, (parent[:-1] != nodes[1:]) | (count[:-1] != count[1:] + 1)]
    begins |= (nodes - np.maximum.accumulate(nodes * begins)) % WIDEST == 0
    first = np.r_[np.flatnonzero(begins), len(order)]
    owner = np.cumsum(begins) - 1
    start = np.r_[0, np.cumsum(count[begins])]
    rows = np.empty(start[-1], np.int64)
    rows[start[owner] + nodes - first[owner]] = nodes
    _climb(pointers, neighbours, owner, owner[parent[first[1:] - 1]], start[:-1] + np.diff(first), rows)

    base = np.r_[0, np.cumsum(count[begins][owner])]
    return order, Layout(first, start, rows, base, *_scatter_map(first, start, rows, owner))


def locate(layout: Layout, i: Ints, j: Ints) -> Ints:
    """Positions among the values of the entries (i, j), which are numbered in elimination order."""
    owner = np.repeat(np.arange(len(layout.first) - 1), np.diff(layout.first))
    return _locate(layout, owner, np.maximum(i, j).astype(np.int64), np.minimum(i, j).astype(np.int64))


def _earlier_neighbours(pattern: sparse.coo_array, order: Ints) -> tuple[Ints, Ints]:
    rank = np.argsort(order)
    i, j = rank[pattern.row], rank[pattern.col]
    lower = sparse.csr_array((np.ones(len(i), bool), (np.maximum(i, j), np.minimum(i, j))), shape=pattern.shape)
    return lower.indptr.astype(np.int64), lower.indices.astype(np.int64)


@kernel
def _tree(pointers: Ints, neighbours: Ints) -> Ints:
    """Each column's parent in the elimination tree, or −1."""
    parent = np.empty(len(pointers) - 1, np.int64)
    shortcut = np.empty(len(parent), np.int64)
    for i in range(len(parent)):
        parent[i] = shortcut[i] = -1
        for j in neighbours[pointers[i] : pointers[i + 1]]:
            while j != -1 and j < i:
                above = shortcut[j]
                shortcut[j] = i
                if above == -1:
                    parent[j] = i
                j = above
    return parent


@kernel
def _postorder(parent: Ints) -> Ints:
    n = len(parent)
    size = np.zeros(n + 1, np.int64)  # a root's parent, −1, is the extra last entry
    for j in range(n):
        size[j] += 1
        size[parent[j]] += size[j]
    end, order = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    end[n] = n
    for j in range(n - 1, -1, -1):
        end[j] = end[parent[j]] - 1
        end[parent[j]] -= size[j]
        order[end[j]] = j
    return order


@kernel
def _climb(pointers: Ints, neighbours: Ints, owner: Ints, parent: Ints, cursor: Ints, rows: Ints) -> None:
    """Visit the supernodes in which each row has an entry: advance their cursors, and write `rows` if it has room."""
    seen = np.zeros(len(parent), np.int64)
    for i in range(len(owner)):
        seen[owner[i]] = i + 1
        for j in neighbours[pointers[i] : pointers[i + 1]]:
            s = owner[j]
            while seen[s] != i + 1:
                seen[s] = i + 1
                if len(rows):
                    rows[cursor[s]] = i
                cursor[s] += 1
                s = parent[s]


@kernel
def _scatter_map(first: Ints, start: Ints, rows: Ints, owner: Ints) -> tuple[Ints, Ints]:
    segment = np.zeros(len(rows), np.int64)
    relative = np.empty(0, np.uint32)
    for writing in range(2):
        used = 0
        for s in range(len(first) - 1):
            target = s
            for i in range(start[s] + first[s + 1] - first[s], start[s + 1]):
                segment[i] = segment[i - 1]
                if owner[rows[i]] != target:
                    target = owner[rows[i]]
                    segment[i] = used - (i - start[s])
                    at = start[target]
                    for k in range(i, start[s + 1] if writing else i):
                        at = _find(rows, at, start[target + 1], rows[k])
                        relative[used + k - i] = at - start[target]
                    used += start[s + 1] - i
        if not writing:
            relative = np.empty(used, np.uint32)
    return segment, relative


@kernel
def _locate(layout: Layout, owner: Ints, row: Ints, column: Ints) -> Ints:
    found = np.empty(len(row), np.int64)
    for e in range(len(row)):
        low, high = layout.start[owner[column[e]]], layout.start[owner[column[e]] + 1]
        found[e] = layout.base[column[e]] + _find(layout.rows, low, high, row[e]) - low
    return found


@kernel(inline="always")
def _find(rows: Ints, low: int, high: int, row: int) -> int:
    while rows[low] != row and high - low > 1:
        middle = (low + high) // 2
        if rows[middle] <= row:
            low = middle
        else:
            high = middle
    return low
