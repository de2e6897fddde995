"""Settings that meet are combined or refused, and never dropped."""

import pytest

from flyloop import Experiment, InputError, Release, Run, Sweep, activate, sweep
from tests.helpers import mock_experiment

OWN = """
duration = "20ms"
body = "mock"
encoders.e = { kind = "rate", signal = "position", cells = "cell_type=LC10a", offset_hz = 90 }
interventions = [{ kind = "push", at = "1ms", duration = "1ms", force = [1] }]
"""


def experiments_of(folder):
    return [Run(folder / "jobs" / job).manifest["experiment"] for job in Sweep(folder).results["job"].to_pylist()]


def test_options_that_combine(cli, tmp_path):
    (tmp_path / "own.toml").write_text(OWN)
    options = "--silence cell_type=DNa02 --vary interventions.0.at=5ms --set model.tau_m_ms=9 --vary model=ordered-lif"
    printed = cli("sweep", "own.toml", *options.split(), "--out", "s")
    (experiment,) = experiments_of(tmp_path / "s")
    assert [(each["kind"], each["at"]) for each in experiment["interventions"]] == [("push", "5ms"), ("silence", "0ms")]
    assert (experiment["model"]["kind"], experiment["model"]["tau_m_ms"]) == ("ordered-lif", 9)
    assert "demo is synthetic" in printed
    assert "demo is synthetic" in (tmp_path / "s" / "report.html").read_text()
    assert "1 of 1 jobs completed, of which 1 were reused" in cli("sweep", "own.toml", *options.split(), "--out", "s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sweep --seeds 2 --vary seed=5,6", "--seeds sets seed"),
        ("sweep --controls replay --vary control=bypass", "--controls sets control"),
        ("sweep --silence-each cell_type=DNa02 --vary silenced=cell_type=DNa01", "the grid has already"),
        ("sweep --vary seed=1,2 --vary seed=3", "--vary gives seed twice"),
        ("sweep --duration 1s --vary duration=2s,3s", "both set and varied"),
        ("sweep --silence cell_type=DNa02 --vary interventions.0.at=1s", "no position in a list of 0"),
        ("sweep --silence-each cell_type=DNa02 --silence-each=cell_type=DNa01", "given 2 times"),
        ("run --seed 1 --set seed=2", "both by its own option and by --set"),
    ],
)
def test_options_that_clash(cli, tmp_path, arguments, message):
    assert message in cli(*arguments.split(), status=2)
    assert not list(tmp_path.iterdir())


def test_all_controls_are_those_that_the_experiment_allows(cli, tmp_path):
    printed = cli("sweep", "song", "--duration", "0.1s", "--controls", "all", "--out", "s")
    assert [each["control"] for each in experiments_of(tmp_path / "s")] == [None, "open-loop", "mirrored", "replay"]
    assert "Left out: control shuffled" in printed


def test_activate_adds_to_a_files_drives_and_windows(cli, tmp_path):
    (tmp_path / "s.toml").write_text('trials = 1\ndrives.a.cells = "cell_type=LC4"\nwindows.early.stop = "0.1s"')
    cli("activate", "s.toml", "--neurons", "cell_type=LB3", "--window", "late=0.5s:1s", "--out", "a")
    study = Run(tmp_path / "a").manifest["experiment"]
    assert (list(study["drives"]), list(study["windows"])) == (["a", "neurons"], ["early", "late"])
    with pytest.raises(InputError, match="rate_hz is the rate of `neurons`"):
        activate("demo", drives={"a": {"cells": "cell_type=LC4"}}, rate_hz=20)


@pytest.mark.parametrize("order", [1, -1])
def test_a_kind_and_its_keys_in_either_order(order):
    model = mock_experiment(**dict([("model", "ordered-lif"), ("model.w_syn_mv", 0.2)][::order])).model
    assert (model.semantics, model.w_syn_mv) == ("ordered-lif/f32-v1", 0.2)


def test_another_edge_list_keeps_the_table_of_neurons(tmp_path):
    (tmp_path / "other.csv").write_text("pre,post,weight\n1,2,7\n")
    (tmp_path / "cells.csv").write_text("id,sign\n1,-1\n2,1\n")
    experiment = Experiment(
        connectome={"source": tmp_path / "first.csv", "neurons": tmp_path / "cells.csv"}, body="mock"
    )
    assert experiment.with_settings({"connectome": tmp_path / "other.csv"}).graph.synapses.tolist() == [-7]
    with pytest.raises(InputError, match=r"connectome.neurons=none"):
        experiment.with_settings({"connectome": "demo"}).build()
    assert experiment.with_settings({"connectome": "demo", "connectome.neurons": None}).graph.synthetic


def test_a_sweeps_lesions_outlast_the_grid_and_any_release(tmp_path):
    study = mock_experiment(
        duration="0.2s", measures={name: {"cells": f"cell_type={name}"} for name in ("DNa01", "DNa02")}
    )
    grid = {"interventions": [[], [Release(at="10ms")]], "silenced": ["cell_type=DNa02"]}
    table = sweep(study, grid, tmp_path, silence="cell_type=DNa01", report=False).to_pandas()
    assert (table.DNa02.tolist(), (table.DNa01 > 0).tolist()) == ([0, 0], [False, True])
