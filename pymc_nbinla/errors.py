"""What the package raises and warns about."""

import functools
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

_INSIDE = (str(Path(__file__).parent), functools.__file__.removesuffix(".py"))  # lazy results run through the latter


class PyINLAError(ValueError):
    """The model, the options or the data cannot be used as given."""


class FitError(PyINLAError):
    """The input was accepted, but its posterior is improper or could not be computed."""


class PyINLAWarning(UserWarning):
    """The input is valid, but probably does not do what was meant."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the cause was found."""
    warnings.warn(message, PyINLAWarning, skip_file_prefixes=_INSIDE)


def unknown(where: str, value: object, choices: Iterable[object]) -> PyINLAError:
    """The error for a name that is not one of `choices`, with the nearest of them as the remedy."""
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return PyINLAError(f"{where}: {value!r} is not known.{hint} Use one of: {_first(names, 20)}.")


def check_rows(where: str, values: ArrayLike, bad: ArrayLike, rule: str) -> None:
    """Raise if any row is `bad`, naming the first rows (counted from 0), their values and the `rule` they break."""
    rows = np.flatnonzero(bad)
    if rows.size:
        found = _first(
            [f"{value} in row {row}" for row, value in zip(rows[:6], np.ravel(values)[rows[:6]], strict=True)], 5
        )
        total = f" ({rows.size} rows in all)" if rows.size > 5 else ""
        raise PyINLAError(f"{where} has {found}{total}: {rule}.")


def _first(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (", ..." if len(items) > most else "")
