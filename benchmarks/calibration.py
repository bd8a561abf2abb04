"""Simulation-based calibration of both engines: a truth drawn from the prior should rank uniformly in the draws."""

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import pymc_nbinla as nb

FITS, GROUPS, EACH = 300, 40, 3
MODEL = {
    "response": "y",
    "fixed": ["1", "x"],
    "random": [{"id": "g", "model": "iid", "hyper": {"prec": {"prior": "pc.prec", "param": [2, 0.05]}}}],
}
CONTROL = {"fixed": {"prec": 4, "prec.intercept": 1, "mean.intercept": -0.5}}


def from_prior(rng):
    """Parameters and counts, drawn without the package."""
    distance, sd = rng.exponential(1 / 7), rng.exponential(2 / -np.log(0.05))
    theta = optimize.brentq(lambda t: 2 * (t - special.digamma(np.exp(t))) - distance**2, -10, 28)
    intercept, slope, effects = rng.normal(-0.5, 1), rng.normal(0, 0.5), rng.normal(0, sd, GROUPS)
    g, x = np.repeat(np.arange(GROUPS), EACH), rng.normal(size=GROUPS * EACH)
    y = rng.poisson(np.exp(intercept + slope * x + effects[g] - theta) * rng.gamma(np.exp(theta), size=len(g)))
    truth = {"log size": theta, "log precision": -2 * np.log(sd), "intercept": intercept, "slope": slope}
    return truth | {"a group": effects[0]}, {"y": y, "x": x, "g": g}


def run() -> None:
    ranks = {"laplace": [], "nuts": []}
    for seed in range(FITS):
        truth, data = from_prior(np.random.default_rng(seed))
        model = nb.Model(MODEL, data=data, control=CONTROL)
        for method, own in ranks.items():
            draws = model.fit(method, draws=500, chains=2, random_seed=seed, progressbar=False).draws
            own.append((np.hstack([draws.theta, draws.x[:, :3]]) < list(truth.values())).mean(0))
    for method, own in ranks.items():
        own = pd.DataFrame(own, columns=list(truth))
        table = {
            "uniformity, p": own.apply(lambda rank: stats.kstest(rank, "uniform").pvalue),
            "50% coverage": ((own - 0.5).abs() < 0.25).mean(),
            "95% coverage": ((own - 0.5).abs() < 0.475).mean(),
        }
        print(f"{method}, {FITS} fits\n{pd.DataFrame(table).round(3).to_string()}")
