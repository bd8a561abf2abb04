"""A small table of genes, and what single fits to it give."""

import numpy as np
import pandas as pd

import pymc_nbinla as nb

RNG = np.random.default_rng(3)
DESIGN = pd.DataFrame({"x": RNG.normal(size=30), "batch": np.arange(30) % 5, "e": RNG.uniform(1, 3, 30)})
COUNTS = pd.DataFrame({f"gene {k}": RNG.negative_binomial(4, 4 / (4 + DESIGN["e"] * 3 * (k + 1))) for k in range(24)})
MODEL = {"response": "y", "fixed": ["x"], "random": [{"id": "batch", "hyper": {"prec": {"fixed": True}}}]}


def assert_as_alone(table, label, data, model=MODEL, **arguments):
    own, alone = table[table["fit"] == label], nb.pyinla(model, data=data, **arguments)
    expected = pd.concat([alone.summary_fixed.drop(columns="kld"), alone.summary_hyperpar])
    pd.testing.assert_frame_equal(own.set_index("parameter")[expected.columns], expected, check_names=False, rtol=1e-9)
    np.testing.assert_allclose(own["mlik"], alone.mlik.iloc[0, 0], rtol=1e-12)
    assert (own["trusted"] == alone.verdict.trusted).all()
