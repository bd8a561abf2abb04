"""Every term, family and output on 1,000 and 50,000 rows, as a multiple of the time of a fit with one iid term."""

import time

import numpy as np
import pandas as pd
from scipy import sparse

import pymc_nbinla as nb
from benchmarks.simulated import PC, lattice


def calls(rows):
    rng = np.random.default_rng(0)
    side = round((rows / 20) ** 0.5)
    n, graph = side**2, lattice(side)
    i, k, x = rng.integers(n, size=rows), rng.integers(6, size=rows), rng.normal(size=rows)
    effect = 0.5 * np.sin(np.arange(n) / side) + rng.normal(0, 0.2, n)
    others = {f"g{j}": rng.integers(12, size=rows) for j in range(8)}
    eta = (
        1
        + 0.3 * x
        + effect[i]
        + rng.normal(0, 0.2, (n, 6))[i, k]
        + sum(rng.normal(0, 0.15, 12)[g] for g in others.values())
    )
    data = pd.DataFrame({"i": i + 1, "j": i + 1 + n, "k": k + 1, "x": x, "E": rng.uniform(0.5, 2, rows)} | others)
    data = data.assign(y=rng.negative_binomial(5, 5 / (5 + np.exp(eta))), area=i + 1, year=k + 1)

    def call(*terms, **arguments):
        return {"model": {"response": "y", "fixed": ["x"], "random": list(terms)}, "data": data} | arguments

    def term(model, id="i", **options):
        return {"id": id, "model": model} | ({"hyper": PC} if model not in ("bym", "iid2d") else {}) | options

    iid, besag = term("iid"), term("besag", graph=graph)
    basis = np.cos(np.outer(np.arange(n) / n * np.pi, np.arange(1, 21)))
    type_iv = besag | {"group": "k", "control.group": {"model": "rw1"}}
    return {
        "iid": call(iid),
        "variant 1": call(iid, E="E", control={"family": {"variant": 1}}),
        "variant 2": call(iid, scale="E", control={"family": {"variant": 2}}),
        "nbinomial2": call(iid, family="nbinomial2", Ntrials=5),
        "nbinomial2, probit": call(iid, family="nbinomial2", Ntrials=5, control={"family": {"link": "probit"}}),
        **{model: call(term(model)) for model in ("rw1", "rw2", "ar1")},
        "ar": call(term("ar", order=2)),
        "seasonal": call(term("seasonal", **{"season.length": 7})),
        **{model: call(term(model, graph=graph)) for model in ("besag", "besagproper", "bym", "bym2")},
        "generic0": call(term("generic0", Cmatrix=5 * sparse.eye_array(n) - graph)),
        "z": call(term("z", Z=basis)),
        "iid2d": call(term("iid2d", n=2 * n), {"id": "j", "copy": "i", "weights": "x"}),
        "replicate": call(term("rw1", replicate="k")),
        "type IV": call(besag | {"id": "area"}, term("rw1", "year"), type_iv),
        "10 hyperparameters": call(iid, *(term("iid", name) for name in others)),
    }


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def timings(rows):
    every = calls(rows)
    times = {name: seconds(lambda call=call: nb.pyinla(**call).summary_fitted_values) for name, call in every.items()}
    call = every["iid"] | {"control": {"compute": {"cpo": True, "waic": True, "dic": True}}}
    model = nb.Model(**call)
    result = model.fit()
    return times | {
        "Model()": seconds(lambda: nb.Model(**call)),
        "1,000 draws": seconds(lambda: result.draws),
        "ArviZ data": seconds(lambda: result.idata),
        "criteria": seconds(lambda: (result.cpo, result.waic, result.dic)),
        "to_pymc()": seconds(model.to_pymc),
    }


def run() -> None:
    timings(1000)  # loads the kernels
    table = pd.DataFrame({f"{rows:,} rows": timings(rows) for rows in (1000, 50_000)})
    print("iid, seconds:", table.loc["iid"].round(3).to_dict())
    print((table / table.loc["iid"]).round(1).to_string())
