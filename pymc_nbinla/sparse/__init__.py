"""Sparse Gaussians under linear constraints: one analysis of the pattern, then many factorisations."""

from pymc_nbinla.sparse.pencil import Factor, Pencil, SingularError

__all__ = ["Factor", "Pencil", "SingularError"]
