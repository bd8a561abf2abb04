"""Where labels that a model has not seen lie among its further nodes, or why they have no place."""

from functools import singledispatch

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.prediction.laws import Joining, Law, Recursion, Walk
from pymc_nbinla.terms.autoregressive import AR, AR1
from pymc_nbinla.terms.axis import Axis, Numeric
from pymc_nbinla.terms.independent import IID, Exchangeable
from pymc_nbinla.terms.kind import Kind
from pymc_nbinla.terms.walks import RW1, Seasonal

MAX_STEPS = 100_000
_DECLARE = "list it in 'values' (or among the column's categories) and fit again"


class UndefinedError(Exception):
    """The model says nothing about `which` of the new labels."""

    def __init__(self, remedy: str, which: ArrayLike = True) -> None:
        super().__init__(remedy)
        self.which = which


@singledispatch
def place(kind: Kind, labels: pd.Index, where: str) -> tuple[Law, Ints]:
    """The law of the nodes that distinct new `labels` need, and the node of each, counting the fitted ones first."""
    raise UndefinedError("its graph or matrix has no such node, so add it there and fit again, or exclude the term")


@place.register
def _independent(kind: IID, labels: pd.Index, where: str) -> tuple[Law, Ints]:
    if np.ptp(kind.parts[0].data):
        raise UndefinedError(f"a new level has no 'scale', so {_DECLARE}")
    return Recursion(kind, 0, len(labels)), _appended(kind.axis, labels)


@place.register
def _exchangeable(kind: Exchangeable, labels: pd.Index, where: str) -> tuple[Law, Ints]:
    return Joining(kind, len(labels), where), _appended(kind.axis, labels)


@place.register
def _stepped(kind: AR1 | AR | Seasonal, labels: pd.Index, where: str) -> tuple[Law, Ints]:
    ticks = _located(kind, labels)
    if kind.size == 1:
        raise UndefinedError(f"one time step cannot be continued, so {_DECLARE}")
    if (between := np.abs(ticks - np.round(ticks)) > 1e-9).any():
        raise UndefinedError("the term exists only at whole steps from them, so round the time to one", between)
    _check_reach(np.maximum(-ticks, ticks - kind.size + 1))
    steps = np.round(ticks).astype(int)
    before, after = max(0, -steps.min()), max(0, steps.max() - kind.size + 1)
    return Recursion(kind, before, after), np.select(
        [steps < 0, steps < kind.size], [kind.size - 1 - steps, steps], before + steps
    )


@place.register
def _walked(kind: RW1, labels: pd.Index, where: str) -> tuple[Law, Ints]:
    wanted, fitted = _located(kind, labels), kind.axis.locations
    points = np.concatenate([fitted, wanted, _steps_towards(wanted, fitted) if kind.order == 2 else []]) - fitted[0]
    # Points that differ by rounding are one node, which is a fitted one if it can be.
    _, first, same = np.unique(np.round(points / np.diff(fitted).min(), 6), return_index=True, return_inverse=True)
    nodes = np.sort(first)
    law = Walk(kind, points[nodes]) if len(nodes) > kind.size else Recursion(kind, 0, 0)
    return law, np.searchsorted(nodes, first[same[kind.size : kind.size + len(wanted)]])


def _steps_towards(wanted: Floats, fitted: Floats) -> Floats:
    """The steps from either end out to the wanted points, if most of the fitted ones are one step apart.

    A second-order walk bends at each node, so without them a forecast would depend on which others are asked for.
    """
    gaps = np.diff(fitted)
    step = np.median(gaps)
    if np.isclose(gaps, step, rtol=1e-6, atol=0).mean() <= 0.5:
        return np.empty(0)
    back, ahead = (fitted[0] - wanted) / step, (wanted - fitted[-1]) / step
    _check_reach(np.maximum(back, ahead))
    return np.append(fitted[0] - step * np.arange(1, back.max()), fitted[-1] + step * np.arange(1, ahead.max()))


def _check_reach(steps: Floats) -> None:
    if (far := steps > MAX_STEPS).any():
        raise UndefinedError(f"a forecast reaches at most {MAX_STEPS:,} steps, so check the value and its unit", far)


def _appended(axis: Axis, labels: pd.Index) -> Ints:
    if labels.dtype != axis.labels.dtype and (alike := labels.astype(str).isin(axis.labels.astype(str))).any():
        raise UndefinedError(f"it is one of them in another type, so convert it to {axis.labels.dtype}", alike)
    return len(axis) + np.arange(len(labels))


def _located(kind: Kind, labels: pd.Index) -> Floats:
    """Where the labels lie on the line of `axis.locations`."""
    axis, fitted = kind.axis, kind.axis.labels
    if getattr(kind, "cyclic", False):
        raise UndefinedError("a cyclic term has no others, so give the place in the cycle")
    if not (isinstance(axis, Numeric) or axis.clock):
        raise UndefinedError(f"they are labels with no steps to continue, so {_DECLARE}")
    if _sort(labels) != _sort(fitted):
        raise UndefinedError(f"they are {fitted.dtype}, so convert the column from {labels.dtype}")
    if getattr(fitted, "tz", None):
        labels = labels.tz_convert(fitted.tz)
    at = axis.clock.ticks(labels) if axis.clock and not isinstance(axis, Numeric) else labels.to_numpy(dtype=float)
    if not np.isfinite(at).all():
        raise UndefinedError("give a finite value", ~np.isfinite(at))
    return at


def _sort(labels: pd.Index) -> tuple[object, bool]:
    """What two indexes must share to lie on one line."""
    if isinstance(labels, pd.PeriodIndex):
        return labels.dtype, False
    return "number" if labels.dtype.kind in "iuf" else labels.dtype.kind, getattr(labels, "tz", None) is None
