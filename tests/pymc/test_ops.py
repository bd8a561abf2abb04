import pickle
import subprocess
import sys

import jax
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.sampling.jax import get_jaxified_graph
from pytensor.graph import vectorize_graph
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key

import pymc_nbinla as nb
from pymc_nbinla import jit
from pymc_nbinla.families import counts
from pymc_nbinla.families.links import Cauchit, Cloglog, Loga, Loglog, LogOffset, Probit
from pymc_nbinla.maths import NUMPY
from pymc_nbinla.pymc import numba_dispatch
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.ops import LogLikelihood, LogPmf
from tests.families import exact

pytestmark = pytest.mark.filterwarnings("error")  # a fallback to object mode is a warning

PYTHON = pytensor.Mode("py", "fast_compile")
MODES = {"python": PYTHON, "c": "CVM", "numba": "NUMBA", "jax": "JAX"}
every_backend = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def derivatives(value, a, b):
    """As `exact.derivatives`, for each row."""
    slopes = pt.grad(value.sum(), [a, b])
    return [value, *slopes, *pt.grad(slopes[0].sum(), [a, b]), pt.grad(slopes[1].sum(), b)]


@every_backend
def test_fault_23_value_gradient_and_hessian(mode):
    y, eta, theta = inputs = pt.vectors("y", "eta", "theta")
    points, wanted = exact.grid()
    found = pytensor.function(inputs, derivatives(LogPmf()(y, eta, theta)[0], eta, theta), mode=mode)(*points)
    exact.assert_matches_grid(*found[:3])
    np.testing.assert_allclose(found[3:], wanted[3:], rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA", "JAX"], ids=["python", "numba", "jax"])
def test_fault_23_single_precision(mode):
    y, at = np.array([0, 3, 40]), (np.float32([0.5, 1, 4]), np.float32([1.5, -2, 25]))
    with pytensor.config.change_flags(floatX="float32"), jax.enable_x64(mode != "JAX"):
        eta, theta = pt.vectors(2)
        value = pm.logp(nb.NBinomial.dist(eta, theta, E=2.0), y.astype("int32"))
        found = pytensor.function([eta, theta], [value, *pt.grad(value.sum(), [eta, theta])], mode=mode)(*at)
    wanted = counts.log_pmf(y, at[0] + np.log(2), at[1])
    assert {part.dtype.name for part in found} == {"float32"}
    np.testing.assert_allclose(found, wanted, rtol=1e-5)


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA", "JAX"], ids=["python", "numba", "jax"])
def test_fault_23_vectorize_graph(mode):
    y, eta, theta, etas, thetas = np.array([0, 3, 40]), pt.scalar(), pt.scalar(), pt.vector(), pt.vector()
    value = LogPmf()(y, eta, theta)[0]
    batched = vectorize_graph([value, *pt.grad(value.sum(), [eta, theta])], {eta: etas, theta: thetas})
    at = np.array([[0.5, 2.0], [-1.0, 3.0]])
    found, wanted = pytensor.function([etas, thetas], batched, mode=mode)(*at), counts.log_pmf(y, *at[..., None])
    np.testing.assert_allclose(found[0], wanted[0], rtol=1e-12)
    np.testing.assert_allclose(found[1:], np.sum(wanted[1:], axis=-1), rtol=1e-12)


def test_fault_23_jax_is_not_imported_until_used():
    script = "import sys; sys.modules['jax'] = None; import pymc_nbinla as nb; print(nb.NBinomial.dist(0, 0).dtype)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "int64\n"


def test_jax_differentiates_the_ops_itself():
    at = pt.vector(shape=(2,))
    dist = nb.NBinomial.dist(at[0], at[1])
    logp, logcdf = (get_jaxified_graph([at], [method(dist, 4)]) for method in (pm.logp, pm.logcdf))
    point = np.array([1.0, 0.5])
    wanted = exact.derivatives(lambda *x: exact.log_pmf(4, *x), *point)
    np.testing.assert_allclose(jax.jit(jax.grad(lambda x: logp(x)[0]))(point), wanted[1:3])
    np.testing.assert_allclose(jax.jit(jax.hessian(lambda x: logp(x)[0]))(point).ravel(), wanted[np.r_[3, 4, 4, 5]])
    wanted = exact.derivatives(lambda *x: exact.log_tails(4, *x)[0], *point)
    np.testing.assert_allclose(jax.jit(jax.grad(lambda x: logcdf(x)[0]))(point), wanted[1:3])


@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
@pytest.mark.parametrize(
    "link", [Loga(0.5), Cauchit(), Probit(), Cloglog(), Loglog(), LogOffset(0), LogOffset(1)], ids=repr
)
def test_links_are_differentiated_accurately(link, mode):
    eta, at = pt.vector(), np.array([-30, -7, -0.5, 0, 2, 7, 30.0])
    shift = np.array([1, 0 if link == LogOffset(0) else 2, 1, 3, 9, 2e3, 1e14])
    value = link.log_rate(eta, pt.as_tensor(shift), TENSOR)
    first = pt.grad(value.sum(), eta)
    found = pytensor.function([eta], [value, first, pt.grad(first.sum(), eta)], mode=mode)(at)
    wanted = link.log_rate(at, shift)
    exact.assert_close(np.array(found), np.array(np.broadcast_arrays(wanted, *link.slopes(at, wanted, shift))))


@pytest.mark.parametrize("shapes", [((), (), ()), ((3,), (), (2, 1)), ((), (2, 3), (1,)), ((1, 3), (2, 1), (3,))])
def test_broadcasting_and_shape_inference(shapes):
    rng = np.random.default_rng(0)
    at = [rng.poisson(3.0, shapes[0]) * 1.0, *(rng.normal(size=shape) for shape in shapes[1:])]
    inputs = [pt.tensor(shape=[1 if length == 1 else None for length in shape]) for shape in shapes]
    value = LogPmf()(*inputs)[0]
    np.testing.assert_allclose(pytensor.function(inputs, value, mode=PYTHON)(*at), counts.log_pmf(*at)[0], strict=True)
    shape = pytensor.function(inputs, value.shape, mode=pytensor.Mode("py", "fast_run"), on_unused_input="ignore")
    assert tuple(shape(*at)) == np.broadcast_shapes(*shapes)
    assert not any(isinstance(node.op, LogPmf) for node in shape.maker.fgraph.apply_nodes)
    pytensor.gradient.verify_grad(lambda *x: LogPmf()(at[0], *x)[0], at[1:], rng=rng, mode=PYTHON)


@pytest.mark.parametrize("mode", [PYTHON, "NUMBA"], ids=["python", "numba"])
def test_unequal_lengths_are_refused(mode):
    y, eta = pt.lvector(), pt.vector()
    for value in (LogPmf()(y, eta, 0.0)[0], LogPmf()(y, eta, 0.0)[0].sum()):
        with pytest.raises(ValueError, match="different shapes"):
            pytensor.function([y, eta], value, mode=mode)([1, 2, 3], [0.0, 1.0])


@pytest.mark.parametrize(("data", "shape"), [(False, (1600,)), (True, (1600,)), (False, (40, 40))])
def test_a_model_with_one_size_is_summed_in_one_pass(data, shape):
    rng = np.random.default_rng(0)
    x, y, dims = rng.normal(size=shape), rng.poisson(4, shape), ("i", "j")[: len(shape)]
    with pm.Model(coords=dict(zip(dims, map(range, shape), strict=True))) as model:
        observed = pm.Data("counts", y, dims=dims) if data else y
        nb.NBinomial("y", pm.Flat("b") * x, pm.Flat("theta"), E=3, observed=observed, dims=dims)
    function = model.compile_fn([model.logp(), model.dlogp()])
    ops = [node.op for node in function.f.maker.fgraph.apply_nodes]
    assert [op for op in ops if isinstance(op, LogPmf | LogLikelihood)] == [LogLikelihood()]
    value, slope, size_slope = counts.log_pmf(y, 0.3 * x + np.log(3), 1.0)
    found = np.hstack(function({"b": 0.3, "theta": 1.0}))
    np.testing.assert_allclose(found, [value.sum(), np.sum(slope * x), size_slope.sum()], rtol=1e-12)


def test_constant_counts_and_sizes_leave_no_gamma_function():
    eta, y, trials = pt.vector(), np.array([0, 4, 900, -1]), np.array([1, 2, 30, 2])
    value = pm.logp(nb.NBinomial2.dist(eta, trials), y)
    function = pytensor.function([eta], [value, pt.grad(value.sum(), eta)])
    assert not any(isinstance(node.op, LogPmf) for node in function.maker.fgraph.apply_nodes)
    wanted, slope, _ = counts.log_pmf(y, np.log(trials) - 0.5, np.log(trials))
    np.testing.assert_allclose(function(np.full(4, 0.5)), [wanted, -slope], rtol=1e-13)


def test_cache_keys_follow_the_kernels_source(monkeypatch):
    assert jit.DIGEST in LogPmf.kernel.py_func.__qualname__
    node, keys = LogPmf().make_node(1, 0.0, 0.0), []
    for digest in ("old", "old", "new"):
        monkeypatch.setattr(numba_dispatch, "DIGEST", digest)
        keys.append(numba_funcify_and_cache_key(node.op, node=node)[1])
    assert keys[0] == keys[1] != keys[2]


def test_fault_22_a_jax_function_runs_in_a_new_interpreter():
    eta = pt.scalar()
    function = pytensor.function([eta], LogPmf()(0, eta, 0.0)[0], mode="JAX")
    script = [sys.executable, "-c", "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0.0))"]
    done = subprocess.run(script, input=pickle.dumps(function), capture_output=True, check=True)
    assert float(done.stdout) == pytest.approx(np.log(0.5))


def test_tensor_namespace_means_what_numpy_does():
    knots, table = np.array([0.0, 0.5, 2.0]), np.arange(8.0).reshape(2, 4)
    arguments = {"where": (True, 0.3, 2), "lookup": (knots, table, 0.7), "sum": (table,)}
    arguments |= dict.fromkeys(["arctan2", "maximum", "minimum"], (2, 0.5))
    for name in vars(NUMPY).keys() - {"log_det"}:
        at = arguments.get(name, (0.5,))
        found = getattr(TENSOR, name)(*at).eval(mode=PYTHON)
        np.testing.assert_allclose(found, getattr(NUMPY, name)(*at), rtol=1e-14, err_msg=name)
