"""The part of a term that a picture shows."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from pymc_nbinla.errors import unknown
from pymc_nbinla.prediction.extension import layers
from pymc_nbinla.prediction.fitted import Fitted
from pymc_nbinla.prediction.quantities import position
from pymc_nbinla.terms.autoregressive import AR, AR1
from pymc_nbinla.terms.settings import wrong
from pymc_nbinla.terms.walks import RW1, Seasonal

type Where = Mapping[str, Any] | None


def conditions(where: Where) -> dict[str, list[Any]]:
    """For each column, the values to keep."""
    if not isinstance(where, Mapping | None):
        raise wrong("where", where, "a dict such as {'district': 'north'}")
    found = {column: value if isinstance(value, list) else [value] for column, value in (where or {}).items()}
    if not all(found.values()):
        raise wrong("where", where, "at least one value for each column")
    return found


def selected(fitted: Fitted, term: str, where: Where) -> tuple[xr.DataArray, list[str]]:
    """The term's effect with its columns as dims, and those of them along which it is ordered, as in time."""
    effect = fitted.effect(term)
    pairs = zip(fitted.spec.terms, fitted.spec.encoding.terms, strict=True)
    field, use = next((each.field, use) for each, uses in pairs for use in uses if use.label == term)
    roles = {"replicate": use.replicate, "group": use.group, "level": use.level}
    names = {role: index.source if isinstance(index.source, str) else role for role, index in roles.items() if index}
    # A column may be called `draw`, or serve as both group and replicate.
    dims = {role: f"{name} ({role})" if _clashes(name, names) else name for role, name in names.items()}
    effect = effect.rename(dict(zip(effect.dims[2:], dims.values(), strict=True)))
    for dim, values in conditions(where).items():
        if dim not in dims.values():
            raise unknown("where", dim, dims.values())
        effect = effect.isel({dim: [position(effect.get_index(dim), value, f"where[{dim!r}]") for value in values]})
    kinds = dict(zip(("group", "level"), layers(field, use), strict=True))
    return effect, [dims[role] for role, layer in kinds.items() if isinstance(layer.kind, RW1 | AR1 | AR | Seasonal)]


def _clashes(name: str, names: Mapping[str, str]) -> bool:
    return ["chain", "draw", *names.values()].count(name) > 1


def caption(term: str, where: Where) -> str:
    return ", ".join([term, *(f"{key} = {', '.join(map(str, values))}" for key, values in conditions(where).items())])
