"""Improper posteriors that can be seen before fitting: a flat prior along a direction that the counts do not bound."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from pymc_nbinla.errors import FitError
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.spec.fixed import INTERCEPT
from pymc_nbinla.spec.spec import Fixed, Spec
from pymc_nbinla.terms.term import Term

MAX_COMPARED = 500
type Direction = tuple[str, str]
"""What a flat direction is, and how to make its prior proper."""


def check_proper(spec: Spec) -> None:
    likelihood, fixed = spec.likelihood, spec.fixed
    if not likelihood.weights.any():
        raise FitError(f"The response {spec.response!r} is missing, or has weight 0, in every row: give some counts.")
    # A row bounds η from below only if it has a count that nothing else can explain.
    bounding = likelihood.y > 0
    if likelihood.link_covariate is not None:
        bounding &= likelihood.link_covariate == 0
    flat = np.flatnonzero(fixed.precision == 0)
    flat_terms = [term for term in spec.terms if term.field.flat.shape[0]]
    if not flat_terms and all(fixed.labels[k] == INTERCEPT for k in flat) and bounding.any():
        return

    effects = [_fixed_columns(fixed, flat), *(term.design @ term.field.flat.T for term in flat_terms)]
    owners = [(term, k) for term in flat_terms for k in range(term.field.flat.shape[0])]

    def direction(k: int) -> Direction:
        return flat_coefficient(fixed.labels[flat[k]]) if k < len(flat) else flat_latent(*owners[k - len(flat)])

    effect = sparse.hstack(effects, format="csr")[likelihood.weights > 0]
    reach = abs(effect)
    one_signed = np.abs(effect.sum(axis=0)) >= (1 - 1e-12) * reach.sum(axis=0)
    for k in np.flatnonzero(one_signed & (bounding[likelihood.weights > 0] @ reach == 0))[:1]:
        what, remedy = direction(int(k))
        beyond = "" if likelihood.link_covariate is None else " where link_covariates is 0"
        raise FitError(f"The posterior is improper: {what} has a flat prior and no positive count{beyond}. {remedy}.")
    if 1 < effect.shape[1] <= MAX_COMPARED:
        _check_distinct((effect.T @ effect).toarray(), direction)


def _check_distinct(gram: Floats, direction: Callable[[int], Direction]) -> None:
    norms = np.sqrt(np.diag(gram))
    values, vectors = linalg.eigh(gram / np.outer(norms, norms))
    if values[0] < 1e-12:
        involved = [direction(int(k)) for k in np.flatnonzero(np.abs(vectors[:, 0]) > 1e-6)]
        what = " and ".join(list(dict.fromkeys(what for what, _ in involved))[:5])
        raise FitError(
            f"The posterior is improper: the data cannot separate the flat priors of {what}. {involved[-1][1]}."
        )


def _fixed_columns(fixed: Fixed, which: Ints) -> sparse.csr_array:
    wanted = np.isin(fixed.dense_at, which)
    places = sparse.csr_array(fixed.dense_at[wanted, None] == which, dtype=float)
    return fixed.sparse[:, which] + sparse.csr_array(fixed.dense[wanted].T) @ places


def flat_coefficient(label: str) -> Direction:
    key = "prec.intercept" if label == INTERCEPT else "prec"
    return f"the coefficient {label!r}", f"Give it a positive precision, with control['fixed'][{key!r}]"


def flat_latent(term: Term, k: int) -> Direction:
    variable = term.variables[0]
    cells = (variable.matrix @ term.field.flat[[k]].T).tocoo().row
    labels = list(variable.coords.values())[-1]
    levels = np.unique(cells % len(labels))
    if len(levels) == 1:
        remedy = "If it has no neighbours, set 'scale.model' to True, which gives an island a normal prior"
        return f"area {labels[levels[0]]} of {term.label!r}", remedy
    remedy = f"Constrain {term.label!r} with 'constr' or 'extraconstr', or give it a small 'diagonal' such as 1e-4"
    return f"a level or trend of {term.label!r}", remedy
