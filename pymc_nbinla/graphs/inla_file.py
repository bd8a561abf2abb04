"""INLA's graph files: the number of nodes, then each node's number, its count of neighbours and those neighbours."""

from pathlib import Path

import numpy as np
import pandas as pd

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.graphs.graph import Graph, adjacency_of
from pymc_nbinla.maths import Ints

MAX_BYTES = 64_000_000
_LAYOUT = "A graph file gives the number of nodes, then each node's number, its count of neighbours and the neighbours."


def read_file(path: Path, where: str) -> Graph:
    """The graph in a file whose nodes are numbered 1..n or 0..n−1, in any order."""
    file = _File(path, f"{where}: the graph file {str(path)!r}")
    numbers, starts = file.numbers, file.records()
    n, nodes = len(starts), numbers[starts]
    base = int(nodes.min() > 0)
    listed = np.ones(len(numbers), dtype=bool)  # all but the counts
    listed[0] = listed[starts + 1] = False
    if (outside := np.flatnonzero(listed & ((numbers < base) | (numbers >= base + n)))).size:
        raise file.error(outside[0], f"is not one of the nodes {base}..{base + n - 1}")
    if (repeated := starts[pd.Index(nodes).duplicated()]).size:
        raise file.error(repeated[0], "is a node whose neighbours were already listed")
    listed[starts] = False
    tails = np.repeat(nodes, numbers[starts + 1])
    names = pd.RangeIndex(base, base + n)
    return Graph(adjacency_of(tails - base, numbers[listed] - base, names, file.where), base=base)


class _File:
    """The numbers in a file, and the line that each came from."""

    def __init__(self, path: Path, where: str) -> None:
        self.where = where
        self.text = _text(path, where)
        self.words = self.text.split()
        if not self.words:
            raise PyINLAError(f"{where} is empty. {_LAYOUT}")
        values = pd.to_numeric(self.words, errors="coerce")  # not as integers: R writes node 100000 as 1e+05
        if (bad := np.flatnonzero(~((values >= 0) & (values < 2**53) & (values == np.floor(values))))).size:
            raise self.error(bad[0], "is not a whole number from 0 up")
        self.numbers = values.astype(np.int64)

    def records(self) -> Ints:
        """The position of each node's own number."""
        numbers, starts, at = self.numbers.tolist(), list[int](), 1
        n, end = numbers[0], len(numbers)
        while len(starts) < n and at < end:
            if at + 1 == end or at + 2 + numbers[at + 1] > end:
                raise self.error(at, "starts a list of neighbours that runs past the end of the file")
            starts.append(at)
            at += 2 + numbers[at + 1]
        if len(starts) < n or n == 0:
            raise self.error(0, f"should be the number of nodes, but {len(starts)} are listed")
        if at < end:
            raise self.error(at, f"comes after all {n} nodes have been listed")
        return np.array(starts)

    def error(self, position: int, problem: str) -> PyINLAError:
        lines = [line.split() for line in self.text.split("\n")]
        number = np.searchsorted(np.cumsum([len(line) for line in lines]), position, side="right") + 1
        return PyINLAError(
            f"{self.where}, line {number}: {self.words[position][:40]!r} {problem}. {_miscount(lines)}{_LAYOUT}"
        )


def _miscount(lines: list[list[str]]) -> str:
    """A wrong count shows only further on; where each node has its own line, point to the cause."""
    for number, line in enumerate(lines, 1):
        if len(line) > 1 and line[1].isdecimal() and line[1] != str(len(line) - 2):
            return f"Line {number} counts {line[1][:40]} neighbours and holds {len(line) - 2}. "
    return ""


def _text(path: Path, where: str) -> str:
    try:
        if not path.is_file():
            raise PyINLAError(f"{where} does not exist, or is not a file. Relative paths start from {Path.cwd()}.")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise PyINLAError(f"{where} has {size:,} bytes; the limit is {MAX_BYTES:,}. Give a sparse matrix instead.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise PyINLAError(f"{where} is not UTF-8 text. Save it as plain text in UTF-8.") from None
    except OSError as error:
        raise PyINLAError(f"{where} cannot be read: {error.strerror}.") from None
