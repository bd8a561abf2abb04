"""One regression fitted to many responses: `fit_many` against a loop over statsmodels' maximum likelihood fit."""

import time
import warnings

import numpy as np
import pandas as pd
from statsmodels.discrete.discrete_model import NegativeBinomial

import pymc_nbinla as nb

RESPONSES = 2000
ROWS = 100
MODEL = {"fixed": ["1", "treated", "age"]}


def simulate(responses: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"treated": np.arange(ROWS) % 2, "age": rng.normal(size=ROWS), "E": rng.uniform(0.5, 2, ROWS)})
    eta = rng.uniform(0, 5, responses) + data[["treated", "age"]].to_numpy() @ rng.normal(0, 0.3, (2, responses))
    size = np.exp(rng.uniform(0.5, 3, responses))
    return data, rng.poisson(rng.gamma(size, data[["E"]].to_numpy() * np.exp(eta) / size))


def ours(data: pd.DataFrame, counts: np.ndarray, cores: int | None) -> np.ndarray:
    table = nb.fit_many(MODEL, data=data, responses=counts, E="E", cores=cores, progressbar=False)
    return table.loc[table["parameter"] == "treated", ["mean", "sd"]].to_numpy()


def loop(data: pd.DataFrame, counts: np.ndarray) -> np.ndarray:
    design, exposure = np.column_stack([np.ones(ROWS), data["treated"], data["age"]]), data["E"].to_numpy()
    with warnings.catch_warnings(action="ignore"):
        fits = [NegativeBinomial(y, design, exposure=exposure).fit(disp=False) for y in counts.T]
        return np.array([(fit.params[1], fit.bse[1]) for fit in fits])


def run() -> None:
    data, counts = simulate(RESPONSES)
    ways = {
        "statsmodels, in a loop": lambda counts: loop(data, counts),
        "fit_many, one core": lambda counts: ours(data, counts, 1),
        "fit_many, all cores": lambda counts: ours(data, counts, None),
    }
    print(f"{f'{RESPONSES:,} responses, {ROWS} rows':<28}{'seconds':>9}{'ratio':>8}{'median gap, sds':>17}")
    first = None
    for label, way in ways.items():
        way(counts[:, :2])  # Loads the kernels here. Starting processes, and loading there, is timed.
        start = time.perf_counter()
        estimate, sd = way(counts).T
        seconds = time.perf_counter() - start
        first = first or (seconds, estimate)
        gap = np.nanmedian(np.abs(estimate - first[1]) / sd)
        print(f"{label:<28}{seconds:>9.1f}{first[0] / seconds:>7.2f}x{gap:>17.3f}")
