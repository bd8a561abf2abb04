"""The posterior predictive distribution of new rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from joblib import Parallel, delayed

from pymc_nbinla.arguments import seed
from pymc_nbinla.draws import BLOCK
from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.prediction.effects import Effects
from pymc_nbinla.prediction.fitted import SAMPLE, Fitted, stacked
from pymc_nbinla.results.arviz_data import row_labels
from pymc_nbinla.results.result import Result
from pymc_nbinla.spec.encoding import TermEncoding
from pymc_nbinla.spec.family import per_row
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.spec.table import Given, Source, Table
from pymc_nbinla.terms.settings import wrong

MAX_VALUES = 250_000_000  # rows × draws: 6 GB for the three variables


class NewRows(Table):
    def column(self, source: Source, where: str = "new_data") -> pd.Series:
        if isinstance(source, Given) and source not in self._given:
            raise PyINLAError(
                f"{source.where} was given as values, which new rows cannot have: make it a column of the data, and "
                "give the column's name there."
            )
        return super().column(source, where)


def predict(
    spec: Spec,
    idata: xr.DataTree | Result,
    new_data: Any,
    given: Mapping[str, Any],
    exclude: str | Sequence[str],
    rng: np.random.Generator,
) -> xr.DataTree:
    """The fit's groups with new `predictions`. `given` holds E, scale, Ntrials, offset and link_covariates."""
    fitted, table = Fitted.checked(spec, idata), NewRows(new_data)
    if len(table) * fitted.count > MAX_VALUES:
        raise PyINLAError(
            f"{len(table):,} rows by {fitted.count:,} draws take {24e-9 * len(table) * fitted.count:.0f} GB, and the "
            f"limit is {MAX_VALUES:,} values: predict the rows in parts, or thin the fit, as in "
            "idata.isel(draw=slice(None, None, 10))."
        )
    values = _simulate(fitted, table, _arguments(spec, table, given), _kept(spec, table, exclude), rng)
    coords = {dim: fitted.posterior[dim].to_numpy() for dim in SAMPLE}
    shape = *map(len, coords.values()), len(table)
    coords["row"] = row_labels(table.rows)
    variables = {name: (tuple(coords), array.reshape(shape)) for name, array in values.items()}
    groups = {name: node.to_dataset(inherit=False).copy() for name, node in fitted.idata.children.items()}
    return xr.DataTree.from_dict(groups | {"predictions": xr.Dataset(variables, coords)})


def _simulate(
    fitted: Fitted,
    table: Table,
    sources: Mapping[str, Source],
    kept: Sequence[Sequence[TermEncoding]],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """draws × rows of the counts, their mean and η."""
    spec, theta, coefficients = fitted.spec, fitted.theta(), fitted.coefficients()
    likelihood = spec.encoding.family.likelihood(table, sources, np.full(len(table), np.nan))
    offset = per_row(table, sources, "offset", 0.0)
    dense, dense_at, indicators = spec.encoding.fixed.design(table)
    terms = {}
    for k, (term, (own, *_), uses) in enumerate(zip(spec.terms, spec.encoding.terms, kept, strict=True)):
        if uses:
            terms[k] = Effects(term, own, uses, table), stacked(fitted.posterior[own.name])
    counts, mu, eta = (np.empty((fitted.count, len(table)), dtype) for dtype in (np.int64, float, float))

    def fill(part: slice, rng: np.random.Generator) -> None:
        family, *hypers = spec.split(theta[part].T)
        np.add(coefficients[part, dense_at] @ dense, offset, out=eta[part])
        if indicators.nnz:
            eta[part] += (indicators @ coefficients[part].T).T
        for k, (effects, values) in terms.items():
            effects.add(eta[part], values[part], hypers[k], rng)
        with np.errstate(over="ignore"):
            np.exp(likelihood.log_mean(eta[part], family[..., None]), out=mu[part])
        counts[part] = likelihood.draw(rng, eta[part], family[..., None])

    # Each part has its own generator, so the draws do not depend on the number of threads.
    step = max(1, BLOCK // max([len(table), *(effects.width for effects, _ in terms.values())]))
    starts, root = range(0, fitted.count, step), seed(rng)
    Parallel(-1 if len(starts) > 1 else 1, require="sharedmem")(
        delayed(fill)(slice(start, start + step), np.random.default_rng([root, start])) for start in starts
    )
    return {spec.response: counts, "mu": mu, "eta": eta}


def _arguments(spec: Spec, table: Table, given: Mapping[str, Any]) -> dict[str, Source]:
    """Those passed now, and otherwise the columns that the model read."""
    sources = {name: table.adopt(value, name) for name, value in given.items() if value is not None}
    unused = {"weights"} if spec.encoding.family.variant == 2 else {"weights", "scale"}
    for name, source in spec.encoding.arguments.items():
        if name not in sources and name not in unused:
            if not isinstance(source, str) or source not in table.names:
                column = f", or add the column {source!r} to new_data" if isinstance(source, str) else ""
                raise PyINLAError(f"The model was fitted with {name}, so the new rows need it: pass {name}={column}.")
            sources[name] = source
    return sources


def _kept(spec: Spec, table: Table, exclude: str | Sequence[str] | None) -> list[list[TermEncoding]]:
    """For each term, those of it and its copies that are not left out."""
    if not isinstance(exclude, str | None) and not pd.api.types.is_list_like(exclude):
        raise wrong("exclude", exclude, "the id of a latent term, or a list of them")
    left_out = [exclude] if isinstance(exclude, str) else list(() if exclude is None else exclude)
    labels = [use.label for uses in spec.encoding.terms for use in uses]
    for label in left_out:
        if label not in labels:
            raise unknown("exclude (latent terms only)", label, labels)
    kept = [[use for use in uses if use.label not in left_out] for uses in spec.encoding.terms]
    for use in (use for uses in kept for use in uses):
        for source in (index.source for index in (use.level, use.group, use.replicate) if index):
            if isinstance(source, str) and source not in table.names:
                raise PyINLAError(
                    f"new_data has no column {source!r}. Add it, with fitted levels or a new level for a fresh "
                    f"effect; or leave the term out with exclude={use.label!r}."
                )
    return kept
