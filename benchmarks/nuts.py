"""The smallest bulk ESS per CPU second: `Model.nuts()` against the best of PyMC written by hand, under nutpie.

Both sides sample the same posterior with the same chains, warm-up and draws. Compilation is left out of both; our
time includes the Laplace fit. The hand-written model is tried centred and not, with a diagonal and a low-rank metric.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from scipy import sparse

import pymc_nbinla as nb

RUN = {"draws": 1000, "tune": 500, "chains": 2}
SD_RATE = -np.log(0.05) / 2
HYPER = {"prec": {"prior": "pc.prec", "param": [2, 0.05]}}
CONTROL = {
    "fixed": {"prec.intercept": 0.01, "prec": 0.01},
    "family": {"hyper": {"theta": {"prior": "loggamma", "param": [2, 0.2]}}},
}


@dataclass(frozen=True)
class Case:
    label: str
    data: pd.DataFrame
    term: dict | None = None
    effect: Callable[[bool], pt.TensorVariable] | None = None
    """Adds the term to a PyMC model, centred or not."""

    @property
    def covariates(self) -> list[str]:
        return [column for column in self.data if column.startswith("x")]


def counts(rng: np.random.Generator, intercept: float, effect: np.ndarray, each: int, width: int = 2) -> pd.DataFrame:
    g = np.repeat(np.arange(len(effect)), each)
    x = 0.7 * (rng.normal(size=(len(g), width)) + rng.normal(size=(len(g), 1)))
    mean = np.exp(intercept + x @ rng.normal(0, 0.2, width) + effect[g])
    return pd.DataFrame(x).add_prefix("x").assign(g=g + 1, y=rng.negative_binomial(5, 5 / (5 + mean)))


def normal(name: str, mean: pt.TensorLike, sd: pt.TensorLike, size: int, centred: bool) -> pt.TensorVariable:
    if centred:
        return pm.Normal(name, mean, sd, size=size)
    return pm.Deterministic(name, mean + sd * pm.Normal(f"{name}_raw", size=size))


def mixed(label: str, rng: np.random.Generator, intercept: float, groups: int, each: int) -> Case:
    def effect(centred: bool) -> pt.TensorVariable:
        return normal("g", 0, pm.Exponential("sd", SD_RATE), groups, centred)

    return Case(label, counts(rng, intercept, rng.normal(0, 0.6, groups), each), {"model": "iid"}, effect)


def series(rng: np.random.Generator, steps: int = 300) -> Case:
    def effect(centred: bool) -> pt.TensorVariable:
        sd, rho = pm.Exponential("sd", SD_RATE), pt.tanh(pm.Normal("logit_rho", 0, 0.15**-0.5) / 2)
        step = sd * pt.sqrt(1 - rho**2)
        if centred:
            return pm.AR("g", rho[None], step, init_dist=pm.Normal.dist(0, sd), ar_order=1, shape=steps)
        noise = pm.Normal("g_raw", size=steps)
        later = pytensor.scan(
            lambda new, last, r: r * last + new, [step * noise[1:]], [sd * noise[0]], [rho], return_updates=False
        )
        return pm.Deterministic("g", pt.concatenate([sd * noise[:1], later]))

    truth = np.convolve(rng.normal(0, 0.25, steps + 99), 0.9 ** np.arange(100), "valid")
    return Case("AR1 series", counts(rng, 2, truth, 1), {"model": "ar1"}, effect)


def disease_map(rng: np.random.Generator, side: int = 15) -> Case:
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    graph, areas = sparse.csr_array(sparse.kronsum(line, line)), side * side
    covariance = np.linalg.pinv(np.diag(graph.sum(axis=1)) - graph.toarray(), hermitian=True)
    scale, (i, j) = np.exp(np.log(np.diag(covariance)).mean()), sparse.triu(graph).nonzero()

    def effect(centred: bool) -> pt.TensorVariable:
        sd, phi = pm.Exponential("sd", SD_RATE), pm.Beta("phi", 2, 2)
        spatial = pm.Flat("g_spatial", size=areas, default_transform=pm.distributions.transforms.ZeroSumTransform([-1]))
        pm.Potential("icar", -0.5 * scale * pt.sum((spatial[i] - spatial[j]) ** 2))
        return normal("g", sd * pt.sqrt(phi) * spatial, sd * pt.sqrt(1 - phi), areas, centred)

    truth = 0.5 * rng.multivariate_normal(np.zeros(areas), covariance / scale) + rng.normal(0, 0.25, areas)
    term = {"model": "bym2", "graph": graph, "hyper": HYPER | {"phi": {"prior": "logitbeta", "param": [2, 2]}}}
    return Case("BYM2 map", counts(rng, 2.5, truth, 1), term, effect)


def cases() -> list[Case]:
    rng = np.random.default_rng(1)
    return [
        Case("regression", counts(rng, 1.5, np.zeros(1), 2000, width=8)),
        mixed("mixed, 10,000 rows", rng, 1.5, groups=200, each=50),
        mixed("sparse counts", rng, -1.0, groups=300, each=4),
        series(rng),
        disease_map(rng),
    ]


def rate(sample: Callable[[], xr.DataTree]) -> float:
    start = time.process_time()
    posterior = sample()["posterior"].to_dataset()
    seconds = time.process_time() - start
    ess = az.ess(posterior.drop_vars("g_raw", errors="ignore"), method="bulk")
    return min(float(values.min()) for values in ess.data_vars.values()) / seconds


def ours(case: Case) -> float:
    terms = [{"id": "g", "hyper": HYPER} | case.term] if case.term else []
    model = nb.Model(
        {"response": "y", "fixed": ["1", *case.covariates], "random": terms}, data=case.data, control=CONTROL
    )
    sample = partial(model.nuts, **RUN, random_seed=1, pointwise=False, progressbar=False)
    sample()  # compiles; the Laplace fit is not kept
    return rate(sample)


def by_hand(case: Case) -> Iterator[tuple[float, str]]:
    for centred in (True, False) if case.effect else (True,):
        with pm.Model() as model:
            eta = pm.Normal("a", 0, 10) + case.data[case.covariates].to_numpy() @ pm.Normal(
                "b", 0, 10, size=len(case.covariates)
            )
            eta += case.effect(centred)[case.data["g"].to_numpy() - 1] if case.effect else 0
            pm.NegativeBinomial("y", mu=pt.exp(eta), alpha=pm.Gamma("size", 2, 0.2), observed=case.data["y"])
        compiled = nutpie.compile_pymc_model(model)
        for metric in ("diag", "low_rank"):
            options = RUN | {"seed": 1, "adaptation": metric, "progress_bar": False, "save_warmup": False}
            yield rate(partial(nutpie.sample, compiled, **options)), f"{'' if centred else 'non-'}centred, {metric}"


def run() -> None:
    print(f"{'smallest ESS per second':<24}{'ours':>9}{'PyMC':>9}{'ratio':>9}  best by hand")
    ratios = []
    for case in cases():
        mine, (best, how) = ours(case), max(by_hand(case))
        ratios.append(mine / best)
        print(f"{case.label:<24}{mine:>9.0f}{best:>9.1f}{ratios[-1]:>8.1f}x  {how}", flush=True)
    print(f"{'geometric mean':<42}{np.exp(np.log(ratios).mean()):>8.1f}x")
