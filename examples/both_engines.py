"""Fit one hierarchical model by nested Laplace and by NUTS, and print the two answers side by side.

usage: both_engines.py [CSV]

The model is that of a seizure trial. The CSV needs the columns y (a count), base (log baseline rate), trt (0 or 1),
age (log), v4 (1 at the fourth visit) and patient. Without one, such a trial is simulated.
"""

import sys

import numpy as np
import pandas as pd

import pymc_nbinla as nb


def simulated_trial(patients=60):
    rng = np.random.default_rng(1)
    people = pd.DataFrame({"base": rng.normal(0, 0.7, patients), "age": rng.normal(0, 0.2, patients)})
    people = people.assign(trt=np.arange(patients) % 2, patient=np.arange(patients) + 1)
    trial = people.merge(pd.DataFrame({"v4": [0, 0, 0, 1]}), how="cross")
    own = rng.normal(0, 0.5, patients)[trial["patient"] - 1]
    mean = np.exp(1.7 + 0.9 * trial["base"] - 0.3 * trial["trt"] + 0.4 * trial["age"] - 0.1 * trial["v4"] + own)
    return trial.assign(y=rng.negative_binomial(7, 7 / (7 + mean)))


model = nb.Model(
    model={
        "response": "y",
        "fixed": ["1", "base", "trt", "base:trt", "age", "v4"],
        "random": [{"id": "patient", "model": "iid", "hyper": {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}}],
    },
    family="nbinomial",
    data=pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else simulated_trial(),
)
report = model.crosscheck(random_seed=1)
print(report)
sys.exit(not report.agrees)
