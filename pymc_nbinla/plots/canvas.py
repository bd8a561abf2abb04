"""What the pictures share: their axes, their colours and the formats of ticks."""

from typing import cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from pymc_nbinla.terms.settings import wrong

BLUE, ORANGE, GREY, INK = "#2166ac", "#d95f02", "#8c8c8c", "#222222"


def canvas(ax: Axes | None, size: tuple[float, float] = (7.0, 3.8)) -> tuple[Figure, Axes]:
    """The user's axes as they are, or else new ones."""
    if ax is None:
        ax = plt.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise wrong("ax", ax, "one matplotlib Axes, or leave it out")
    return cast(Figure, ax.figure.figure), ax


def log_ticks(axis: Axis) -> None:
    """Plain numbers on a logarithmic axis, whose limits are set."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    spaced = ticker.LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,), numticks=5 if decades > 2.2 else 9)
    axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]) if decades < 0.8 else spaced)
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


def abscissae(ax: Axes, labels: pd.Index) -> np.ndarray:
    """Where ordered labels lie along x, whose ticks are set to suit them."""
    labels = labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    if isinstance(labels, pd.DatetimeIndex):
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        return labels.tz_localize(None).to_numpy()
    if labels.dtype.kind in "iuf" and labels.is_monotonic_increasing:
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=labels.dtype.kind != "f"))
        return labels.to_numpy(dtype=float)
    at, longest = np.arange(len(labels)), max(len(str(label)) for label in labels)
    every = -(-len(labels) * (longest + 3) // 80)
    ax.set_xticks(at[::every], [str(label) for label in labels[::every]])
    return at
