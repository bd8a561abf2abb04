"""A call's inputs as they were when it was made, so that it can be saved and parsed again."""

from collections.abc import Iterator, KeysView, Mapping, ValuesView
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.graphs import read_graph
from pymc_nbinla.maths import Floats
from pymc_nbinla.spec.spec import Call, Fixed, Spec
from pymc_nbinla.spec.table import Source, Table, from_foreign, is_foreign

DEEPEST = 8  # past any valid dict; the parser refuses what lies below
_SCALARS = {type(None), bool, int, float, str, np.int64, np.float64}
_COPIED = (np.ndarray, pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray)


def remember(spec: Spec, table: Table) -> Spec:
    """Add the columns that were read to the spec's call, with no second copy of what the spec holds."""
    held, model = _held(spec), spec.call.arguments["model"]
    columns = {
        name: column.dtype if name in held and table.survives_floats(name) else own_values(column).copy()
        for name, column in table.used.items()
    }
    fixed = [_sharing(entry, spec.fixed) for entry in model.get("fixed") or ()]
    return replace(spec, call=Call(spec.call.arguments | {"model": model | {"fixed": fixed}}, columns))


def recall(spec: Spec) -> dict[str, Any]:
    """Arguments of `Model` that give this spec again."""
    held = _held(spec)
    columns = {
        name: held[name].astype(kept, copy=False) if isinstance(kept, np.dtype) else kept
        for name, kept in spec.call.columns.items()
    }
    series = {name: pd.Series(values, spec.rows, values.dtype, copy=False) for name, values in columns.items()}
    return spec.call.arguments | {"data": pd.DataFrame(series, spec.rows, copy=False)}


def freeze(value: Any, where: str, depth: int = 0) -> Any:
    """A copy that later edits cannot reach, with each graph read. What is not understood is left to the parser."""
    if type(value) in _SCALARS or depth > DEEPEST:
        return value
    if isinstance(value, Mapping):
        where = entry_name(where, value)
        return {key: _item(key, item, f"{where}[{key!r}]", depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator | KeysView | ValuesView):
        items = list(value)
        if not _SCALARS.issuperset(map(type, items)):
            items = [freeze(item, f"{where}[{k}]", depth + 1) for k, item in enumerate(items)]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, _COPIED) or sparse.issparse(value):
        return value.copy()
    if is_foreign(value):
        return from_foreign(value).copy()
    return np.array(value) if hasattr(value, "__array__") and not np.isscalar(value) else value


def own_values(column: pd.Series | pd.Index) -> Any:
    """A NumPy array if the dtype is NumPy's, and otherwise pandas' own array."""
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def entry_name(where: str, entry: Mapping[str, Any]) -> str:
    """What errors call a dict that may have an id."""
    return f"{where}({entry['id']!r})" if isinstance(entry.get("id"), str) else where


def _held(spec: Spec) -> dict[Source, Floats]:
    """The columns that the spec has unchanged, as floats."""
    numeric = [term.members for term in spec.encoding.fixed.products if not term.factors]
    held: dict[Any, Floats] = {own[0]: row for own, row in zip(numeric, spec.fixed.dense, strict=True) if len(own) == 1}
    held[spec.encoding.arguments.get("offset")] = spec.offset
    return held | {spec.call.arguments["model"].get("response"): spec.counts}


def _item(key: object, value: Any, where: str, depth: int) -> Any:
    is_graph = key == "graph" and value is not None and where.startswith("model['random']")
    return read_graph(value, where) if is_graph else freeze(value, where, depth)


def _sharing(entry: Any, fixed: Fixed) -> Any:
    """An entry of `model["fixed"]`, with a view of the design in place of a matrix."""
    if not isinstance(entry, tuple | list):
        return entry
    name, width = entry[0], (*np.shape(entry[1]), 1)[1]
    first = np.searchsorted(fixed.dense_at, fixed.labels.index(f"{name}1")) if width else 0
    return name, fixed.dense[first : first + width].T
