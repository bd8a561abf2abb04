"""Typed arrays taken apart into plain numbers and lists, and put together again."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.spec.call import own_values


def take_apart(values: Any, where: str) -> tuple[Any, ...]:
    """The kind of an array that is not plain numbers, then the arguments of its builder."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values)
    column = pd.Series(values, copy=False)
    match dtype := column.dtype:
        case np.dtype() | pd.SparseDtype():
            return "column", column.to_numpy()
        case pd.CategoricalDtype():
            return "categorical", values.codes, dtype.categories, dtype.ordered
        case pd.IntervalDtype():
            return "intervals", values.left, values.right, dtype.closed
        case pd.PeriodDtype():
            return "periods", values.asi8, str(dtype)
        case pd.DatetimeTZDtype():
            return "zoned", values.tz_convert(None).to_numpy(), _zone(dtype, where)
        case _ if dtype.kind in "biuf":
            return "nullable", values.to_numpy(dtype.numpy_dtype, na_value=0), column.isna().to_numpy(), str(dtype)
    codes, distinct = pd.factorize(values)
    # An Arrow type with parameters, such as a dictionary or a decimal, has no name that pandas reads back.
    return "labels", _narrow(codes), distinct.to_numpy(object).tolist(), str(dtype) if _has_name(dtype) else "object"


def _from_numpy(values: np.ndarray) -> tuple[Any, ...]:
    if isinstance(values, np.ma.MaskedArray):
        return "column", np.ma.filled(values.astype(float), np.nan)
    if values.dtype.kind in "biuf":  # a subclass, such as a matrix or a memory map
        return "column", np.asarray(values)
    if values.dtype.kind in "mM":
        return "times", values.view(np.int64), values.dtype.name
    codes, distinct = pd.factorize(values.ravel().astype(object))
    return "objects", _narrow(codes).reshape(values.shape), list(distinct)


def _narrow(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.min_scalar_type(-1 - codes.max(initial=0)))


def _has_name(dtype: Any) -> bool:
    try:
        return bool(pd.api.types.pandas_dtype(str(dtype)) == dtype)
    except (TypeError, NotImplementedError):
        return False


def _zone(dtype: pd.DatetimeTZDtype, where: str) -> str:
    if "(" in str(dtype.tz) or not _has_name(dtype):
        raise PyINLAError(
            f"{where} cannot be saved: its time zone {dtype.tz!r} has no standard name. "
            "Convert it before fitting, as in .dt.tz_convert('Europe/London')."
        )
    return str(dtype.tz)


def _objects(codes: np.ndarray, distinct: list[Any]) -> np.ndarray:
    """A code of −1 is a missing value."""
    return np.fromiter([*distinct, None], object)[codes]


def _nullable(numbers: np.ndarray, missing: np.ndarray, dtype: str) -> Any:
    return own_values(pd.Series(numbers, dtype=dtype).mask(missing))


BUILDERS: dict[str, Callable[..., Any]] = {
    "column": lambda values: values,
    "categorical": lambda codes, categories, ordered: pd.Categorical.from_codes(codes, categories, ordered),
    "intervals": lambda left, right, closed: pd.arrays.IntervalArray.from_arrays(left, right, closed),
    "periods": lambda ordinals, dtype: pd.arrays.PeriodArray(ordinals, pd.api.types.pandas_dtype(dtype)),
    "times": lambda ticks, dtype: ticks.view(dtype),
    "zoned": lambda utc, zone: pd.array(utc).tz_localize("UTC").tz_convert(zone),
    "nullable": _nullable,
    "labels": lambda codes, distinct, dtype: own_values(pd.Series(_objects(codes, distinct), dtype=dtype)),
    "objects": _objects,
}
