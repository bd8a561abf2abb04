import subprocess
import sys

import numpy as np
import pytest

from pymc_nbinla.errors import PyINLAError, PyINLAWarning
from pymc_nbinla.priors.classic import LogGamma, LogitBeta, PCPrec
from pymc_nbinla.priors.correlation import PCCor0
from pymc_nbinla.priors.pc_gamma import PCMGamma
from pymc_nbinla.priors.registry import make_prior


@pytest.mark.parametrize(
    ("name", "param", "prior"),
    [
        ("pcmgamma", None, PCMGamma(7)),
        ("PC_mGamma", 10, PCMGamma(10)),
        ("pc prec", None, PCPrec(1, 0.01)),
        ("log.gamma", None, LogGamma(1, 5e-5)),
        ("betacorrelation", np.array([2, 3]), LogitBeta(2, 3)),
    ],
)
def test_spellings_and_usual_parameters(name, param, prior):
    assert make_prior(name, param, "here") == prior


@pytest.mark.parametrize(
    ("name", "param", "message"),
    [
        ("pc.perc", None, "Did you mean 'pc.prec'"),
        (None, None, "not known"),
        ("normal: 0 1", None, "not known"),
        ("normal", None, "no default"),
        ("normal", [0, -1], "precision ≥ 0"),
        ("normal", [np.nan, 1], "nan"),
        ("pc.mgamma", [7, 1], r"\[lambda\]"),
        ("pc.mgamma", ["seven"], "not a list of numbers"),
        ("pc.prec", [1, 1], "0 < alpha < 1"),
        ("pc.cor0", [1, 0.5], "0 < u < 1"),
        ("pc.cor1", [0, 0.7], "sqrt"),
        ("wishart2d", [4, 1, 1, 1], "positive definite"),
        ("flat", [1], "nothing"),
        ("pc", None, "only for bym2"),
        ("expression: -theta^2", [1], "Remove param"),
    ],
)
def test_bad_priors(name, param, message):
    with pytest.raises(PyINLAError, match=f"^here.*{message}"):
        make_prior(name, param, "here")


def test_pc_cor0_takes_a_rate_when_alpha_is_no_probability():
    with pytest.warns(PyINLAWarning, match="rate"):
        assert make_prior("pc.cor0", [3, -1], "here") == PCCor0(3)


@pytest.mark.parametrize(("name", "param"), [("flat", None), ("gaussian", [3, 0]), ("expression: return(0)", None)])
def test_fault_05_an_improper_prior_cannot_be_drawn_from(name, param):
    prior = make_prior(name, param, "site's prec")
    assert not prior.proper
    assert prior.log_density(np.array([-5.0, 9.0])).tolist() == [0, 0]
    with pytest.raises(PyINLAError, match=r"site's prec.*Make it proper"):
        prior.draw(np.random.default_rng(1), (3,))


def test_nothing_slow_is_imported():
    code = (
        "import sys, pymc_nbinla.priors.registry, pymc_nbinla.graphs, pymc_nbinla.results.marginals;"
        "print({'pytensor', 'networkx', 'scipy.stats', 'scipy.optimize', 'scipy.interpolate'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
