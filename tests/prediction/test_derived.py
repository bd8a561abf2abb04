import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pymc_nbinla as nb
from tests.prediction.made import held, model_of


def draws_of(result, name, **labels):
    return result.idata.posterior[name].sel(labels).to_numpy().ravel()


def test_rate_ratios_are_exponentiated_quantiles(model, result):
    table, x = nb.rate_ratio(result), draws_of(result, "fixed", coef="x")
    assert list(table.index) == ["x", "kind_v"]
    assert_allclose(table.loc["x"], [*np.exp(np.quantile(x, [0.5, 0.025, 0.975])), (x > 0).mean()])
    assert_allclose(table.loc["x", "rate_ratio"], np.exp(result.summary_fixed.loc["x", "0.5quant"]), rtol=0.01)
    falling = nb.rate_ratio(result, "x", per=-2, prob=0.5).iloc[0]
    assert_allclose(falling, [*np.exp(np.quantile(-2 * x, [0.5, 0.25, 0.75])), (x < 0).mean()])
    for same in (nb.rate_ratio(result.idata), nb.rate_ratio((model, result.idata), ["x", "kind_v"])):
        pd.testing.assert_frame_equal(same, table, check_index_type=False)
    assert list(nb.rate_ratio(result, "site").index) == list("abc")
    assert nb.rate_ratio(nb.pyinla({"response": "y"}, data={"y": [1, 2]})).shape == (0, 4)


def test_linear_combinations_keep_the_joint_draws(result):
    weights = {"x": 2, ("site", "c"): 1, ("site", "a"): -1}
    sites = [draws_of(result, "site", site_level=level) for level in "ca"]
    expected = 2 * draws_of(result, "fixed", coef="x") + sites[0] - sites[1]
    single = nb.linear_combination(result, weights)
    assert single.dims == ("chain", "draw")
    assert_allclose(single.to_numpy().ravel(), expected)
    named = {"first": weights, "second": {"kind_v": 1}}
    frame = pd.DataFrame([[2, 1, -1, None], [0, 0, 0, 1]], list(named), pd.Index([*weights, "kind_v"]))
    for several in (named, frame):
        assert_allclose(nb.linear_combination(result.idata, several).sel(combination="first"), single)
        assert_allclose(nb.rate_ratio(result, several).loc["first", "rate_ratio"], np.exp(np.median(expected)))


def test_exceedance_of_an_effect_is_on_the_ratio_scale(result):
    found = nb.exceedance(result, "site", 1.5)
    assert_allclose(found["c"], (np.exp(draws_of(result, "site", site_level="c")) > 1.5).mean())
    assert nb.exceedance(result.idata, "site")["a"] < 0.2 < 0.8 < nb.exceedance(result, "site")["c"]
    assert_allclose(nb.exceedance(result, "size", 50), (draws_of(result, "size") > 50).mean())


def test_exceedance_of_counts_is_strict_and_matches_thresholds_by_label(model, result, data):
    new = model.predict(result, data[:3], random_seed=1)
    counts = new.predictions["y"]
    expected = (counts > data["y"][:3].to_numpy()).mean(["chain", "draw"]).to_pandas()
    pd.testing.assert_series_equal(nb.exceedance(new, "y", data["y"][::-1]), expected, check_names=False)
    assert_allclose(nb.exceedance(new, "y", 0), (counts > 0).mean(["chain", "draw"]))


def test_grouped_terms_keep_the_users_labels():
    months = pd.period_range("2020-01", periods=2, freq="M")
    model = model_of({"group": "g", "control.group": {"model": "iid"}}, i=["a", "b"], g=months)
    idata, x = held(model, [0.0], 2)
    assert_allclose(nb.rate_ratio((model, idata), "i").loc[(months[1], "a"), "rate_ratio"], np.exp(x[2]))
    assert_allclose(nb.linear_combination((model, idata), {("i", months[1], "b"): 1}), x[3])


def test_a_ratio_under_another_link_is_warned_about():
    result = nb.pyinla(
        {"response": "y", "fixed": ["1", "x"]}, "nbinomial2", {"y": [1, 4, 6], "x": [0, 1, 2]}, Ntrials=2
    )
    for fit in (result, result.idata):
        with pytest.warns(nb.PyINLAWarning, match="link 'logit'"):
            nb.rate_ratio(fit)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: nb.exceedance(fit, "sight"), "Did you mean 'site'"),
        (lambda fit: nb.exceedance(fit, "site", 0), "threshold is 0.0.*1 is no effect"),
        (lambda fit: nb.exceedance(fit, "site", [1, 2]), "each of the 3 values"),
        (lambda fit: nb.exceedance(fit, "site", pd.Series([1, 2, 3])), "reindex it"),
        (lambda fit: nb.exceedance(fit.summary_fixed, "x"), "DataFrame with no posterior"),
        (lambda fit: nb.rate_ratio(fit, "size"), "a coefficient or a latent term"),
        (lambda fit: nb.rate_ratio(fit, prob=95), "prob is 95"),
        (lambda fit: nb.linear_combination(fit, {}), "weights is"),
        (lambda fit: nb.linear_combination(fit, {"site": 1}), "a label for each of"),
        (lambda fit: nb.linear_combination(fit, {("site", "z"): 1}), "'z' is not known"),
        (lambda fit: nb.linear_combination(fit, {"x": "one"}), r"weights\['x'\] is 'one'"),
    ],
)
def test_bad_input_is_named(result, call, message):
    with pytest.raises(nb.PyINLAError, match=message):
        call(result)
