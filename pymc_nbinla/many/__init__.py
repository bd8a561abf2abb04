"""One model fitted to many responses or data sets."""

from pymc_nbinla.many.fitting import fit_many

__all__ = ["fit_many"]
