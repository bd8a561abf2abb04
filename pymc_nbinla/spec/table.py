"""The user's data as columns, whatever holds them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_nbinla.errors import PyINLAError, check_rows, unknown, warn
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.terms.settings import wrong

_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


@dataclass(frozen=True)
class Given:
    """Stands for values that were passed beside the data, under the argument or key `where`."""

    where: str


type Source = str | Given


def describe(source: Source) -> str:
    return source.where if isinstance(source, Given) else f"column {source!r}"


class Table:
    """Reads a pandas or Polars frame, any other that narwhals knows, or a dict of arrays. It never writes to them."""

    def __init__(self, data: Any) -> None:
        self.used: dict[str, pd.Series] = {}
        self._given: dict[Given, pd.Series] = {}
        self._factors: dict[Source, tuple[Ints, pd.Index]] = {}
        self._data, self._labelled = data, True
        if isinstance(data, pd.DataFrame):
            self.names, self.rows = list(data.columns), data.index.copy(deep=True)
        elif isinstance(data, Mapping):
            indexes = [values.index for values in data.values() if isinstance(values, pd.Series)]
            lengths = [len(values) for values in data.values() if pd.api.types.is_list_like(values, False)]
            self.names, self._labelled = list(data), bool(indexes)
            self.rows = indexes[0].copy(deep=True) if indexes else pd.RangeIndex(lengths[0] if lengths else 0)
        else:
            import narwhals

            self._data = frame = narwhals.from_native(data, eager_only=True, pass_through=True)
            if not isinstance(frame, narwhals.DataFrame):
                raise wrong("data", data, "a pandas or Polars DataFrame (collect a lazy one), or a dict of arrays")
            self.names, self.rows, self._labelled = frame.columns, pd.RangeIndex(len(frame)), False
        if not len(self):
            raise PyINLAError("data has no rows: give at least one.")

    def __len__(self) -> int:
        return len(self.rows)

    def adopt(self, value: Any, where: str) -> Source:
        """The source for a column's name, or for a scalar or one value per row passed as `where`."""
        if isinstance(value, str):
            self.column(value, where)
            return str(value)
        self._given[Given(where)] = self._series(value, where)
        return Given(where)

    def column(self, source: Source, where: str = "data") -> pd.Series:
        if isinstance(source, Given):
            if source not in self._given:
                raise PyINLAError(f"{source.where} was passed beside the fitted data: pass it for these rows too.")
            return self._given[source]
        if source not in self.used:
            if source not in self.names:
                raise self._absent(source, where)
            if self.names.count(source) > 1:
                raise PyINLAError(f"data has more than one column {source!r}: rename or drop one.")
            self.used[source] = self._series(self._data[source], describe(source))
        return self.used[source]

    def is_numeric(self, source: Source) -> bool:
        column = self.column(source)
        return column.dtype.kind in "biuf" or pd.api.types.infer_dtype(column) in _NUMERIC

    def numbers(self, source: Source, where: str = "") -> Floats:
        """Floats with NaN for missing. They may be a view of the user's memory: copy what you keep."""
        column = self.column(source)
        if not self.is_numeric(source):
            where, text = where or describe(source), column.astype(str)
            unread = column.notna() & pd.to_numeric(text, errors="coerce").isna()
            check_rows(where, text.map(repr), unread, "give numbers, and NaN or None for a missing one")
            raise wrong(f"{where} ({column.dtype})", column.dropna().tolist()[:3], "numbers, converting the column")
        return column.to_numpy(dtype=float, na_value=np.nan)

    def survives_floats(self, source: Source) -> bool:
        """Whether `numbers` lost nothing that was read. As labels, integers may need more than a float's digits."""
        dtype = self.column(source).dtype
        return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and source not in self._factors

    def finite(self, source: Source) -> Floats:
        """`numbers` for a covariate."""
        values = self.numbers(source)
        if not np.isfinite(values).all():
            check_rows(describe(source), values, ~np.isfinite(values), "fill in finite values, or drop those rows")
        return values

    def factor(self, source: Source) -> tuple[Ints, pd.Index]:
        """Each row's position among the distinct values, −1 where it is missing, and those values."""
        if source not in self._factors:
            try:
                self._factors[source] = pd.factorize(self.column(source))
            except (TypeError, NotImplementedError):
                raise wrong(describe(source), self.column(source).iloc[0], "numbers, text or dates") from None
            _check_blanks(self._factors[source][1], describe(source))
        return self._factors[source]

    def _absent(self, name: str, where: str) -> PyINLAError:
        for header in map(str, self.names):
            if name in re.split(r"\s*[,;|\t]\s*", header.strip()):
                return PyINLAError(
                    f"{where}: data has no column {name!r}, but has {header!r}. Read the file with its own separator, "
                    "and strip blanks from the names."
                )
        return unknown(f"{where}: column", name, self.names)

    def _series(self, values: Any, where: str) -> pd.Series:
        if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
            values = values.iloc[:, 0]
        if isinstance(values, pd.Series):
            return _native(self.align(values, where))
        if is_foreign(values):
            values = from_foreign(values)
        elif not isinstance(values, pd.Index | pd.api.extensions.ExtensionArray):
            values = _as_array(values, len(self), where)
        if len(values) != len(self):
            raise PyINLAError(f"{where} has {len(values)} values and the data {len(self)} rows: give one per row.")
        return _native(pd.Series(values, copy=False))

    def align[T: (pd.Series, pd.DataFrame)](self, values: T, where: str) -> T:
        """The values in the order of the data's rows."""
        if values.index.equals(self.rows):
            return values
        if self._labelled and len(values) == len(self) and values.index.is_unique and self.rows.is_unique:
            positions = values.index.get_indexer(self.rows)
            if (positions >= 0).all():
                return values.iloc[positions]
        raise PyINLAError(
            f"{where} has {len(values)} values indexed {values.index[:3].tolist()}..., which do not match the data's "
            f"{len(self)} rows {self.rows[:3].tolist()}...: reindex it, or pass .to_numpy() to match by position."
        )


def _native(column: pd.Series) -> pd.Series:
    """FITS and netCDF readers give big-endian numbers, which pandas cannot hash."""
    dtype = column.dtype
    return column.astype(dtype.newbyteorder("=")) if isinstance(dtype, np.dtype) and not dtype.isnative else column


def _check_blanks(labels: pd.Index, where: str) -> None:
    if labels.inferred_type == "string" and (twins := labels[labels.str.strip().duplicated(keep=False)]).size:
        warn(
            f"{where} has the labels {sorted(twins, key=str.strip)[:2]}, which differ only in blanks and are taken as "
            "different levels. If they are the same, use .str.strip()."
        )


def _as_array(values: Any, rows: int, where: str) -> Any:
    if isinstance(values, list | tuple) and not any(map(pd.api.types.is_list_like, values[:1])):
        return list(values)  # NumPy would turn a NaN among text into "nan".
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise wrong(where, values, "one value per row") from None
    if array.shape[1:] not in ((), (1,)) or (array.ndim == 0 and not np.isscalar(array[()])):
        raise wrong(where, values, "a column's name, a number, or one value per row")
    return array.ravel() if array.ndim else np.full(rows, array)


def is_foreign(values: Any) -> bool:
    """Whether this is a Polars or narwhals Series."""
    return type(values).__module__.startswith(("polars.series", "narwhals")) and not hasattr(values, "columns")


def from_foreign(values: Any) -> Any:
    """A Polars or Arrow column, with an Enum's order and a date's time zone kept."""
    import narwhals

    series = narwhals.from_native(values, series_only=True)
    dtype = series.dtype
    if isinstance(dtype, narwhals.Enum):
        return pd.Categorical(series.to_list(), categories=dtype.categories)
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        return pd.DatetimeIndex(series.to_list())
    return (series.cast(narwhals.String) if dtype == narwhals.Categorical else series).to_numpy()
