"""Every built-in builds on each publisher's files, under that publisher's names for the cell types."""

import shutil

import pandas as pd
import pytest

from flyloop import Experiment, load_connectome

FLYWIRE = ["LC10a", "DNa01", "DNa02", "LC4", "LPLC2", "DNp01", "LB3", "LB1a", "LB1b", "CB0701", "JO-B"]
JANELIA = ["LC10a", "DNa01", "DNa02", "LC4", "LPLC2", "DNp01", "LB3a", "LB3d", "LB1a", "MN9", "JO-B1_a"]
BUILT_IN = ["track", "escape", "feed", "reflex", "song"]


def cells(types):
    table = pd.DataFrame([(name, side) for name in types for side in ("left", "right")], columns=["t", "s"])
    return table.assign(i=table.index + 101, n="acetylcholine", letter=table.s.str[0].str.upper())


def named(table, **columns):
    return pd.DataFrame({new: table[old] for new, old in columns.items()})


def edges(*names):
    return pd.DataFrame([[101, 102, 5]], columns=names)


def codex(folder, *, ten_columns=False):
    table = cells(FLYWIRE)
    edges("pre_root_id", "post_root_id", "syn_count").to_csv(folder / "connections.csv.gz", index=False)
    named(table, root_id="i", nt_type="n").to_csv(folder / "neurons.csv.gz", index=False)
    classes = named(table, root_id="i", side="s")
    if ten_columns:
        only_hemibrain = table.t.isin(["DNa02", "LC4", "LPLC2"])
        classes["cell_type"] = table.t.mask(only_hemibrain)
        classes["hemibrain_type"] = table.t.replace({"LC10a": "LC10", "DNa01": "VES006", "DNp01": "Giant_Fiber"})
    else:
        named(table, root_id="i", primary_type="t").to_csv(folder / "consolidated_cell_types.csv.gz", index=False)
    classes.to_csv(folder / "classification.csv.gz", index=False)


def codex_ten_columns(folder):
    codex(folder, ten_columns=True)


def shiu(folder):
    codex_ten_columns(folder)
    (folder / "connections.csv.gz").unlink()
    pd.DataFrame({"Completed": True}, index=cells(FLYWIRE).i.to_numpy()).to_csv(folder / "Completeness_630.csv")
    edges("Presynaptic_ID", "Postsynaptic_ID", "Excitatory x Connectivity").to_parquet(
        folder / "Connectivity_630.parquet"
    )


def codex_titled(folder):
    edges("pre_root_id", "post_root_id", "syn_count").to_csv(folder / "connections.csv.gz", index=False)
    titles = {"Root ID": "i", "Predicted NT type": "n", "Primary Cell Type": "t", "Soma side": "s"}
    named(cells(JANELIA), **titles).to_csv(folder / "neurons.csv.gz", index=False)


def malecns(folder):
    table = cells(JANELIA)
    annotations = named(table, bodyId="i", type="t", rootSide="letter").assign(superclass="x")
    annotations.assign(somaSide=table.letter.mask(table.t.str.match("LB|JO"))).to_feather(
        folder / "body-annotations-m.feather"
    )
    named(table, body="i", consensus_nt="n").to_feather(folder / "body-neurotransmitters-m.feather")
    edges("body_pre", "body_post", "weight").to_feather(folder / "connectome-weights-m.feather")


def banc(folder):
    meta = named(cells(JANELIA), banc_888_id="i", side="s", cell_type="t", neurotransmitter_predicted="n").astype(str)
    meta.insert(0, "root_id", "7")  # it repeats, and is not the id in the edge list
    meta.to_feather(folder / "banc_888_meta.feather")
    edges("pre", "post", "count").to_feather(folder / "banc_888_edgelist_simple_v2.feather")


def neuprint(folder):
    table = cells(JANELIA)
    neurons = named(table, bodyId="i", type="t").assign(instance=table.t + "_" + table.letter)
    neurons.to_csv(folder / "traced-neurons.csv", index=False)
    edges("bodyId_pre", "bodyId_post", "weight").to_csv(folder / "traced-connections.csv", index=False)
    return "excitatory"


@pytest.mark.parametrize("layout", [codex, codex_ten_columns, shiu, codex_titled, malecns, banc, neuprint])
def test_every_built_in_builds(tmp_path, layout):
    graph = load_connectome(tmp_path, signs=layout(tmp_path))
    assert (graph.n_neurons, graph.synapses.tolist()) == (22, [5])
    for name in BUILT_IN:
        experiment = Experiment.load(name, connectome=graph)
        experiment.build()
        experiment.check_measures(graph)
    counts = {
        name: len(graph.select(cell_type=name, side="left")) for name in ("MN9", "CB0701", "GF", "DNa01", "LC10a")
    }
    assert set(counts.values()) == {1}
    assert len(graph.select("cell_type=LB3|LB1")) == 6


def test_every_built_in_builds_on_the_real_annotations(halves, data, tmp_path):
    for name in ("neurons", "connections"):
        shutil.copy(data / "flywire783-halves" / f"{name}.csv.gz", tmp_path)
    shutil.copy(data / "codex-2024" / "classification.csv.gz", tmp_path)
    ten_columns = load_connectome(tmp_path)
    for graph in (halves, ten_columns):
        for name in BUILT_IN:
            Experiment.load(name, connectome=graph).build()
    for cells in ("cell_type=DNa01|DNa02", "cell_type=LC4|LPLC2", "cell_type=GF", "cell_type=LB1", "cell_type=MN9"):
        assert ten_columns.select(cells).tolist() == halves.select(cells).tolist()
