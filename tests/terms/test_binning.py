import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.terms.binning import group


def test_bins_are_closed_on_the_right_and_empty_ones_vanish():
    x = [0, 1, 2, 2.5, 9, 10, np.nan]
    assert_array_equal(group(x, n=5), [1, 1, 1, 2.5, 9.5, 9.5, np.nan])
    assert_array_equal(group(x, n=5, idx_only=True), [1, 1, 1, 2, 5, 5, np.nan])


@pytest.mark.parametrize(("n", "a"), [(4, 3 / 8), (12, 1 / 2)])
def test_quantile_bins(n, a):
    x = pd.Series(np.random.default_rng(0).lognormal(size=200), index=np.arange(200)[::-1], name="x")
    bins = pd.qcut(x, [0, *(np.arange(1, n) - a) / (n - 2 * a), 1], labels=False)
    pd.testing.assert_series_equal(group(x, n, "quantile"), x.groupby(bins).transform("median"))


@pytest.mark.parametrize("method", ["cut", "quantile"])
def test_a_constant_is_one_bin(method):
    assert_array_equal(group([2, 2], method=method), [2, 2])


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (["a"], {}, "vector of numbers"),
        ([1, np.inf], {}, "inf in row 1"),
        ([np.nan], {}, "at least one number"),
        ([1], {"n": 0}, "from 1 to"),
        ([1], {"method": "equal"}, "'equal' is not known"),
    ],
)
def test_refused(x, options, message):
    with pytest.raises(PyINLAError, match=message):
        group(x, **options)
