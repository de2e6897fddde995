"""Graphs, selections and edits."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from flyloop import Connectome, Cut, InputError, Scale, Shuffle, Signs, Subgraph, Threshold, load_connectome
from tests.helpers import random_graph

DEMO = load_connectome("demo")


def dense(graph):
    matrix = np.zeros((graph.n_neurons,) * 2)
    matrix[graph.sources(), graph.targets] = graph.synapses
    return matrix


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(-3, 3)), max_size=40))
def test_rows_are_sorted_and_summed_and_zeros_kept(rows):
    graph, expected = Connectome.from_edges(*np.array(rows, int).reshape(-1, 3).T, n_neurons=6), {}
    for pre, post, count in rows:
        expected[pre, post] = expected.get((pre, post), 0) + count
    assert list(zip(zip(graph.sources(), graph.targets, strict=True), graph.synapses, strict=True)) == sorted(
        expected.items()
    )


@pytest.mark.parametrize(
    "arguments",
    [([0], [5], [1]), ([-1], [0], [1]), ([0], [1], [0.5]), ([0, 1], [1], [1]), ([0], [1], [2**31])],
)
def test_wrong_edges(arguments):
    with pytest.raises(InputError):
        Connectome.from_edges(*arguments, n_neurons=2)


def test_too_large_a_graph_is_refused_with_an_estimate():
    with pytest.raises(InputError, match="would need about 200 GB"):
        Connectome.from_edges([0], [10**9], [1])


def test_matrices():
    matrix = np.array([[0, 3], [-2, 0]])
    assert Connectome.from_matrix(matrix).digest == Connectome.from_matrix(sparse.csr_array(matrix)).digest
    assert np.array_equal(dense(Connectome.from_matrix(matrix)), matrix)


def test_a_graph_cannot_be_changed_and_copies_share_it():
    with pytest.raises(ValueError, match="read-only"):
        DEMO.synapses[0] = 1
    assert copy.deepcopy(DEMO) is DEMO is pickle.loads(pickle.dumps(DEMO))
    assert DEMO.synthetic
    own = random_graph(np.random.default_rng(0), 5, 9)
    assert pickle.loads(pickle.dumps(own)).digest == own.digest


def test_selections(tmp_path):
    types, sides = DEMO.annotation("cell_type"), DEMO.annotation("side")
    expected = np.flatnonzero(np.isin(types, ["DNa01", "DNa02"]) & (sides == "left"))
    (tmp_path / "ids.txt").write_text("\n".join(map(str, DEMO.ids[expected])))
    for selection in (
        "cell_type=DNa01|DNa02, side=left",
        "cell_type=DNa0?,side=left",
        {"cell_type": ["DNa02", "DNa01"], "side": "left"},
        DEMO.ids[expected][::-1],
        ",".join(map(str, DEMO.ids[expected])),
        tmp_path / "ids.txt",
    ):
        assert DEMO.select(selection).tolist() == expected.tolist()
    odd = Connectome.from_edges([], [], [], n_neurons=3, annotations={"cell_type": ["a,b", "a[1]", None]})
    assert [odd.select(text).tolist() for text in ("cell_type=a,b", "cell_type=a[1]", "cell_type=*")] == [
        [0],
        [1],
        [0, 1],
    ]


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("cell_type=lc10a", "Did you mean 'LC10a'"),
        ("cell_type=DNa01|DNa03", "'DNa03'"),
        ("celltype=LC4", "Did you mean 'cell_type'"),
        ("cell_type=LC4,super_class=motor", "no cell of demo matches"),
        ({"ids": [10000, 99999]}, "1 of 2 ids are not in demo: 99999"),
        (DEMO.select(cell_type="LB3"), "look like indices"),
        ({"ids": [7.2057594e17]}, "float"),
        ({}, "needs a condition"),
    ],
)
def test_wrong_selections(selection, message):
    with pytest.raises(InputError, match=message):
        DEMO.select(selection)


def test_edits():
    whole, left, lc10a = dense(DEMO), DEMO.select(side="left"), DEMO.select(cell_type="LC10a")
    halved = whole.copy()
    halved[np.ix_(lc10a, left)] *= 0.5
    expected = {
        Subgraph(cells="side=left"): whole[np.ix_(left, left)],
        Threshold(min_synapses=12): whole * (abs(whole) >= 12),
        Scale(sources="cell_type=LC10a", targets="side=left", factor=0.5): halved,
        Cut(sources="cell_type=LC10a", targets="side=left"): 2 * halved - whole,
    }
    for edit, matrix in expected.items():
        assert np.array_equal(dense(DEMO.edited(edit)), matrix)
    assert len({DEMO.digest, *(DEMO.edited(edit).digest for edit in expected)}) == 5
    unsigned = DEMO.edited(Signs(rule={"ACH": 1, "gaba": 0}))
    assert np.array_equal(dense(unsigned), whole.clip(min=0))
    assert unsigned.n_synapses == DEMO.n_synapses
    assert DEMO.edited(Subgraph(cells="side=left")).select(cell_type="LC10a").tolist() == lc10a[:60].tolist()


@settings(max_examples=20)
@given(st.integers(0, 999), st.sampled_from([(4, 60), (30, 300), (300, 2000)]))
def test_a_shuffle_keeps_degrees_and_outgoing_weights(seed, size):
    graph = random_graph(np.random.default_rng(seed), *size)
    shuffled = graph.edited(Shuffle(seed=seed))
    assert np.array_equal(shuffled.in_degrees, graph.in_degrees)
    assert sorted(zip(shuffled.sources(), shuffled.synapses, strict=True)) == sorted(
        zip(graph.sources(), graph.synapses, strict=True)
    )
    pairs = [each.sources() * size[0] + each.targets for each in (shuffled, graph)]
    assert np.all(np.diff(pairs[0]) > 0)
    assert size[0] < 300 or np.isin(*pairs).mean() < 0.06


@pytest.mark.parametrize("hubs", [0, 20], ids=["sparse", "too dense to deal out"])
def test_a_shuffle_leaves_no_trace_of_where_edges_and_weights_were(hubs):
    pre, step = np.divmod(np.arange(400 * 30), 30)
    ring = np.stack([pre, (pre + step) % 400, 1 + (pre + step) % 400])  # weights rise with the target
    to_all = np.stack([*np.divmod(np.arange(hubs * 400), 400), np.zeros(hubs * 400, int)])
    graph = Connectome.from_edges(*np.hstack([ring, to_all]))
    shuffled = graph.edited(Shuffle(seed=1))
    assert np.array_equal(shuffled.in_degrees, graph.in_degrees)
    rest = shuffled.sources() >= hubs
    assert np.mean((shuffled.targets - shuffled.sources())[rest] % 400 < 30) == pytest.approx(30 / 400, abs=0.015)
    ranks = np.arange(rest.sum()) % 30, shuffled.synapses[rest].reshape(-1, 30).argsort().ravel()
    assert abs(np.corrcoef(ranks)[0, 1]) < 0.04
    assert shuffled.digest != graph.edited(Shuffle(seed=2)).digest
