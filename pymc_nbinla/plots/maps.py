"""An area effect on a map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.maths import Ints
from pymc_nbinla.plots.canvas import canvas
from pymc_nbinla.plots.selection import Where, caption, selected
from pymc_nbinla.prediction.fitted import Fit, Fitted
from pymc_nbinla.prediction.summaries import above, flattened, quantiles
from pymc_nbinla.terms.axis import plain
from pymc_nbinla.terms.settings import as_number, wrong


def plot_map(
    fit: Fit,
    term: str,
    areas: Any,
    *,
    on: str | None = None,
    threshold: float | None = None,
    where: Where = None,
    ax: Axes | None = None,
) -> Figure:
    """Each area's median exp(effect), its relative risk under the log link, or the chance that it exceeds a threshold.

    Parameters
    ----------
    fit : result or (model, idata)
    term : str
        The id of a term whose levels are areas.
    areas : GeoDataFrame
        Needs the extra `maps`. Areas that the term lacks are grey.
    on : str, optional
        The column of `areas` with the term's levels. By default the column named as the term, or else the index.
    threshold : float, optional
        Show P(exp(effect) > threshold).
    where : dict, optional
        The group and replicate to show, by their columns, if the term has them.
    ax : Axes, optional
    """
    if not isinstance(areas, pd.DataFrame) or not hasattr(areas, "crs"):
        raise wrong("areas", type(areas), "a GeoDataFrame, installing pymc_nbinla[maps] if need be")
    effect = selected(Fitted.of(fit), term, where)[0]
    if several := [dim for dim in effect.dims[2:-1] if effect.sizes[dim] > 1]:
        first = {dim: effect.get_index(dim).tolist()[0] for dim in several}
        raise PyINLAError(f"{term!r} has a map for each value of {several}: choose one, as in where={first}.")
    at, values = _matched(effect.get_index(effect.dims[-1]), areas, on, term), flattened(effect)[1]
    if threshold is None:
        shown, label = np.exp(quantiles(values, [0.5])[0]), "exp(effect), median"
        reach = max(shown.max(), 1 / shown.min(), 1.01)
        scale = ScalarMappable(colors.LogNorm(1 / reach, reach), "RdBu_r")
    else:
        shown, label = above(values, as_number("threshold", threshold), True), f"P(exp(effect) > {threshold:g})"
        scale = ScalarMappable(colors.BoundaryNorm([0, 0.05, 0.2, 0.8, 0.95, 1], 256), "PuOr_r")
    figure, ax = canvas(ax, (6.0, 4.8))
    faces = np.where(at[:, None] >= 0, scale.to_rgba(shown[at]), colors.to_rgba("0.7"))
    areas.plot(ax=ax, color=faces, edgecolor="0.35", linewidth=min(0.4, 100 / len(areas)))
    bar = figure.colorbar(scale, ax=ax, label=label, shrink=0.75)
    if threshold is None:
        bar.set_ticks(ticks := np.geomspace(1 / reach, reach, 5).tolist(), labels=[f"{tick:.3g}" for tick in ticks])
        bar.minorticks_off()
    ax.set_title(caption(term, where), loc="left")
    ax.set_axis_off()
    return figure


def _matched(levels: pd.Index, areas: Any, on: str | None, term: str) -> Ints:
    """Each area's level, or −1. One set must hold the other, which catches ids counted from 0 against ids from 1."""
    if on is not None and on not in areas.columns:
        raise unknown("on: column", on, areas.columns)
    column = term if on is None else on
    ids = plain(pd.Index(areas[column]) if column in areas.columns else areas.index)
    at = levels.get_indexer(ids)
    if (at < 0).any() and not levels.isin(ids).all():
        source = f"column {column!r}" if column in areas.columns else "index"
        raise PyINLAError(
            f"The {source} of areas has {ids[at < 0][:3].tolist()}, which {term!r} lacks, and lacks its levels "
            f"{levels[~levels.isin(ids)][:3].tolist()}: name the column that holds the levels with on=."
        )
    return at
