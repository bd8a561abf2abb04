"""pyINLA's documented calls for the two negative binomial families, with only the import changed."""

import numpy as np
import pandas as pd

from pymc_nbinla import pyinla

rng = np.random.default_rng(1)
x, e, s = rng.normal(size=500), rng.uniform(0.5, 4, 500), rng.uniform(0.5, 2, 500)
mean = e * np.exp(0.5 + 0.4 * x)
df = pd.DataFrame({"y": rng.negative_binomial(5, 5 / (5 + mean)), "x": x, "E": e, "n": rng.integers(1, 6, 500)})
model = {"response": "y", "fixed": ["1", "x"]}

# The size grows with the exposure, or with a scale of its own.
print(pyinla(model=model, family="nbinomial", data=df, E=df["E"].to_numpy(), control={"family": {"variant": 1}}))
print(pyinla(model=model, family="nbinomial", data=df, E=e, scale=s, control={"family": {"variant": 2}}))

# A firmer prior on the size, and a size held at 10.
firmer = [{"id": "size", "prior": "pc.mgamma", "param": [10.0]}]
print(pyinla(model=model, family="nbinomial", data=df, control={"family": {"hyper": firmer}}))
held = [{"id": "size", "initial": 2.303, "fixed": True}]
print(pyinla(model=model, family="nbinomial", data=df, control={"family": {"hyper": held}}))

# Failures before the nth success.
print(pyinla(model=model, family="nbinomial2", data=df, Ntrials=df["n"].to_numpy()))
