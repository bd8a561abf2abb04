"""What happens to the Ops when a graph is compiled."""

from importlib import import_module

import numpy as np
import pytensor.tensor as pt
from pytensor.compile import optdb
from pytensor.graph import Apply, Constant, FunctionGraph, node_rewriter
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.tensor.math import Sum

from pymc_nbinla.families import counts, kernels
from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.ops import JAX_DISPATCH, BelowSaturated, CountOp, LogLikelihood, LogPmf
from pymc_nbinla.pymc.sparse_ops import KernelOp


@node_rewriter([LogPmf])
def sum_inside_kernel(fgraph: FunctionGraph, node: Apply) -> dict[Value, Value] | None:
    """Where rows share a size and only their total is wanted, as in a sampler, let the kernel add them up."""
    (y, log_mean, log_size), (value, mean_slope, size_slope) = node.inputs, node.outputs
    clients = [client for output in (value, size_slope) for client, _ in fgraph.clients[output]]
    if not (
        y.dtype.startswith("int")
        and log_mean.dtype == "float64"
        and all(log_size.broadcastable)
        and all(isinstance(client.op, Sum) and client.out.ndim == 0 for client in clients)
    ):
        return None
    total, slopes, total_slope = LogLikelihood()(y.ravel(), log_mean.ravel(), log_size.squeeze().astype("float64"))
    totals = {value: total, size_slope: total_slope}
    replacements = {client.out: totals[client.inputs[0]].astype(client.out.dtype) for client in clients}
    if fgraph.clients[mean_slope]:
        slopes = slopes if y.ndim == 1 else slopes.reshape(log_mean.shape, ndim=y.ndim)
        replacements[mean_slope] = pt.specify_shape(slopes, mean_slope.type.shape)
    return replacements


@node_rewriter([LogPmf])
def fold_gamma_terms(fgraph: FunctionGraph, node: Apply) -> list[Value] | None:
    """Where the counts and their sizes are constants, as in nbinomial2, so are all the log-gamma terms."""
    y, _, log_size = node.inputs
    if not (isinstance(y, Constant) and isinstance(log_size, Constant)):
        return None
    shape = np.broadcast_shapes(y.data.shape, log_size.data.shape)
    constants = kernels.saturated(counts.flat(y.data, shape), counts.flat(log_size.data, shape))
    rest, rest_slope = (part.reshape(shape).astype(node.outputs[0].dtype) for part in constants)
    value, mean_slope, size_slope = BelowSaturated()(*node.inputs)
    return [value + rest, mean_slope, size_slope + rest_slope]


@node_rewriter([CountOp, KernelOp])
def load_jax_dispatch(fgraph: FunctionGraph, node: Apply) -> None:
    """Changes nothing: it is the moment at which we know that JAX is wanted."""
    import_module(JAX_DISPATCH)


# After the simplifications, which clear the way from an Op to its sums, and before those sums are fused.
optdb.register("nbinla_sum_inside_kernel", dfs_rewriter(sum_inside_kernel), "numba", position=10)
optdb.register("nbinla_fold_gamma_terms", dfs_rewriter(fold_gamma_terms), "numba", position=11)
optdb.register("nbinla_load_jax_dispatch", dfs_rewriter(load_jax_dispatch), "jax", position=100)
