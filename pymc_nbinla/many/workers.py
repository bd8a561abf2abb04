"""Where the fits run: in this process, on the local cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from itertools import batched
from time import perf_counter
from typing import Any

import joblib

from pymc_nbinla.many.work import Fitter, Outcome, Task

WORTH_PROCESSES = 4.0  # seconds to be saved: each new process takes about two to import and to load the kernels
BATCHES_PER_WORKER = 8
LARGEST_BATCH = 100

type Tasks = dict[int, Task]
type Outcomes = Iterator[dict[int, Outcome]]


def locally(fitter: Fitter, tasks: Tasks, cores: int) -> Outcomes:
    """Start here, and hand over to processes once the pace shows that they would save time."""
    left, spent = dict(tasks), 0.0
    for done, (number, task) in enumerate(tasks.items()):
        start = perf_counter()
        outcome = fitter(task)
        spent += (perf_counter() - start) * (done > 0)  # The first fit also loads, or compiles, the kernels.
        del left[number]
        yield {number: outcome}
        workers = min(cores, len(left))
        if done and workers > 1 and spent / done * len(left) * (1 - 1 / workers) > WORTH_PROCESSES:
            yield from _surviving(partial(_on_processes, fitter, workers), left, BrokenExecutor)
            return


def on_cluster(fitter: Fitter, tasks: Tasks, client: Any) -> Outcomes:
    """Dask itself repeats the work of a worker that is lost, and gives up only on a batch that kills several."""
    from distributed import KilledWorker

    return _surviving(partial(_on_dask, fitter, client), tasks, KilledWorker)


def _surviving(run: Callable[[Tasks], Outcomes], tasks: Tasks, died: type[Exception]) -> Outcomes:
    """When a fit takes its process with it, halve what is left until that fit is alone."""
    left = dict(tasks)
    try:
        for outcomes in run(tasks):
            for number in outcomes:
                del left[number]
            yield outcomes
    except died:
        if len(tasks) == 1:
            message = "The process that ran this fit died, perhaps for lack of memory: fit it alone to see why."
            yield dict.fromkeys(left, Outcome.failure(message))
            return
        for half in batched(left.items(), (len(left) + 1) // 2 or 1):
            yield from _surviving(run, dict(half), died)


def _batches(tasks: Tasks, workers: int) -> list[Tasks]:
    size = min(LARGEST_BATCH, 1 + len(tasks) // (BATCHES_PER_WORKER * max(workers, 1)))
    return [dict(batch) for batch in batched(tasks.items(), size)]


def _on_processes(fitter: Fitter, workers: int, tasks: Tasks) -> Outcomes:
    # No memory maps: the kernels would be compiled again for read-only arrays.
    parallel = joblib.Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    yield from parallel(joblib.delayed(fitter.batch)(batch) for batch in _batches(tasks, workers))


def _on_dask(fitter: Fitter, client: Any, tasks: Tasks) -> Outcomes:
    from distributed import as_completed

    # A task rather than scattered data, so that it is made again if the workers that hold it are lost.
    shared = client.submit(Fitter, fitter.template, fitter.random, pure=False)
    batches = _batches(tasks, sum(client.nthreads().values()))
    futures = client.map(Fitter.batch, [shared] * len(batches), batches, pure=False)
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    finally:
        client.cancel(futures)
