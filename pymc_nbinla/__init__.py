"""Negative binomial models for PyMC, written as pyINLA dicts and fitted by nested Laplace or NUTS."""

from importlib import import_module
from typing import Any

# Names load on first use: PyMC takes seconds to import, and a Laplace fit does not need it.
_HOMES = {
    "errors": ["FitError", "PyINLAError", "PyINLAWarning"],
    "many": ["fit_many"],
    "model": ["Model", "pyinla"],
    "plots": [f"plot_{what}" for what in ("effect", "forecast", "hyperparameters", "map", "pit", "rootogram")],
    "prediction.derived": ["exceedance", "linear_combination", "rate_ratio"],
    "pymc.distributions": ["NBinomial", "NBinomial2", "PCMGamma"],
    "results.marginals": [f"{kind}marginal" for kind in ("d", "p", "q", "r", "e", "t", "hpd", "m", "s", "z")],
    "results.samples": ["hyperpar_sample", "posterior_sample"],
    "saving": ["load", "save"],
    "terms.binning": ["group"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
