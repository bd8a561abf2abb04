"""A latent term's effect with its interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pymc_nbinla.maths import Floats
from pymc_nbinla.plots.canvas import BLUE, GREY, abscissae, canvas, log_ticks
from pymc_nbinla.plots.selection import Where, caption, selected
from pymc_nbinla.prediction.fitted import SAMPLE, Fit, Fitted
from pymc_nbinla.prediction.summaries import flattened, quantiles, tails

MOST_BANDS, MOST_NAMED = 6, 40


def plot_effect(
    fit: Fit, term: str, *, where: Where = None, exp: bool = False, prob: float = 0.95, ax: Axes | None = None
) -> Figure:
    """The median and interval of a latent term: curves along time or a covariate, and otherwise its levels ranked.

    Parameters
    ----------
    fit : result or (model, idata)
    term : str
        Its id.
    where : dict, optional
        For the column of its levels, groups or replicates, a value or a list of values to keep.
    exp : bool
        Show exp(effect), which is a rate ratio under the log link.
    prob : float
        The probability of the equal-tailed interval.
    ax : Axes, optional
    """
    effect, ordered = selected(Fitted.of(fit), term, where)
    along = next((dim for dim in ordered[::-1] if effect.sizes[dim] > 1), None)
    effect = effect.transpose(*SAMPLE, ..., along) if along else effect
    labels, values = flattened(effect)
    bounds = quantiles(values, [0.5, *tails(prob)])
    bounds = np.exp(bounds) if exp else bounds
    named = not along and len(labels) <= MOST_NAMED
    figure, ax = canvas(ax, (6.0, 1.4 + 0.2 * len(labels))) if named else canvas(ax)
    if along:
        _curves(ax, effect.get_index(along), labels, bounds)
    else:
        _ranked(ax, labels, bounds, named)
    axis = ax.xaxis if named else ax.yaxis
    (ax.axvline if named else ax.axhline)(float(exp), color=GREY, linewidth=0.8, zorder=0)
    interval = "" if along and len(labels) > MOST_BANDS * effect.sizes[along] else f" and {prob * 100:g}% interval"
    axis.set_label_text(f"{'exp(effect)' if exp else 'effect'}: median{interval}")
    if exp:
        ax.set(**{"xscale" if named else "yscale": "log"})
        log_ticks(axis)
    ax.set_title(caption(term, where), loc="left")
    return figure


def _curves(ax: Axes, times: pd.Index, labels: pd.Index, bounds: Floats) -> None:
    x, (middle, lower, upper) = abscissae(ax, times), bounds.reshape(3, -1, len(times))
    ax.set_xlabel(times.name)
    if len(middle) > MOST_BANDS:
        points = np.stack(np.broadcast_arrays(ax.convert_xunits(x), middle), axis=-1)
        alpha = max(0.03, min(0.7, 3 / np.sqrt(len(middle))))
        ax.add_collection(LineCollection(list(points), color=BLUE, linewidth=0.8, alpha=alpha))
        ax.autoscale_view()
        ax.set_title(f"{len(middle):,} series; choose with where= to see intervals", loc="right", fontsize="small")
        return
    series = labels[:: len(times)].droplevel(-1) if len(middle) > 1 else pd.Index([""])
    for k, name in enumerate(series):
        colour = f"C{k}" if len(series) > 1 else BLUE
        ax.fill_between(x, lower[k], upper[k], color=colour, alpha=0.18, linewidth=0)
        ax.plot(x, middle[k], color=colour, label=_text(name))
    if len(series) > 1:
        ax.legend(title=_text(tuple(series.names)), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def _ranked(ax: Axes, labels: pd.Index, bounds: Floats, named: bool) -> None:
    order, rank = np.argsort(bounds[0]), np.arange(1, len(labels) + 1)
    middle, lower, upper = bounds[:, order]
    if named:
        ax.hlines(rank, lower, upper, color=BLUE, alpha=0.5, linewidth=2)
        ax.plot(middle, rank, "o", color=BLUE, markersize=4)
        ax.set_yticks(rank, [_text(label) for label in labels[order]])
        ax.set_ylim(0.3, len(labels) + 0.7)
    else:
        ax.vlines(rank, lower, upper, color="#a6c8e4", linewidth=np.clip(250 / len(rank), 0.2, 2))
        ax.plot(rank, middle, color=BLUE)
        ax.set_xlabel(f"rank among {len(labels):,} levels")


def _text(label: object) -> str:
    return ", ".join(map(_text, label)) if isinstance(label, tuple) else str(label).removesuffix(" 00:00:00")
