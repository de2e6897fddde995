import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import flyloop

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["FLYLOOP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """The folder of real third-party data, which is no part of the project."""
    if "FLYLOOP_TEST_DATA" not in os.environ:
        pytest.skip("FLYLOOP_TEST_DATA is not set")
    return Path(os.environ["FLYLOOP_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def halves(data, own_cache):
    return flyloop.load_connectome(data / "flywire783-halves")


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes a user's module into a folder on the path, as if Python had then been started anew."""
    (folder := tmp_path / "code").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # an edit within the second would not show
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    def forget():
        for file in folder.glob("*.py"):
            sys.modules.pop(file.stem, None)
        importlib.invalidate_caches()

    def write(name, source):
        (folder / f"{name}.py").write_text(source)
        forget()

    yield write
    forget()


@pytest.fixture
def cli(tmp_path):
    """Runs the command line in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "flyloop", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def door(tmp_path):
    """Made-up responses, in DoOR's layout."""
    (folder := tmp_path / "door").mkdir()
    (folder / "odor.csv").write_text('"Name";"InChIKey"\n"1";"sfr";"SFR"\n"2";"pear ester";"KEY"\n')
    (folder / "door_response_matrix.csv").write_text('"OrA";"OrB";"OrC"\n"SFR";0.1;0.2;0\n"KEY";0.6;0.1;NA\n')
    (folder / "door_mappings.csv").write_text(
        '"receptor";"glomerulus"\n"1";"OrA";"DM1"\n"2";"OrB";"DM2"\n"3";"OrC";"DM4"\n'
    )
    return folder
