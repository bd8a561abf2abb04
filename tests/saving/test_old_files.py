"""Files that earlier releases wrote must keep opening. Never write one again: add a file for each new format."""

from pathlib import Path

import numpy as np
import pandas as pd

import pymc_nbinla as nb


def test_format_1_loads_refits_and_predicts():
    model, idata = nb.load(Path(__file__).with_name("format_1.nc"))
    assert list(idata["posterior/coef"].values) == ["(Intercept)", "x", "dose_high"]
    np.testing.assert_allclose(idata["posterior/fixed"].mean(), 0.558619034035, rtol=1e-9)
    np.testing.assert_allclose(model.fit().mlik.iloc[0, 0], idata["posterior"].log_marginal_likelihood, atol=0.1)

    rows = {"x": 0.5, "dose": "high", "area": "Fife", "e": 2.0}
    new = pd.DataFrame(rows | {"month": pd.period_range("2024-04", periods=2, freq="M")})
    predicted = model.predict(idata, new, random_seed=1)["predictions"]
    at = idata["posterior"].to_dataset().sel(area_level="Fife").isel(month_level=-1)
    expected = at["fixed"].values @ [1, 0.5, 1] + at["area"].values + at["month"].values
    np.testing.assert_allclose(predicted["mu"][..., 0], 2 * np.exp(expected))
    assert (predicted["cases_100k"] >= 0).all()
