"""Names of variables and dims that netCDF accepts and that do not clash."""

from collections.abc import Iterable

RESERVED = ("size", "theta", "fixed", "chain", "draw", "coef", "row", "eta", "mu", ".", "..")


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {*RESERVED, *taken}

    def take(self, *words: str) -> str:
        """The words joined by `_`, with `_` for `/`, and with `_` added until the name is new."""
        name = "_".join(words).replace("/", "_")
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
