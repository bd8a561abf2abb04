"""`fit_many`: its arguments, its progress bar and its table."""

from collections.abc import Hashable, Mapping
from inspect import signature
from typing import Any

import joblib
import numpy as np
import pandas as pd
from rich import progress
from rich.console import Console

from pymc_nbinla.arguments import whole
from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.many.plan import plan
from pymc_nbinla.many.work import Fitter, Outcome
from pymc_nbinla.many.workers import Outcomes, locally, on_cluster
from pymc_nbinla.model import Model
from pymc_nbinla.terms.settings import wrong


def fit_many(
    model: Mapping[str, Any],
    family: str = "nbinomial",
    data: Any = None,
    *,
    responses: Any = None,
    by: str | None = None,
    random: bool = False,
    cores: int | None = None,
    client: Any = None,
    progressbar: bool = True,
    **arguments: Any,
) -> pd.DataFrame:
    """Fit one model to many responses or many data sets, by the nested Laplace approximation.

    Parameters
    ----------
    model, family, **arguments
        As for `Model`. With `responses`, `model["response"]` is not read.
    data : DataFrame or dict of arrays, or a dict of those
        A dict of data sets gives a fit for each.
    responses : list of str, matrix or DataFrame, optional
        Columns of `data`, or counts with the rows of `data` and a column for each fit.
    by : str, optional
        A column of `data`. Each of its values gives a fit to its own rows.
    random : bool
        Add a row for every level of every latent term.
    cores : int, optional
        The most processes to use; by default one for each core. A job of a few seconds starts none.
    client : distributed.Client, optional
        Run on this Dask cluster instead.
    progressbar : bool
        Show one in a terminal or a notebook.

    Returns
    -------
    DataFrame
        A row for each `fit` and `parameter`, with its `kind`, the columns of `summary_hyperpar`, and the fit's `mlik`,
        `trusted` and `message`. A fit that failed has one row, of the kind "failed", whose message says why.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> data = {"owl": [2, 0, 5, 3], "roc": [0, 0, 0, 0]}
    >>> table = nb.fit_many({"fixed": ["1"]}, data=data, responses=["owl", "roc"])
    >>> table[["fit", "kind"]].to_numpy().tolist()
    [['owl', 'fixed'], ['owl', 'hyperpar'], ['roc', 'failed']]
    """
    known = dict.fromkeys(signature(Model).parameters)
    for key in arguments.keys() - known:
        raise unknown("argument", key, [*known, "responses", "by", "random", "cores", "client", "progressbar"])
    if client is not None and not hasattr(client, "nthreads"):
        raise wrong("client", client, "a distributed.Client")
    if client is not None and cores is not None:
        raise PyINLAError(f"cores is {cores!r}, but a client decides its own workers: give only one of them.")
    cores = joblib.cpu_count() if cores is None else whole("cores", cores)

    template, tasks = plan(known | arguments | {"model": model, "family": family, "data": data}, responses, by)
    fitter, numbered = Fitter(template, random), dict(enumerate(tasks.values()))
    running = locally(fitter, numbered, cores) if client is None else on_cluster(fitter, numbered, client)
    table = _table(list(tasks), _collect(running, len(tasks), progressbar), template.options.quantiles)
    return table if random else table.drop(columns="level")


def _collect(running: Outcomes, total: int, shown: bool) -> list[Outcome]:
    console, found, failed = Console(stderr=True), dict[int, Outcome](), 0
    counts = progress.MofNCompleteColumn(), progress.TextColumn("{task.fields[failed]} failed")
    columns = (*progress.Progress.get_default_columns(), *counts)
    hidden = not (shown and (console.is_terminal or console.is_jupyter))
    with progress.Progress(*columns, console=console, disable=hidden, refresh_per_second=4) as bar:
        line = bar.add_task("Fitting", total=total, failed=0)
        for outcomes in running:
            found |= outcomes
            failed += sum(np.isnan(outcome.mlik) for outcome in outcomes.values())
            bar.update(line, completed=len(found), failed=failed)
    return [found[number] for number in range(total)]


def _table(labels: list[Hashable], outcomes: list[Outcome], levels: tuple[float, ...]) -> pd.DataFrame:
    names = ["mean", "sd", *(f"{level:g}quant" for level in levels), "mode"]
    counts = [len(outcome.parameters) for outcome in outcomes]
    kinds, parameters, ids = zip(*(row for outcome in outcomes for row in outcome.parameters), strict=True)
    fits = pd.Index(labels, tupleize_cols=False).repeat(counts)
    values = np.vstack(
        [np.broadcast_to(own.summaries, (n, len(names))) for own, n in zip(outcomes, counts, strict=True)]
    )
    columns = {"fit": fits, "kind": kinds, "parameter": parameters, "level": pd.Series(ids, dtype=object)}
    columns |= dict(zip(names, values.T, strict=True))
    for field in ("mlik", "trusted", "message"):
        columns[field] = pd.Index([getattr(outcome, field) for outcome in outcomes]).repeat(counts)
    return pd.DataFrame(columns)
