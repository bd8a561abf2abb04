"""A call's inputs as JSON and numeric arrays.

JSON's own values stand for themselves, and anything else is `{kind: fields}`, whose fields are packed in turn.
Reading calls only the constructors in `BUILDERS`. Files depend on their names and arguments: add, but never change.
"""

import datetime as dt
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.graphs import Graph
from pymc_nbinla.saving import columns
from pymc_nbinla.spec.call import own_values
from pymc_nbinla.terms.settings import wrong

BUILDERS: dict[str, Callable[..., Any]] = {
    "tuple": lambda *items: items,
    "range": range,
    "float": float,
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": bytes.fromhex,
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "element": lambda column: pd.Series(column).iloc[0],
    "sparse": lambda data, indices, indptr, shape: sparse.csr_array((data, indices, indptr), shape=shape),
    "graph": Graph,
    "range_index": lambda steps, name: pd.RangeIndex(steps, name=name),
    "multi_index": lambda levels, names: pd.MultiIndex.from_arrays(levels, names=names),
    "index": lambda values, name: pd.Index(values, values.dtype, name=name, tupleize_cols=False),
    "series": lambda values, index: pd.Series(values, index, values.dtype),
    "frame": lambda values, index, names: _frame(values).set_axis(index).set_axis(names, axis=1),
    **columns.BUILDERS,
}


def pack(value: Any, where: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON. Its numeric arrays are added to `arrays`, flat, and referred to by name."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, bool | int | str | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [item if type(item) is str else pack(item, where, arrays) for item in value]
    if isinstance(value, Mapping):
        return {"dict": {str(key): pack(item, f"{where}[{key!r}]", arrays) for key, item in value.items()}}
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        name = f"array_{len(arrays)}"
        arrays[name] = value.ravel().astype(_on_disk(value.dtype), copy=False)
        return {"array": [name, value.dtype.name, list(value.shape)]}
    if isinstance(value, pd.DataFrame):
        own = [pack(own_values(column), f"{where}[{name!r}]", arrays) for name, column in value.items()]
        return {"frame": [own, pack(value.index, where, arrays), pack(list(value.columns), where, arrays)]}
    kind, *fields = _take_apart(value, where)
    return {kind: pack(fields, where, arrays)}


def unpack(packed: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(packed, list):
        return [item if type(item) is str else unpack(item, arrays) for item in packed]
    if not isinstance(packed, dict):
        return packed
    ((kind, fields),) = packed.items()
    if kind == "dict":
        return {key: unpack(item, arrays) for key, item in fields.items()}
    if kind == "array":
        name, dtype, shape = fields
        return arrays[name].astype(dtype, copy=False).reshape(shape)
    return BUILDERS[kind](*unpack(fields, arrays))


def _frame(values: list[Any]) -> pd.DataFrame:
    return pd.DataFrame({k: pd.Series(own, dtype=own.dtype, copy=False) for k, own in enumerate(values)}, copy=False)


def _on_disk(dtype: np.dtype) -> np.dtype:
    """netCDF has no booleans, and only two sizes of float."""
    return np.dtype({"?": "u1", "e": "f4", "g": "f8"}.get(dtype.char, dtype))


def _take_apart(value: Any, where: str) -> tuple[Any, ...]:
    """The kind of a value, then the arguments of its builder."""
    match value:
        case tuple():
            return "tuple", *value
        case range():
            return "range", value.start, value.stop, value.step
        case float():
            return "float", str(value)
        case Decimal() | UUID():
            return "decimal" if isinstance(value, Decimal) else "uuid", str(value)
        case bytes():
            return "bytes", value.hex()
        case dt.datetime() | dt.timedelta() | np.datetime64() | np.timedelta64() | pd.Period() | pd.Interval():
            return "element", pd.Series([value]).array
        case dt.date() | dt.time():
            return "date" if isinstance(value, dt.date) else "time", value.isoformat()
        case Graph():
            return "graph", value.adjacency, value.labels, value.base
        case pd.RangeIndex():
            return "range_index", range(value.start, value.stop, value.step), value.name
        case pd.MultiIndex():
            unnamed = value.set_names([None] * value.nlevels)  # or a level named 0 would pass for the first
            return "multi_index", [unnamed.get_level_values(k) for k in range(value.nlevels)], list(value.names)
        case pd.Index():
            return "index", own_values(value), value.name
        case pd.Series():
            return "series", own_values(value), value.index
        case np.ndarray() | pd.api.extensions.ExtensionArray():
            return columns.take_apart(value, where)
        case _ if value is pd.NA:
            return "float", "nan"
        case _ if sparse.issparse(value):
            matrix = sparse.csr_array(value)
            return "sparse", matrix.data, matrix.indices, matrix.indptr, tuple(matrix.shape)
    raise wrong(f"{where} cannot be saved: one of its values", value, "numbers, text or dates in the model")
