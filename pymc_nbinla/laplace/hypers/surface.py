"""log p(y, θ) as a function of the free hyperparameters."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.conditional import Conditional, Solver
from pymc_nbinla.maths import Floats

LIMIT = 300.0  # of |θ|, short of overflow
THREADED_FROM = 30_000  # rows and entries of the factor; below that the interpreter's lock takes the gain
MOST_THREADS = 4
ROWS_AT_ONCE = 2_500_000  # over all threads; by then memory, not arithmetic, sets the pace


class Surface:
    def __init__(self, solver: Solver) -> None:
        self.solver, self.spec = solver, solver.spec
        self.free = self.spec.free
        self.hypers = [self.spec.hypers[i] for i in self.free]
        self.held = self.spec.initial()
        supports = [hyper.prior.support if hyper.prior else (-LIMIT, LIMIT) for hyper in self.hypers]
        self.lower, self.upper = np.clip(np.reshape(supports, (-1, 2)), -LIMIT, LIMIT).T
        self.drift: Floats | None = None
        """How the solver's state moves with θ near the mode, to start it closer."""

    def whole(self, free: Floats) -> Floats:
        """θ with the fixed hyperparameters too."""
        theta = self.held.copy()
        theta[self.free] = self.clip(free)
        return theta

    def clip(self, free: Floats) -> Floats:
        return np.clip(free, self.lower, self.upper)

    def position(self, point: Conditional) -> Floats:
        return point.theta[self.free]

    def at(self, free: Floats, near: Conditional, gradient: bool = True) -> Conditional | None:
        """None where θ is so extreme that the density is zero or out of reach."""
        theta, state = self.whole(free), near.state
        move = theta[self.free] - self.position(near)
        if self.drift is not None and np.abs(move).max() < 1:
            state = state + move @ self.drift
        try:
            with np.errstate(all="ignore"):
                point = self.solver.solve(theta, state, gradient)
        except (FitError, np.linalg.LinAlgError):
            return None
        return point if np.isfinite(point.log_density) and np.isfinite(point.gradient).all() else None

    def each[T, R](self, job: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Jobs depend on nothing but their item, so the number of threads cannot change a result."""
        latent = self.solver.latent
        threads = min(numba.config.NUMBA_NUM_THREADS, MOST_THREADS, ROWS_AT_ONCE // len(latent.design))
        if threads < 2 or len(latent.design) + latent.pencil.layout.base[-1] / 4 < THREADED_FROM:
            return [job(item) for item in items]
        waiting, done = enumerate(list(items)), dict[int, R]()

        def work() -> None:
            for index, item in waiting:
                done[index] = job(item)

        # This thread works too, because the memory that a thread frees serves only that thread.
        with ThreadPoolExecutor(threads - 1) as pool:
            others = [pool.submit(work) for _ in range(threads - 1)]
            work()
        for other in others:
            other.result()
        return [done[index] for index in range(len(done))]
