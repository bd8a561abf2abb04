"""A disease map: fit BYM2, check it, compare it with a model without space, predict next year, save and load.

usage: disease_map.py [CSV GRAPH]

The CSV needs the columns district (a node of the INLA graph file), year, cases, expected and deprivation. The default
files are simulated, by data/simulate.py. Results go to the current folder.
"""

import sys
from pathlib import Path

import pandas as pd

import pymc_nbinla as nb

DATA = Path(__file__).parent / "data"
csv, graph = sys.argv[1:] or (DATA / "districts.csv", DATA / "districts.graph")
data = pd.read_csv(csv)


def model_with(**term):
    district = {"id": "district", "hyper": {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}, **term}
    model = {"response": "cases", "fixed": ["1", "deprivation"], "random": [district]}
    return nb.Model(model, data=data, E="expected", control={"compute": {"waic": True}})


# Fit. The summary ends with a verdict on whether the approximation can be trusted.
model = model_with(model="bym2", graph=graph)
fit = model.fit(random_seed=1)
print(fit, nb.rate_ratio(fit).round(2), sep="\n\n")

# Check.
if not fit.verdict:
    sys.exit(str(fit.verdict))
nb.plot_rootogram(fit, random_seed=1).savefig("disease_map_rootogram.png")

# Compare: a higher marginal likelihood and a lower WAIC are better.
fits = {"bym2": fit, "iid": model_with(model="iid").fit()}
scores = {name: {"mlik": each.mlik.iloc[0, 0], "waic": each.waic["waic"]} for name, each in fits.items()}
print("", pd.DataFrame(scores).T.round(1), sep="\n")

# Where is the risk raised, beyond what deprivation explains? With polygons, nb.plot_map draws these columns.
risks = nb.rate_ratio(fit, "district").assign(p_above_1_5=nb.exceedance(fit, "district", 1.5))
risks.to_csv("disease_map_risks.csv")
print("\nThe highest relative risks", risks.nlargest(5, "rate_ratio").round(2), sep="\n")

# Predict another year with the latest populations, and save it with the model and its fit.
latest = data[data["year"] == data["year"].max()].set_index("district", drop=False)
nb.save("disease_map.nc", model, model.predict(fit, latest, random_seed=1))

# Later, or in another process.
model, idata = nb.load("disease_map.nc")
doubled = nb.exceedance(idata, "cases", 2 * latest["expected"])
print("\nThe chance of over twice the expected cases next year", doubled.nlargest(5).round(2).to_string(), sep="\n")
