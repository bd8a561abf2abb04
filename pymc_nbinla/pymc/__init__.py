"""The PyMC engine: Ops, distributions, the model and its sampler."""

# These register the Ops with PyTensor, also in a process that knows them only from a pickle.
from pymc_nbinla.pymc import numba_dispatch, rewrites, sparse_numba  # noqa: F401
