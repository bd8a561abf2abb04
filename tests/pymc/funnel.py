"""Five small groups whose sd may vanish and whose counts may be Poisson, with their posterior by quadrature."""

from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from tests.exact import LEVELS, Grid, log_pc_mgamma, log_pc_prec, log_pmf
from tests.pymc.kinds import model, term

GROUPS = [[0, 1, 0], [4, 9, 2], [1, 0, 3], [2, 2, 14], [0, 0, 0]]


def funnel(groups=GROUPS):
    data = {"y": np.ravel(groups), "a": np.repeat(np.arange(len(groups)), 3)}
    hyper = {"prec": {"prior": "pc.prec", "param": [2, 0.05]}}
    return model(term("iid", hyper=hyper), ["1"], data, control={"fixed": {"prec.intercept": 1}})


@cache
def exact():
    def log_density(theta, log_precision, intercept):
        edges = np.linspace(-16, 8, 601)
        cells = np.diff(special.ndtr((edges - intercept[0, ..., None]) * np.exp(log_precision[0, ..., None] / 2)))
        eta = (edges[1:] + edges[:-1]) / 2
        likelihoods = (np.exp(sum(log_pmf(y, eta, theta[:, 0]) for y in group)) for group in GROUPS)
        groups = sum(np.log(np.tensordot(likelihood, cells, (1, 2))) for likelihood in likelihoods)
        return groups + log_pc_mgamma(theta) + log_pc_prec(log_precision, 2, 0.05) + stats.norm.logpdf(intercept)

    return Grid(log_density, np.linspace(-1, 22, 93), np.linspace(-4, 18, 111), np.linspace(-2.6, 3, 57))


def assert_exact(log_size, log_precision, intercept):
    for k, values in enumerate([log_size, log_precision, intercept]):
        below = np.mean(np.reshape(values, (-1, 1)) < exact().quantiles(k), axis=0)
        np.testing.assert_allclose(below, LEVELS, atol=0.025)
        assert np.std(values) == pytest.approx(exact().sd(k), rel=0.1)
