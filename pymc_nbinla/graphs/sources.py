"""Every accepted form of a graph, reduced to one."""

from collections.abc import Collection, Iterable, Mapping, Set
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.graphs.graph import Graph, adjacency_of
from pymc_nbinla.graphs.inla_file import read_file

_FORMS = (
    "Give the path of an INLA graph file, a square matrix or DataFrame, pairs of neighbours, a dict of neighbours, "
    "a NetworkX graph or libpysal weights."
)


def read_graph(source: Any, where: str) -> Graph:
    """Read a graph, ignoring any weights and loops.

    Parameters
    ----------
    source
        The path of an INLA graph file; a square matrix (sparse, dense, nested lists or a DataFrame); an edge list
        (pairs or a two-column DataFrame); a dict of neighbours; a NetworkX graph; a libpysal `W` or `Graph`.
    where
        The place in the user's dicts, with which every error starts.
    """
    if isinstance(source, Graph):
        return source
    if isinstance(source, str | PathLike):
        return read_file(Path(source), where)
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, where)
    if sparse.issparse(source):
        return _from_matrix(source, None, where)
    if isinstance(source, Mapping) and not isinstance(source, Set):  # NetworkX's view of its edges is both
        return _from_neighbours(source, where)
    if hasattr(source, "adj"):  # NetworkX
        return _from_neighbours(source.adj, where)
    for ids in ("id_order", "unique_ids"):  # libpysal's W, and its Graph
        if hasattr(source, ids):
            return _from_matrix(source.sparse, _labels(getattr(source, ids), where), where)
    if isinstance(source, Iterable):
        return _from_rows(source, where)
    raise PyINLAError(f"{where}: {source!r} is not a graph. {_FORMS}")


def _from_rows(source: Iterable[Any], where: str) -> Graph:
    """A dense matrix or an edge list."""
    rows = np.asarray(source) if hasattr(source, "__array__") else np.array(list(source), dtype=object)
    if rows.ndim != 2 or rows.shape[1] not in (2, len(rows)):
        raise PyINLAError(f"{where}: the graph has shape {rows.shape}, so it is neither square nor pairs. {_FORMS}")
    if rows.shape[1] == 2 and not _is_two_node_matrix(rows):
        return _from_edges(rows, where)
    return _from_matrix(rows, None, where)


def _is_two_node_matrix(rows: np.ndarray) -> bool:
    """Two pairs are also a square: only as a matrix do they make sense with nothing but zeros and ones."""
    return rows.shape == (2, 2) and set(rows.flat) <= {0, 1}


def _from_frame(frame: pd.DataFrame, where: str) -> Graph:
    numbered = pd.RangeIndex(len(frame))
    if frame.shape[0] != frame.shape[1]:
        return _from_rows(frame.to_numpy(dtype=object), where)
    rows, columns = frame.index.map(str), frame.columns.map(str)  # a CSV's header is text even if its index is not
    if frame.index.equals(numbered) and columns.equals(rows):
        return _from_rows(frame.to_numpy(), where)
    if set(rows) == set(columns):
        labels = _labels(frame.index, where)
        return _from_matrix(frame.to_numpy()[:, columns.get_indexer_for(rows)], labels, where)
    if len(frame) == 2 and not _is_two_node_matrix(frame.to_numpy()):
        return _from_edges(frame.to_numpy(dtype=object), where)
    if frame.index.equals(numbered):
        return _from_matrix(frame.to_numpy(), _labels(frame.columns, where), where)
    odd = rows.symmetric_difference(columns)[0]
    raise PyINLAError(f"{where}: {odd!r} labels a row or a column of the graph, but not both. Label the two alike.")


def _from_matrix(matrix: Any, labels: pd.Index | None, where: str) -> Graph:
    if matrix.shape != (matrix.shape[0],) * 2:
        raise PyINLAError(f"{where}: the graph's matrix has shape {matrix.shape}; it must be square.")
    try:
        entries = sparse.coo_array(matrix.astype(float))
    except (TypeError, ValueError) as error:
        raise PyINLAError(f"{where}: the graph's matrix must hold only numbers ({error}).") from None
    names = pd.RangeIndex(matrix.shape[0]) if labels is None else labels
    if (missing := np.isnan(entries.data) & (entries.row != entries.col)).any():
        pair = names[[entries.row[missing][0], entries.col[missing][0]]].tolist()
        raise PyINLAError(f"{where}: the graph's matrix has NaN at {pair}. Use 0 for areas that are not neighbours.")
    subject = f"{where} (counting rows from 0)" if labels is None else where
    tails, heads = entries.nonzero()
    return Graph(adjacency_of(tails, heads, names, subject), labels)


def _from_edges(pairs: np.ndarray, where: str) -> Graph:
    codes, labels = _index(pairs.ravel().tolist()).factorize(sort=True)
    if (missing := np.flatnonzero(codes < 0)).size:
        raise PyINLAError(
            f"{where}: edge {missing[0] // 2} (counting from 0) has a missing end. Pair an island with itself."
        )
    return Graph(adjacency_of(codes[::2], codes[1::2], labels, where, edge_list=True), labels)


def _from_neighbours(neighbours: Mapping[Any, Any], where: str) -> Graph:
    labels, lists = _labels(neighbours, where), list(neighbours.values())
    for label, listed in zip(labels, lists, strict=True):
        if isinstance(listed, str) or not isinstance(listed, Collection):
            raise PyINLAError(f"{where}: the neighbours of {label!r} are {listed!r}. Give a list, empty for an island.")
    tails = np.repeat(np.arange(len(labels)), [len(listed) for listed in lists])
    named = _index(chain.from_iterable(lists))
    heads = labels.get_indexer(named)
    if (absent := np.flatnonzero(heads < 0)[:1]).size:
        (tail,), (head,) = labels[tails[absent]].tolist(), named[absent].tolist()
        raise PyINLAError(f"{where}: node {tail!r} has {head!r} as a neighbour, but {head!r} has no entry. Add one.")
    return Graph(adjacency_of(tails, heads, labels, where), labels)


def _labels(values: Iterable[Any], where: str) -> pd.Index:
    labels = _index(values)
    if bad := labels[labels.duplicated() | labels.isna()].tolist():
        raise PyINLAError(f"{where}: the graph's label {bad[0]!r} is repeated or missing. Give each node its own.")
    return labels


def _index(values: Iterable[Any]) -> pd.Index:
    return pd.Index(list(values), tupleize_cols=False)
