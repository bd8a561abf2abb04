import numpy as np
import pandas as pd
import pytest

import pymc_nbinla as nb


@pytest.fixture(scope="package")
def data():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({"site": np.repeat(list("abc"), 10), "t": np.tile(np.arange(1, 11), 3)})
    frame = frame.assign(x=rng.normal(size=30), kind=rng.choice(["u", "v"], 30), people=rng.uniform(1, 3, 30))
    eta = 2 + 0.5 * frame["x"] + np.repeat([-0.7, 0, 0.7], 10) + np.sin(frame["t"] / 2) / 2
    return frame.assign(y=rng.poisson(frame["people"] * np.exp(eta))).set_axis([f"r{k}" for k in range(30)])


@pytest.fixture(scope="package")
def formula():
    hyper = {"prec": {"prior": "pc.prec", "param": [1, 0.05]}}
    terms = [{"id": "site", "hyper": hyper}, {"id": "t", "model": "rw1", "hyper": hyper}]
    return {"response": "y", "fixed": ["1", "x", "kind"], "random": terms}


@pytest.fixture(scope="package")
def model(data, formula):
    return nb.Model(formula, data=data, E="people")


@pytest.fixture(scope="package")
def result(model):
    return model.fit(draws=1000, chains=2, random_seed=1)
