"""The command line, as a user meets it."""

import json

import pytest
import typer

from flyloop import Run
from flyloop.cli import app


def test_run_and_report(cli, tmp_path):
    printed = cli("run", "--duration", "0.5s", "--seed", "1", "--set", "decoders.steering.tau_ms=40")
    (folder,) = (tmp_path / "runs").iterdir()
    assert f"Report: runs/{folder.name}/report.html" in printed
    run = Run(folder)
    assert run.manifest["experiment"]["decoders"]["steering"]["tau_ms"] == 40
    assert {"tick", "x_mm", "y_mm", "heading_rad", "target_bearing_rad"} <= set(run.table("signals").column_names)
    assert "never overwritten" in cli("run", "--out", folder, status=2)
    assert "comparison.html" in cli("report", folder, folder)
    assert "vision → steering: 1ms to 10ms" in cli("run", "--schedule")


def test_silencing_from_the_command_line(cli, tmp_path):
    cli("run", "--duration", "0.3s", "--silence", "cell_type=DNa01", "--silence", "cell_type=DNa02", "--out", "a")
    run = Run(tmp_path / "a")
    assert sum(row["silenced"] for row in run.table("rates").to_pylist() if row["rate_hz"]) > 0
    assert set(run.arrays("commands")["drive_left"]) == {1.0}


def test_silencing_adds_to_a_studys_own(cli, tmp_path):
    (tmp_path / "s.toml").write_text('trials = 1\nsilence = ["cell_type=DNa02"]\ndrives.a.cells = "cell_type=LC4"')
    cli("activate", "s.toml", "--silence", "cell_type=DNa01", "--out", "a")
    rates = Run(tmp_path / "a").arrays("rates")
    assert set(rates["cell_type"][rates["silenced"]]) == {"DNa01", "DNa02"}


@pytest.mark.slow
def test_activate_and_sweep(cli, tmp_path):
    groups = "--neurons cell_type=LC4 --rate 20 --neurons 10000,10001 --rate 90"
    command = f"activate --connectome demo {groups} --pulse 10ms/20ms --window w=0s:0.1s --trials 2 --out a"
    cli(*command.split())
    assert Run(tmp_path / "a").table("spikes").column_names == ["tick", "neuron_id", "trial"]

    command = "sweep --duration 0.3s --controls open-loop --seeds 2 --vary model.w_syn_mv=0.2,0.3 --out s"
    printed = cli(*command.split())
    assert "8 of 8 jobs completed" in printed


@pytest.mark.parametrize("command", ["", "run", "sweep"])
def test_help(cli, command):
    assert "Usage:" in cli(*command.split(), "--help")


def test_every_option_has_a_help_text():
    commands = [typer.main.get_command(app)]
    while commands:
        command = commands.pop()
        assert [option.name for option in command.params if not option.help] == [], command.name
        if isinstance(command, typer.core.TyperGroup):
            commands += command.commands.values()


def test_verify_and_datasets(cli):
    assert json.loads(cli("verify", "--backend", "reference").splitlines()[-1])["passed"]
    assert "malecns-1.0" in cli("datasets", "list")
    assert "Connectivity_783.parquet" in cli("datasets", "show", "flywire-783")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run trak", "Did you mean 'track'"),
        ("run missing.toml", "there is no file"),
        ("run --duration 2", "not a duration"),
        ("run --set seed", "KEY=VALUE"),
        ("resume nowhere", "is no run"),
        ("activate --neurons LC10a", "cell_type=LC10a"),
        ("sweep --vary silenced=cell_type=DNa02,side=left", "one selection or several"),
        ("run --set encoders.visoin.max_hz=3", "Did you mean 'vision'"),
        ("verify --backend tpu", "unknown backend"),
    ],
)
def test_a_mistake_ends_in_a_short_message(cli, tmp_path, arguments, message):
    assert message in cli(*arguments.split(), status=2)
    assert not list(tmp_path.glob("runs/*"))
