import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.gradient import NullTypeGradError
from scipy import sparse

from pymc_nbinla.pymc import sparse_ops
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.sparse import Pencil
from tests.pymc.kinds import PYTHON
from tests.sparse.test_pencil import CASES


def slopes(function, point, directions, step=1e-6):
    return np.array([function(point + move) - function(point - move) for move in step * directions]) / 2 / step


@pytest.mark.parametrize(
    "case", ["one node", "wide supernodes", "replicates", "second order", "interaction", "random 1"]
)
def test_values_are_the_factors_and_gradients_are_differences(case):
    matrix, constraints, pins = CASES[case]
    n, rng = matrix.shape[0], np.random.default_rng(0)
    parts = [sparse.csr_array(matrix), sparse.diags_array(rng.uniform(0.1, 1, n))]
    pencil = Pencil(parts, None if constraints is None else sparse.csr_array(constraints), pins)
    point, plan, weights = pt.dvector(), sparse_ops.plan(pencil), rng.normal(size=n)
    c, h, z = point[:2], point[2 : 2 + n], point[2 + n :]
    factor, log_det = sparse_ops.Factorise()(*plan, c)
    x, square = sparse_ops.Colour()(*plan, factor, h, z)[:2]
    total = x @ weights + 0.3 * square - 0.7 * log_det + 0.1 * sparse_ops.squares(parts, c, x)
    at = np.r_[1.3, 0.6, rng.normal(size=n + len(pencil.order))]

    found = pytensor.function([point], [x, log_det, pt.grad(total, point)], mode=PYTHON)(at)
    expected = pencil.factor(at[:2])
    np.testing.assert_allclose(found[0], expected.solve(at[2 : 2 + n]) + expected.colour(at[None, 2 + n :])[0])
    assert found[1] == pytest.approx(expected.log_det)
    directions = np.vstack([np.eye(2, len(at)), rng.normal(size=(3, len(at)))])
    differences = slopes(pytensor.function([point], total, mode=PYTHON), at, directions)
    np.testing.assert_allclose(directions @ found[2], differences, atol=1e-6, rtol=1e-6)


def test_log_det_is_nan_unless_definite_and_refuses_a_second_derivative():
    c = pt.dscalar()
    log_det = TENSOR.log_det(Pencil([sparse.eye_array(3)]), [c])
    assert log_det.eval({c: 2.0}, mode=PYTHON) == pytest.approx(3 * np.log(2))
    assert np.isnan(log_det.eval({c: -2.0}, mode=PYTHON))
    with pytest.raises(NullTypeGradError):
        pt.grad(pt.grad(log_det, c), c)
