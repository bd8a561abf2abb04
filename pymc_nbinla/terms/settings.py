"""Typed reading of a user's dict of options."""

import reprlib
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.maths import Floats
from pymc_nbinla.priors.registry import canonical


def wrong(where: str, value: object, expected: str) -> PyINLAError:
    return PyINLAError(f"{where} is {reprlib.repr(value)}: give {expected}.")


def choose(where: str, value: object, choices: Collection[str]) -> str:
    """The one of `choices` that `value` spells."""
    for choice in choices:
        if isinstance(value, str) and canonical(value) == canonical(choice):
            return choice
    raise unknown(where, value, choices)


def as_number(where: str, value: Any, least: float = -np.inf, most: float = np.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not np.isfinite(as_floats(where, value)):
        raise wrong(where, value, "a finite number")
    if not least <= float(value) <= most:
        raise wrong(where, value, f"a number from {least:g} to {most:g}")
    return float(value)


def as_floats(where: str, value: Any) -> Floats:
    """A copy as finite numbers, of any shape."""
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise wrong(where, value, "an array of numbers") from None
    if not np.isfinite(array).all():
        raise wrong(where, value, "finite numbers")
    return array


class Settings:
    """A dict whose keys are all known. Dots and underscores in a key are the same, and None is an absent value."""

    def __init__(self, where: str, given: object, keys: Collection[str]) -> None:
        if not isinstance(given, Mapping | None):
            raise wrong(where, given, "a dict")
        self.where = where
        self._values: dict[str, Any] = {}
        spellings = {key.replace("_", "."): key for key in keys}
        for spelling, value in (given or {}).items():
            key = spellings.get(str(spelling).replace("_", "."))
            if key is None:
                raise unknown(where, spelling, keys)
            if key in self._values:
                raise PyINLAError(f"{where} has {key!r} twice, in two spellings: keep one.")
            if value is not None:
                self._values[key] = value

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def at(self, key: str) -> str:
        """The key as an error names it."""
        return f"{self.where}[{key!r}]"

    def get(self, key: str, default: Any = None) -> Any:
        """The value as given. Without a default, the key is required."""
        if default is None and key not in self:
            raise PyINLAError(f"{self.where} has no {key!r}: add it.")
        return self._values.get(key, default)

    def with_default(self, key: str, value: object) -> "Settings":
        values = {key: value} | self._values
        return Settings(self.where, values, values)

    def section(self, key: str, keys: Collection[str]) -> "Settings":
        return Settings(self.at(key), self.get(key, {}), keys)

    def flag(self, key: str, default: bool = False) -> bool:
        value = self.get(key, default)
        if not isinstance(value, int | np.integer | np.bool_) or value not in (0, 1):
            raise wrong(self.at(key), value, "True or False")
        return bool(value)

    def number(self, key: str, default: float | None = None, least: float = -np.inf, most: float = np.inf) -> float:
        return as_number(self.at(key), self.get(key, default), least, most)

    def integer(self, key: str, default: int | None = None, least: int = 1, most: float = np.inf) -> int:
        value = self.number(key, default, least, most)
        if not value.is_integer():
            raise wrong(self.at(key), value, "a whole number")
        return int(value)

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        return choose(self.at(key), self.get(key, default), choices)

    def text(self, key: str) -> str:
        if not isinstance(value := self.get(key), str) or not value:
            raise wrong(self.at(key), value, "the name of a column")
        return str(value)

    def sequence(self, key: str) -> list[Any]:
        if not isinstance(value := self.get(key, []), list | tuple):
            raise wrong(self.at(key), value, "a list")
        return list(value)

    def vector(self, key: str, size: int, default: float | None = None) -> Floats:
        """`size` numbers, or one for all."""
        values = as_floats(self.at(key), self.get(key, default)).ravel()
        if values.size not in (1, size):
            raise PyINLAError(f"{self.at(key)} has {values.size} values: give {size}.")
        return np.resize(values, size)

    def matrix(self, key: str) -> sparse.csr_array:
        """A copy of a dense or sparse matrix; a vector is one row."""
        value = self.get(key)
        entries = value if sparse.issparse(value) else np.atleast_2d(as_floats(self.at(key), value))
        if entries.ndim != 2 or 0 in entries.shape:
            raise PyINLAError(f"{self.at(key)} has shape {entries.shape}: give a matrix with rows and columns.")
        matrix = sparse.csr_array(entries, dtype=float, copy=True)
        as_floats(self.at(key), matrix.data)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return matrix
