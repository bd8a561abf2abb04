"""`model["fixed"]`, `linear` terms and `control["fixed"]`. A term is split at `*` and `:`, and never evaluated."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, unknown, warn
from pymc_nbinla.maths import Floats
from pymc_nbinla.spec.encoding import Factor, FixedEncoding, Product
from pymc_nbinla.spec.spec import Fixed
from pymc_nbinla.spec.table import Source, Table, describe
from pymc_nbinla.terms.axis import Axis, in_order, plain
from pymc_nbinla.terms.settings import Settings, as_number, wrong

INTERCEPT = "(Intercept)"
CONTROL_KEYS = ("mean", "prec", "mean.intercept", "prec.intercept", "expand.factor.strategy")
LINEAR_KEYS = ("id", "model", "covariate", "mean.linear", "prec.linear", "diagonal")
DEFAULT_PRECISION = 0.001
MAX_COEFFICIENTS = 100_000
MAX_CROSSED = 8
FEW_LEVELS = 10
WHERE = "model['fixed']"


def read_fixed(
    entries: list[Any], linear: list[Settings], control: Settings, table: Table, intercept_precision: float
) -> tuple[Fixed, FixedEncoding]:
    tokens = {str(entry).strip() for entry in entries if _is_token(entry)}
    if "1" in tokens and len(tokens) > 1:
        raise PyINLAError(f"{WHERE} has {sorted(tokens)}, which both add and remove the intercept: keep one.")
    intercept = tokens <= {"1"}
    every_level = control.choice("expand.factor.strategy", ("model.matrix", "inla"), "model.matrix") == "inla"
    products = _products([entry for entry in entries if not _is_token(entry)], table, intercept, every_level)
    if (width := sum(term.width for term in products)) > MAX_COEFFICIENTS:
        raise PyINLAError(
            f"{WHERE} has {width:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}: "
            "make a factor with many levels an 'iid' term, and convert numbers that are held as text."
        )
    labels = [label for term in products for label in term.labels]
    mean, precision = _by_label(control, "mean", labels, 0.0), _by_label(control, "prec", labels, DEFAULT_PRECISION, 0)
    first = control.number("mean.intercept", 0.0), control.number("prec.intercept", intercept_precision, least=0)
    if intercept:
        products, labels = [Product((), INTERCEPT), *products], [INTERCEPT, *labels]
        mean, precision = np.append(first[0], mean), np.append(first[1], precision)
    for options in linear:
        label = options.text("id" if "id" in options else "covariate")
        products.append(Product((table.adopt(options.get("covariate", label), options.at("covariate")),), label))
        labels.append(label)
        mean = np.append(mean, options.number("mean.linear", 0.0))
        own = options.number("prec.linear", DEFAULT_PRECISION, least=0) + options.number("diagonal", 0.0, least=0)
        precision = np.append(precision, own)
    if len(set(labels)) < len(labels):
        twice = Counter(labels).most_common(1)[0][0]
        raise PyINLAError(f"Two fixed effects are labelled {twice!r}: drop one, or rename its column.")
    encoding = FixedEncoding(tuple(products))
    return Fixed(tuple(labels), mean, precision, *encoding.design(table)), encoding


def _is_token(entry: Any) -> bool:
    return isinstance(entry, str | int) and str(entry).strip() in ("1", "0", "-1")


def _products(entries: list[Any], table: Table, intercept: bool, every_level: bool) -> list[Product]:
    """R's coding: a factor loses its first level where the model also has the term without that factor."""
    expanded = [term for entry in entries for term in _expand(entry, table)]
    present = {frozenset(term) for term in expanded if isinstance(term, tuple)}
    present |= {frozenset()} if intercept else set()
    products, done = [], set()
    for term in expanded:
        if isinstance(term, Product):
            products.append(term)
        elif (key := frozenset(term)) not in done:
            done.add(key)
            members = [_member(name, table, key - {name} in present and not every_level) for name in term]
            products.append(Product(tuple(members)))
            if len(term) == 1 and products[-1].factors:
                present.add(frozenset())  # All the levels of one factor stand in for the intercept.
    return products


def _expand(entry: Any, table: Table) -> list[tuple[str, ...]] | list[Product]:
    """The columns of each term that an entry stands for."""
    if isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str):
        return _matrix_columns(entry[0], entry[1], table)
    if not isinstance(entry, str):
        raise wrong(f"An entry of {WHERE}", entry, "a column's name, 'a:b', 'a*b', or a pair (name, matrix)")
    crossed = [_split(part, ":", table) for part in _split(entry, "*", table)]
    if len(crossed) > MAX_CROSSED:
        raise wrong(f"An entry of {WHERE}", entry, f"at most {MAX_CROSSED} crossed columns")
    subsets = (subset for size in range(len(crossed)) for subset in combinations(crossed, size + 1))
    terms = [tuple(dict.fromkeys(name for part in subset for name in part)) for subset in subsets]
    for name in terms[-1]:
        table.column(name, f"{WHERE} (terms are not evaluated, so add any transformed column to the data)")
    return terms


def _split(text: str, mark: str, table: Table) -> list[str]:
    return [text] if text in table.names else [word.strip() for word in text.split(mark)]


def _member(name: str, table: Table, contrasts: bool) -> Source | Factor:
    if table.is_numeric(name):
        return name
    distinct = table.factor(name)[1]
    if not isinstance(distinct, pd.CategoricalIndex) and plain(distinct).dtype.kind in "mM":
        raise PyINLAError(
            f"{WHERE}: {describe(name)} holds times. Convert it to numbers for a trend, or to a categorical for a "
            "factor, or use it as the id of an 'rw1' or 'ar1' term."
        )
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.remove_unused_categories()
    if distinct.empty:
        raise PyINLAError(f"{WHERE}: {describe(name)} is missing in every row. Fill it in, or drop the term.")
    _check_misread(distinct, describe(name))
    return Factor(name, Axis(in_order(distinct, describe(name))), int(contrasts))


def _check_misread(labels: pd.Index, where: str) -> None:
    """One stray cell, or a decimal comma, turns a covariate into text. Digits alone are codes, such as years."""
    if labels.inferred_type != "string" or len(labels) <= FEW_LEVELS or labels.str.isdecimal().all():
        return
    if labels.str.fullmatch(r"[^0-9A-Za-z]*[0-9][0-9.,]*[^0-9A-Za-z]*").mean() > 0.5:
        odd = labels[pd.to_numeric(labels, errors="coerce").isna()]
        warn(
            f"{WHERE}: {where} is text, such as {(odd if odd.size else labels)[0]!r}, so it is a factor with "
            f"{len(labels)} levels. Convert it to numbers for a slope, or to a categorical to keep the factor."
        )


def _matrix_columns(name: str, matrix: Any, table: Table) -> list[Product]:
    where = f"{WHERE}: the matrix {name!r}"
    if isinstance(matrix, pd.DataFrame | pd.Series):
        matrix = table.align(matrix, where)
    try:
        array = np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=float)
    except (TypeError, ValueError):
        raise wrong(where, matrix, "an array of numbers") from None
    if array.ndim not in (1, 2) or len(array) != len(table):
        raise PyINLAError(f"{where} has shape {array.shape}: give one row for each of the data's {len(table)}.")
    columns = {f"{name}{j + 1}": column for j, column in enumerate(array.reshape(len(table), -1).T)}
    return [Product((table.adopt(column, f"matrix column {label!r}"),), label) for label, column in columns.items()]


def _by_label(control: Settings, key: str, labels: list[str], default: float, least: float = -np.inf) -> Floats:
    """One number for all coefficients, or a dict by label with an optional "default"."""
    given, where = control.get(key, default), control.at(key)
    if not isinstance(given, Mapping):
        return np.full(len(labels), as_number(where, given, least))
    if INTERCEPT in given:
        raise PyINLAError(f"{where} names {INTERCEPT!r}, which it does not reach: use '{key}.intercept'.")
    if strays := given.keys() - {*labels, "default"}:
        raise unknown(where, min(strays, key=str), [*labels, "default"])
    values = {label: as_number(f"{where}[{label!r}]", value, least) for label, value in given.items()}
    return np.array([values.get(label, values.get("default", default)) for label in labels])
