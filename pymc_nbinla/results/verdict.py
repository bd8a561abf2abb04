"""Whether a fit can be trusted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """True if the fit can be trusted to describe its posterior."""

    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
