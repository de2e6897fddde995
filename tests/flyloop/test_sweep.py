"""Sweeps."""

import os
import signal

import numpy as np
import pytest
from scipy import stats

from flyloop import Activation, InputError, sweep
from tests.helpers import mock_experiment

STUDY = mock_experiment(duration="0.2s", measures={"x": {"signal": "position", "statistic": "final"}})
GAIN = "encoders.left.gain_hz"


def test_a_measure_cannot_take_a_grid_keys_column(tmp_path):
    with pytest.raises(InputError, match="also a key of the grid"):
        sweep(STUDY.with_settings({"measures.duration.signal": "position"}), {"duration": ["20ms"]}, tmp_path)


def test_pandas_keeps_the_condition_with_nobody_silenced(tmp_path):
    table = sweep(STUDY, {"silenced": [None, "cell_type=DNa02"]}, tmp_path, workers=1, report=False).to_pandas()
    assert set(table.groupby("silenced").x.mean().index) == {"none", "cell_type=DNa02"}


def test_table_differences_failures_and_starting_again(tmp_path):
    grid = {GAIN: [50, 100, 200], "body.stiffness": [0, -1e30], "seed": range(3)}
    result = sweep(STUDY, grid, tmp_path, baseline={GAIN: 50}, workers=2)
    rows = result.to_pandas()
    assert rows.groupby("body.stiffness").status.unique().map(list).tolist() == [["failed"], ["completed"]]
    assert rows.error.dropna().str.contains("overflowed").all()
    x = rows[rows.status == "completed"].pivot(index="seed", columns=GAIN, values="x")
    row = result.to_pandas("differences").query(f"measure == 'x' and `{GAIN}` == 200 and pairs == 3").iloc[0]
    interval = stats.ttest_rel(x[200], x[50]).confidence_interval()
    assert np.allclose([row.difference, row.ci_low, row.ci_high], [(x[200] - x[50]).mean(), *interval])
    assert "9 of 18 jobs failed" in (tmp_path / "report.html").read_text()

    counts = []
    overlapping = {GAIN: [50, 100, 200], "body.stiffness": [0], "seed": range(4)}
    sweep(STUDY, overlapping, tmp_path, progress=lambda done, total: counts.append((done, total)))
    assert counts == [(9, 12), (10, 12), (11, 12), (12, 12)]
    with pytest.raises(InputError, match=r"another sweep.*damping"):
        sweep(STUDY.with_settings({"body.damping": 1}), grid, tmp_path)


def test_a_changed_file_makes_new_jobs(tmp_path):
    def digests():
        grid = {"silenced": [None, str(tmp_path / "ids.txt")], "body.mass": np.linspace(1, 2, 1)}
        study = STUDY.with_settings({"decoders.motor": {"kind": "linear", "file": tmp_path / "weights.csv"}})
        result = sweep(study, grid, tmp_path / "out", baseline={"body.mass": 1}, workers=1)
        return result.results["results_digest"].to_pylist()

    (tmp_path / "ids.txt").write_text("10000")
    (tmp_path / "weights.csv").write_text("id,command,weight\n10000,force,1")
    intact, silenced = digests()
    (tmp_path / "ids.txt").write_text("10001")
    intact_again, other_silenced = digests()
    assert intact_again == intact
    assert other_silenced != silenced
    (tmp_path / "weights.csv").write_text("id,command,weight\n10000,force,2")
    assert set(digests()).isdisjoint([intact, silenced, other_silenced])


@pytest.mark.slow
def test_silencing_one_by_one_in_an_activation_study(tmp_path):
    keys = {
        "drives": {"a": {"cells": "cell_type=LC10a"}},
        "trials": 2,
        "duration": "0.3s",
        "measures": {"hz": {"cells": "cell_type=DNa01,side=left"}},
    }
    result = sweep(Activation.of(keys), {"seed": [0]}, tmp_path, silence_each="cell_type=AOTU025", workers=1)
    changes = result.to_pandas("differences").query("measure == 'hz'").difference
    assert (changes < 0).tolist() == [True] * 6 + [False] * 6


@pytest.mark.parametrize(
    "grid",
    [
        {"body.mas": [1]},
        {"seed": [1, -1]},
        {"silenced": ["cell_type=DNa03"]},
        {"seed": []},
        {"seed": [1, 1]},
        {"seed": range(10**12)},
        {"control": "bypass"},
    ],
)
def test_a_wrong_grid_is_refused_before_anything_runs(tmp_path, grid):
    with pytest.raises(InputError):
        sweep(STUDY, grid, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_one_core_two_cores_and_a_cluster_that_loses_a_worker_agree(tmp_path):
    from distributed import Client, LocalCluster

    grid = {GAIN: [40, 80, 120, 160, 200], "control": [None, "shuffled"], "seed": range(20)}
    on_one_core = sweep(STUDY, grid, tmp_path / "1", workers=1)
    on_two_cores = sweep(STUDY, grid, tmp_path / "2", workers=2)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        victim = min(client.run(os.getpid).values())

        def kill_midway(done, total):
            if done == 100:
                os.kill(victim, signal.SIGKILL)

        on_cluster = sweep(STUDY, grid, tmp_path / "dask", dask=cluster.scheduler_address, progress=kill_midway)
        assert victim not in client.run(os.getpid).values()
    assert on_one_core.results["status"].to_pylist() == ["completed"] * 200
    assert on_one_core.results == on_two_cores.results == on_cluster.results
