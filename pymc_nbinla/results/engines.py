"""The result of each engine."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pymc_nbinla.draws import Draws
from pymc_nbinla.laplace.conditional import Moments
from pymc_nbinla.laplace.fit import Fit, fit
from pymc_nbinla.laplace.mixture import Mixture
from pymc_nbinla.laplace.pointwise import expectations
from pymc_nbinla.laplace.sampling import sample
from pymc_nbinla.results import criteria
from pymc_nbinla.results.result import QUANTILES, Result
from pymc_nbinla.results.summaries import Gridded, Marginals, Mixed, Sampled
from pymc_nbinla.results.verdict import Verdict, judge_laplace, judge_nuts, judge_shortcut, mixing

if TYPE_CHECKING:
    import xarray as xr


class LaplaceResult(Result):
    method = "Laplace"

    def __init__(self, fit: Fit, draws: int, chains: int, seed: int, pointwise: bool | None) -> None:
        super().__init__(fit.solver.spec, seed, pointwise)
        self.fit, self._shape = fit, (draws, chains)

    @cached_property
    def draws(self) -> Draws:
        return sample(self.fit, *self._shape, self._generator(0))

    @cached_property
    def verdict(self) -> Verdict:
        spec, fitted = self.spec, self.fit
        if (spec.options.strategy, spec.options.integration) == ("auto", "auto"):
            return judge_laplace(fitted, self._conflicts())
        options = replace(spec.options, strategy="auto", integration="auto")
        best = LaplaceResult(fit(replace(spec, options=options), fitted.solver.latent), 1, 1, 0, False)
        return judge_shortcut(distance(self, best), best.verdict)

    @cached_property
    def mlik(self) -> pd.DataFrame | None:
        if not self._asked("mlik"):
            return None
        rows = [f"log marginal-likelihood ({how})" for how in ("integration", "Gaussian")]
        return pd.DataFrame({"mlik": [self.fit.integral.log_evidence, self.fit.log_evidence_gaussian]}, rows)

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        return sample(self.fit, count, 1, rng)

    @cached_property
    def listed(self) -> Marginals:
        return self._mixed([point.listed for point in self.fit.integral.points])

    @cached_property
    def hyperparameters(self) -> Marginals:
        return Gridded(self.fit.integral.margins)

    @cached_property
    def predictors(self) -> Marginals:
        return self._mixed([point.predictor for point in self.fit.integral.points])

    @cached_property
    def pointwise(self) -> criteria.Pointwise:
        return criteria.Pointwise(*expectations(self.fit))

    def _mixed(self, components: list[Moments]) -> Mixed:
        return Mixed(Mixture(components, self.fit.integral.weights))


class NutsResult(Result):
    method = "NUTS"
    mlik = None

    def __init__(self, draws: Draws, stats: "xr.Dataset", seed: int, pointwise: bool | None) -> None:
        super().__init__(draws.spec, seed, pointwise)
        self._draws, self.stats = draws, stats

    @property
    def draws(self) -> Draws:
        return self._draws

    @cached_property
    def idata(self) -> "xr.DataTree":
        idata = self._to_arviz()
        idata["sample_stats"] = self.stats
        return idata

    @cached_property
    def verdict(self) -> Verdict:
        """From the hyperparameters, the coefficients and a spread of the latent nodes."""
        count = len(self.spec.fixed.labels)
        watched = np.r_[:count, np.unique(np.linspace(count, self.draws.x.shape[1], 200, endpoint=False).astype(int))]
        values = np.hstack(
            [self.draws.theta[:, self.spec.free], self.draws.x[:, watched[watched < self.draws.x.shape[1]]]]
        )
        return judge_nuts(self.divergences, mixing(values, self.draws.chains), self._conflicts())

    @property
    def divergences(self) -> int:
        return int(self.stats["diverging"].sum())

    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        picked = rng.choice(len(self.draws.x), count, replace=count > len(self.draws.x))
        return Draws(self.spec, self.draws.theta[picked], self.draws.x[picked])

    @cached_property
    def listed(self) -> Sampled:
        values, noisy = self.draws.listed(), np.flatnonzero(self.spec.listed_noise)
        values[:, noisy] += self._generator(4).normal(
            0, np.sqrt(self.spec.listed_noise[noisy]), (len(values), len(noisy))
        )
        return _sampled(values)

    @cached_property
    def hyperparameters(self) -> Sampled:
        return _sampled(self.draws.theta[:, self.spec.free])

    @cached_property
    def predictors(self) -> Marginals:
        return Sampled(self.draws.predictor, len(self.spec.offset), len(self.draws.x))

    @cached_property
    def pointwise(self) -> criteria.Pointwise:
        return criteria.from_draws(self.draws)


def _sampled(values: np.ndarray) -> Sampled:
    return Sampled(lambda which: values[:, which], values.shape[1], len(values))


def distance(result: Result, reference: Result) -> float:
    """The worst block's error in the reference's sds: its RMS, or a third of its worst parameter's if that is more."""
    ours, theirs = result.parameters(), reference.parameters()
    gaps = np.sqrt(
        (ours[QUANTILES].sub(theirs[QUANTILES]).div(theirs["sd"].clip(lower=1e-12), axis=0) ** 2).mean(axis=1)
    )
    blocks = gaps.groupby(level="block", sort=False)
    return float(max(blocks.apply(lambda block: np.sqrt((block**2).mean())).max(), gaps.max() / 3))
