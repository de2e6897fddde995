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
def cli(tmp_path):
    """Runs the command line in `tmp_path`, and checks its exit status."""

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "flyloop", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    return run
