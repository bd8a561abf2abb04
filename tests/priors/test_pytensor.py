"""PyTensor evaluates the same statements as NumPy, and differentiates them accurately."""

import mpmath as mp
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose

from pymc_nbinla.priors.pc_gamma import PCMGamma
from pymc_nbinla.priors.registry import make_prior
from pymc_nbinla.pymc.maths import TENSOR
from tests.priors.test_closed_forms import THETA, each_case, exactly, pc_mgamma

MODE = pytensor.compile.Mode(linker="py", optimizer="fast_compile")


def value_and_gradient(prior, at):
    theta = pt.dvector()
    value = prior.log_density(theta, TENSOR)
    return pytensor.function([theta], [value, pt.grad(value.sum(), theta)], mode=MODE)(at)


@each_case
def test_closed_forms(name, param, twin):
    prior = make_prior(name, param, "here")
    value, gradient = value_and_gradient(prior, np.append(THETA, 0.0))
    step = mp.mpf("1e-18")
    right = exactly(lambda theta, *rest: (twin(theta + step, *rest) - twin(theta - step, *rest)) / (2 * step), *param)
    assert_allclose(value, prior.log_density(np.append(THETA, 0.0)), rtol=1e-12, atol=1e-12)
    assert_allclose(gradient[:-1], right, rtol=1e-10, atol=1e-10)
    assert np.isfinite(gradient[-1])


@pytest.mark.parametrize(
    ("name", "param"),
    [
        ("flat", None),
        ("table: -2 0 1 2 5 | -3 0 -1 -1 -6", None),
        ("expression: a = 20; return(a*log(4) - lgamma(a) + a*x - 4*exp(x) + x^2/3 + log(gamma(x + 1.5)))", None),
        ("wishart2d", [4.5, 2, 0.7, -0.6]),
    ],
)
def test_the_other_priors(name, param):
    prior, at = make_prior(name, param, "here"), np.array([-1.2, 0.0, 3.1])
    value, gradient = value_and_gradient(prior, at)
    right = [np.sum(prior.log_density(at + step) - prior.log_density(at - step)) / 2e-5 for step in 1e-5 * np.eye(3)]
    assert_allclose(value, prior.log_density(at), rtol=1e-13)
    assert_allclose(gradient, right, rtol=1e-8, atol=1e-8)


def test_the_rate_of_pc_mgamma_may_be_a_tensor():
    lam = pt.dscalar()
    slope = pt.grad(PCMGamma(lam).log_density(pt.constant(2.0, dtype="float64"), TENSOR), lam)
    assert slope.eval({lam: 7.0}, mode=MODE) == pytest.approx(float(mp.diff(lambda lam: pc_mgamma(2, lam), 7)), 1e-12)
