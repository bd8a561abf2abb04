"""What follows a fit: the time of each prediction and picture, as a multiple of the time of the fit with its draws."""

import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from shapely import box

import pymc_nbinla as nb

SIZES = ((2_000, 100), (100_000, 10_000))  # rows and levels
WEEKS = 200
FOLDER = TemporaryDirectory()


def simulated(rows: int, levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    site, week, x = np.arange(rows) % levels, rng.integers(WEEKS, size=rows), rng.normal(size=rows)
    mean = np.exp(1.5 + 0.3 * x + rng.normal(0, 0.5, levels)[site] + np.sin(week / 8) / 2)
    return pd.DataFrame({"site": site, "week": week, "x": x, "y": rng.negative_binomial(8, 8 / (8 + mean))})


def steps(rows: int, levels: int) -> dict[str, Callable[[], object]]:
    """The fit comes first, and the rest read what it leaves."""
    data, made = simulated(rows, levels), {}
    future = data[: rows // 10].assign(week=lambda frame: WEEKS + frame["week"] % 26)
    column, line = np.divmod(np.arange(levels), int(np.sqrt(levels)))
    areas = gpd.GeoDataFrame(geometry=box(column, line, column + 1, line + 1))
    terms = [{"id": "site"}, {"id": "week", "model": "rw2", "scale.model": True}]

    def fit() -> object:
        made["model"] = nb.Model({"response": "y", "fixed": ["1", "x"], "random": terms}, data=data)
        made["fit"] = made["model"].fit(draws=1000, random_seed=1, pointwise=False)
        return made["fit"].idata

    def predict(new: pd.DataFrame) -> object:
        return made["model"].predict(made["fit"], new, random_seed=1)

    return {
        "fit": fit,
        "predict 10 rows": partial(predict, data[:10]),
        "predict every row": partial(predict, data),
        "predict as many new levels": partial(predict, data[:levels].assign(site=levels + np.arange(levels))),
        "forecast a tenth of the rows": lambda: made.update(forecast=predict(future)),
        "exceedance of a term": lambda: nb.exceedance(made["fit"], "site"),
        "rate ratios of a term": lambda: nb.rate_ratio(made["fit"], "site"),
        "save": lambda: nb.save(Path(FOLDER.name, "fit.nc"), made["fit"]),
        "load": lambda: nb.load(Path(FOLDER.name, "fit.nc")),
        "plot_forecast": lambda: nb.plot_forecast(made["fit"], made["forecast"], future, "week"),
        "plot_effect": lambda: nb.plot_effect(made["fit"], "site"),
        "plot_hyperparameters": lambda: nb.plot_hyperparameters(made["fit"]),
        "plot_map": lambda: nb.plot_map(made["fit"], "site", areas),
        "plot_rootogram": lambda: nb.plot_rootogram(made["fit"]),
        "plot_pit": lambda: nb.plot_pit(made["fit"]),
        "plot_pit from draws": lambda: nb.plot_pit((made["model"], made["fit"].idata)),
    }


def seconds(step: Callable[[], object]) -> float:
    start = time.perf_counter()
    if isinstance(made := step(), Figure):
        made.savefig(io.BytesIO())
        plt.close(made)
    return time.perf_counter() - start


def run() -> None:
    plt.switch_backend("agg")
    for step in steps(*SIZES[0]).values():  # imports and compiled kernels load once
        seconds(step)
    times = pd.DataFrame(
        {
            f"{rows:,} rows, {levels:,} levels": {name: seconds(step) for name, step in steps(rows, levels).items()}
            for rows, levels in SIZES
        }
    )
    ratios = (times / times.loc["fit"]).map("{:.2f}x".format)
    ratios.loc["fit"] = times.loc["fit"].map("{:.2f} s".format)
    print(ratios.to_string())
