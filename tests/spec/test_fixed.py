import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pymc_nbinla.errors import PyINLAError
from tests.spec.calls import call, design, frame

ONE = "(Intercept)"


@pytest.mark.parametrize(
    ("fixed", "labels"),
    [
        ([], [ONE]),
        (["x", "1", "x"], [ONE, "x"]),
        (["0", "x"], ["x"]),
        (["g"], [ONE, "g_b", "g_c"]),
        (["-1", "g", "h"], ["g_a", "g_b", "g_c", "h_v"]),
        (["x:e", "e:x"], [ONE, "x:e"]),
        (["x:h"], [ONE, "x:h_u", "x:h_v"]),
        (["x * g"], [ONE, "x", "g_b", "g_c", "x:g_b", "x:g_c"]),
        (["g*h"], [ONE, "g_b", "g_c", "h_v", "g_b:h_v", "g_c:h_v"]),
        (["h", "g:h"], [ONE, "h_v", "g_b:h_u", "g_c:h_u", "g_b:h_v", "g_c:h_v"]),
    ],
)
def test_terms_are_coded_as_in_r(fixed, labels):
    columns = pd.get_dummies(frame()).assign(**{ONE: 1}).astype(float)
    expected = pd.DataFrame({label: columns[label.split(":")].prod(axis=1) for label in labels})
    pd.testing.assert_frame_equal(design(call(fixed)), expected)


def test_a_column_name_wins_over_syntax():
    data = frame(**{"x:e": np.arange(6.0)})
    assert_array_equal(design(call(["x:e"], data=data))["x:e"], np.arange(6))


def test_matrix_and_linear_terms():
    z = np.arange(12.0).reshape(6, 2)
    linear = [{"id": "x", "model": "linear"}, {"id": "w", "model": "linear", "covariate": z[:, 0], "mean.linear": 2}]
    spec = call([("z", z)], [*linear, {"model": "linear", "covariate": "e", "prec.linear": 3, "diagonal": 1}])
    assert (spec.fixed.labels, spec.terms) == ((ONE, "z1", "z2", "x", "w", "e"), ())
    assert_array_equal(design(spec).iloc[:, 1:], np.column_stack([z, frame()["x"], z[:, 0], frame()["e"]]))
    assert_array_equal([spec.fixed.mean[3:], spec.fixed.precision[3:]], [[0, 2, 0], [0.001, 0.001, 4]])


def test_priors():
    assert_array_equal(call(["x"]).fixed.precision, [0, 0.001])
    control = {"mean": {"g_c": 2}, "prec": {"x": 5, "default": 3}, "mean_intercept": -1, "prec.intercept": 0.5}
    fixed = call(["x", "g"], control={"fixed": control}).fixed
    assert_array_equal([fixed.mean, fixed.precision], [[-1, 0, 0, 2], [0.5, 5, 3, 3]])


def test_every_level_on_request():
    assert call(["h"], control={"fixed": {"expand.factor.strategy": "inla"}}).fixed.labels == (ONE, "h_u", "h_v")


def test_fault_13_a_factor_keeps_its_declared_order():
    dose = pd.Categorical(["high", "low", "mid"] * 2, ["low", "mid", "high"], ordered=True)
    assert call(["dose"], data=frame(dose=dose)).fixed.labels == (ONE, "dose_mid", "dose_high")


def test_fault_29_an_unobserved_category():
    spec = call(["g"], [{"id": "g", "model": "iid"}], frame(g=pd.Categorical(list("cbcbcb"), list("abc"))))
    assert spec.fixed.labels == (ONE, "g_c")
    assert list(spec.terms[0].listings[0].ids) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("fixed", "control", "message"),
    [
        (["xx"], {}, "Did you mean 'x'"),
        (["log(x)"], {}, "not evaluated"),
        (["gap"], {}, "column 'gap' has nan in row 2"),
        (["blank"], {}, "column 'blank' has .* in row 1"),
        (["day"], {}, "holds times"),
        (["1", "-1"], {}, "both add and remove"),
        (["0"], {}, "no intercept and no other term"),
        ([2.5], {}, "a column's name"),
        (["g", "g_b"], {}, "Two fixed effects are labelled 'g_b'"),
        ([("z", np.ones((5, 2)))], {}, r"shape \(5, 2\)"),
        ([("z", np.full((6, 2), np.nan))], {}, "'z1' has nan"),
        (["*".join("x" * 9)], {}, "at most 8"),
        (["x"], {"prec": {"z": 1}}, "'z' is not known"),
        (["x"], {"prec": {ONE: 1}}, "use 'prec.intercept'"),
        (["x"], {"prec": -1}, "is -1"),
        (["x"], {"mean": [1, 2]}, "a finite number"),
    ],
)
def test_refused(fixed, control, message):
    data = frame(gap=[1, 2, np.nan, 4, 5, 6], blank=["a", None, *"abab"], day=pd.date_range("2024", periods=6), g_b=1)
    with pytest.raises(PyINLAError, match=message):
        call(fixed, data=data, control={"fixed": control})


def test_too_many_coefficients_are_refused_before_they_are_built():
    labels = np.arange(1000).astype(str)
    with pytest.raises(PyINLAError, match="limit is 100,000"):
        call(["a:b:c"], data={"y": np.ones(1000), "a": labels, "b": labels, "c": labels})
