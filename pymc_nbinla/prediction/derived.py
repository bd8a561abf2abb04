"""Rate ratios, exceedance probabilities and linear combinations, from joint draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.prediction.fitted import Fit
from pymc_nbinla.prediction.quantities import Quantities, Weights
from pymc_nbinla.prediction.summaries import above, flattened, quantiles, tails
from pymc_nbinla.terms.settings import as_floats, as_number, wrong


def exceedance(fit: Fit, name: str, threshold: Any = 1.0) -> pd.Series:
    """The probability that a quantity is strictly above a threshold, for each of its levels or rows.

    Parameters
    ----------
    fit : result, ArviZ data or (model, idata)
        For predicted rows, what `Model.predict` returned.
    name : str
        A latent term, a coefficient or `"fixed"`, which are compared as rate ratios exp(effect). Or else the
        response, `"mu"`, `"eta"` or a hyperparameter, which are compared as they are.
    threshold : number, array or Series
        One for all, or one for each. A Series is matched by its labels.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> fit = nb.pyinla({"response": "y", "fixed": ["1", "x"]}, data={"y": [1, 9, 90, 700], "x": [0, 1, 2, 3]})
    >>> bool(nb.exceedance(fit, "x", 2)["x"] > 0.95)
    True
    """
    quantities = Quantities(fit)
    variable = quantities.find(name)
    labels, values = flattened(variable)
    limits = as_floats("threshold", threshold.reindex(labels) if _is_labelled(threshold, labels) else threshold)
    if limits.shape not in ((), (len(labels),)):
        raise wrong("threshold", threshold, f"one number, or one for each of the {len(labels)} values of {name!r}")
    if _is_effect(variable):
        quantities.check_link()
    return pd.Series(above(values, limits, _is_effect(variable)), labels, name="exceedance")


def rate_ratio(
    fit: Fit, of: str | Sequence[str] | Weights | None = None, *, per: float = 1.0, prob: float = 0.95
) -> pd.DataFrame:
    """exp(effect) with its interval: the factor by which the expected count changes under the log link.

    Parameters
    ----------
    fit : result, ArviZ data or (model, idata)
    of : str, list of str, dict or DataFrame, optional
        Coefficients, a latent term, or contrasts as for `linear_combination`. By default, all coefficients but the
        intercept.
    per : float
        The change in the covariate.
    prob : float
        The probability of the equal-tailed interval.

    Returns
    -------
    DataFrame
        `rate_ratio` (the median), `lower`, `upper` and `p_above_1`.
    """
    quantities, levels = Quantities(fit), [0.5, *tails(prob)]
    quantities.check_link()
    if of is None:
        variable = quantities.find("fixed").drop_sel(coef="(Intercept)", errors="ignore")
    elif isinstance(of, str):
        if not _is_effect(variable := quantities.find(of)):
            raise wrong("of", of, "a coefficient or a latent term")
    elif isinstance(of, list | tuple):
        variable = quantities.combine({name: {name: 1} for name in of}).rename(combination="coef")
    else:
        variable = quantities.combine(of)
    labels, values = flattened(variable)
    values = values * as_number("per", per)
    with np.errstate(over="ignore"):
        columns = [*np.exp(quantiles(values, levels)), (values > 0).mean(axis=0)]
    return pd.DataFrame(dict(zip(("rate_ratio", "lower", "upper", "p_above_1"), columns, strict=True)), labels)


def linear_combination(fit: Fit, weights: Weights) -> xr.DataArray:
    """Draws of weighted sums of coefficients and latent effects, on the scale of η.

    Parameters
    ----------
    fit : result, ArviZ data or (model, idata)
    weights : dict or DataFrame
        Keys are coefficients, or tuples `(term, level)`, with the replicate and group before the level if the term
        has them. For several sums give a dict of such dicts by name, or a DataFrame with a row for each.

    Returns
    -------
    DataArray
        With dims `chain` and `draw`, and `combination` for several sums.
    """
    return Quantities(fit).combine(weights)


def _is_effect(variable: xr.DataArray) -> bool:
    return any(dim == "coef" or str(dim).rstrip("_").endswith(("_level", "_column")) for dim in variable.dims)


def _is_labelled(threshold: Any, labels: pd.Index) -> bool:
    if isinstance(threshold, pd.Series) and not (threshold.index.is_unique and labels.isin(threshold.index).all()):
        raise PyINLAError(
            f"threshold is indexed {threshold.index[:3].tolist()}..., and needs each of {labels[:3].tolist()}... "
            "once: reindex it, or pass .to_numpy() to match by position."
        )
    return isinstance(threshold, pd.Series)
