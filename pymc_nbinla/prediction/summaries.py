"""Intervals and tail probabilities of draws, for tables and pictures alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from pymc_nbinla.maths import Floats
from pymc_nbinla.prediction.fitted import SAMPLE, stacked
from pymc_nbinla.terms.settings import as_number, wrong


def flattened(variable: xr.DataArray) -> tuple[pd.Index, Floats]:
    """The labels of a variable's cells, and draws × cells."""
    indexes = [variable.get_index(dim) for dim in variable.dims if dim not in SAMPLE] or [pd.Index([variable.name])]
    labels, values = pd.MultiIndex.from_product(indexes) if indexes[1:] else indexes[0], stacked(variable)
    return labels, values.reshape(len(values), len(labels))


def tails(prob: float) -> list[float]:
    """The levels of the quantiles that bound an equal-tailed interval."""
    if not 0 < as_number("prob", prob) < 1:
        raise wrong("prob", prob, "a probability between 0 and 1, such as 0.95")
    return [(1 - prob) / 2, (1 + prob) / 2]


def quantiles(values: Floats, levels: Sequence[float]) -> Floats:
    """levels × cells, from draws × cells. A sort along contiguous memory is faster than `np.quantile`."""
    ordered, at = np.array(values.T, order="C"), np.array(levels) * (len(values) - 1)
    ordered.sort()
    low, high = ordered[:, np.floor(at).astype(int)], ordered[:, np.ceil(at).astype(int)]
    return (low + (high - low) * (at % 1)).T


def above(values: Floats, threshold: Floats | float, ratio: bool) -> Floats:
    """For draws × cells, the share of draws above the threshold; as a `ratio`, it applies to exp(values)."""
    if ratio and np.any(threshold <= 0):
        raise wrong("threshold", np.min(threshold).item(), "a rate ratio above 0, where 1 is no effect")
    return (values > (np.log(threshold) if ratio else threshold)).mean(axis=0)
