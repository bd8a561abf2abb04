"""Each hyperparameter's prior against its posterior."""

import textwrap

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from scipy import ndimage

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Hyper, Positive
from pymc_nbinla.maths import Floats
from pymc_nbinla.plots.canvas import BLUE, GREY, log_ticks
from pymc_nbinla.prediction.fitted import Fit, Fitted
from pymc_nbinla.results.summaries import Sampled
from pymc_nbinla.spec.spec import Spec

POINTS = 400


def plot_hyperparameters(fit: Fit) -> Figure:
    """A panel for each free hyperparameter, with the densities of its prior and its posterior.

    A precision is shown as its standard deviation 1/√τ. Positive quantities have a logarithmic axis, and densities
    are per unit of the axis, so that equal areas are equal probabilities.

    Parameters
    ----------
    fit : result or (model, idata)
    """
    fitted = Fitted.of(fit)
    spec, count = fitted.spec, len(fitted.spec.free)
    if not count:
        raise PyINLAError("The model has no free hyperparameter to plot: see plot_effect, or rate_ratio.")
    theta = fitted.theta()[:, spec.free]
    marginals = fitted.result.hyperparameters if fitted.result else Sampled(lambda k: theta[:, k], count, len(theta))
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(3.1 * columns + 0.3, 2.2 * rows + 0.4), layout=ConstrainedLayoutEngine(wspace=0.08))
    for k, i in enumerate(spec.free):
        _panel(figure.add_subplot(rows, columns, k + 1), spec, i, *marginals.curve(k).to_numpy().T)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return figure


def _panel(ax: Axes, spec: Spec, i: int, theta: Floats, density: Floats) -> None:
    hyper = spec.hypers[i]
    positive, body = isinstance(hyper.scale, Positive), theta[density > 0.01 * density.max()]
    margin = max(np.ptp(body) / 3, 0.7)
    grid = np.linspace(body[0] - margin, body[-1] + margin, POINTS) if positive else np.linspace(-12, 12, POINTS)
    x, posterior = _shown(hyper, theta, density)
    at, prior = _shown(hyper, grid, _prior_density(spec, i, grid))
    ax.plot(at, prior, color=GREY, linestyle="--", label="prior")
    ax.plot(x, posterior, color=BLUE, label="posterior")
    ax.fill_between(x, posterior, color=BLUE, alpha=0.18, linewidth=0)
    # Near a bound either density may be unbounded, so the height is that of the bulk of the posterior.
    top = posterior[density > 0.1 * density.max()].max()
    label = hyper.label.split(" for the nbinomial")[0].replace("Precision", "Standard deviation")
    ax.set(xlabel=textwrap.fill(label, 34), yticks=[], ylim=(0, 1.08 * np.clip(prior.max(), top, 1.6 * top)))
    ax.spines[["top", "right", "left"]].set_visible(False)
    if positive:
        ax.set(xscale="log", xlim=(at.min(), at.max()))
        log_ticks(ax.xaxis)
    else:
        ax.set_xlim(hyper.scale.to_user(-np.inf), 1)


def _shown(hyper: Hyper, theta: Floats, density: Floats) -> tuple[Floats, Floats]:
    """A density of θ as one along the panel's axis."""
    if hyper.label.startswith("Precision"):
        return np.exp(-theta / 2), 2 * density
    slope = 1.0 if isinstance(hyper.scale, Positive) else np.exp(hyper.scale.log_slope(theta))
    return hyper.scale.to_user(theta), density / slope


def _prior_density(spec: Spec, i: int, grid: Floats) -> Floats:
    """On an even grid of θ. One margin of a joint prior is a smoothed histogram of its draws."""
    owner, prior = next((k, prior) for k in range(i, -1, -1) if (prior := spec.hypers[k].prior))
    if prior.count == 1:
        return np.exp(prior.log_density(grid))
    draws, step = prior.draw(np.random.default_rng(0), (200_000,))[:, i - owner], grid[1] - grid[0]
    heights = np.histogram(draws, len(grid), (grid[0] - step / 2, grid[-1] + step / 2))[0] / (len(draws) * step)
    return ndimage.gaussian_filter1d(heights, 0.08 * draws.std() / step)
