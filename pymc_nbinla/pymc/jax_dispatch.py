"""The Ops under JAX, with their own derivatives for samplers that call `jax.grad`. Imported only when JAX is used."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy import special
from pytensor.graph import Apply
from pytensor.link.jax.dispatch import jax_funcify

from pymc_nbinla.families import density, tails
from pymc_nbinla.maths import NUMPY, Value
from pymc_nbinla.pymc import sparse_jax  # noqa: F401
from pymc_nbinla.pymc.ops import CountOp, LogPmf

type Triple = tuple[Value, Value, Value]

_FUNCTIONS = {name: getattr(jnp, name) for name in ("abs", "exp", "log", "log1p", "maximum", "minimum", "where")}
_JAX = replace(NUMPY, **_FUNCTIONS, digamma=special.digamma, gammaln=special.gammaln, sigmoid=special.expit)


def _counts(y: Value) -> Value:
    return jnp.where((y >= 0) & (y < jnp.inf) & (y == jnp.floor(y)), y, 0)


@jax.custom_jvp
def _log_pmf(y: Value, log_mean: Value, log_size: Value) -> Triple:
    value, mean_slope, size_slope = density.log_pmf(_counts(y), log_mean, log_size, _JAX)
    return jnp.where(y == _counts(y), value, -jnp.inf), mean_slope, size_slope


@_log_pmf.defjvp
def _log_pmf_jvp(inputs: Triple, tangents: Triple) -> tuple[Triple, tuple[Value, ...]]:
    (y, log_mean, log_size), outputs = inputs, _log_pmf(*inputs)
    in_mean, in_both, in_size = density.second_derivatives(_counts(y), log_mean, log_size, outputs[1], outputs[2], _JAX)
    return outputs, _push([outputs[1:], (in_mean, in_both), (in_both, in_size)], tangents)


def _fraction(y: Value, mean: Value, size: Value) -> Value:
    fraction, first = tails.begin(y, mean, size)
    _, last = jax.lax.while_loop(
        lambda at: tails.unfinished(at[1]).any() & (at[0] < tails.MOST_TERMS),
        lambda at: (at[0] + 1, tails.advance(at[0], fraction, at[1])),
        (1.0, first),
    )
    return last[0]


@jax.custom_jvp
def _tail_ratio(y: Value, log_mean: Value, log_size: Value) -> Triple:
    (mean, size), step = density.mean_and_size(log_mean, log_size, _JAX), 1 + tails.STEP * 1j
    by_mean, by_size = _fraction(y, mean * step, size), _fraction(y, mean, size * step)
    return by_size.real, by_mean.imag / tails.STEP, by_size.imag / tails.STEP


@_tail_ratio.defjvp
def _tail_ratio_jvp(inputs: Triple, tangents: Triple) -> tuple[Triple, tuple[Value, ...]]:
    outputs = _tail_ratio(*inputs)
    # JAX cannot be told that the slopes have no derivatives; NaN keeps them from passing for zero.
    return outputs, (*_push([outputs[1:]], tangents), *[jnp.full_like(outputs[0], jnp.nan)] * 2)


def _push(jacobian: list[Any], tangents: Triple) -> tuple[Value, ...]:
    return tuple(in_mean * tangents[1] + in_size * tangents[2] for in_mean, in_size in jacobian)


@jax_funcify.register(CountOp)
def _count_op(op: CountOp, node: Apply, **kwargs: Any) -> Callable[..., Triple]:
    function, dtype = _log_pmf if isinstance(op, LogPmf) else _tail_ratio, node.outputs[0].dtype
    return lambda *inputs: function(*(jnp.asarray(x, dtype) for x in inputs))
