"""A log density as the C function that nutpie calls.

The data are passed by address, so the code depends only on the form of the model. It is kept for the process and on
disk, and another data set of the same form compiles nothing.
"""

from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from numba import types
from nutpie.compile_pymc import CompiledPyMCModel, address_as_void_pointer
from pytensor.graph import Constant, ancestors, clone_replace
from pytensor.graph.basic import equal_computations
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key
from pytensor.tensor.elemwise import Elemwise

from pymc_nbinla.maths import Floats, Value

_POINTER = types.CPointer(types.double)
_SOURCE = """
def log_density(size, point_at, gradient_at, value_at, table_at):
    point, gradient = carray(point_at, size), carray(gradient_at, size)
    table = carray(table_at, ({count} + 1, 3), np.int64)
    split = table[{count}, 0]
    arguments = (point[:split], point[split:], {arrays})
    try:
        value, by_u, by_z = graph(*arguments)
    except Exception:
        return 1
    value_at[0] = check = value.item()
    for i in range(len(point)):
        gradient[i] = by_u[i] if i < split else by_z[i - split]
        check += gradient[i]
    return 0 if np.isfinite(check) else 3
"""  # nutpie takes a positive result as a divergence
_KNOWN: list[tuple[Value, list[Value], Any]] = []
type LogDensity = Callable[[Value, Value], tuple[Value, list[Value]]]


def for_nutpie(log_density: LogDensity, sizes: tuple[int, int], start: Callable[[Any], Floats]) -> CompiledPyMCModel:
    """A model whose one variable, `point`, is u followed by z."""
    u, z, size = pt.dvector("u"), pt.dvector("z"), sum(sizes)
    total, inputs, arrays = lift(*log_density(u, z))
    table = np.array([*([a.ctypes.data, *a.shape, 0, 0][:3] for a in arrays), [sizes[0], 0, 0]], np.int64)
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=_function(total, [u, z, *inputs]),
        compiled_expand_func=_keep_point(),
        initial_point_func=start,
        shared_data={str(k): array for k, array in enumerate(arrays)},  # kept alive for the table's sake
        shared_var_keys={},
        user_data=table,
        n_expanded=size,
        shape_info=(["point"], [slice(size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"point": (size,)},
        _coords={},
    )


def lift(total: Value, scalars: Sequence[Value]) -> tuple[Value, list[Value], list[np.ndarray]]:
    """Make an input of each constant array, and of each number that the arithmetic of `scalars` ends with."""
    outer = [x for x in ancestors(scalars, _leaves(scalars)) if _is_arithmetic(x)]
    numbers = {x for result in outer for x in result.owner.inputs}
    lifted = [x for x in ancestors([total]) if isinstance(x, pt.TensorConstant) and (x.ndim or x in numbers)]
    arrays = [np.array(x.data, None if x.ndim else float, order="C") for x in lifted]
    inputs = [pt.tensor(dtype=a.dtype, shape=[1 if n == 1 else None for n in a.shape]) for a in arrays]
    return clone_replace(total, dict(zip(lifted, inputs, strict=True)), rebuild_strict=False), inputs, arrays


def _is_arithmetic(x: Value) -> bool:
    return bool(x.owner) and isinstance(x.owner.op, Elemwise)


def _leaves(scalars: Sequence[Value]) -> list[Value]:
    return [x for x in ancestors(scalars) if x.ndim and not isinstance(x, Constant)]


def _function(total: Value, inputs: list[Value]) -> Any:
    for other, others, function in _KNOWN:
        alike = [x.type for x in inputs] == [x.type for x in others]
        if alike and equal_computations([total], [other], inputs, others):
            return function
    _KNOWN.append((total, inputs, _compile(total, inputs)))
    return _KNOWN[-1][2]


def _compile(total: Value, inputs: list[Value]) -> Any:
    outputs = [total, *pt.grad(total, inputs[:2], disconnected_inputs="ignore")]
    rewritten = pytensor.function(inputs, outputs, mode="NUMBA", on_unused_input="ignore").maker.fgraph
    graph, key = numba_funcify_and_cache_key(rewritten)
    shapes = ["()", "table[{0}, 1]", "(table[{0}, 1], table[{0}, 2])"]
    arrays = [
        f"carray(pointer(table[{k}, 0]), {shapes[x.ndim].format(k)}, np.{x.dtype})" for k, x in enumerate(inputs[2:])
    ]
    source = _SOURCE.format(count=len(arrays), arrays=", ".join(arrays))
    scope = {"graph": graph, "carray": numba.carray, "pointer": address_as_void_pointer, "np": np, "__name__": __name__}
    key = key and sha256(f"{key}{source}{pytensor.__version__}".encode()).hexdigest()
    signature = types.int64(types.uint64, _POINTER, _POINTER, _POINTER, types.voidptr)
    function = compile_numba_function_src(source, "log_density", scope, cache_key=key)
    return numba.cfunc(signature, cache=bool(key and pytensor.config.numba__cache))(function)


@cache
def _keep_point() -> Any:
    signature = types.int64(types.uint64, types.uint64, _POINTER, _POINTER, types.voidptr)
    return numba.cfunc(signature, cache=True)(_copy)


def _copy(size: int, expanded: int, point: Any, out: Any, table: Any) -> int:
    for i in range(size):
        out[i] = point[i]
    return 0
