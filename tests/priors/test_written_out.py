"""`table:` and `expression:` priors."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import interpolate, special, stats

from pymc_nbinla.errors import PyINLAError, PyINLAWarning
from pymc_nbinla.priors.registry import make_prior

pytestmark = pytest.mark.filterwarnings("error")


def written(text):
    return pickle.loads(pickle.dumps(make_prior(text, None, "here")))


def table(knots, values, bar=" "):
    return written("table: " + bar.join(" ".join(map(str, half)) for half in (knots, values)))


@pytest.mark.parametrize("size", [4, 5, 30])
def test_a_table_is_the_natural_spline_on_its_range(size):
    rng = np.random.default_rng(size)
    knots, values = np.cumsum(rng.uniform(0.1, 2, size)), rng.normal(size=size)
    theta = np.r_[knots, rng.uniform(knots[0], knots[-1], 50)]
    for prior in (table(knots, values), table(knots[::-1], values[::-1], "|")):
        twin = interpolate.CubicSpline(knots, values, bc_type="natural")
        assert_allclose(prior.log_density(theta), twin(theta), atol=1e-12)
        assert prior.support == (knots[0], knots[-1])
        assert prior.log_density(knots[0] - 1e-9) == prior.log_density(knots[-1] + 1e-9) == -np.inf


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("table: 0 1 2 3 | 5 4 3 2", stats.truncexpon(3)),
        ("expression: -((theta - 5) / 0.001)^2 / 2", stats.norm(5, 0.001)),
        ("expression: 2 * log(theta) - theta", stats.gamma(3)),
    ],
)
def test_numeric_draws(text, twin):
    assert stats.kstest(written(text).draw(np.random.default_rng(1), (20_000,)), twin.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("-x^2", lambda x: -(x**2)),
        ("2*x^3 - 1 - x", lambda x: 2 * x**3 - 1 - x),
        ("2^x^2 + 2^-x*3", lambda x: 2 ** (x**2) + 3 * 2**-x),
        ("1/x/2*3 - -x + +1.e-1", lambda x: 1.5 / x + x + 0.1),
        ("lambda = 3;\n log.p = x; x = 2*x; return(lambda*x + log.p);", lambda x: 7 * x),
        ("pow(x; 2) + pow(pi, x)", lambda x: x**2 + math.pi**x),
        ("ln(x) + log(2*x) + log10(x)", lambda x: math.log(2 * x * x) + math.log10(x)),
        ("gamma(-x) + lgamma(x)", lambda x: math.gamma(-x) + math.lgamma(x)),
        ("digamma(x) * trigamma(x)", lambda x: special.digamma(x) * special.polygamma(1, x)),
        ("abs(-x)", lambda x: x),
        *[
            (f"{name}(x)", getattr(math, name))
            for name in ("exp", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "gamma")
        ],
    ],
)
def test_expressions_mean_what_python_means(text, twin):
    prior = written(f"expression: {text}")
    assert_allclose(prior.log_density(np.array([0.2, 0.9])), [twin(0.2), twin(0.9)], rtol=1e-13)
    assert prior.log_density(0.2) == pytest.approx(twin(0.2), rel=1e-13)


def test_an_expression_has_no_mass_where_it_is_undefined():
    assert written("expression: log(x) + 1/(x - 1)").log_density(1.0) == -np.inf
    assert written("expression: log(x)").log_density(-1.0) == -np.inf


def test_long_and_self_doubling_expressions_stay_linear():
    assert written("expression: " + "x+" * 3000 + "x").log_density(1.0) == 3001
    assert written("expression: " + "x = x + x;" * 100 + "x").log_density(1.0) == 2.0**100


def test_a_misspelt_variable_is_warned_about():
    with pytest.warns(PyINLAWarning, match="lamda, theta"):
        written("expression: lambda = 2; return(-lamda * theta)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("table: 1 2 3 0 0 0", "6 numbers"),
        ("table: 1 2 3 4 5 | 0 0 0", r"5 \| 3 numbers"),
        ("table: 1 2 3 4 0 NA 0 0", "NA"),
        ("table: 1 2 3 4 0 -inf 0 0", "-inf"),
        ("table: 1 2 2 4 0 0 0 0", "2 twice"),
        pytest.param("table:" + "1 " * 3_000_000, "limit", id="long table"),
        ("expression:", "ends where a number"),
        ("expression: a = 1;", "ends where a number"),
        ("expression: (x", r"ends where '\)'"),
        ("expression: x ** 2", r"'\*' at character 5"),
        ("expression: x > 0", "'>'"),
        ("expression: pow(x)", "';'"),
        ("expression: lgama(x)", "Did you mean 'lgamma'"),
        ("expression: __import__('math')", "not known"),
        ("expression: log(-1 - x^2)", "NaN or infinite for every"),
        ("expression: x + 9^9^9^9", "NaN or infinite for every"),
        pytest.param("expression: " + "(" * 2000 + "x" + ")" * 2000, "nests", id="deep brackets"),
        pytest.param("expression: " + "-" * 2000 + "x", "nests", id="deep signs"),
        pytest.param("expression: " + "x+" * 6000 + "x", "limit", id="long expression"),
    ],
)
def test_bad_text(text, message):
    with pytest.raises(PyINLAError, match=f"^here.*{message}"):
        written(text)
