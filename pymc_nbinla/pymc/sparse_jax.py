"""The sparse Ops and the priors' draws under JAX, as calls back to Python. Imported only when JAX is used."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from pytensor.graph import Apply
from pytensor.link.jax.dispatch import jax_funcify

from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.law import Draw
from pymc_nbinla.pymc.sparse_ops import Factorise, KernelOp, Squares


def _call(op: KernelOp, shapes: list[Any], *inputs: Value) -> Value:
    results = tuple(jax.ShapeDtypeStruct(shape, "float64") for shape in shapes)
    return jax.pure_callback(op.call, results, *inputs, vmap_method="sequential")


@jax_funcify.register(Draw)
def _draw(op: Draw, node: Apply, **kwargs: Any) -> Callable[..., Value]:
    return partial(jax.pure_callback, op.call, jax.ShapeDtypeStruct(op.law.start.shape, "float64"))


@jax_funcify.register(KernelOp)
def _kernel_op(op: KernelOp, node: Apply, **kwargs: Any) -> Callable[..., Value]:
    def evaluate(*inputs: Value) -> Value:
        known = isinstance(op, Factorise)
        shapes = op.static_shapes(node.inputs) if known else op.infer_shape(node, [np.shape(x) for x in inputs])
        return _call(op, shapes, *inputs)

    def keep(*inputs: Value) -> tuple[Value, Value]:
        outputs = evaluate(*inputs)
        return outputs, (inputs, outputs)

    def pull(kept: Value, cotangents: Value) -> tuple[Value, ...]:
        (inputs, outputs), seeds = kept, cotangents[: op.live]
        if isinstance(op, Squares):
            return *[None] * op.held, *op.pull(inputs, outputs, seeds)
        return *[None] * op.held, *_call(op.back(), [np.shape(x) for x in inputs[op.held :]], *inputs, *outputs, *seeds)

    function = evaluate
    if op.live:  # for samplers that call `jax.grad`
        function = jax.custom_vjp(evaluate)
        function.defvjp(keep, pull)
    return function if len(node.outputs) > 1 else lambda *inputs: function(*inputs)[0]
