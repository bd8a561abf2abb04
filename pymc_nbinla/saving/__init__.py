"""A model and its fit in one netCDF file."""

from pymc_nbinla.saving.file import load, save

__all__ = ["load", "save"]
