"""One engine's answer against the other's."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from pymc_nbinla.results.engines import NutsResult
from pymc_nbinla.results.result import LEVELS, QUANTILES, Result
from pymc_nbinla.results.verdict import judge_nuts, mixing

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

CENTRE, TAILS = 0.1, 0.25  # posterior sds by which a mean or median, and an end of the 95% interval, may truly differ
FALSE_ALARM = 0.003  # the chance, in each block, that Monte Carlo error alone goes beyond that


class Crosscheck:
    """The two fits of one model, compared parameter by parameter.

    Attributes
    ----------
    table : DataFrame
        By block and name, with hyperparameters on the internal scale: each engine's mean, sd and 95% interval; `gap`,
        Laplace's mean less that of NUTS in posterior sds, and its Monte Carlo error `mcse`; `excess`, the largest ratio
        of a difference in the mean or a quantile to what is allowed; `ess`, `r_hat`, and `agrees`.
    agrees : bool or None
        None if the NUTS run is not good enough to judge by; `problems` then says why.
    laplace, nuts : ArviZ data
    """

    def __init__(self, laplace: Result, nuts: NutsResult) -> None:
        self.results = {"laplace": laplace, "nuts": nuts}
        ours, theirs = laplace.parameters(), nuts.parameters()
        values = np.hstack([each.fetch(np.arange(each.count)) for each in (nuts.hyperparameters, nuts.listed)])
        mixed, sd = mixing(values, nuts.draws.chains), np.maximum(theirs["sd"].to_numpy(), 1e-12)
        sizes = ours.groupby(level="block", sort=False)["sd"].transform("size").to_numpy()
        z = -special.ndtri(FALSE_ALARM / 2 / sizes)

        gap, mcse = (ours["mean"] - theirs["mean"]).to_numpy() / sd, 1 / np.sqrt(mixed.bulk_ess)
        excess = np.abs(gap) / (CENTRE + z * mcse)
        ordered = np.sort(values, axis=0)
        for level, name in zip(LEVELS, QUANTILES, strict=True):
            ess, allowed = (mixed.bulk_ess, CENTRE) if level == 0.5 else (mixed.tail_ess, TAILS)
            difference = (ours[name] - theirs[name]).to_numpy()
            # How far the sampled quantile could be out, on Laplace's side of it.
            reach = np.nan_to_num(level + np.sign(difference) * z * np.sqrt(level * (1 - level) / ess))
            furthest = ordered[np.clip(reach * len(ordered), 0, len(ordered) - 1).astype(int), np.arange(len(sd))]
            excess = np.maximum(
                excess, np.abs(difference) / (allowed * sd + np.abs(furthest - theirs[name].to_numpy()))
            )

        shown = {"mean": "mean", "sd": "sd", "lower": QUANTILES[0], "upper": QUANTILES[2]}
        sides = {"laplace": ours, "nuts": theirs}
        columns = {
            f"{side}_{short}": table[long].to_numpy() for short, long in shown.items() for side, table in sides.items()
        }
        self.table = pd.DataFrame(columns, ours.index).assign(
            gap=gap, mcse=mcse, excess=excess, ess=mixed.bulk_ess, r_hat=mixed.rhat, agrees=excess <= 1
        )
        self.problems = judge_nuts(nuts.divergences, mixed, ()).problems
        self.agrees = None if self.problems else bool(self.table["agrees"].all())

    @property
    def laplace(self) -> "xr.DataTree":
        return self.results["laplace"].idata

    @property
    def nuts(self) -> "xr.DataTree":
        return self.results["nuts"].idata

    @property
    def verdict(self) -> str:
        """`agrees`, in words."""
        count, differing = len(self.table), self.table[~self.table["agrees"]]
        if self.agrees is None:
            return " ".join(["No verdict: the NUTS run cannot be relied on.", *self.problems])
        if self.agrees:
            return f"The engines agree on all {count} parameters (largest gap {self.table['gap'].abs().max():.2f} sds)."
        worst = ": ".join(differing["excess"].idxmax())
        return f"The engines DISAGREE on {len(differing)} of {count} parameters, most on {worst}. Use the NUTS fit."

    def plot(self) -> "Figure":
        """The intervals of the main parameters side by side, and every parameter's gap."""
        from matplotlib import pyplot

        main, table = self._main(), self.table
        figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 2 + 0.3 * len(main)), layout="constrained")
        rows = np.arange(len(main))
        for side, label, nudge in (("laplace", "Laplace", -0.15), ("nuts", "NUTS", 0.15)):
            ends = ((main[f"{side}_{k}"] - main["nuts_mean"]) / main["nuts_sd"] for k in ("lower", "mean", "upper"))
            lower, mean, upper = ends
            (dots,) = left.plot(mean, rows + nudge, "o", label=label)
            left.hlines(rows + nudge, lower, upper, dots.get_color())
        left.set_yticks(rows, [name if block in MAIN else f"{block} {name}" for block, name in main.index])
        left.set(xlabel="mean and 95% interval, in sds from the NUTS mean", ylim=(len(main) - 0.5, -0.5))
        figure.legend(loc="outside lower left", ncols=2, frameon=False)
        order = np.arange(len(table))
        right.fill_between(order, -2 * table["mcse"], 2 * table["mcse"], color="0.9", label="2 Monte Carlo errors")
        right.scatter(order, table["gap"], s=10, c=np.where(table["agrees"], "C0", "C3"))
        limit = max(0.35, 1.1 * table["gap"].abs().max())
        right.set(xlabel="parameter", ylabel="Laplace − NUTS, in sds", ylim=(-limit, limit))
        right.legend(frameon=False)
        figure.suptitle(self.verdict, wrap=True)
        return figure

    def __repr__(self) -> str:
        return f"{self._main()[SHOWN].to_string(float_format='{:.3f}'.format)}\n\n{self.verdict}"

    def _repr_html_(self) -> str:
        return f"{self._main()[SHOWN].to_html(float_format='{:.3f}'.format)}<p>{escape(self.verdict)}</p>"

    def _main(self) -> pd.DataFrame:
        """The hyperparameters and coefficients, and the node of each term that differs most."""
        blocks = self.table.groupby(level="block", sort=False)
        return pd.concat([rows[:25] if block in MAIN else rows.nlargest(1, "excess") for block, rows in blocks])


MAIN = ("hyperparameters", "fixed")
SHOWN = ["laplace_mean", "nuts_mean", "laplace_sd", "nuts_sd", "gap", "mcse"]
