"""Pictures of a fit. Each takes a result or the pair `(model, idata)`, and returns a matplotlib figure unshown."""

from pymc_nbinla.plots.checks import plot_pit, plot_rootogram
from pymc_nbinla.plots.effect import plot_effect
from pymc_nbinla.plots.forecast import plot_forecast
from pymc_nbinla.plots.hyperparameters import plot_hyperparameters
from pymc_nbinla.plots.maps import plot_map

__all__ = ["plot_effect", "plot_forecast", "plot_hyperparameters", "plot_map", "plot_pit", "plot_rootogram"]
