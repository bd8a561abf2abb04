"""Posteriors made to order, so that predictions can be compared with exact laws."""

import numpy as np
import pandas as pd
import xarray as xr

import pymc_nbinla as nb
from pymc_nbinla.draws import Draws
from pymc_nbinla.results.arviz_data import posterior

DRAWS = 8_000


def model_of(entry, *others, **columns):
    """One term on the column `i`, and nothing else in η."""
    data = pd.DataFrame(columns).assign(y=3)
    return nb.Model({"response": "y", "fixed": ["-1"], "random": [{"id": "i", **entry}, *others]}, data=data)


def held(model, theta, draws=DRAWS):
    """Draws that all have the term's hyperparameters `theta` and one field, which is returned too."""
    x = np.random.default_rng(0).normal(size=model.spec.terms[0].field.size)
    theta = np.broadcast_to(theta, (draws, np.shape(theta)[-1]))
    fit = Draws(model.spec, np.column_stack([np.ones(draws), theta]), np.tile(x, (draws, 1)))
    return xr.DataTree.from_dict({"posterior": posterior(fit)}), x


def eta_of(model, idata, **columns):
    return model.predict(idata, pd.DataFrame(columns), random_seed=1).predictions["eta"].to_numpy()[0]


def conditional(precision, known, x):
    """The mean and covariance of every node of a dense Gaussian, given those `known`."""
    new = np.setdiff1d(np.arange(len(precision)), known)
    mean, covariance = np.zeros(len(precision)), np.zeros(precision.shape)
    covariance[np.ix_(new, new)] = block = np.linalg.inv(precision[np.ix_(new, new)])
    mean[known], mean[new] = x, -block @ precision[np.ix_(new, known)] @ x
    return mean, covariance


def assert_law(draws, mean, covariance):
    """Whitened, the draws have mean 0 and covariance I to five standard errors, and no spread where there is none."""
    values, vectors = np.linalg.eigh(covariance)
    spread = values > 1e-11 * max(values.max(), 1)
    turned = (draws - mean) @ vectors
    np.testing.assert_allclose(turned[:, ~spread], 0, atol=1e-7)
    white, error = turned[:, spread] / np.sqrt(values[spread]), 5 / np.sqrt(len(draws))
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=error)
    np.testing.assert_allclose(white.T @ white / len(draws), np.eye(spread.sum()), atol=error * np.sqrt(2))
