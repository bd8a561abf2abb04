"""Predictive checks of the counts, drawn by arviz-plots."""

from dataclasses import replace
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_nbinla.arguments import Seed, generator
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.plots.canvas import BLUE, INK, canvas
from pymc_nbinla.prediction.fitted import SAMPLE, Fit, Fitted
from pymc_nbinla.prediction.summaries import tails
from pymc_nbinla.results import criteria
from pymc_nbinla.results.engines import LaplaceResult

BINS = 40
MOST_ROWS = 200_000
MOST_REWEIGHTED = 5_000
VALUES = 2_000_000  # rows × draws that a rootogram replicates, unless that leaves under 50 draws


def plot_rootogram(fit: Fit, *, prob: float = 0.95, random_seed: Seed = None, ax: Axes | None = None) -> Figure:
    """How often each count is observed, against its frequency in replicated data, on a square-root scale.

    Counts are put in at most 40 bins, of which the last holds the tail. Zero always has its own.

    Parameters
    ----------
    fit : result or (model, idata)
    prob : float
        The probability of the interval of each frequency.
    random_seed : int or Generator, optional
    ax : Axes, optional
    """
    fitted, rng, _ = Fitted.of(fit), generator(random_seed), tails(prob)
    likelihood = fitted.spec.likelihood
    rows = _weighted_rows(likelihood.weights, rng)
    draws = fitted.thinned(max(50, min(500, VALUES // len(rows)))).draws()
    replicated = np.hstack([likelihood.draw(rng, draws.predictor(b), draws.family, b) for b in draws.blocks(rows)])
    observed = likelihood.y[rows].astype(np.int64)
    tail = max(np.quantile(observed, 0.99), 4)
    width = int(np.ceil(tail / (BINS - 2)))
    last = int(np.ceil(tail / width)) + 1

    def binned(counts: Ints) -> Ints:
        return np.minimum(-(-counts // width), last) * width

    predictive = xr.Dataset({"count": ((*SAMPLE, "row"), binned(replicated)[None])})
    tree = {"posterior_predictive": predictive, "observed_data": xr.Dataset({"count": ("row", binned(observed))})}
    figure, ax = canvas(ax)
    visuals = {
        "predictive_markers": {"color": BLUE, "marker": "_", "label": f"replicated: mean and {prob * 100:g}% interval"},
        "credible_interval": {"color": BLUE},
        "observed_markers": {"color": INK, "marker": "o", "size": 14, "label": "observed"},
        "grid": {"color": "0.92"},
    }
    _draw(arviz_plots.plot_ppc_rootogram, tree, predictive, ax, visuals, ci_prob=prob, point_estimate="mean")
    bins = f", in bins of {width:,} up to the value shown" if width > 1 else ""
    ax.set(xlabel=f"{fitted.spec.response}{bins}; the last point holds all above {(last - 1) * width:,}", ylim=0)
    ax.set_axisbelow(True)
    ax.set_ylabel("rows" if len(rows) < MOST_ROWS else f"rows, in a sample of {MOST_ROWS:,}")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    ax.legend(frameon=False)
    return figure


def plot_pit(fit: Fit, *, random_seed: Seed = None, ax: Axes | None = None) -> Figure:
    """The distribution function of the randomised leave-one-out PIT, less the uniform's, with ArviZ's test.

    A calibrated model stays near zero. A rise and then a dip says that its predictions are too narrow, and the
    reverse that they are too wide. Except for a Laplace result, it uses a random 5,000 rows if there are more.

    Parameters
    ----------
    fit : result or (model, idata)
    random_seed : int or Generator, optional
    ax : Axes, optional
    """
    fitted, rng = Fitted.of(fit), generator(random_seed)
    rows, total = _left_out(fitted, rng), fitted.spec.likelihood.observed.sum()
    used = ~np.isnan(rows.failure)
    values = xr.Dataset({"pit": ("row", criteria.cpo(rows, rng)["pit.randomised"][used])})
    figure, ax = canvas(ax)
    visuals = {"ecdf_lines": {"color": BLUE}}
    _draw(arviz_plots.plot_ecdf_pit, {"pit": values}, values, ax, visuals, group="pit", sample_dims=["row"])
    ax.set(xlabel="randomised leave-one-out PIT", ylabel="ECDF − uniform", ylim=1.15 * np.array(ax.get_ylim()))
    notes = [f"a sample of {used.sum():,} of {total:,} rows"] if used.sum() < total else []
    if failed := int(rows.failure[used].sum()):
        notes.append(f"leaving out is unreliable for {failed:,} of {used.sum():,} rows")
    ax.set_title("; ".join(notes), loc="right", size="small")
    return figure


def _left_out(fitted: Fitted, rng: np.random.Generator) -> criteria.Pointwise:
    """Reweighting draws is slow, so many rows are sampled. Fewer draws would instead make each PIT wrong."""
    if isinstance(fitted.result, LaplaceResult):
        return fitted.result.pointwise
    draws, likelihood = fitted.draws(), fitted.spec.likelihood
    weights = likelihood.weights.copy()
    weights[rng.permutation(np.flatnonzero(weights))[MOST_REWEIGHTED:]] = 0.0
    return criteria.from_draws(
        replace(draws, spec=replace(draws.spec, likelihood=replace(likelihood, weights=weights)))
    )


def _weighted_rows(weights: Floats, rng: np.random.Generator) -> Ints:
    """Each row as often as its weight says, by systematic sampling, or a share of that if there would be too many."""
    ends = np.cumsum(weights)
    count = int(np.clip(round(ends[-1]), np.count_nonzero(weights), MOST_ROWS))
    return np.searchsorted(ends, (np.arange(count) + rng.uniform(0.01, 0.99)) * (ends[-1] / count))


def _draw(plot: Any, groups: dict[str, xr.Dataset], data: xr.Dataset, ax: Axes, visuals: Any, **options: Any) -> None:
    """Have one of ArviZ's plots draw on our axes."""
    targets = xr.Dataset({"figure": np.array(ax.figure, object), "plot": np.array(ax, object)})
    collection = arviz_plots.PlotCollection(data, xr.DataTree(targets), backend="matplotlib")
    unlabelled = dict.fromkeys(("title", "xlabel", "ylabel"), False)
    plot(xr.DataTree.from_dict(groups), plot_collection=collection, visuals=visuals | unlabelled, **options)
