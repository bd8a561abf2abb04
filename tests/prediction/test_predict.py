import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import pymc_nbinla as nb
from pymc_nbinla.prediction import effects, predict
from pymc_nbinla.prediction.fitted import Fitted
from tests.prediction.made import held, model_of
from tests.terms.dense import path


def rows(**columns):
    return pd.DataFrame({"site": "a", "t": 1, "x": 0.0, "kind": "u", "people": 1.0} | columns, range(3))


def flat(prediction, name="eta"):
    return prediction.predictions[name].to_numpy().reshape(-1, prediction.predictions.sizes["row"])


def test_the_fitted_rows_get_the_fitted_predictor(model, result, data):
    new = model.predict(result.idata, data[::-1], random_seed=1)
    eta = result.draws.predictor(np.arange(30))[:, ::-1]
    assert_allclose(flat(new), eta)
    assert_allclose(flat(new, "mu"), np.exp(eta) * data["people"].to_numpy()[::-1])
    assert new.predictions["y"].dims == ("chain", "draw", "row")
    assert list(new.predictions["row"]) == list(data.index[::-1])
    xr.testing.assert_identical(new.posterior.to_dataset(), result.idata.posterior.to_dataset())


@pytest.mark.parametrize(
    ("family", "control", "arguments", "mean", "size"),
    [
        ("nbinomial", {}, {"E": 4, "offset": 0.5}, lambda eta: 4 * np.exp(eta), np.e),
        ("nbinomial", {"variant": 1}, {"E": 4}, lambda eta: 4 * np.exp(eta), 4 * np.e),
        ("nbinomial", {"variant": 2}, {"scale": 0.5}, np.exp, np.e / 2),
        ("nbinomial", {"link": "logoffset"}, {"link_covariates": 3}, lambda eta: 3 + np.exp(eta), np.e),
        ("nbinomial2", {}, {"Ntrials": 5}, lambda eta: 5 * np.exp(-eta), 5),
    ],
)
def test_counts_follow_the_family_and_demand_its_arguments(family, control, arguments, mean, size):
    ones = dict.fromkeys(arguments, 1)
    model = nb.Model({"response": "y"}, family, {"y": [3, 4]}, control={"family": control}, **ones)
    point = xr.Dataset({"fixed": ("coef", [1.0]), "size": np.e}, {"coef": ["(Intercept)"]})
    idata = xr.DataTree.from_dict({"posterior": point.expand_dims(chain=1, draw=40_000)})
    new = model.predict(idata, {"any": [0]}, random_seed=1, **arguments)
    eta = 1 + arguments.get("offset", 0)
    assert_allclose([flat(new)[0, 0], flat(new, "mu")[0, 0]], [eta, mean(eta)])
    assert_allclose([flat(new, "y").mean(), flat(new, "y").var()], [mean(eta), mean(eta) + mean(eta) ** 2 / size], 0.05)
    for name in arguments:
        with pytest.raises(nb.PyINLAError, match=f"fitted with {name}.*pass {name}="):
            model.predict(idata, {"any": [0]}, **arguments | {name: None})


def test_fault_12_exposure_moves_only_the_intercept_and_is_demanded():
    data = pd.DataFrame({"y": [3, 9, 4, 12, 20, 15], "x": np.arange(6.0), "e": [1.0, 2, 1, 2, 3, 2]})
    models = [nb.Model({"response": "y", "fixed": ["1", "x"]}, data=data, E=k * data["e"]) for k in (1, 10)]
    fits = [model.fit(random_seed=1) for model in models]
    assert_allclose(fits[1].summary_fixed["mean"] - fits[0].summary_fixed["mean"], [-np.log(10), 0], atol=1e-4)
    means = [flat(m.predict(f, data[:2], E=[k, 2 * k]), "mu") for m, f, k in zip(models, fits, (1, 10), strict=True)]
    assert_allclose(*means, rtol=1e-3)
    with pytest.raises(nb.PyINLAError, match="pass E="):
        models[0].predict(fits[0], data)
    with pytest.raises(nb.PyINLAError, match="E has 6 values"):
        models[0].predict(fits[0], data[:2], E=data["e"])


def test_an_argument_given_by_name_is_read_from_that_column(model, result):
    read = flat(model.predict(result, rows(people=[1, 2, 5])), "mu")
    assert_allclose(read, flat(model.predict(result, rows(), E=[1, 2, 5]), "mu"))
    with pytest.raises(nb.PyINLAError, match="pass E=, or add the column 'people'"):
        model.predict(result, rows().drop(columns="people"))


def test_fault_14_new_levels_are_fresh_and_shared(model, result):
    new = model.predict(result, rows(site=["z", "z", "w"]), random_seed=1)
    effect = flat(new) - flat(model.predict(result, rows(), exclude="site"))
    assert_array_equal(effect[:, 0], effect[:, 1])
    standard = effect[:, 1:] * np.sqrt(result.idata.posterior["site_prec"].to_numpy().reshape(-1, 1))
    assert_allclose(standard.T @ standard / len(standard), np.eye(2), atol=0.12)


def test_fault_14_time_continues_with_growing_variance(model, result):
    eta = flat(model.predict(result, rows(t=[10, 11, 12]), random_seed=1))
    steps = (eta[:, 1:] - eta[:, :1]) * np.sqrt(result.idata.posterior["t_prec"].to_numpy().reshape(-1, 1))
    assert_allclose(steps.T @ steps / len(steps), [[1, 1], [1, 2]], rtol=0.12)
    assert (np.diff(eta.var(axis=0)) > 0).all()


def test_fault_14_a_new_fixed_level_is_an_error(model, result):
    with pytest.raises(nb.PyINLAError, match="column 'kind' has w in row 2"):
        model.predict(result, rows(kind=["u", "v", "w"]))


def test_fault_32_one_fit_predicts_any_rows_and_is_unchanged(data, formula, result):
    frame = data.copy()
    model, idata = nb.Model(formula, data=frame, E="people"), result.idata
    frame.loc[:, ["x", "y", "t"]] = 0
    before, new = idata.copy(deep=True), data[:5].copy()
    two, five = (model.predict(idata, new[:count]) for count in (2, 5))
    assert_allclose(flat(five), result.draws.predictor(np.arange(5)))
    assert_allclose(flat(two), flat(five)[:, :2])
    assert model.predict(five, new[:2]).predictions.sizes["row"] == 2
    two.posterior.attrs["note"], two.posterior["extra"] = "mine", 1
    xr.testing.assert_identical(idata, before)
    pd.testing.assert_frame_equal(new, data[:5])


def test_fault_33_the_seed_decides_and_the_global_generator_is_untouched(model, result):
    state = np.random.get_state()  # noqa: NPY002
    seeded, again, free, other = (model.predict(result, rows(site="z"), random_seed=s) for s in (3, 3, None, None))
    xr.testing.assert_identical(seeded, again)
    assert (flat(free) != flat(other)).all()
    np.testing.assert_equal(np.random.get_state(), state)  # noqa: NPY002


def test_fault_34_a_missing_column_names_the_choices(model, result):
    new = rows().drop(columns="site")
    with pytest.raises(nb.PyINLAError, match=r"no column 'site'.*new level.*exclude='site'"):
        model.predict(result, new)
    left_out = flat(model.predict(result, new, exclude=["site"]))
    effect = result.idata.posterior["site"].sel(site_level="a").to_numpy().reshape(-1, 1)
    assert_allclose(left_out + effect, flat(model.predict(result, rows())))
    with pytest.warns(nb.PyINLAWarning, match="'site' is missing in 3 new row"):
        assert_allclose(flat(model.predict(result, rows(site=None))), left_out)


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        (rows(), {"exclude": "sight"}, "Did you mean 'site'"),
        (rows(), {"exclude": 3}, "exclude is 3"),
        (rows(), {"Ntrials": 3}, "Ntrials is not for"),
        (rows(people=[1, 0, 1]), {}, "0.0 in row 1"),
        (rows().drop(columns="x"), {}, "new_data: column: 'x'"),
        (rows(x=[0, np.nan, 0]), {}, "column 'x' has nan in row 1"),
        (rows()[:0], {}, "no rows"),
    ],
)
def test_bad_input_is_named(model, result, new, options, message):
    with pytest.raises(nb.PyINLAError, match=message):
        model.predict(result, new, **options)


def test_weights_given_as_values_cannot_reach_new_rows():
    model = model_of({"weights": [1.0, 2.0]}, i=["a", "b"])
    with pytest.raises(nb.PyINLAError, match=r"weights.*make it a column"):
        model.predict(held(model, [0.0], 2)[0], {"i": ["a"]})


def test_any_frame_gives_the_same_prediction(model, result):
    new = rows(site=["b", "z", "a"], t=[3, 12, 11])
    columns = new.to_dict("list")
    expected = flat(model.predict(result, new, random_seed=1))
    for frame in (columns, pl.DataFrame(columns), new.convert_dtypes(), new.astype({"site": "category", "t": float})):
        assert_array_equal(flat(model.predict(result, frame, random_seed=1)), expected)
    assert list(model.predict(result, new.set_axis([7, 7, 8])).predictions["row"]) == [0, 1, 2]


def test_a_fit_may_be_loaded_thinned_subset_or_reordered(model, result, tmp_path):
    whole = model.predict(result, rows())
    result.idata.to_netcdf(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as loaded:
        xr.testing.assert_allclose(model.predict(loaded, rows()).predictions["eta"], whole.predictions["eta"])
    for part in ({"draw": slice(5, None, 100)}, {"chain": 1, "draw": [7, 3]}, {"site_level": [2, 0, 1]}):
        expected = whole.predictions["eta"].isel(part, missing_dims="ignore")
        xr.testing.assert_allclose(
            model.predict(result.idata.isel(part), rows()).predictions["eta"].squeeze(), expected
        )


def test_draws_of_another_family_or_link_are_refused():
    formula, data = {"response": "y"}, {"y": [1, 4, 6]}
    idata = nb.Model(formula, "nbinomial2", data, Ntrials=2).laplace(10)
    probit = nb.Model(formula, "nbinomial2", data, Ntrials=2, control={"family": {"link": "probit"}})
    held_size = nb.Model(formula, data=data, control={"family": {"hyper": [{"initial": 1, "fixed": True}]}})
    for model, message in ((probit, "link is 'logit'.*'probit'"), (held_size, "family is 'nbinomial2'")):
        with pytest.raises(nb.PyINLAError, match=message):
            model.predict(idata, data)


def test_a_fit_of_another_model_is_refused(model, result, data, formula):
    site, time = formula["random"]
    others = {
        "its 'coef' has 3 labels": (formula | {"fixed": ["1", "x"]}, data),
        "has 't.*', which this model does not": (formula | {"random": [site]}, data),
        "no 't_rho'": (formula | {"random": [site, time | {"model": "ar1"}]}, data),
        "its 'site_level'": (formula, data.replace({"site": {"c": "d"}})),
        "observed_data": (formula, data.assign(y=data["y"] + 1)),
    }
    for message, (other, frame) in others.items():
        with pytest.raises(nb.PyINLAError, match=f"another model.*{message}"):
            nb.Model(other, data=frame, E="people").predict(result.idata, rows())
    with pytest.raises(nb.PyINLAError, match="variant differs"):
        nb.Model(formula, data=data, control={"family": {"variant": 1}}).predict(result, rows())
    with pytest.raises(nb.PyINLAError, match="DataFrame with no posterior"):
        model.predict(rows(), result.idata)


def test_draws_in_parts_are_distinct_and_repeatable(model, result, monkeypatch):
    monkeypatch.setattr(predict, "BLOCK", 1000)
    same = result.idata.isel(draw=[0] * 500, chain=[0])
    first, second = (flat(model.predict(same, rows(t=30), random_seed=1)) for _ in range(2))
    assert_array_equal(first, second)
    assert len(np.unique(first[:, 0])) == 500


def test_what_cannot_fit_in_memory_is_refused(model, result, monkeypatch):
    with pytest.raises(nb.PyINLAError, match=r"200,000 rows by 2,000 draws take 10 GB.*thin"):
        model.predict(result, {"x": np.zeros(200_000)})
    assert model.predict(result.idata.isel(draw=slice(None, None, 10)), rows()).predictions.sizes["draw"] == 100
    monkeypatch.setattr(effects, "MAX_CELLS", 12)
    with pytest.raises(nb.PyINLAError, match=r"extend 't' to \(1, 1, 13\)"):
        model.predict(result, rows(t=[11, 12, 13]))


@pytest.mark.parametrize(
    ("entry", "theta"), [({"model": "bym2", "graph": path(3)}, [1, 2]), ({"model": "z", "Z": np.ones((3, 2))}, [1])]
)
def test_arviz_data_gives_back_the_whole_field(entry, theta):
    model = model_of(entry | {"replicate": "r"}, i=[1, 2, 3], r=[1, 1, 2])
    idata, x = held(model, theta, 2)
    draws = Fitted.of((model, idata)).draws()
    assert_allclose(draws.x, [x, x])
    assert_allclose(draws.theta, [[1, *theta]] * 2)


def test_nuts_on_the_pymc_model_predicts():
    import pymc as pm

    data = pd.DataFrame({"y": [3, 5, 4, 9, 12, 10], "t": pd.period_range("2020-01", periods=6, freq="M")})
    model = nb.Model({"response": "y", "random": [{"id": "t", "model": "rw1"}]}, data=data)
    with model.to_pymc():
        idata = pm.sample(10, tune=20, chains=1, random_seed=1, progressbar=False, compute_convergence_checks=False)
    eta = model.predict(idata, data.assign(t=data["t"] + 2)).predictions["eta"].to_numpy()
    assert_allclose(eta[..., :4], idata.posterior["fixed"].to_numpy() + idata.posterior["t"].to_numpy()[..., 2:])
    assert np.isfinite(eta).all()
