"""The families, their per-row arguments, their hyperparameters and `control`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pymc_nbinla.errors import PyINLAError, PyINLAWarning
from pymc_nbinla.spec.parse import parse
from pymc_nbinla.spec.spec import Options
from tests.spec.calls import call, frame

E, Y = frame()["e"].to_numpy(), frame()["y"].to_numpy()
SECOND = {"family": "nbinomial2", "Ntrials": "t"}


def family(**control):
    return {"control": {"family": control}}


@pytest.mark.parametrize(("variant", "extra", "size"), [(0, {}, 2), (1, {}, 2 * E), (2, {"scale": 3}, 6), (2, {}, 2)])
def test_variants(variant, extra, size):
    likelihood = call(E="e", **extra, **family(variant=variant)).likelihood
    expected = stats.nbinom.logpmf(Y, size, size / (size + E * np.exp(0.3)))
    assert_allclose(likelihood.log_density(np.full(6, 0.3), [np.log(2)]), expected)


def test_nbinomial2():
    spec = call(**SECOND, **family(link="probit"))
    assert spec.family_hypers == ()
    assert_allclose(spec.likelihood.log_density(np.full(6, 0.3), []), stats.nbinom.logpmf(Y, E, stats.norm.cdf(0.3)))


@pytest.mark.parametrize("key", ["link", "control.link", "control_link"])
def test_a_link_with_a_constant(key):
    assert call(**SECOND, **family(**{key: {"model": "loga", "a": 0.25}})).likelihood.link.a == 0.25


def test_logoffset():
    spec = call(link_covariates=E[:, None], **family(link="logoffset"))
    assert [(hyper.name, hyper.fixed) for hyper in spec.hypers] == [("size", False), ("link_beta", True)]
    assert_array_equal(spec.likelihood.link_covariate, E)
    assert_array_equal(spec.fixed.precision, [0.001])
    link = {"model": "logoffset", "variant": 1, "hyper": {"beta": {"fixed": False}}}
    spec = call(link_covariates="e", **family(link=link))
    assert (spec.likelihood.link.variant, list(spec.free)) == (1, [0, 1])


def test_the_size_and_its_prior():
    default = call()
    assert default.hypers[0].initial == np.log(10)
    assert default.log_prior([0.0]) == pytest.approx(-6.085614, abs=1e-6)
    own = call(**family(hyper=[{"id": "Size", "prior": "log_gamma", "param": [2, 0.5]}]))
    assert own.log_prior([0.0]) == pytest.approx(stats.gamma.logpdf(1, 2, scale=2))
    held = call(**family(hyper=[{"initial": 2.303, "fixed": True}]))
    assert (held.hypers[0].initial, held.free.size, held.log_prior([2.303])) == (2.303, 0, 0)


def test_an_unused_scale_is_checked_and_warned_about():
    with pytest.warns(PyINLAWarning, match="scale is unused"):
        assert not call(scale=E).likelihood.log_scale.any()
    with pytest.warns(PyINLAWarning), pytest.raises(PyINLAError, match=r"scale has -1\.0"):
        call(scale=-1)


def test_options():
    assert call().options == Options()
    compute = {"waic": True, "mlik": False, "return.marginals.predictor": True, "config": True}
    control = {"compute": compute, "inla": {"int_strategy": "eb", "strategy": "gaussian"}, "predictor": {"link": 1}}
    expected = Options(frozenset({"waic", "po", "return_marginals_predictor"}), "gaussian", "eb", (0.1, 0.9))
    assert call(control=control, quantiles=[0.9, 0.1]).options == expected
    with pytest.warns(PyINLAWarning, match="no effect"):
        call(control={"inla": {"h": 0.01}})


@pytest.mark.parametrize("arguments", [{}, SECOND | {"Ntrials": 2}])
@pytest.mark.parametrize(("y", "found"), [([1, 2.5], "2.5 in row 1"), ([-1, 3], "-1.0 in row 0"), ([1, np.inf], "inf")])
def test_fault_8_counts_are_whole_and_not_negative(y, found, arguments):
    with pytest.raises(PyINLAError, match=f"column 'y', has {found}"):
        call(data={"y": y}, **arguments)
    assert_array_equal(call(data={"y": [1.0, 2.0]}, **arguments).counts, [1, 2])


@pytest.mark.parametrize("dtype", [float, "Int64", "int64[pyarrow]", object])
def test_fault_9_a_missing_response_keeps_its_row(dtype):
    spec = call(data={"y": pd.Series([3, None, 5, 4], dtype=dtype)})
    assert_array_equal(spec.counts, [3, np.nan, 5, 4])
    assert_array_equal([spec.likelihood.y, spec.likelihood.weights], [[3, 0, 5, 4], [1, 0, 1, 1]])
    with pytest.raises(PyINLAError, match=r"missing.* in every row"):
        call(data={"y": pd.Series([None, None], dtype=dtype)})


def test_fault_26_the_other_nbinom2_is_named():
    with pytest.raises(PyINLAError, match=r"needs Ntrials.*nbinom2 and Stan's neg_binomial_2 are family='nbinomial'"):
        call(family="nbinomial2")


@pytest.mark.parametrize("bad", [-np.inf, np.nan])
def test_fault_27_an_offset_is_finite(bad):
    with pytest.raises(PyINLAError, match=f"offset has {bad} in row 1"):
        call(data={"y": [2, 0, 3]}, offset=[1.0, bad, 2.0])


def test_fault_30_weights():
    data = {"y": [0, 1, 4]}
    likelihood = call(data=data, weights=[5, 3, 2]).likelihood
    total = likelihood.weights @ likelihood.log_density(np.full(3, np.log(2)), [np.log(3)])
    assert total == pytest.approx(-16.6920294953867, abs=1e-12)
    assert_array_equal(call(data=data, weights=[5, 0, 2]).likelihood.observed, [True, False, True])
    with pytest.raises(PyINLAError, match=r"weights has -1\.0 in row 1"):
        call(data=data, weights=[5, -1, 2])


def test_an_offset_in_the_model_dict():
    model = {"response": "y", "offset": "x"}
    assert_array_equal(parse(model, data=frame()).offset, frame()["x"])
    with pytest.raises(PyINLAError, match="keep one"):
        parse(model, data=frame(), offset=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "poisson"}, "'poisson' is not known"),
        ({"E": E - 1}, "E has 0.0 in row 0"),
        ({"E": "x"}, r"E \(column 'x'\) has -1.0 in row 1"),
        ({"E": np.inf}, "E has inf"),
        ({"E": E[:5]}, "E has 5 values and the data 6 rows"),
        ({"E": "exposure"}, "E: column: 'exposure' is not known"),
        ({"E": "g"}, "give numbers"),
        ({"E": np.ones((6, 2))}, "one value per row"),
        ({"E": {"a": 1}}, "one value per row"),
        ({"scale": E - 1, **family(variant=2)}, "scale has 0.0 in row 0"),
        ({"scale": np.nan, **family(variant=2)}, "scale has nan"),
        ({"scale": E[:5], **family(variant=2)}, "scale has 5 values"),
        ({"Ntrials": 3}, "use 'nbinomial2'"),
        (family(variant=3), r"\['variant'\] is 3"),
        (family(variant="1"), r"\['variant'\] is '1'"),
        (family(hyper=[{"priors": "flat"}]), "Did you mean 'prior'"),
        (family(hyper=[{"id": "prec"}]), "'prec' is not known"),
        (family(hyper=[{"prior": "cauchy"}]), "'cauchy' is not known"),
        (family(hyper=[{"prior": 3}]), "name of a prior"),
        (family(hyper=[{"prior": "normal"}]), "needs param"),
        (family(hyper=[{"initial": 500}]), "from -100 to 100"),
        (family(hyper=[{}, {}]), "two entries"),
        (family(hyper="size"), "a list of dicts"),
        (family(link="logit"), "'logit' is not known"),
        (family(link="log", control_link={}), "keep one"),
        (family(link="logoffset"), "needs link_covariates"),
        (family(link="logoffset") | {"link_covariates": "x"}, "-1.0 in row 1"),
        (family(link={"model": "logoffset", "variant": 1}) | {"link_covariates": E - 1}, "0.0 in row 0"),
        ({"link_covariates": "e"}, "use the link 'logoffset'"),
        (SECOND | {"E": E}, "E is not for.*use 'nbinomial'"),
        (SECOND | {"scale": E}, "scale is not for.*use 'nbinomial'"),
        (SECOND | {"Ntrials": 0}, "Ntrials has 0.0"),
        (SECOND | {"Ntrials": 1.5}, "Ntrials has 1.5"),
        (SECOND | {"Ntrials": [1]}, "Ntrials has 1 values"),
        (SECOND | family(variant=0), r"\['variant'\] is 0.*remove it"),
        (SECOND | family(hyper=[{}]), r"\['hyper'\].*remove it"),
        (SECOND | family(link="log"), "'log' is not known"),
        (SECOND | family(link={"model": "logit", "a": 0.5}), "'a' is not known"),
        ({"control": {"famly": {}}}, "Did you mean 'family'"),
        ({"control": []}, "give a dict"),
        ({"control": {"fixed": {"prec.intercept": 1, "prec_intercept": 2}}}, "two spellings"),
        ({"control": {"predictor": {"A": 1}}}, "'A' is not known"),
        ({"quantiles": [2.5, 97.5]}, "between 0 and 1"),
    ],
)
def test_refused(arguments, message):
    with pytest.raises(PyINLAError, match=message):
        call(**arguments)
