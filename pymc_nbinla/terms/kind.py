"""What a latent model declares: its options, its hyperparameters, its levels and its field before constraints."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Positive, Scale
from pymc_nbinla.maths import NUMPY, Floats, Ints, Maths, Value
from pymc_nbinla.terms.axis import Axis
from pymc_nbinla.terms.settings import Settings
from pymc_nbinla.terms.term import Field


@dataclass(frozen=True, eq=False)
class Default:
    """A hyperparameter before the user's `hyper` is applied. `{}` in a label stands for the term's id."""

    names: tuple[str, ...]
    """What `hyper` may call it. The first, with `_` for `.`, ends the name of its variable."""
    label: str
    internal_label: str
    scale: Scale
    prior: str | None
    param: tuple[float, ...]
    initial: float
    fixed: bool = False
    structure: Field | None = None
    """The field on which its prior depends."""


PRECISION = Default(
    ("prec", "log precision"), "Precision for {}", "Log precision for {}", Positive(), "loggamma", (1, 5e-5), 4.0
)


@dataclass(frozen=True, eq=False)
class View:
    """A variable that a model reports: `matrix @ x` for one group of one replicate."""

    suffix: str
    dim: str
    labels: pd.Index
    matrix: sparse.csr_array
    tied: bool = False
    """Whether INLA defines it as normal around `matrix @ x`, with the term's very large `precision`."""


def identity(size: int) -> sparse.csr_array:
    return sparse.eye_array(size, format="csr")


def no_rows(size: int) -> sparse.csr_array:
    return sparse.csr_array((0, size))


class Kind(Field):
    """A latent model. It is its own unconstrained field, so `flat` spans the whole null space of Q."""

    keys: tuple[str, ...] = ()
    """Its options, beyond those that every term has."""
    constr = False
    """Whether it sums to zero by default."""
    defaults: tuple[Default, ...] = (PRECISION,)
    axis: Axis

    @abstractmethod
    def __init__(self, options: Settings, ids: pd.Index) -> None:
        """Learn `axis` from the distinct ids in the data, and call `define`."""

    def define(self, parts: Sequence[Any], null: Any = None, pins: Ints | None = None) -> None:
        self.parts = tuple(sparse.csr_array(part) for part in parts)
        self.size = self.parts[0].shape[0]
        self.count = len(self.defaults)
        self.mean = np.zeros(self.size)
        self.constraints = no_rows(self.size)
        self.flat = self.constraints if null is None else sparse.csr_array(null)
        self.pins = np.arange(0) if pins is None else pins

    def need_levels(self, options: Settings, least: int) -> None:
        if len(self.axis) < least:
            raise PyINLAError(
                f"{options.where} has {len(self.axis)} level(s), and this model needs at least {least}: "
                "use a simpler model, or a finer index."
            )

    def sums(self) -> sparse.csr_array:
        """The rows that `constr` sets to zero."""
        return sparse.csr_array(np.ones((1, self.size)))

    def views(self) -> list[View]:
        """What it reports, in pyINLA's order. The first enters η."""
        return [View("", "level", self.axis.labels, identity(self.size))]


class Scaled(Kind):
    """Q = e^θ·R, so that log det Q = rank·θ + log det R."""

    log_constant: float
    """The log of the product of R's non-zero eigenvalues."""

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [xp.exp(theta[0])]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return self.rank * theta[0] + self.log_constant


def log_gram(rows: sparse.csr_array) -> float:
    """log det(rows·rowsᵀ).

    If the rows span the null space of R and are the identity at its pins, this is what the product of R's non-zero
    eigenvalues has beyond the determinant of R without its pins.
    """
    return float(np.linalg.slogdet((rows @ rows.T).toarray())[1])


def geometric_mean(values: Floats) -> float:
    return float(np.exp(np.log(values).mean()))
