"""The names and the plugins that the package offers."""

import subprocess
import sys

import pytest
from flyloop.bodies import ArenaObject

import flyloop
from flyloop import ports

FAMILIES = [
    ports.BackendSpec,
    ports.ModelSpec,
    ports.BodySpec,
    ports.EncoderSpec,
    ports.DecoderSpec,
    ports.Edit,
    ports.Intervention,
    ArenaObject,
]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_entry_point_loads(family):
    assert all(issubclass(family.class_of(kind), family) for kind in family.kinds())
    assert len(family.kinds()) >= 2


def test_users_and_plugin_authors_have_their_own_names():
    assert all(getattr(flyloop, name) is not None for name in flyloop.__all__)
    assert {"EncoderSpec", "description", "Stateless"} <= set(ports.__all__) - set(dir(flyloop))
    assert flyloop.EncoderSpec is ports.EncoderSpec


def test_the_packages_come_with_a_plain_import():
    script = (
        "import flyloop; flyloop.neural.ShiuLIF, flyloop.bodies.Fly, flyloop.odour_gate.odour_gate, flyloop.testing"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
