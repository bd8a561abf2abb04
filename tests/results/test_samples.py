import numpy as np
import pandas as pd
import pytest

import pymc_nbinla as nb
from pymc_nbinla.results import samples

RNG = np.random.default_rng(2)
DATA = pd.DataFrame({"x": RNG.normal(size=60), "site": np.arange(60) % 6})
DATA["y"] = RNG.negative_binomial(5, 5 / (5 + np.exp(2 + DATA["x"] / 2 + np.linspace(-1, 1, 6)[DATA["site"]])))
MODEL = {"response": "y", "fixed": ["x"], "random": [{"id": "site"}]}


@pytest.fixture(scope="module", params=["laplace", "nuts"])
def result(request):
    return nb.pyinla(MODEL, data=DATA, method=request.param, random_seed=1)


def latent(drawn):
    return pd.DataFrame([one["latent"] for one in drawn])


def test_draws_are_joint_and_labelled_as_in_r(result):
    drawn = latent(nb.posterior_sample(5, result))
    rows, sites = [f"Predictor:{i + 1}" for i in range(60)], [f"site:{i + 1}" for i in range(6)]
    assert list(drawn) == [*rows, *sites, "(Intercept):1", "x:1"]
    fixed = drawn[["(Intercept):1", "x:1"]].to_numpy() @ [np.ones(60), DATA["x"]]
    np.testing.assert_allclose(drawn[rows], fixed + drawn[sites].to_numpy()[:, DATA["site"]])


def test_draws_follow_the_tables(result):
    drawn = nb.posterior_sample(3000, result, {"x": 1, "site": 0}, intern=True, random_seed=1)
    table = pd.concat([result.summary_random["site"], result.summary_fixed.loc[["x"]]])
    assert (abs(latent(drawn).mean().to_numpy() - table["mean"]) < 0.08 * table["sd"]).all()
    inner = result.internal_summary_hyperpar
    for theta in (
        pd.DataFrame([one["hyperpar"] for one in drawn]),
        nb.hyperpar_sample(3000, result, True, random_seed=1),
    ):
        assert list(theta) == list(inner.index)
        assert (abs(theta.median() - inner["0.5quant"]) < 0.1 * inner["sd"]).all()


def test_the_users_scale_and_the_seed(result):
    user, inner = (nb.hyperpar_sample(9, result, intern, random_seed=3) for intern in (False, True))
    assert list(user) == list(result.summary_hyperpar.index)
    np.testing.assert_allclose(user, np.exp(inner))
    assert not nb.hyperpar_sample(9, result).equals(nb.hyperpar_sample(9, result))


def test_selection_keeps_or_drops_positions(result):
    whole = latent(nb.posterior_sample(3, result, random_seed=1))
    part = latent(nb.posterior_sample(3, result, {"site": [-1, -2, -6], "Predictor": 60}, random_seed=1))
    pd.testing.assert_frame_equal(part, whole[["Predictor:60", "site:3", "site:4", "site:5"]])


def test_many_hyperparameter_draws_are_made_in_blocks(result, monkeypatch):
    monkeypatch.setattr(samples, "NODES_AT_ONCE", 100)
    assert nb.hyperpar_sample(50, result).shape == (50, 2)


def test_a_model_with_no_hyperparameter():
    result = nb.pyinla({"response": "y"}, "nbinomial2", DATA, Ntrials=3)
    assert nb.hyperpar_sample(4, result).shape == (4, 0)
    assert nb.posterior_sample(4, result)[3]["hyperpar"].empty


def test_bad_arguments_are_named():
    result = nb.pyinla(MODEL, data=DATA)
    faults = {
        "n is 0": (0, result),
        "result is 5": (result, 5),
        "Did you mean 'site'": (1, result, {"sites": 0}),
        "from 1 to 6": (1, result, {"site": 7}),
        r"\[1, -2\]": (1, result, {"site": [1, -2]}),
        "selection is": (1, result, ["site"]),
    }
    for message, arguments in faults.items():
        with pytest.raises(nb.PyINLAError, match=message):
            nb.posterior_sample(*arguments)
