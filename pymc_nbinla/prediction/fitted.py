"""A fit as users hand it over, checked against its model and read back into arrays."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_nbinla.draws import Draws
from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.maths import Floats
from pymc_nbinla.results.arviz_data import storable
from pymc_nbinla.results.result import Result
from pymc_nbinla.spec.spec import Spec

type Fit = Result | xr.DataTree | tuple[Any, Result | xr.DataTree]

SAMPLE = ("chain", "draw")
SATURATED = 37.0  # the θ at which a correlation rounds to 1


def arviz_data(fit: object) -> xr.DataTree:
    idata = fit.idata if isinstance(fit, Result) else fit
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise PyINLAError(
            f"The fit is a {type(fit).__name__} with no posterior group: give what Model.fit, Model.laplace or "
            "Model.nuts returned."
        )
    return idata


def sampled(idata: xr.DataTree, group: str) -> xr.Dataset:
    """A group with the dims chain and draw, even if a single one was selected."""
    data = idata[group].to_dataset()
    data = data.expand_dims([dim for dim in SAMPLE if dim in data.coords and not data[dim].ndim])
    if not all(data.sizes.get(dim) for dim in SAMPLE):
        raise PyINLAError(f"The {group} has sizes {dict(data.sizes)}: keep at least one 'chain' and one 'draw'.")
    return data


def stacked(variable: xr.DataArray) -> np.ndarray:
    """Its values with all the draws along the first axis."""
    values = variable.transpose(*SAMPLE, ...).to_numpy()
    return values.reshape(len(values) * values.shape[1], *values.shape[2:])


@dataclass(frozen=True, eq=False)
class Fitted:
    """A model with its posterior, whose coords are the model's own labels in the model's order."""

    spec: Spec
    idata: xr.DataTree
    posterior: xr.Dataset
    result: Result | None

    @classmethod
    def of(cls, fit: Fit) -> "Fitted":
        """From a result, or from a pair of a model and its ArviZ data."""
        if isinstance(fit, Result):
            return cls.checked(fit.spec, fit)
        if isinstance(fit, tuple) and len(fit) == 2 and isinstance(getattr(fit[0], "spec", None), Spec):
            return cls.checked(fit[0].spec, fit[1])
        raise PyINLAError(f"fit is a {type(fit).__name__}: give the result of Model.fit, or the pair (model, idata).")

    @classmethod
    def checked(cls, spec: Spec, fit: Result | xr.DataTree) -> "Fitted":
        idata, result = arviz_data(fit), fit if isinstance(fit, Result) else None
        if result and result.spec.encoding.family != spec.encoding.family:
            raise _foreign("its family, link or variant differs")
        posterior, expected = sampled(idata, "posterior"), _variables(spec)
        if posterior.attrs.get("inference_library") == "pymc_nbinla":
            _check_own(spec, idata, {str(name) for name in posterior} - expected.keys())
        for name, coords in expected.items():
            if name not in posterior or set(posterior[name].dims) != {*SAMPLE, *coords}:
                raise _foreign(f"its posterior has no {name!r} with dims {(*SAMPLE, *coords)}")
        for dim, labels in {dim: labels for coords in expected.values() for dim, labels in coords.items()}.items():
            posterior = _relabelled(posterior, dim, labels)
        ordered = {name: posterior[name].transpose(*SAMPLE, *coords) for name, coords in expected.items()}
        return cls(spec, idata, xr.Dataset(ordered), result)

    @property
    def count(self) -> int:
        return self.posterior.sizes["chain"] * self.posterior.sizes["draw"]

    def thinned(self, most: int) -> "Fitted":
        """With about `most` draws at most, evenly spaced."""
        return replace(self, posterior=self.posterior.thin(draw=-(-self.count // most)))

    def effect(self, term: str) -> xr.DataArray:
        """A latent term's effect, by the user's spelling of its id."""
        names = {use.label: use.name for uses in self.spec.encoding.terms for use in uses}
        if not isinstance(term, str) or term not in names:
            raise unknown("term", term, names)
        return self.posterior[names[term]]

    def coefficients(self) -> Floats:
        return stacked(self.posterior["fixed"]) if self.spec.fixed.labels else np.empty((self.count, 0))

    def theta(self) -> Floats:
        """draws × hyperparameters on the internal scale, fixed ones included."""
        theta = np.tile(self.spec.initial(), (self.count, 1))
        with np.errstate(divide="ignore"):
            for i in self.spec.free:
                hyper = self.spec.hypers[i]
                theta[:, i] = hyper.scale.to_internal(stacked(self.posterior[hyper.name]))
        return np.where(np.isinf(theta), np.sign(theta) * SATURATED, theta)

    def draws(self) -> Draws:
        """Each node is read from a variable that reports it alone."""
        fields = [np.empty((self.count, term.field.size)) for term in self.spec.terms]
        for term, field in zip(self.spec.terms, fields, strict=True):
            for variable in term.variables:
                if (np.diff((matrix := variable.matrix).indptr) == 1).all():
                    values = stacked(self.posterior[variable.name]).reshape(self.count, -1)
                    field[:, matrix.indices] = values / matrix.data
        return Draws(self.spec, self.theta(), np.hstack([self.coefficients(), *fields]))


def _variables(spec: Spec) -> dict[str, dict[str, pd.Index]]:
    """What a posterior of this model holds, with the coords of each variable."""
    variables = {"fixed": {"coef": pd.Index(spec.fixed.labels)}} if spec.fixed.labels else {}
    variables |= {spec.hypers[i].name: {} for i in spec.free}
    return variables | {variable.name: variable.coords for term in spec.terms for variable in term.variables}


def _check_own(spec: Spec, idata: xr.DataTree, extra: set[str]) -> None:
    """Our own data may have gained a user's variables, but no further term or hyperparameter, nor other counts."""
    for key, own in {"family": spec.likelihood.family, "link": spec.likelihood.link.name}.items():
        if (found := idata["posterior"].attrs.get(key, own)) != own:
            raise _foreign(f"its {key} is {found!r}, and this model's is {own!r}")
    endings = ("_prec", "_prec1", "_rho", "_phi", "_diag", "_pacf1", "_spatial")
    for name in sorted(extra):
        if name in ("fixed", "size") or name.endswith(endings) or f"{name}_level" in idata["posterior"].dims:
            raise _foreign(f"its posterior has {name!r}, which this model does not estimate")
    if "observed_data" in idata.children:
        counts = idata["observed_data"].get(spec.response)
        if counts is None or not np.array_equal(counts, spec.likelihood.y[spec.likelihood.observed]):
            raise _foreign(f"its observed_data are not this model's counts of {spec.response!r}")


def _relabelled(posterior: xr.Dataset, dim: str, labels: pd.Index) -> xr.Dataset:
    found = posterior.get_index(dim)
    if not found.equals(labels):
        order = pd.Index(storable(found)).drop_duplicates().get_indexer(storable(labels))
        if len(found) != len(labels) or (order < 0).any():
            raise _foreign(
                f"its {dim!r} has {len(found)} labels {found[:6].tolist()}, and this model has {len(labels)}: "
                f"{labels[:6].tolist()}"
            )
        posterior = posterior if (np.diff(order) == 1).all() else posterior.isel({dim: order})
    return posterior.assign_coords({dim: labels.rename(dim)})


def _foreign(reason: str) -> PyINLAError:
    return PyINLAError(f"The fit comes from another model: {reason}. Use the model that was fitted, or fit this one.")
