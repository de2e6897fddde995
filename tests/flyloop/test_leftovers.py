"""Nothing of the user's is lost, and nothing of flyloop's is left in the way."""

import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import pytest

import flyloop
from flyloop import Experiment, InputError, OutputExistsError, Suspended, resume, sweep, write_report
from flyloop.runs.folder import held
from tests.helpers import mock_experiment, suspended

STUDY = mock_experiment(duration="20ms")


def test_a_repeated_sweep_keeps_the_users_files(tmp_path):
    sweep(STUDY, {"seed": [0]}, tmp_path)
    mine = {name: name for name in ("results.xlsx", "differences.png", "differences.csv", ".paper.draft.md")}
    mine["results.csv"] = (tmp_path / "results.csv").read_text() + "my remark"
    for name, content in mine.items():
        (tmp_path / name).write_text(content)
    result = sweep(STUDY, {"seed": [0], "control": [None, "open-loop"]}, tmp_path, baseline={"control": None})
    kept = {name: name.replace(".csv", "-yours-1.csv") for name in mine}
    assert {name: (tmp_path / kept[name]).read_text() for name in mine} == mine
    assert "kept as results-yours-1.csv" in " ".join(result.notes)
    sweep(STUDY, {"seed": [0]}, tmp_path, report=False)
    left = {".lock", "jobs", "sweep.json", "results.csv", "results.parquet", *kept.values()}
    assert {file.name for file in tmp_path.iterdir()} | {".lock"} == left


def test_a_resume_and_a_report_keep_the_users_files(tmp_path):
    folder = suspended(STUDY.with_settings({"checkpoint_every": "10ms"}), tmp_path / "run")
    mine = [folder / "parts" / "1st try.npz", folder / ".notes.draft", tmp_path / "index.html"]
    for file in mine:
        file.write_text("mine")
    resume(folder)
    with pytest.raises(OutputExistsError, match="no report of flyloop's"):
        write_report([folder], mine[-1])
    assert [file.read_text() for file in mine] == ["mine"] * 3


def test_ctrl_c_passes_except_exception(tmp_path):
    signals = [signal.SIGINT]
    with pytest.raises(Suspended):
        try:  # noqa: SIM105
            STUDY.run(tmp_path, progress=lambda *_: signals and signal.raise_signal(signals.pop()))
        except Exception:
            pass


def test_a_killed_sweep_leaves_no_worker_in_its_folder(tmp_path):
    command = [sys.executable, "-m", "flyloop", "sweep", "--duration", "10h", "--seeds", "2", "--out", tmp_path]
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE)
    try:
        while len(jobs := list(tmp_path.glob("jobs/*/manifest.json"))) < 1:
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
        process.communicate(timeout=120)  # the pipe stays open for as long as any worker lives
        with held(tmp_path), held(jobs[0].parent):
            pass
    finally:
        subprocess.run(["kill", "-9", "--", f"-{process.pid}"], capture_output=True)


def test_traces_end_with_the_run(tmp_path):
    experiment = mock_experiment(duration="2ms", record={"traces": {"cells": "ids=*", "period": "0.1ms"}})
    experiment.run(tmp_path / "warm", report=False)
    tracemalloc.start()
    run = experiment.run(tmp_path / "measured", report=False)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(run.table("traces")) == 20 * 1518
    assert peak_bytes < 2000 * 1518 * 8 / 2  # half of what the ignition check's ticks would add


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("track", {"encoders.vision.period": "1h"}, "make the period 3s"),
        ("reflex", {"encoders.lean_left.period": "9h", "duration": "9h"}, r"input events at once would need 3.9 GB"),
        ("song", {"encoders.left.period": "1h", "duration": "1h"}, "choose a shorter period"),
    ],
)
def test_an_encoders_period_cannot_fill_the_memory(name, settings, message):
    with pytest.raises(InputError, match=message):
        Experiment.load(name, **settings).build().advance_to(1)


@pytest.mark.slow
def test_a_read_only_installation_and_home(tmp_path):
    """Files stand where the folders would be made, which stops even the superuser."""
    root, package = Path(flyloop.__file__).parent.parent, tmp_path / "site" / "flyloop"
    for name in ("flyloop", "neural", "bodies", "encoders", "decoders"):
        target = package if name == "flyloop" else package / name
        shutil.copytree(root / name, target, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {file.parent for file in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "edges.csv").write_text("pre,post,synapses\n1,2,5\n")
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home"), "PYTHONPATH": str(package.parent)}

    def run(*arguments):
        command = [sys.executable, "-m", "flyloop", *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    done = run("run", "--duration", "0.1s")
    assert (done.returncode, "Compiling" in done.stderr) == (0, True), done.stderr
    refused = run("datasets", "show", "edges.csv")
    assert (refused.returncode, "Set FLYLOOP_CACHE" in refused.stderr) == (2, True)
    environment["FLYLOOP_CACHE"] = str(tmp_path / "cache")
    assert ["Compiling" in run("run", "--duration", "0.1s").stderr for _ in range(2)] == [True, False]
