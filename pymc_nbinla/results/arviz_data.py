"""Draws as ArviZ data: the one place where variables get their names, dims and coords."""

from collections.abc import Callable
from importlib.metadata import version

import numpy as np
import pandas as pd
import xarray as xr

from pymc_nbinla.draws import Draws
from pymc_nbinla.maths import Floats, Ints

SMALL = 10_000_000  # rows × draws up to which values for each row are included unasked


def to_arviz(
    draws: Draws, rng: np.random.Generator, pointwise: bool | None, attrs: dict[str, str | float]
) -> xr.DataTree:
    """`pointwise` says whether to add the groups that hold rows × draws; None adds them if they are small."""
    spec, likelihood = draws.spec, draws.spec.likelihood
    observed, missing = np.flatnonzero(likelihood.observed), np.flatnonzero(~likelihood.observed)
    counts = {spec.response: ("row", likelihood.y[observed].astype(np.int64))}
    groups = {
        "posterior": posterior(draws),
        "observed_data": xr.Dataset(counts, {"row": row_labels(spec.rows)[observed]}),
    }
    held = {hyper.name: hyper.scale.to_user(hyper.initial) for hyper in spec.hypers if hyper.fixed}
    if held:
        groups["constant_data"] = xr.Dataset(held)

    def log_likelihood(eta: Floats, rows: Ints) -> Floats:
        return likelihood.log_density(eta, draws.family, rows) * likelihood.weights[rows]

    def predicted(eta: Floats, rows: Ints) -> Ints:
        return likelihood.draw(rng, eta, draws.family, rows)

    per_row = [("log_likelihood", observed, log_likelihood), ("posterior_predictive", observed, predicted)]
    for name, rows, make in [*per_row, ("predictions", missing, predicted)]:
        if len(rows) and (len(rows) * len(draws.x) <= SMALL if pointwise is None else pointwise):
            groups[name] = _per_row(draws, rows, make)
    for group in groups.values():
        group.attrs = {"inference_library": "pymc_nbinla", "inference_library_version": version("pymc_nbinla")}
    groups["posterior"].attrs |= {"family": likelihood.family, "link": likelihood.link.name} | attrs
    return xr.DataTree.from_dict(groups)


def posterior(draws: Draws) -> xr.Dataset:
    spec, (coefficients, *fields) = draws.spec, draws.fields()
    variables = {"fixed": (coefficients, {"coef": pd.Index(spec.fixed.labels)})} if spec.fixed.labels else {}
    for i in spec.free:
        hyper = spec.hypers[i]
        if i == 0 and spec.family_hypers:
            variables["theta"] = draws.theta[:, 0], {}
        variables[hyper.name] = hyper.scale.to_user(draws.theta[:, i]), {}
    for term, field in zip(spec.terms, fields, strict=True):
        variables |= {variable.name: (field @ variable.matrix.T, variable.coords) for variable in term.variables}
    return labelled(variables, draws.chains, len(draws.x) // draws.chains)


def labelled(variables: dict[str, tuple[np.ndarray, dict[str, pd.Index]]], chains: int, draws: int) -> xr.Dataset:
    """Arrays whose first axis is all the draws, each with the coords of the rest."""
    coords: dict[str, np.ndarray | pd.Index] = {"chain": np.arange(chains), "draw": np.arange(draws)}
    arrays = {}
    for name, (values, own) in variables.items():
        coords |= {dim: storable(index) for dim, index in own.items()}
        arrays[name] = ("chain", "draw", *own), values.reshape(chains, draws, *map(len, own.values()))
    return xr.Dataset(arrays, coords)


def row_labels(rows: pd.Index) -> np.ndarray:
    """The data's own, unless they repeat."""
    return storable(rows) if rows.is_unique else np.arange(len(rows))


def storable(labels: pd.Index) -> np.ndarray:
    """Labels in a type that netCDF can hold: numbers and plain dates as they are, anything else as text."""
    values = labels.to_timestamp().to_numpy() if isinstance(labels, pd.PeriodIndex) else labels.to_numpy()
    return values if values.dtype.kind in "biufMm" else np.array([str(label) for label in labels], object)


def _per_row(draws: Draws, rows: Ints, make: Callable[[Floats, Ints], np.ndarray]) -> xr.Dataset:
    values = np.hstack([make(draws.predictor(block), block) for block in draws.blocks(rows)])
    coords = {"row": pd.Index(row_labels(draws.spec.rows)[rows])}
    return labelled({draws.spec.response: (values, coords)}, draws.chains, len(values) // draws.chains)
