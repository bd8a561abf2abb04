"""From the arguments of `fit_many` to a task for each fit, and the parsing that they share."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, check_rows
from pymc_nbinla.many.work import DataSet, Response, Task
from pymc_nbinla.spec.call import freeze, own_values
from pymc_nbinla.spec.parse import PER_ROW, parse
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.spec.table import Table
from pymc_nbinla.terms.settings import Settings, wrong


def plan(arguments: dict[str, Any], responses: Any, by: Any) -> tuple[Spec, dict[Hashable, Task]]:
    """The model parsed once without a response, and a task for each fit's label. A fault that all share is raised."""
    data = arguments["data"]
    several = isinstance(data, Mapping) and bool(data) and all(map(_is_table, data.values()))
    if (responses is not None) + (by is not None) + several != 1:
        raise PyINLAError("fit_many needs exactly one of `responses`, `by`, and a dict of data sets as `data`.")
    if responses is not None:
        template = parse(**arguments, template=True)
        return template, _responses(Table(data), responses)
    shared = {name: freeze(value, name) for name, value in arguments.items() if name != "data"}
    if by is not None:
        return _data_sets(shared, _split(shared, data, by))
    for name in PER_ROW:
        if pd.api.types.is_list_like(shared[name]):
            raise wrong(name, shared[name], "a number or a column's name, since each data set has its own rows")
    return _data_sets(shared, {label: {"data": each} for label, each in data.items()})


def _is_table(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "columns")


def _responses(table: Table, responses: Any) -> dict[Hashable, Task]:
    if isinstance(responses, pd.DataFrame):
        columns = [(label, own_values(column)) for label, column in table.align(responses, "responses").items()]
    elif _is_table(responses):
        source = Table(responses)
        columns = [(name, _column(table, responses[name], f"responses[{name!r}]")) for name in source.names]
    elif sparse.issparse(responses) or getattr(responses, "ndim", 1) == 2:
        if responses.shape[0] != len(table):
            raise PyINLAError(
                f"responses has shape {responses.shape} and the data {len(table)} rows: "
                "give a column for each response, transposing if need be."
            )
        columns = list(
            enumerate(sparse.csr_array(responses.T) if sparse.issparse(responses) else np.asarray(responses).T)
        )
    elif isinstance(responses, Iterable) and not isinstance(responses, str):
        columns = [(name, own_values(table.column(_name(name), "responses"))) for name in responses]
    else:
        raise wrong("responses", responses, "a list of columns' names, or a matrix or DataFrame of counts")
    labels = pd.Index([label for label, _ in columns])
    if labels.empty or labels.has_duplicates:
        raise wrong("responses", list(labels[labels.duplicated()]), "at least one response, and no label twice")
    return {label: Response(str(label), values) for label, values in columns}


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise wrong("An entry of responses", name, "a column's name, or all the counts as an array or a DataFrame")
    return name


def _column(table: Table, values: Any, where: str) -> Any:
    return own_values(table.column(table.adopt(values, where)))


def _split(shared: dict[str, Any], data: Any, by: Any) -> dict[Hashable, dict[str, Any]]:
    """The rows of the data, and of the arrays passed beside it, for each value of the column `by`."""
    if not isinstance(by, str):
        raise wrong("by", by, "the name of a column")
    table = Table(data)
    keys = table.column(by, "by").reset_index(drop=True)
    check_rows(f"by (column {by!r})", keys, keys.isna(), "say which fit each row belongs to, or drop it")
    arrays = {name: _column(table, shared[name], name) for name in PER_ROW if not isinstance(shared[name], str | None)}
    return {
        label: {"data": _take(table, data, rows)} | {name: values[rows] for name, values in arrays.items()}
        for label, rows in keys.groupby(keys, observed=True).groups.items()
    }


def _take(table: Table, data: Any, rows: pd.Index) -> Any:
    if isinstance(data, pd.DataFrame):
        return data.iloc[rows]
    if isinstance(data, Mapping):
        return {name: own_values(table.column(name))[rows] for name in table.names}
    import narwhals

    return narwhals.from_native(data, eager_only=True)[rows.to_numpy()].to_native()


def _data_sets(shared: dict[str, Any], own: dict[Hashable, dict[str, Any]]) -> tuple[Spec, dict[Hashable, Task]]:
    """A data set that differs from the template's in its response alone, as in a long table of genes, shares it."""
    template, first = _first_template(shared, own)
    response = shared["model"]["response"]
    design = _design(template, Table(first["data"]), first)

    def task(arguments: dict[str, Any]) -> Task:
        with suppress(PyINLAError):  # Its own parsing will report it.
            table = Table(arguments["data"])
            if len(table) == len(template.rows) and all(map(_same, design, _design(template, table, arguments))):
                return Response(response, own_values(table.column(response)))
        return DataSet(shared | arguments)

    return template, {label: task(arguments) for label, arguments in own.items()}


def _first_template(shared: dict[str, Any], own: dict[Hashable, dict[str, Any]]) -> tuple[Spec, dict[str, Any]]:
    faults = []
    for label, arguments in own.items():
        try:
            template = parse(**shared | arguments, template=True)
            model = Settings("model", shared["model"], shared["model"])
            Table(arguments["data"]).column(model.text("response"), model.at("response"))
            return template, arguments
        except PyINLAError as fault:
            faults.append(f"The model suits none of the data sets. In {label!r}: {fault}")
    raise PyINLAError(faults[0])


def _design(template: Spec, table: Table, arguments: dict[str, Any]) -> list[pd.Series]:
    """Everything that the template read from a data set."""
    beside = [pd.Series(arguments[name]) for name in PER_ROW if name in arguments]
    return [*map(table.column, template.columns), *beside]


def _same(one: pd.Series, other: pd.Series) -> bool:
    if isinstance(one.dtype, pd.CategoricalDtype) and one.dtype == other.dtype:
        # pandas ignores the order of unordered categories, but it decides the reference level.
        return bool(one.cat.categories.equals(other.cat.categories) and one.array.equals(other.array))
    return bool(one.array.equals(other.array))
