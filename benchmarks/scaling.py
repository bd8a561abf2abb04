"""How the time and memory of a Laplace fit with full tables grow with ten times the rows."""

import resource
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import pymc_nbinla as nb
from benchmarks.simulated import PC, lattice


def counts(rng, eta, covariates, terms=(), **index):
    data = pd.DataFrame({f"x{j}": rng.normal(size=len(eta)) for j in range(covariates)})
    mean = np.exp(1 + eta + 0.2 * data["x0"])
    model = {"response": "y", "fixed": list(data), "random": list(terms)}
    return {"model": model, "data": data.assign(y=rng.negative_binomial(4, 4 / (4 + mean)), **index)}


def regression(rng, rows):
    return counts(rng, np.zeros(rows), 10)


def groups(rng, rows):
    g = rng.integers(rows // 20, size=rows)
    return counts(rng, rng.normal(0, 0.4, rows // 20)[g], 3, [{"id": "g", "model": "iid", "hyper": PC}], g=g)


def series(rng, rows):
    level = np.convolve(rng.normal(0, 0.15, rows + 99), 0.93 ** np.arange(100), "valid")
    return counts(rng, level, 1, [{"id": "t", "model": "ar1", "hyper": PC}], t=np.arange(rows))


def disease_map(rng, rows):
    side = round((rows / 10) ** 0.5)
    year, area = np.divmod(np.arange(10 * side**2), side**2)
    risk = 0.5 * np.cos(area // side / 6 + np.sin(area % side / 4)) + rng.normal(0, 0.15, side**2)[area] + year / 20
    terms = [{"id": "area", "model": "bym2", "graph": lattice(side)}, {"id": "year", "model": "rw1", "hyper": PC}]
    return counts(rng, risk, 2, terms, area=area, year=year)


def tabulate(call):
    result = nb.pyinla(**call)
    return result.summary_random, result.summary_linear_predictor, result.summary_fitted_values, result.mlik


def measure(make, rows):
    """Seconds, megabytes allocated by the fit, and the peak megabytes of a process after its first fit."""
    tabulate(make(np.random.default_rng(0), rows))
    process, times = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3, []
    for seed in (1, 2, 3):
        call, start = make(np.random.default_rng(seed), rows), time.perf_counter()
        tabulate(call)
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    tabulate(call)
    return np.median(times), tracemalloc.get_traced_memory()[1] / 1e6, process


def run() -> None:
    print(f"{'model':<13}{'rows':>10}{'seconds':>9}{'process MB':>12}{'time growth':>13}{'memory growth':>15}")
    for make, rows in ((regression, 1_000_000), (groups, 300_000), (series, 50_000), (disease_map, 100_000)):
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
            small, large = (np.array(fresh.submit(measure, make, size).result()) for size in (rows // 10, rows))
        time_growth, memory_growth, _ = large / small
        print(
            f"{make.__name__:<13}{rows:>10,}{large[0]:>9.2f}{large[2]:>12.0f}{time_growth:>12.1f}x{memory_growth:>14.1f}x"
        )
