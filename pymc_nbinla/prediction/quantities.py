"""A fit's variables, coefficients and their sums, by the names that users call them."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from pymc_nbinla.errors import unknown, warn
from pymc_nbinla.prediction.fitted import SAMPLE, Fit, Fitted, arviz_data, sampled
from pymc_nbinla.results.result import Result
from pymc_nbinla.terms.settings import as_number, wrong

type Weights = Mapping[Any, Any] | pd.DataFrame


class Quantities:
    """A fit's variables by name. With the model at hand, terms also answer to the user's spelling and labels."""

    def __init__(self, fit: Fit) -> None:
        self.fitted = Fitted.of(fit) if isinstance(fit, Result | tuple) else None
        idata = self.fitted.idata if self.fitted else arviz_data(fit)
        self.link = (
            self.fitted.spec.likelihood.link.name if self.fitted else idata["posterior"].attrs.get("link", "log")
        )
        groups = [group for group in ("posterior_predictive", "predictions", "posterior") if group in idata.children]
        self.variables = {str(name): array for group in groups for name, array in sampled(idata, group).items()}
        self.coefficients = list(self.variables["fixed"].get_index("coef")) if "fixed" in self.variables else []
        if self.fitted:
            own = {str(name): array for name, array in self.fitted.posterior.items()}
            spelled = {use.label: own[use.name] for uses in self.fitted.spec.encoding.terms for use in uses}
            if (response := self.fitted.spec.response) in self.variables:
                spelled[self.fitted.spec.call.arguments["model"]["response"]] = self.variables[response]
            self.variables = spelled | self.variables | own

    def find(self, name: str, coefficient_first: bool = False) -> xr.DataArray:
        if name in self.coefficients and (coefficient_first or name not in self.variables):
            return self.variables["fixed"].sel(coef=[name])
        if not isinstance(name, str) or name not in self.variables:
            raise unknown("name", name, [*self.variables, *self.coefficients])
        return self.variables[name]

    def check_link(self) -> None:
        if self.link != "log":
            warn(f"Under the link {self.link!r}, exp(effect) is not a ratio of expected counts: compare `mu`.")

    def combine(self, weights: Weights) -> xr.DataArray:
        if isinstance(weights, pd.DataFrame) and weights.index.is_unique:
            weights = weights.fillna(0).to_dict("index")
        if not isinstance(weights, Mapping) or not weights:
            raise wrong("weights", weights, "a dict such as {'x': 1, ('site', 'a'): -1}, or several with their names")
        if all(isinstance(each, Mapping) for each in weights.values()):
            names = pd.Index(list(weights), name="combination", tupleize_cols=False)
            return xr.concat([self.combine(each) for each in weights.values()], names).transpose(*SAMPLE, ...)
        first, *rest = (as_number(f"weights[{key!r}]", weight) * self._node(key) for key, weight in weights.items())
        return sum(rest, first).rename("combination")

    def _node(self, key: Hashable) -> xr.DataArray:
        name, *labels = key if isinstance(key, tuple) else (key,)
        variable = self.find(name, coefficient_first=not labels)
        labels = labels or ([name] if name in self.coefficients else [])
        dims = [dim for dim in variable.dims if dim not in SAMPLE]
        if len(labels) != len(dims):
            raise wrong("A key of weights", key, f"a tuple of {name!r} and a label for each of {dims}")
        for dim, label in zip(dims, labels, strict=True):
            variable = variable.isel({dim: position(variable.get_index(dim), label, str(dim))}, drop=True)
        return variable


def position(labels: pd.Index, label: Any, where: str) -> int:
    """Where exactly one label lies."""
    if (at := labels.get_indexer([label])[0]) < 0:
        raise unknown(where, label, labels[:1000])
    return int(at)
