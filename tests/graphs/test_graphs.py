import libpysal
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, PyINLAWarning
from pymc_nbinla.graphs import read_graph
from pymc_nbinla.graphs.inla_file import MAX_BYTES

PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
PATH_FILE = "3\n1 1 2\n2 2 1 3\n3 1 2\n"


def neighbours(matrix, names):
    return {name: [names[j] for j in np.flatnonzero(row)] for name, row in zip(names, matrix, strict=True)}


def pairs(matrix, names):
    return [(names[i], names[j]) for i, j in np.argwhere(matrix + np.eye(len(names)))]


BARE = {
    "dense": np.asarray,
    "lists": np.ndarray.tolist,
    "csr_matrix": sparse.csr_matrix,
    "lil_array": sparse.lil_array,
    "frame": pd.DataFrame,
}
LABELLED = {
    "frame": lambda m, names: pd.DataFrame(m, names, names).iloc[:, ::-1],
    "frame with only a header": lambda m, names: pd.DataFrame(m, columns=names),
    "dict": neighbours,
    "pairs": pairs,
    "edge frame": lambda m, names: pd.DataFrame(pairs(m, names), columns=["from", "to"]),
    "networkx": lambda m, names: nx.DiGraph(neighbours(m, names)),
    "networkx edges": lambda m, names: nx.DiGraph(pairs(m, names)).edges,
    "libpysal W": lambda m, names: libpysal.weights.W(neighbours(m, names), silence_warnings=True),
    "libpysal Graph": lambda m, names: libpysal.graph.Graph.from_dicts(neighbours(m, names)),
}


@pytest.fixture(params=range(2))
def matrix(request):
    upper = np.triu(np.random.default_rng(request.param).random((12, 12)) < 0.3, 1)
    upper[:, 5] = upper[5] = False
    return (upper | upper.T).astype(int)


@pytest.fixture
def read_text(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "areas.graph").write_bytes(text.encode(encoding))
        return read_graph(tmp_path / "areas.graph", "here")

    return read


@pytest.mark.parametrize("form", BARE.values(), ids=BARE)
def test_bare_matrices(form, matrix):
    graph = read_graph(form(matrix), "here")
    assert (graph.labels, graph.base, graph.adjacency.dtype) == (None, None, float)
    assert np.array_equal(graph.adjacency.toarray(), matrix)
    assert read_graph(graph, "here") is graph


@pytest.mark.parametrize("form", LABELLED.values(), ids=LABELLED)
@pytest.mark.parametrize("names", [list("qwertyuiopas"), list(range(120, 0, -10))], ids=["text", "numbers"])
def test_labelled_forms(form, names, matrix):
    graph = read_graph(form(matrix, names), "here")
    labels, at = graph.locate(pd.Index(names), "here")
    assert labels[at].tolist() == names
    assert np.array_equal(graph.adjacency.toarray()[np.ix_(at, at)], matrix)


@pytest.mark.parametrize("base", [0, 1])
def test_files_with_nodes_in_any_order(base, matrix, read_text):
    lines = [[node, len(near), *near] for node, near in neighbours(matrix, range(base, 12 + base)).items()]
    graph = read_text("12\n" + "\n".join(" ".join(map(str, line)) for line in lines[::-1]))
    assert (graph.labels, graph.base) == (None, base)
    assert np.array_equal(graph.adjacency.toarray(), matrix)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PATH_FILE,
        PATH_FILE.replace("\n", "\r\n\r\n"),
        PATH_FILE.replace("\n", "\r").replace(" ", "\t"),
        PATH_FILE.replace("\n", " "),
        PATH_FILE.replace("3", "3e+00"),
    ],
)
def test_files_as_people_save_them(text, read_text):
    assert np.array_equal(read_text(text).adjacency.toarray(), PATH)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("0", "number of nodes"),
        ("3\n\n1 1 2\n2 2 1 x", "line 4: 'x'"),
        ("2\n1 1 2.5\n2 0", "line 2: '2.5'"),
        ("2\n1 -1\n2 0", "line 2: '-1'"),
        ("99999999999\n1 0", "but 1 are listed"),
        ("3\n1 1 2\n2 3 1 3\n3 1 2", "Line 3 counts 3 neighbours and holds 2"),
        ("2\n1 1 3\n2 0", r"line 2: '3' is not one of the nodes 1\.\.2"),
        ("2\n1 0\n1 0", "line 3: '1' .* already listed"),
        (PATH_FILE + "4 0", "line 5: '4' comes after"),
        ("3\n1 1 2\n2 2 1 3\n3 0", "node 2 has 3 as a neighbour"),
    ],
)
def test_bad_files(text, message, read_text):
    with pytest.raises(PyINLAError, match=f"^here.*areas.graph.*{message}"):
        read_text(text)


def test_files_that_cannot_be_read(tmp_path, read_text):
    with pytest.raises(PyINLAError, match="UTF-8"):
        read_text(PATH_FILE, "utf-16")
    with pytest.raises(PyINLAError, match="does not exist"):
        read_graph(str(tmp_path / "absent"), "here")
    with open(tmp_path / "large", "wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(PyINLAError, match="limit"):
        read_graph(tmp_path / "large", "here")


@pytest.mark.parametrize("form", BARE.values(), ids=BARE)
def test_fault_28_weights_and_diagonals_are_ignored(form):
    for weighted in (PATH / PATH.sum(axis=1, keepdims=True), PATH + np.eye(3), np.diag([1, 2, 1]) - PATH):
        assert np.array_equal(read_graph(form(weighted), "here").adjacency.toarray(), PATH)


@pytest.mark.parametrize("form", [lambda m, names: m, *LABELLED.values()], ids=["bare", *LABELLED])
def test_fault_28_a_one_way_edge_is_named(form):
    with pytest.raises(PyINLAError, match="node 1 has 2 as a neighbour, but 2 does not have 1"):
        read_graph(form(PATH * [[1], [1], [0]], [0, 1, 2]), "here")


def test_stored_zeros_are_not_edges_and_stay_in_the_users_matrix():
    source = sparse.csr_array(np.ones((3, 3)))
    source.data[:] = PATH.ravel()
    assert read_graph(source, "here").adjacency.nnz == 4
    assert source.nnz == 9


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame, lambda e: pd.DataFrame(e, columns=["a", "b"])])
def test_two_edges_given_once_are_not_a_matrix(form):
    assert np.array_equal(read_graph(form([(0, 1), (2, 1)]), "here").adjacency.toarray(), PATH)


def test_a_header_of_text_matches_an_index_of_numbers():
    assert read_graph(pd.DataFrame(PATH, [7, 8, 9], ["7", "8", "9"]), "here").labels.tolist() == [7, 8, 9]


def test_networkx_nodes_may_be_tuples():
    graph = read_graph(nx.grid_2d_graph(2, 3), "here")
    assert graph.locate(pd.Index([(1, 0)], tupleize_cols=False), "here")[1].tolist() == [3]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not a graph"),
        ({}, "no nodes"),
        (np.ones((4, 3)), "neither square nor pairs"),
        ([[1], [0, 2], [1]], "neither square nor pairs"),
        (sparse.csr_array((3, 2)), "must be square"),
        (np.where(PATH, 1, np.nan), r"NaN at \[0, 2\]"),
        ([list("abc")] * 3, "only numbers"),
        ([("a", "b"), ("c", None), ("b", "c")], "edge 1"),
        ({"a": ["b"]}, "'b' has no entry"),
        ({"a": "b", "b": "a"}, "Give a list"),
        (pd.DataFrame(PATH, list("abc"), list("abd")), "'c' labels a row or a column"),
        (pd.DataFrame(PATH, list("aab"), list("aab")), "'a' is repeated"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(PyINLAError, match=f"^here.*{message}"):
        read_graph(source, "here")


@pytest.mark.parametrize("dtype", [int, float, "Int64", "category", object, "uint8"])
@pytest.mark.parametrize(("ids", "labels", "at"), [([3, 1], [1, 2, 3], [2, 0]), ([2, 0], [0, 1, 2], [2, 0])])
def test_the_ids_show_their_base(dtype, ids, labels, at, read_text):
    for graph in (read_graph(PATH, "here"), read_text(PATH_FILE)):
        assert [found.tolist() for found in graph.locate(pd.Index(ids, dtype=dtype), "here")] == [labels, at]


def test_a_files_numbering_settles_an_ambiguous_base(read_text):
    assert read_text(PATH_FILE).locate(pd.Index([1, 2]), "here")[1].tolist() == [0, 1]
    with pytest.warns(PyINLAWarning, match="read from 0"):
        assert read_text("3 0 0 1 0 2 0").locate(pd.Index([1, 2]), "here")[1].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("source", "ids", "message"),
    [
        (PATH, [1, 2], "ambiguous.*'values'"),
        (PATH, [0, 3], "both area 0 and area 3"),
        (PATH, [1, 4, 5], "area 4 is not in the graph.*such as 5"),
        (PATH, [1.5, 3], "area 1.5 "),
        (PATH, ["a"], "area 'a' .*no labels"),
        ([("a", "b")], ["a", "z"], "area 'z' "),
    ],
)
def test_bad_ids(source, ids, message):
    with pytest.raises(PyINLAError, match=f"^there.*{message}"):
        read_graph(source, "here").locate(pd.Index(ids), "there")
