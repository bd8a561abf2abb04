import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pymc_nbinla as nb
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.laplace.newton import Newton
from pymc_nbinla.sparse import ordering

PC = {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}


def space_time(side, years, within, across):
    """Main effects of area and year, and an interaction that is `within` in space and `across` in time."""
    rng, line = np.random.default_rng(0), sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    year, area = np.divmod(np.arange(years * side**2), side**2)
    mean = np.exp(1.5 + 0.5 * np.sin(area / side) + 0.1 * year + 0.4 * np.cos(area % side + year / 2))
    data = pd.DataFrame({"y": rng.poisson(mean), "area": area + 1, "cell": area + 1, "year": year + 1})
    besag = {"model": "besag", "graph": sparse.kronsum(line, line), "scale.model": True, "hyper": PC}
    inner = besag if within == "besag" else {"model": within, "hyper": PC}
    terms = [
        besag | {"id": "area"},
        {"id": "year", "model": across, "scale.model": True, "hyper": PC},
        inner | {"id": "cell", "group": "year", "control.group": {"model": across}},
    ]
    return nb.Model({"response": "y", "random": terms}, data=data)


@pytest.mark.parametrize("within", ["iid", "besag"])
@pytest.mark.parametrize("across", ["rw1", "rw2"])
def test_releasing_anchors_early_changes_nothing_but_the_fill(within, across, monkeypatch):
    spec, theta = space_time(7, 5, within, across).spec, np.full(4, 2.0)
    early = Newton(Latent(spec))
    monkeypatch.setattr(ordering, "FEW_PINS", 10**9)
    late = Newton(Latent(spec))
    assert early.latent.pencil.layout.base[-1] < late.latent.pencil.layout.base[-1]
    ours, theirs = early.solve(theta, None), late.solve(theta, None)
    assert ours.log_density == pytest.approx(theirs.log_density, abs=1e-5)
    np.testing.assert_allclose(ours.listed, theirs.listed, atol=1e-5)
