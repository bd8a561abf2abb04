"""The Laplace fit's error against long NUTS runs on simulated models, and how well its verdict knows it."""

import pandas as pd

import pymc_nbinla as nb
from benchmarks import simulated
from pymc_nbinla.results.engines import distance

MODELS = 100
STRATEGIES = {
    "default": {},
    "gaussian": {"strategy": "gaussian"},
    "eb": {"int.strategy": "eb"},
    "gaussian and eb": {"strategy": "gaussian", "int.strategy": "eb"},
}


def run() -> None:
    rows, unusable = [], 0
    for seed in range(MODELS):
        call = simulated.make(seed)
        exact = nb.Model(**call).fit("nuts", draws=5000, chains=2, random_seed=seed, progressbar=False)
        unusable += not exact.verdict
        for name, inla in STRATEGIES.items() if exact.verdict else ():
            result = nb.pyinla(**call | {"control": call.get("control", {}) | {"inla": inla}})
            rows.append({"strategy": name, "error": distance(result, exact), "flagged": not result.verdict})
    fits = pd.DataFrame(rows)
    print(
        f"{MODELS - unusable} models; NUTS gave no reference for {unusable} more. Error in sds, with Monte Carlo noise:"
    )
    print(fits.groupby("strategy", sort=False)["error"].quantile([0.5, 0.9, 1]).unstack().round(3).to_string())
    for label, chosen in (("above 0.3", fits["error"] > 0.3), ("below 0.1", fits["error"] < 0.1)):
        print(f"error {label}: {fits['flagged'][chosen].sum()} of {chosen.sum()} fits flagged")
