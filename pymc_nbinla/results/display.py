"""A result's summary, for a terminal and for a notebook."""

from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa

if TYPE_CHECKING:
    from pymc_nbinla.results.result import Result

MOST_ROWS = 40


def text(result: "Result") -> str:
    shown = (part if isinstance(part, str) else part.to_string(**_STYLE) + "\n" for part in _parts(result))
    return "\n".join(shown)


def html(result: "Result") -> str:
    return "\n".join(
        f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(**_STYLE) for part in _parts(result)
    )


def numbered(prefix: str, count: int) -> pd.Index:
    """prefix001, prefix002, ..., written as bytes: a million Python strings would take longer than the fit."""
    width = len(str(count))
    letters = np.empty((count, len(prefix) + width), np.uint8)
    letters[:, : len(prefix)] = np.frombuffer(prefix.encode(), np.uint8)
    numbers = np.arange(1, count + 1, dtype=np.uint32)
    for place in range(width):
        numbers, digits = np.divmod(numbers, 10)
        letters[:, -1 - place] = digits + ord("0")
    ends = np.arange(count + 1) * letters.shape[1]
    names = pa.LargeStringArray.from_buffers(count, pa.py_buffer(ends), pa.py_buffer(letters))
    return pd.Index(pd.array(names, dtype="str"))


_STYLE: dict = {"float_format": "{:.4g}".format, "max_rows": MOST_ROWS}


def _parts(result: "Result") -> list[str | pd.DataFrame]:
    spec, likelihood = result.spec, result.spec.likelihood
    missing = np.count_nonzero(~likelihood.observed)
    rows = f"{len(spec.offset):,} rows" + (f" ({missing:,} predicted)" if missing else "")
    parts: list[str | pd.DataFrame] = [
        f"{likelihood.family} ({likelihood.link.name} link) by {result.method}: {rows}\n"
    ]
    if len(result.summary_fixed):
        parts += ["Fixed effects", result.summary_fixed.drop(columns="kld")]
    if len(result.summary_hyperpar):
        parts += ["Hyperparameters", result.summary_hyperpar.drop(columns=["mean", "sd"])]
    if spec.terms:
        parts.append("Latent terms: " + ", ".join(f"{term.label} ({term.field.size:,} nodes)" for term in spec.terms))
    if result.mlik is not None:
        parts.append(f"Log marginal likelihood: {result.mlik.iloc[0, 0]:.2f}")
    for name, criterion in (("dic", result.dic), ("waic", result.waic)):
        if criterion:
            parts.append(f"{name.upper()}: {criterion[name]:.2f} ({criterion['p.eff']:.1f} effective parameters)")
    if result.cpo:
        parts.append(f"Sum of log CPO: {np.nansum(result.pointwise.log_cpo):.2f}")
    return [*parts, *str(result.verdict).splitlines()]
