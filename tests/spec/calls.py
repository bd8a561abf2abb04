"""A small data set, and a short way to parse a call on it."""

import numpy as np
import pandas as pd

from pymc_nbinla.spec.parse import parse


def frame(**columns):
    base = {"y": [2, 0, 3, 1, 4, 7], "x": [0.5, -1.0, 2.0, 0.0, 1.5, 3.0], "e": [1.0, 2, 3, 4, 5, 6]}
    return pd.DataFrame(base | {"g": list("abcabc"), "h": list("uuuvvv"), "t": [1, 2, 3, 4, 5, 6]} | columns)


def call(fixed=(), random=(), data=None, response="y", **arguments):
    model = {"response": response, "fixed": list(fixed), "random": list(random)}
    return parse(model, data=frame() if data is None else data, **arguments)


def matrix(dense, dense_at, indicators):
    full = indicators.toarray()
    full[:, dense_at] = dense.T
    return full


def design(spec):
    """The fixed design as a frame."""
    fixed = spec.fixed
    return pd.DataFrame(matrix(fixed.dense, fixed.dense_at, fixed.sparse), columns=fixed.labels)


def whole_design(spec):
    return np.hstack([design(spec), *(term.design.toarray() for term in spec.terms)])
