"""The spec as a plain PyMC model, whose variables have the names, dims and coords of the engines' posterior."""

from contextlib import nullcontext

import numpy as np
import pymc as pm

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.distributions import NBinomial, NBinomial2
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.variables import Variables
from pymc_nbinla.results.arviz_data import row_labels
from pymc_nbinla.spec.spec import Spec


def to_pymc(spec: Spec) -> pm.Model:
    """Rows with no response are left out of the observed variable, so the model stays continuous."""
    variables, rows = Variables(spec), np.flatnonzero(spec.likelihood.observed)
    with pm.Model(coords={"row": row_labels(spec.rows)[rows]}, model=None) as model:
        family = variables.add_family()
        _observe(spec, variables.add_predictor(rows), family, rows)
    return model


def linear_predictor(spec: Spec, name: str | None = None) -> Value:
    """Add the coefficients and the terms to the enclosing model, and return η for every row."""
    model = pm.Model.get_context(error_if_none=False)
    if model is None:
        raise PyINLAError("linear_predictor() adds variables to a model: call it inside `with pm.Model():`.")
    if name is not None and not (isinstance(name, str) and name.strip(":") == name != "" and "/" not in name):
        raise PyINLAError(f"name is {name!r}: give a word such as 'cases', with no '/' and no ':' at either end.")
    variables = Variables(spec)
    with nullcontext(model) if name is None else pm.Model(name) as scope:
        taken = [each for each in map(scope.name_for, variables.names()) if each in {*model.named_vars, *model.coords}]
        if taken:
            raise PyINLAError(f"name is {name!r}, and the model already has {taken[0]!r}: give another `name`.")
        return variables.add_predictor(np.arange(len(spec.offset)))


def _observe(spec: Spec, eta: Value, family: list[Value], rows: np.ndarray) -> None:
    likelihood = spec.likelihood
    weights, exposure = likelihood.weights[rows], np.exp(likelihood.log_exposure[rows])
    shared = {"link": likelihood.link, "weights": None if (weights == 1).all() else weights, "dims": "row"}
    shared["observed"] = likelihood.y[rows]
    if likelihood.family == "nbinomial2":
        NBinomial2(spec.response, eta, np.round(exposure), **shared)
        return
    if likelihood.link_covariate is not None:
        shared |= {"link_covariates": likelihood.link_covariate[rows], "beta": TENSOR.exp(family[1])}
    NBinomial(spec.response, eta, likelihood.log_size(family, TENSOR, rows), E=exposure, **shared)
