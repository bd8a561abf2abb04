"""The levels of an index, learnt from the distinct `ids` in its column and from the options `values` and `n`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, warn
from pymc_nbinla.graphs import read_graph
from pymc_nbinla.maths import Floats
from pymc_nbinla.terms.clock import Clock, infer_clock
from pymc_nbinla.terms.settings import Settings, wrong

MAX_NODES = 10_000_000


@dataclass(frozen=True, eq=False)
class Axis:
    labels: pd.Index
    clock: Clock | None = None
    """Continues a time index past its last label."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def locations(self) -> Floats:
        """Numbers as they are, times in steps, and anything else at 1, 2, ..."""
        if self.clock:
            return self.clock.ticks(self.labels)
        return np.arange(1.0, len(self) + 1)


class Numeric(Axis):
    @property
    def locations(self) -> Floats:
        return self.labels.to_numpy(dtype=float)


def plain(labels: pd.Index) -> pd.Index:
    """Labels free of how they were stored: 2, 2.0, a nullable 2 and the category 2 are one label."""
    if isinstance(labels, pd.CategoricalIndex):
        labels = labels.categories[labels.codes]
    if labels.inferred_type in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(labels if isinstance(labels, pd.DatetimeIndex) else labels.tolist(), copy=True)
    if labels.dtype == object or labels.dtype.kind in "OU":
        labels = pd.Index(labels.tolist(), tupleize_cols=False)
    if labels.dtype.kind not in "biuf":
        return labels.copy(deep=True).rename(None)
    values = np.array(labels)
    if values.dtype.kind != "b" and (values == np.round(values)).all() and (np.abs(values.astype(float)) < 2**53).all():
        values = values.astype(np.int64)  # also so that differences of small integers do not overflow
    return pd.Index(values)


def in_order(ids: pd.Index, where: str) -> pd.Index:
    """A categorical's declared levels, or else the ids sorted."""
    if isinstance(ids, pd.CategoricalIndex):
        return plain(ids.categories)
    try:
        return plain(ids).sort_values()
    except TypeError:
        raise wrong(where, list(ids[:6]), "labels of one type, so that they can be sorted") from None


def categories(options: Settings, ids: pd.Index) -> Axis:
    """Unordered levels."""
    if "values" in options or "n" in options:
        return numbered(options)
    return Axis(in_order(ids, options.where))


def numbered(options: Settings, size: int | None = None) -> Axis:
    """The `values`, or else 1..n. A term whose matrix or graph fixes the `size` passes it."""
    if "n" in options:
        n = options.integer("n", most=MAX_NODES)
        if size not in (None, n):
            raise wrong(options.at("n"), n, f"{size}, the term's number of levels, or leave it out")
        size = n
    if "values" not in options:
        return Axis(pd.Index(np.arange(1, (size or 0) + 1)))
    values = options.get("values")
    if not pd.api.types.is_list_like(values, allow_sets=False) or getattr(values, "ndim", 1) != 1:
        raise wrong(options.at("values"), values, "a list of the levels, in order")
    if not 0 < len(given := pd.Index(values, tupleize_cols=False)) <= MAX_NODES or size not in (None, len(given)):
        raise PyINLAError(f"{options.at('values')} has {len(given)} labels: give {size or f'1 to {MAX_NODES:,}'}.")
    if given.hasnans or not all(map(pd.api.types.is_hashable, given[:1])) or given.has_duplicates:
        raise wrong(options.at("values"), values, "each level once, and none missing")
    return Axis(plain(given))


def _ordered(options: Settings, ids: pd.Index) -> pd.Index:
    """The levels of a time index, with a warning where their order or spacing is probably an accident."""
    labels = categories(options, ids).labels
    if "values" in options or isinstance(ids, pd.CategoricalIndex):
        return labels
    if labels.inferred_type == "string":
        warn(
            f"{options.where}: the index is text, so its steps are in alphabetical order: {labels[:3].tolist()}... "
            "Convert it to dates or numbers, or give the order in 'values'."
        )
    elif labels.dtype.kind == "i" and _are_calendar_codes(labels):
        warn(
            f"{options.where}: the index runs from {labels[0]} to {labels[-1]} and is read as numbers, so it jumps at "
            "each new year. If these are codes of weeks, months or days, convert them to dates or periods."
        )
    return labels


def _are_calendar_codes(numbers: pd.Index) -> bool:
    """Whether sorted integers read as 202452, 202501 or 20241231, 20250101, in more than one year."""
    first, last = str(numbers[0]), str(numbers[-1])
    if len(first) not in (6, 8) or len(last) != len(first) or first[:4] == last[:4]:
        return False
    return bool(numbers.astype(str).str.fullmatch(r"(19|20)\d\d(0[1-9]|[1-4]\d|5[0-3])([0-3]\d)?").all())


def steps(options: Settings, ids: pd.Index) -> Axis:
    """Consecutive time steps, with those that the data skip put back."""
    labels = _ordered(options, ids)
    declared = "values" in options or isinstance(ids, pd.CategoricalIndex)
    clock = infer_clock(labels) if labels.is_monotonic_increasing else None
    if clock is None:
        return Axis(labels)
    count = round(clock.ticks(labels[-1:])[0]) + 1
    if count == len(labels) or declared:
        return Axis(labels, clock if count == len(labels) else None)
    if count > MAX_NODES:
        raise PyINLAError(
            f"{options.where}: from {labels[0]} to {labels[-1]} is {count:,} time steps, and the limit is "
            f"{MAX_NODES:,}. Round the index to the step you mean, or list the steps in 'values'."
        )
    return Axis(clock.times(count), clock)


def locations(options: Settings, ids: pd.Index) -> Axis:
    """Points on a line, at any spacing."""
    labels = _ordered(options, ids)
    if isinstance(ids, pd.CategoricalIndex) and "values" not in options:
        return Axis(labels)
    numeric = labels.dtype.kind in "iuf"
    if (numeric or labels.dtype.kind in "mM" or isinstance(labels, pd.PeriodIndex)) and not (
        labels.is_monotonic_increasing
    ):
        raise wrong(options.at("values"), list(labels[:6]), "them in increasing order")
    if numeric and not np.isfinite(labels).all():
        raise wrong(options.where, labels[~np.isfinite(labels)].tolist(), "a finite index")
    return (Numeric if numeric else Axis)(labels, infer_clock(labels))


def areas(options: Settings, ids: pd.Index) -> tuple[Axis, sparse.csr_array]:
    """The nodes of the term's graph in the user's numbering, and its 0/1 adjacency matrix."""
    graph = read_graph(options.get("graph"), options.at("graph"))
    adjacency = sparse.csr_array(graph.adjacency, dtype=float)
    if not adjacency.nnz:
        raise PyINLAError(f"{options.at('graph')} has no edges: use the model 'iid' for unconnected areas.")
    axis = numbered(options, adjacency.shape[0])
    if "values" not in options:
        axis = Axis(plain(graph.locate(plain(ids), options.where)[0]))
    return axis, adjacency
