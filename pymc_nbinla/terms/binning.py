"""Bins for a continuous covariate, so that a random walk over it has few, well separated levels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pymc_nbinla.errors import check_rows
from pymc_nbinla.terms.settings import Settings, wrong


def group(x: ArrayLike, n: int = 25, method: str = "cut", idx_only: bool = False) -> Any:
    """Replace each value by the median of its bin, as R's ``inla.group`` does.

    Parameters
    ----------
    x : array_like
        Numbers. Missing ones stay missing, and a Series comes back as a Series.
    n : int
        The number of bins, which are closed on the right. Empty ones vanish.
    method : {"cut", "quantile"}
        Bins of equal width, or with about equally many values.
    idx_only : bool
        Return the number of the bin, from 1, instead of its median.

    Examples
    --------
    >>> group([0.0, 1.0, 3.0, 9.0, 10.0], n=2).tolist()
    [1.0, 1.0, 1.0, 9.5, 9.5]
    """
    options = Settings("group", {"n": n, "method": method, "idx_only": idx_only}, ("n", "method", "idx_only"))
    n = options.integer("n", most=1_000_000)
    try:
        values = pd.Series(x).to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError):
        raise wrong("group: x", x, "a vector of numbers") from None
    check_rows("group: x", values, np.isinf(values), "give finite numbers")
    seen = values[~np.isnan(values)]
    if not seen.size:
        raise wrong("group: x", x, "at least one number")
    if options.choice("method", ("cut", "quantile")) == "cut":
        edges = np.linspace(seen.min(), seen.max(), n + 1)
    else:
        a = 3 / 8 if n <= 11 else 1 / 2
        edges = np.unique(np.quantile(seen, [0, *(np.arange(1, n) - a) / (n - 2 * a), 1]))
    bins = np.searchsorted(edges[1:-1], values) + 1
    if seen.size < values.size:
        bins = np.where(np.isnan(values), np.nan, bins)
    result = bins if options.flag("idx_only") else np.array(pd.Series(values).groupby(bins).transform("median"))
    return pd.Series(result, x.index, name=x.name) if isinstance(x, pd.Series) else result
