import numpy as np
import pytest

import pymc_nbinla as nb
from tests.laplace.test_robustness import GROUPED, grouped

FAULT_7 = {"y": [0, 0, 0, 0, 1, 0, 40, 0, 2, 95]}


def test_fault_07_a_conflict_with_the_default_prior_is_reported():
    result = nb.pyinla({"response": "y"}, data=FAULT_7)
    assert "prior on size conflicts with the data" in repr(result)
    with pytest.warns(nb.PyINLAWarning, match="conflicts") as caught:
        nb.Model({"response": "y"}, data=FAULT_7).laplace()
    assert caught[0].filename == __file__


def test_no_conflict_is_reported_where_the_prior_does_not_matter():
    plenty = {"y": np.random.default_rng(0).negative_binomial(0.5, 0.1, 20_000)}
    assert not nb.pyinla({"response": "y"}, data=plenty).verdict.notes
    assert not nb.pyinla(GROUPED, data=grouped()).verdict.notes


@pytest.mark.parametrize(
    ("inla", "trusted"), [({}, True), ({"strategy": "gaussian"}, False), ({"int.strategy": "eb"}, False)]
)
def test_shortcuts_are_distrusted_on_sparse_counts_only(inla, trusted):
    prior = {"prec": {"prior": "pc.prec", "param": [3, 0.05]}}
    model = GROUPED | {"random": [{"id": "g", "model": "iid", "hyper": prior}]}
    sparse = grouped(300, 150).assign(y=lambda frame: frame["y"] // 6)
    verdict = nb.pyinla(model, data=sparse, control={"inla": inla}).verdict
    assert verdict.trusted == trusted
    assert trusted or "remove control['inla']" in str(verdict)
    assert nb.pyinla({"response": "y", "fixed": ["x"]}, data=grouped(3000), control={"inla": inla}).verdict


def test_a_smooth_term_over_a_long_run_of_zeros_is_distrusted():
    t = np.arange(80)
    data = {"t": t, "y": np.random.default_rng(0).poisson(np.exp(4 - ((t - 60) / 5) ** 2))}
    term = {"id": "t", "model": "rw2", "scale.model": True, "hyper": {"prec": {"initial": -3.4, "fixed": True}}}
    verdict = nb.pyinla({"response": "y", "random": [term]}, data=data).verdict
    assert not verdict
    assert 'method="nuts"' in str(verdict)
