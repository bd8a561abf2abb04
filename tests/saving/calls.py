"""A call for every kind of term, column and argument, on one small data set."""

import datetime as dt
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

N = 24
RNG = np.random.default_rng(1)
K = np.arange(N) % 4
FRAME = pd.DataFrame(
    {"y": RNG.poisson(6, N), "x": RNG.normal(size=N), "e": RNG.uniform(1, 2, N), "k": K + 1, "g": np.arange(N) // 8 + 1}
)
PATH = np.eye(4, k=1) + np.eye(4, k=-1)
DAYS = pd.date_range("2024-03-29", periods=4)

TERMS = {
    **{name: {"model": name} for name in ("iid", "rw1", "rw2", "ar1")},
    "iid2d": {"model": "iid2d", "n": 4},
    "ar": {"model": "ar", "order": 2},
    "seasonal": {"model": "seasonal", "season.length": 2},
    "besag": {"model": "besag", "graph": sparse.csr_matrix(PATH)},
    "besagproper": {"model": "besagproper", "graph": PATH, "values": range(1, 5)},
    "bym": {"model": "bym", "graph": nx.path_graph([3, 1, 2, 4])},
    "bym2": {"model": "bym2", "graph": [(1, 2), (2, 3), (4, 4)]},
    "generic0": {"model": "generic0", "Cmatrix": sparse.coo_array(3 * np.eye(4) - PATH)},
    "z": {"model": "z", "Z": pd.DataFrame(RNG.normal(size=(4, 2)))},
    "linear": {"model": "linear", "covariate": FRAME["x"] ** 2, "prec.linear": np.float32(2)},
    "grouped": {"group": "g", "control.group": {"model": "besag", "graph": {1: [2], 2: [1, 3], 3: [2]}}},
    "replicated": {"replicate": pl.Series(list("baa") * 8, dtype=pl.Enum(["b", "a"])), "weights": list(FRAME["x"])},
    "constrained": {"extraconstr": {"A": np.array([[1, 1, 0, 0]]), "e": (0,)}, "values": np.array([4, 3, 2, 1])},
    "priors": {"hyper": {"prec": {"prior": "expression: -theta*theta", "initial": np.int64(1)}}},
}

LABELS = {
    "text": pd.array(["é", "a/b", "", "nan"], "str"),
    "string": pd.array(["b", None, "a", "c"], "string"),
    "object": np.array(["b", None, "a", "c"], object),
    "ordered": pd.Categorical(["mid", "low", None, "high"], ["low", "none", "mid", "high"], ordered=True),
    "unordered": pd.Categorical([3, 1, 2, 2], [3, 9, 2, 1]),
    "cut": pd.cut([1, 2, 5, 9], [0, 1.5, 4, 10]),
    "bool": np.array([True, False, True, True]),
    "boolean": pd.array([True, None, False, True]),
    "Int64": pd.array([2**60 + 1, None, 2**60, 3]),
    "Float32": pd.array([0.5, None, 1.5, 3], "Float32"),
    "uint8": np.array([1, 2, 3, 255], np.uint8),
    "arrow int": pd.array([1, None, 2, 3], "int32[pyarrow]"),
    "arrow date": pd.array(DAYS.date, "date32[pyarrow]"),
    "days": DAYS.as_unit("s"),
    "missing day": DAYS.insert(1, pd.NaT)[:4],
    "zoned": DAYS.tz_localize("Europe/London"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
    "dates": DAYS.date,
    "durations": DAYS - DAYS[0],
    "weeks": pd.period_range("2024-01-01", periods=4, freq="W-TUE"),
    "decimal": np.array([Decimal(k) / 4 for k in range(4)]),
}

ROWS = {
    "stepped": pd.RangeIndex(5, 5 + 2 * N, 2, name="r"),
    "text": pd.Index([f"plot {k}" for k in range(N)]),
    "repeated": pd.Index(K),
    "zoned": pd.date_range("2024-03-29", periods=N, tz="America/Lima"),
    "levels": pd.MultiIndex.from_product(
        [["a", "b"], pd.period_range("2020-01", periods=12, freq="M")], names=["s", 0]
    ),
    "mixed": pd.Index([("a", 1), 2.5, "b", pd.Timestamp("2020-01-01"), *range(N - 4)], tupleize_cols=False),
}


def call(random=(), fixed=("x",), data=FRAME, **arguments):
    """The size is held, because these fits only need to be quick."""
    arguments.setdefault("control", {"family": {"hyper": [{"fixed": True}]}})
    return {"model": {"response": "y", "fixed": list(fixed), "random": list(random)}, "data": data, **arguments}


CALLS = {name: call([{"id": "k", **term}]) for name, term in TERMS.items()} | {
    "copy": call([{"id": "k"}, {"id": "g", "copy": "k"}]),
    "matrix": call(fixed=["-1", "k", ("z", RNG.normal(size=(N, 2))), "x*e", ("w", FRAME["e"][::-1] ** 2)]),
    "arrays": call(E=FRAME["e"][::-1], scale=2, offset="x", weights=K, control={"family": {"variant": 2}}),
    "nbinomial2": call(family="nbinomial2", Ntrials="k", control={"family": {"link": {"model": "loga", "a": 0.5}}}),
    "logoffset": call(link_covariates=FRAME[["e"]], control={"family": {"link": "logoffset"}}, quantiles=(0.1, 0.9)),
    "polars": call([{"id": "k"}], data=pl.DataFrame(FRAME.to_dict("list")), E=pl.Series(FRAME["e"].to_numpy())),
    "lists": call(data={"y": [None, *range(1, N)], "x": list("ab" * 12)}),
    "dated values": call([{"id": "k", "model": "ar1", "values": list(DAYS)}], data=FRAME.assign(k=DAYS[K])),
}
