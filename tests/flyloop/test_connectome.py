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
    matrix = np.zeros((graph.n_neurons, graph.n_neurons))
    matrix[graph.sources(), graph.targets] = graph.synapses
    return matrix


def outgoing_weights(graph):
    return sorted(zip(graph.sources(), graph.synapses, strict=True))


def pair_numbers(graph):
    return graph.sources() * graph.n_neurons + graph.targets


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(-3, 3)), max_size=40))
def test_rows_are_sorted_and_summed_and_zeros_kept(rows):
    expected = {}
    for pre, post, count in rows:
        expected[pre, post] = expected.get((pre, post), 0) + count
    columns = np.array(rows, int).reshape(-1, 3).T
    graph = Connectome.from_edges(*columns, n_neurons=6)
    pairs = zip(graph.sources(), graph.targets, strict=True)
    assert list(zip(pairs, graph.synapses, strict=True)) == sorted(expected.items())


@pytest.mark.parametrize(
    ("pre", "post", "synapses"),
    [
        pytest.param([0], [5], [1], id="index too high"),
        pytest.param([-1], [0], [1], id="negative index"),
        pytest.param([0], [1], [0.5], id="half a synapse"),
        pytest.param([0, 1], [1], [1], id="unequal lengths"),
        pytest.param([0], [1], [2**31], id="too many synapses"),
    ],
)
def test_wrong_edges(pre, post, synapses):
    with pytest.raises(InputError):
        Connectome.from_edges(pre, post, synapses, n_neurons=2)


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
    types = DEMO.annotation("cell_type")
    sides = DEMO.annotation("side")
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


def test_types_with_punctuation_or_without_a_name():
    odd = Connectome.from_edges([], [], [], n_neurons=3, annotations={"cell_type": ["a,b", "a[1]", None]})
    assert odd.select("cell_type=a,b").tolist() == [0]
    assert odd.select("cell_type=a[1]").tolist() == [1]
    assert odd.select("cell_type=*").tolist() == [0, 1]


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
    whole = dense(DEMO)
    left = DEMO.select(side="left")
    lc10a = DEMO.select(cell_type="LC10a")
    halved = whole.copy()
    halved[np.ix_(lc10a, left)] *= 0.5
    cut = whole.copy()
    cut[np.ix_(lc10a, left)] = 0
    expected = {
        Subgraph(cells="side=left"): whole[np.ix_(left, left)],
        Threshold(min_synapses=12): np.where(abs(whole) >= 12, whole, 0),
        Scale(sources="cell_type=LC10a", targets="side=left", factor=0.5): halved,
        Cut(sources="cell_type=LC10a", targets="side=left"): cut,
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
    n_neurons, n_edges = size
    graph = random_graph(np.random.default_rng(seed), n_neurons, n_edges)
    shuffled = graph.edited(Shuffle(seed=seed))
    assert np.array_equal(shuffled.in_degrees, graph.in_degrees)
    assert outgoing_weights(shuffled) == outgoing_weights(graph)
    assert np.all(np.diff(pair_numbers(shuffled)) > 0)  # in order, and no pair twice
    if n_neurons >= 300:  # in a denser graph, many pairs stay joined by chance
        assert np.isin(pair_numbers(shuffled), pair_numbers(graph)).mean() < 0.06


@pytest.mark.parametrize("n_hubs", [0, 20], ids=["sparse", "too dense to deal out"])
def test_a_shuffle_leaves_no_trace_of_where_edges_and_weights_were(n_hubs):
    # On a ring, each cell reaches the next few, with weights that rise with the target. The hubs reach all.
    n_neurons = 400
    reach = 30
    pre, step = np.divmod(np.arange(n_neurons * reach), reach)
    post = (pre + step) % n_neurons
    ring = np.stack([pre, post, 1 + post])
    hub, anyone = np.divmod(np.arange(n_hubs * n_neurons), n_neurons)
    from_hubs = np.stack([hub, anyone, np.zeros_like(hub)])
    graph = Connectome.from_edges(*np.hstack([ring, from_hubs]))

    shuffled = graph.edited(Shuffle(seed=1))
    assert np.array_equal(shuffled.in_degrees, graph.in_degrees)
    not_from_hub = shuffled.sources() >= n_hubs
    steps = (shuffled.targets - shuffled.sources())[not_from_hub] % n_neurons
    assert np.mean(steps < reach) == pytest.approx(reach / n_neurons, abs=0.015)
    by_target = np.arange(not_from_hub.sum()) % reach
    by_weight = shuffled.synapses[not_from_hub].reshape(-1, reach).argsort().ravel()
    assert abs(np.corrcoef(by_target, by_weight)[0, 1]) < 0.04
    assert shuffled.digest != graph.edited(Shuffle(seed=2)).digest
