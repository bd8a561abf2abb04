"""Write the examples' data files. They are simulated, and describe no real place or disease."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import spatial

HERE = Path(__file__).parent


def counts(rng, mean, size):
    return rng.negative_binomial(size, size / (size + mean))


def districts(rng, areas=60, years=(2021, 2022, 2023)):
    """A smooth risk surface, a rate ratio of e^0.25 for deprivation, and size 25. The last area is an island."""
    centres = rng.uniform(size=(areas, 2))
    starts, touching = spatial.Delaunay(centres[:-1]).vertex_neighbor_vertices
    neighbours = [np.sort(own) + 1 for own in np.split(touching, starts[1:])]
    lines = [" ".join(map(str, [k + 1, len(own), *own])) for k, own in enumerate(neighbours)]
    (HERE / "districts.graph").write_text("\n".join([str(areas), *lines, ""]))

    risk = 0.5 * np.sin(4 * centres[:, 0]) + 0.4 * np.cos(4 * centres[:, 1]) + rng.normal(0, 0.1, areas)
    table = pd.DataFrame({"district": np.arange(areas) + 1, "deprivation": rng.normal(size=areas).round(2)})
    table = table.assign(expected=rng.lognormal(2.8, 0.5, areas).round(1), risk=risk - risk.mean())
    table = table.merge(pd.DataFrame({"year": years}), how="cross")
    table["cases"] = counts(rng, table["expected"] * np.exp(0.25 * table["deprivation"] + table["risk"]), 25)
    table[["district", "year", "cases", "expected", "deprivation"]].to_csv(HERE / "districts.csv", index=False)


def weekly(rng, weeks=260):
    """A winter peak, a slow wave, and size 20. Two weeks were not reported."""
    table = pd.DataFrame({"week": pd.date_range("2019-01-07", periods=weeks, freq="7D")})
    angle = 2 * np.pi * table["week"].dt.day_of_year / 365.25
    eta = 3 + 0.7 * np.cos(angle) + 0.3 * np.sin(angle) + 0.4 * np.sin(np.arange(weeks) / 30)
    table["cases"] = pd.array(counts(rng, np.exp(eta), 20))
    table.loc[[51, 103], "cases"] = pd.NA
    table.to_csv(HERE / "weekly.csv", index=False)


if __name__ == "__main__":
    districts(np.random.default_rng(1))
    weekly(np.random.default_rng(2))
