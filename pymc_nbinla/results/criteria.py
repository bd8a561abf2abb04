"""DIC, WAIC, CPO and PIT, from expectations over each row's predictor."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pymc_nbinla.draws import Draws
from pymc_nbinla.maths import Floats
from pymc_nbinla.spec.spec import Spec

HEAVY_TAIL = 0.7  # Pareto's k above which reweighted draws cannot stand in for leaving the row out


class Pointwise(NamedTuple):
    """For each row, with ℓ its unweighted log likelihood. NaN where it is not observed."""

    eta: Floats
    """The posterior mean of η."""
    mean: Floats
    """Of ℓ."""
    variance: Floats
    log_po: Floats
    """log E exp ℓ."""
    log_cpo: Floats
    """log E exp(w·ℓ) with the row left out."""
    pit: Floats
    """P(Y ≤ y) with the row left out."""
    atom: Floats
    """P(Y = y) with the row left out."""
    failure: Floats


def from_draws(draws: Draws) -> Pointwise:
    """Rows are left out by Pareto-smoothed importance sampling."""
    from arviz_stats.base import array_stats

    likelihood = draws.spec.likelihood
    table = np.full((len(Pointwise._fields), len(likelihood.y)), np.nan)
    for rows in draws.blocks(np.flatnonzero(likelihood.observed)):
        eta = draws.predictor(rows)
        log_p = likelihood.log_density(eta, draws.family, rows)
        weighted = log_p * likelihood.weights[rows]
        log_weights, tail = array_stats.psislw(weighted.T, axis=-1)
        weights = special.softmax(log_weights.T, axis=0)
        table[:, rows] = (
            eta.mean(0),
            log_p.mean(0),
            log_p.var(0),
            special.logsumexp(log_p, 0) - np.log(len(eta)),
            special.logsumexp(weighted, 0, weights),
            (weights * likelihood.cdf(eta, draws.family, rows)).sum(0),
            (weights * np.exp(log_p)).sum(0),
            tail > HEAVY_TAIL,
        )
    return Pointwise(*table)


def dic(spec: Spec, rows: Pointwise, family: Floats) -> dict[str, Any]:
    """The plug-in deviance is at the mean of η and at `family`, the mode of θ."""
    likelihood, eta = spec.likelihood, np.nan_to_num(rows.eta)
    mean = -2 * likelihood.weights * rows.mean
    effective = mean + 2 * likelihood.weights * likelihood.log_density(eta, family)
    total, count = np.nansum(mean), np.nansum(effective)
    return {
        "dic": total + count,
        "p.eff": count,
        "mean.deviance": total,
        "deviance.mean": total - count,
        "dic.sat": total + count + 2 * likelihood.constant(family),
        "local.dic": mean + effective,
        "local.p.eff": effective,
    }


def waic(rows: Pointwise) -> dict[str, Any]:
    local = -2 * (rows.log_po - rows.variance)
    return {
        "waic": np.nansum(local),
        "p.eff": np.nansum(rows.variance),
        "local.waic": local,
        "local.p.eff": rows.variance,
    }


def cpo(rows: Pointwise, rng: np.random.Generator) -> dict[str, Any]:
    """INLA's PIT is not uniform for counts; one drawn between P(Y < y) and P(Y ≤ y) is."""
    randomised = np.clip(rows.pit - rng.uniform(size=len(rows.pit)) * rows.atom, 0, 1)
    return {"cpo": np.exp(rows.log_cpo), "pit": rows.pit, "pit.randomised": randomised, "failure": rows.failure}
