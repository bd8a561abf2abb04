"""Counts over time: what was observed and fitted, and what is predicted."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from pymc_nbinla.arguments import Seed, generator
from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.plots.canvas import BLUE, GREY, INK, ORANGE, abscissae, canvas
from pymc_nbinla.plots.selection import Where, caption, conditions
from pymc_nbinla.prediction.fitted import Fit, Fitted, sampled, stacked
from pymc_nbinla.prediction.summaries import quantiles, tails
from pymc_nbinla.results.arviz_data import storable
from pymc_nbinla.spec.call import recall
from pymc_nbinla.spec.family import read_counts
from pymc_nbinla.spec.table import Table
from pymc_nbinla.terms.axis import in_order, plain

VALUES = 5_000_000  # fitted rows × draws that are replicated, unless that leaves under 100 draws


def plot_forecast(
    fit: Fit,
    prediction: xr.DataTree,
    new_data: Any,
    time: str,
    *,
    data: Any = None,
    where: Where = None,
    prob: float = 0.95,
    random_seed: Seed = None,
    ax: Axes | None = None,
) -> Figure:
    """The observed and fitted counts, then the predicted ones. Rows that share a time are added up, draw by draw.

    Parameters
    ----------
    fit : result or (model, idata)
    prediction : ArviZ data
        What `Model.predict` returned for `new_data`.
    new_data : DataFrame or dict of arrays
        If it has the response, that is shown too.
    time : str
        The column along the x axis.
    data : DataFrame or dict of arrays, optional
        The fitted rows, if `time` or `where` names a column that the model does not read.
    where : dict, optional
        For any columns, a value or a list of values to keep.
    prob : float
        The probability of the outer band. The forecast's inner band has 50%.
    random_seed : int or Generator, optional
    ax : Axes, optional
    """
    fitted, levels = Fitted.of(fit), [0.5, *tails(prob), *tails(0.5)]
    spec, response = fitted.spec, fitted.spec.call.arguments["model"]["response"]
    name = "The model's data (pass data= for other columns)" if data is None else "data"
    past = Series(recall(spec)["data"] if data is None else data, name, time, where)
    future = Series(new_data, "new_data", time, where)
    if not np.array_equal(read_counts(past.table, response), spec.counts, equal_nan=True):
        raise PyINLAError(f"data does not have the fitted counts of {response!r}: give the fitted rows, in order.")
    ahead = quantiles(future.totals(_predicted(prediction, spec.response, future.table)), levels)
    behind = quantiles(_replicated(fitted, past, generator(random_seed)), levels)
    times = _timeline(past.times, future.times, time)

    figure, ax = canvas(ax, (8.0, 3.8))
    x = abscissae(ax, times)
    then, now = (x[times.get_indexer(series.times)] for series in (past, future))
    dot = {"linestyle": "", "marker": "o", "markersize": np.clip(40 / np.sqrt(len(x)), 1.2, 4), "zorder": 3}
    ax.plot(
        then, past.totals(spec.counts[None])[0], color=INK, markeredgewidth=0, label="observed", clip_on=False, **dot
    )
    _fan(ax, then, behind[:3], BLUE, f"fitted, {prob * 100:g}%")
    _fan(ax, now, ahead, ORANGE, f"forecast, 50% and {prob * 100:g}%")
    if response in future.table.names and not np.isnan(later := read_counts(future.table, response)).all():
        ax.plot(
            now, future.totals(later[None])[0], color=INK, markerfacecolor="white", mew=0.7, label="held out", **dot
        )
    if now[0] > then[-1]:
        ax.axvline(then[-1] + (now[0] - then[-1]) / 2, color=GREY, linewidth=0.8, linestyle=":")
    ax.set(xlabel=time, ylabel=caption(response, where), ylim=0, xmargin=0.01)
    ax.legend(frameon=False, ncols=4, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0, markerscale=1.5)
    return figure


class Series:
    """The rows of a table that `where` keeps, by time."""

    def __init__(self, data: Any, name: str, time: str, where: Where) -> None:
        self.table = table = Table(data)
        keep = table.column(time, name).notna().to_numpy()
        for key, values in conditions(where).items():
            keep = keep & table.column(key, name).isin(values).to_numpy()
        if not keep.any():
            raise PyINLAError(f"{name} has no row with a {time!r} and where={where}: check the values and their types.")
        self.rows = np.flatnonzero(keep)
        codes, distinct = pd.factorize(table.column(time).iloc[self.rows])
        self.times = (ordered := in_order(distinct, time))[ordered.isin(plain(distinct))]
        at = self.times.get_indexer(plain(distinct))[codes]
        self._sums = sparse.csr_array((np.ones(len(at)), (self.rows, at)), shape=(len(table), len(self.times)))

    def totals(self, values: np.ndarray, rows: Ints | slice = slice(None)) -> Floats:
        """draws × times, from draws × `rows` of the table."""
        parts = np.array_split(values, 1 + values.size // VALUES)  # a sparse product copies its operand
        return np.vstack([part @ self._sums[rows] for part in parts])


def _predicted(prediction: xr.DataTree, response: str, table: Table) -> np.ndarray:
    if not isinstance(prediction, xr.DataTree) or response not in prediction.children.get("predictions", ()):
        raise PyINLAError(f"prediction has no predictions of {response!r}: give what Model.predict returned.")
    counts = sampled(prediction, "predictions")[response]
    rows = counts.get_index("row")
    if len(rows) != len(table) or (table.rows.is_unique and not rows.equals(pd.Index(storable(table.rows)))):
        raise PyINLAError(f"new_data's {len(table)} rows are not the {len(rows)} predicted: give those, in order.")
    return stacked(counts)


def _replicated(fitted: Fitted, past: Series, rng: np.random.Generator) -> Floats:
    draws = fitted.thinned(max(100, VALUES // len(past.rows))).draws()
    draw = fitted.spec.likelihood.draw
    totals = (
        past.totals(draw(rng, draws.predictor(rows), draws.family, rows), rows) for rows in draws.blocks(past.rows)
    )
    return sum(totals, np.zeros(len(past.times)))


def _timeline(past: pd.Index, future: pd.Index, time: str) -> pd.Index:
    """Numbers and dates sorted; other labels as they come."""
    times = past.append(future).unique()
    if times.dtype == object and past.dtype != future.dtype:
        raise PyINLAError(f"column {time!r} is {past.dtype} in data and {future.dtype} in new_data: convert one.")
    return times.sort_values() if past.is_monotonic_increasing and not pd.api.types.is_string_dtype(times) else times


def _fan(ax: Axes, x: np.ndarray, bounds: Floats, colour: str, label: str) -> None:
    """The median, and a band for each further pair of rows. A single time has bars."""
    for lower, upper in zip(bounds[1::2], bounds[2::2], strict=True):
        if len(x) > 1:
            ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0)
        else:
            ax.vlines(x, lower, upper, color=colour, alpha=0.3, linewidth=6)
    ax.plot(x, bounds[0], color=colour, linewidth=1.4, marker="_" * (len(x) == 1), label=label)
