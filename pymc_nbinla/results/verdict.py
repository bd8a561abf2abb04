"""Whether a fit can be trusted, and what to do if not."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_nbinla.laplace.fit import Fit
from pymc_nbinla.maths import Floats
from pymc_nbinla.priors.base import Prior
from pymc_nbinla.priors.pc_gamma import PCMGamma

DOUBTFUL = 0.18  # posterior sds: between the 0.1 that is harmless and the 0.3 that must never pass
LEAST_ESS = 400
MOST_RHAT = 1.01  # among ten parameters; the largest of more is larger by chance
UNLIKELY = 0.002  # the prior probability of so small a size
USE_NUTS = 'Fit with method="nuts", or compare the two with Model.crosscheck().'


@dataclass(frozen=True)
class Verdict:
    """Whether a fit describes its posterior well. It is true as a condition if the fit is `trusted`.

    Attributes
    ----------
    error : float
        An estimate of the error in the quantiles, in posterior sds.
    problems : tuple of str
        Why the fit is not trusted, each with its remedy.
    notes : tuple of str
        What is odd about the model rather than the computation.
    """

    error: float
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def trusted(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.trusted

    def __str__(self) -> str:
        size = f"{self.error:.2f}" if self.error >= 0.01 else "under 0.01"
        head = f"Verdict: {'trust' if self else 'do NOT trust'} this fit (estimated error {size} posterior sds)."
        return "\n".join([head, *self.problems, *(f"Note: {note}" for note in self.notes)])


class Mixing(NamedTuple):
    bulk_ess: Floats
    tail_ess: Floats
    rhat: Floats


def judge_laplace(fit: Fit, notes: tuple[str, ...]) -> Verdict:
    causes = {
        "The latent field is too far from normal: many of its nodes rest on few or zero counts.": fit.roughness,
        "The hyperparameters' posterior is too irregular to integrate well.": 3 * fit.integral.error,
    }
    error = math.hypot(*causes.values())
    worst = max(causes, key=causes.__getitem__)
    return Verdict(error, (f"{worst} {USE_NUTS}",) * (error > DOUBTFUL), notes)


def judge_shortcut(distance: float, best: Verdict) -> Verdict:
    """For `gaussian` and `eb`, whose error is measured against the default fit."""
    error = math.hypot(distance, best.error)
    remedy = "The chosen strategy is too crude for these data: remove control['inla']."
    return Verdict(error, best.problems or (remedy,) * (error > DOUBTFUL), best.notes)


def judge_nuts(divergences: int, mixed: Mixing, notes: tuple[str, ...]) -> Verdict:
    least, rhat = min(mixed.bulk_ess.min(), mixed.tail_ess.min()), mixed.rhat.max()
    allowed = MOST_RHAT + 0.004 * max(math.log(len(mixed.rhat) / 10), 0)
    faults = {
        f"NUTS had {divergences} divergent transitions: raise target_accept.": divergences > 0,
        f"The chains disagree (R-hat {rhat:.3f}): raise tune and draws.": not rhat <= allowed,
        f"There are too few effective draws ({least:.0f}): raise draws.": not least >= LEAST_ESS,
    }
    return Verdict(float(2 / np.sqrt(least)), tuple(text for text, found in faults.items() if found), notes)


def mixing(values: Floats, chains: int) -> Mixing:
    """For each column of draws. A constant has nothing to mix; one chain is compared half against half."""
    from arviz_stats.base import array_stats

    moving, count = np.ptp(values, axis=0) > 0, len(values)
    found = np.tile([[float(count)], [count], [1.0]], values.shape[1])
    series = values[: count // 2 * 2 if chains == 1 else count, moving].T.reshape(moving.sum(), max(chains, 2), -1)
    found[0, moving] = array_stats.ess(series, method="bulk")
    found[1, moving] = array_stats.ess(series, method="tail", prob=(0.025, 0.975))
    found[2, moving] = array_stats.rhat(series)
    return Mixing(*found)


def size_conflict(prior: Prior | None, below: float, median: float, above: float) -> tuple[str, ...]:
    """Given θ's quantiles at −1, 0 and 1 sds: is the size far out in its PC prior's tail, and being pulled by it?"""
    if not isinstance(prior, PCMGamma) or (chance := float(np.exp(prior.log_cdf(median)))) > UNLIKELY:
        return ()
    pull = (prior.log_density(above) - prior.log_density(below)) / 2
    if pull < 0.5:
        return ()
    return (
        f"the prior on size conflicts with the data. It gives a size below {np.exp(median):.2g} a probability of "
        f"{chance:.1g}, and pulls the estimate up by about {pull:.1f} sds. If such overdispersion is plausible, use "
        "control={'family': {'hyper': [{'prior': 'pc.mgamma', 'param': [1]}]}}.",
    )
