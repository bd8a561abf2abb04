"""Neighbourhood graphs, read from the forms in which people hold them."""

from pymc_nbinla.graphs.graph import Graph
from pymc_nbinla.graphs.sources import read_graph

__all__ = ["Graph", "read_graph"]
