"""A new process that imports the package and fits 1,000 rows by Laplace, against one that only imports PyMC."""

import os
import subprocess
import sys
import tempfile
import time

FIT = """
import numpy as np, pandas as pd, pymc_nbinla as nb
rng = np.random.default_rng(0)
x = rng.normal(size=1000)
data = pd.DataFrame({"x": x, "y": rng.negative_binomial(3, 3 / (3 + np.exp(1 + x / 2)))})
"""
TABLES = FIT + 'nb.pyinla({"response": "y", "fixed": ["1", "x"]}, data=data).summary()'
DRAWS = FIT + 'nb.Model({"response": "y", "fixed": ["1", "x"]}, data=data).laplace()'


def seconds(code: str, **settings: str) -> float:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"} | settings
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    return time.perf_counter() - start


def run() -> None:
    programs = {"import pymc": "import pymc", "pyinla() and its summary": TABLES, "Model.laplace()": DRAWS}
    rounds = [[seconds(code) for code in programs.values()] for _ in range(7)]
    best = [min(times) for times in zip(*rounds, strict=True)]
    for name, own in zip(programs, best, strict=True):
        print(f"{name:<28}{own:6.2f} s{own / best[0]:7.2f} of the import")
    with tempfile.TemporaryDirectory() as empty:
        print(f"{'first run, with compiling':<28}{seconds(DRAWS, NUMBA_CACHE_DIR=empty):6.2f} s")
