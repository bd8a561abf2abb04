"""The array namespace, in PyTensor."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor import config
from pytensor.gradient import disconnected_grad

from pymc_nbinla.maths import Floats, Function, Maths, Value
from pymc_nbinla.pymc.sparse_ops import log_det


def as_float(value: Any) -> Value:
    """`value` as a tensor of floats. Left to itself, PyTensor would take log(2.0) in single precision."""
    if not isinstance(value, pt.Variable):
        return pt.as_tensor(np.asarray(value, config.floatX))
    return value if value.dtype.startswith("float") else value.astype(config.floatX)


def _as_mask(condition: Any) -> Value:
    return condition if isinstance(condition, pt.Variable) else np.asarray(condition)


def _on_floats(function: Function) -> Function:
    return lambda *arguments: function(*map(as_float, arguments))


def _lookup(knots: Floats, table: Floats, x: Value) -> Value:
    return as_float(table)[..., pt.searchsorted(as_float(knots), disconnected_grad(as_float(x)))]


TENSOR = Maths(
    abs=_on_floats(pt.abs),
    arctan=_on_floats(pt.arctan),
    arctan2=_on_floats(pt.arctan2),
    cos=_on_floats(pt.cos),
    digamma=_on_floats(pt.digamma),
    erfcx=_on_floats(pt.erfcx),
    exp=_on_floats(pt.exp),
    expm1=_on_floats(pt.expm1),
    gammaln=_on_floats(pt.gammaln),
    log=_on_floats(pt.log),
    log1p=_on_floats(pt.log1p),
    maximum=_on_floats(pt.maximum),
    minimum=_on_floats(pt.minimum),
    sigmoid=_on_floats(pt.sigmoid),
    sin=_on_floats(pt.sin),
    softplus=_on_floats(pt.softplus),
    sqrt=_on_floats(pt.sqrt),
    sum=pt.sum,
    tanh=_on_floats(pt.tanh),
    trigamma=lambda x: pt.polygamma(1, as_float(x)),
    where=lambda condition, x, y: pt.where(_as_mask(condition), as_float(x), as_float(y)),
    detach=_on_floats(disconnected_grad),
    lookup=_lookup,
    log_det=log_det,
)
