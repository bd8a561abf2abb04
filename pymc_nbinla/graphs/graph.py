"""An undirected graph, and how the area ids in the data find their nodes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, warn
from pymc_nbinla.maths import Ints


@dataclass(frozen=True, eq=False)
class Graph:
    """Which areas are neighbours."""

    adjacency: sparse.csr_array
    """Symmetric, of zeros and ones, with no diagonal."""
    labels: pd.Index | None = None
    """None where the nodes are only numbered, as in a bare matrix or a graph file."""
    base: int | None = None
    """The number that a graph file gives its first node."""

    def locate(self, ids: pd.Index, where: str) -> tuple[pd.Index, Ints]:
        """Match the data's area ids to nodes.

        Parameters
        ----------
        ids
            The distinct ids in the data, none missing.
        where
            The place in the user's dicts, with which every error starts.

        Returns
        -------
        labels
            Every node's label in the user's numbering: 1..n, 0..n−1 or the graph's own labels.
        positions
            The node of each id.
        """
        n = self.adjacency.shape[0]
        if self.labels is not None:
            advice = (
                f"Its labels look like {self.labels[:3].tolist()}. Correct the id, or add the area to the graph "
                "(in an edge list, an island is a pair of the area with itself)."
            )
            return self.labels, _positions(self.labels, ids, where, advice)
        advice = f"Its {n} nodes have no labels: number the areas 1..{n} or 0..{n - 1}, or give a graph with labels."
        numbers = _positions(pd.RangeIndex(n + 1), ids, where, advice)
        base = self._base_of(numbers, where)
        return pd.RangeIndex(base, base + n), numbers - base

    def _base_of(self, numbers: Ints, where: str) -> int:
        n = self.adjacency.shape[0]
        if 0 in numbers and n in numbers:
            raise PyINLAError(
                f"{where}: the ids include both area 0 and area {n}, but the graph has {n} nodes. "
                f"Number the areas 1..{n} or 0..{n - 1}."
            )
        if 0 in numbers or n in numbers:
            return int(n in numbers)
        doubt = f"{where}: the ids include neither 0 nor {n}, so it is ambiguous whether they count from 0 or from 1."
        remedy = f"Give the term 'values': range(1, {n + 1}) or range({n})."
        if self.base is None:
            raise PyINLAError(f"{doubt} {remedy}")
        if self.base == 0:
            reading = "They are read from 0 like the graph file, where R-INLA would read them from 1."
            warn(f"{doubt} {reading} {remedy}")
        return self.base


def adjacency_of(tails: Ints, heads: Ints, names: pd.Index, where: str, *, edge_list: bool = False) -> sparse.csr_array:
    """The adjacency matrix of the edges tail → head between positions in `names`, without loops or repeats.

    Every edge must come in both directions, unless this is an `edge_list` in which none does.
    """
    if names.empty:
        raise PyINLAError(f"{where}: the graph has no nodes.")
    apart = tails != heads
    shape = (len(names), len(names))
    forward = sparse.csr_array((np.ones(apart.sum(), dtype=bool), (tails[apart], heads[apart])), shape=shape)
    one_way = (forward > forward.T).tocoo()
    if one_way.nnz and not (edge_list and one_way.nnz == forward.nnz):
        tail, head = names[[one_way.row[0], one_way.col[0]]].tolist()
        raise PyINLAError(
            f"{where}: node {tail!r} has {head!r} as a neighbour, but {head!r} does not have {tail!r} "
            f"(one-way edges: {one_way.nnz}). Add the reverse edge, or remove this one."
        )
    return sparse.csr_array(forward + forward.T, dtype=float)


def _positions(labels: pd.Index, ids: pd.Index, where: str, advice: str) -> Ints:
    positions = labels.get_indexer(ids)
    absent = ids[positions < 0].tolist()
    if absent:
        more = f" (nor are {len(absent) - 1} more, such as {absent[1]!r})" if absent[1:] else ""
        raise PyINLAError(f"{where}: area {absent[0]!r} is not in the graph{more}. {advice}")
    return positions
