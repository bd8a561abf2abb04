"""The array namespace that formulas are written against, so that NumPy and PyTensor evaluate the same statement."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Value = Any  # a float, a NumPy array or a PyTensor variable
type Function = Callable[..., Value]


@dataclass(frozen=True)
class Maths:
    """Elementwise functions with NumPy's meaning, and two that index or factorise constant arrays."""

    abs: Function
    arctan: Function
    arctan2: Function
    cos: Function
    digamma: Function
    erfcx: Function
    exp: Function
    expm1: Function
    gammaln: Function
    log: Function
    log1p: Function
    maximum: Function
    minimum: Function
    sigmoid: Function
    sin: Function
    softplus: Function
    sqrt: Function
    sum: Function
    tanh: Function
    trigamma: Function
    where: Function
    detach: Function
    """detach(x): x, treated as a constant by automatic differentiation."""
    lookup: Function
    """lookup(knots, table, x): `table[..., np.searchsorted(knots, x)]` for constant `knots` and `table`."""
    log_det: Function
    """log_det(pencil, coefficients): `pencil.factor(coefficients).log_det`, for a list of scalars."""


NUMPY = Maths(
    abs=np.abs,
    arctan=np.arctan,
    arctan2=np.arctan2,
    cos=np.cos,
    digamma=special.digamma,
    erfcx=special.erfcx,
    exp=np.exp,
    expm1=np.expm1,
    gammaln=special.gammaln,
    log=np.log,
    log1p=np.log1p,
    maximum=np.maximum,
    minimum=np.minimum,
    sigmoid=special.expit,
    sin=np.sin,
    softplus=lambda x: np.logaddexp(0.0, x),
    sqrt=np.sqrt,
    sum=np.sum,
    tanh=np.tanh,
    trigamma=lambda x: special.zeta(2.0, x),
    where=np.where,
    detach=lambda x: x,
    lookup=lambda knots, table, x: table[..., np.searchsorted(knots, x)],
    log_det=lambda pencil, coefficients: pencil.factor(coefficients).log_det,
)
