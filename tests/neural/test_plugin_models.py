"""A user's model runs as it is written, or is refused."""

import importlib
import subprocess
import sys

import pytest
from flyloop.neural import CpuRuntime, ReferenceRuntime
from flyloop.neural.cases import random_case

from flyloop import Connectome, InputError

MODEL = """
from typing import NamedTuple

import numpy as np
from flyloop import Duration, description
from flyloop.neural import Model, Plan, Reference, mul
from levels import THRESHOLD


class Cell(NamedTuple):
    v: float
    inbox: float


class Base(NamedTuple):
    keep: float

    def kick(self, cell, amount):
        return (cell.v + amount,)


class Kernel(Base):
    def drift(self, cell):
        v = mul(self.keep, cell.v) + cell.inbox
        return (v, -0.0), v > THRESHOLD

    def hold(self, cell):
        return cell.v, -0.0

    def reset(self, cell):
        return (0.0,)


class LeakyReference(Reference):
    def step(self, state, tick):
        edges, inbox = self.edges_from(tick.arriving), np.full(len(state.v), -0.0)
        np.add.at(inbox, self.graph.targets[edges], self.graph.synapses[edges] * 0.01)
        state.v = np.where(tick.held, state.v, self.c.keep * state.v + inbox)
        spiked = ~tick.held & (state.v > THRESHOLD)
        state.v[~tick.held] += tick.amount[~tick.held]
        state.v[spiked] = 0
        return spiked


@description
class Leaky(Model):
    semantics, input_kind, variables = "leaky/f64-v1", "kick", ("v",)

    delay: Duration = Duration("1ms")

    def constants(self, graph):
        return {"keep": np.array(0.99)}

    def initial_state(self, graph, constants):
        return {"v": np.linspace(0, 1.5, graph.n_neurons)}

    def plan(self, graph, constants):
        return Plan(kernel=Kernel(float(constants["keep"])), cell=Cell, weight_per_synapse=0.01)

    def reference(self):
        return LeakyReference
"""
GRAPH = Connectome.from_edges([0], [1], [1])


@pytest.fixture
def leaky(write_module):
    """Imports `MODEL` as a user's module, with the text `old` replaced by `new`."""

    def load(old="", new=""):
        write_module("levels", "THRESHOLD = 1.0")
        write_module("leaky", MODEL.replace(old, new))
        return importlib.import_module("leaky")

    return load


@pytest.mark.slow
def test_the_initial_state_an_inherited_kick_and_a_constant_changed_in_a_notebook(leaky):
    module = leaky("cell=Cell,", "cell=Cell(0.0, -0.0),")
    outcomes = set()
    for threshold in (1.0, 1.2):
        module.THRESHOLD = threshold
        case = random_case("mine", module.Leaky(), seed=1)
        outcomes |= {case.run(CpuRuntime), case.run(ReferenceRuntime)}
    assert len(outcomes) == 2


@pytest.mark.slow
def test_compiled_code_on_disk_follows_a_constant_in_another_file(leaky, write_module):
    leaky()
    script = (
        "import leaky; from flyloop.neural import *; from flyloop.neural.cases import random_case\n"
        "case = random_case('mine', leaky.Leaky(), seed=1)\n"
        "print(case.run(CpuRuntime)[1], case.run(ReferenceRuntime)[1])"
    )
    outcomes = set()
    for threshold in (1.0, 1.2):
        write_module("levels", f"THRESHOLD = {threshold}")
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
        outcomes.update(done.stdout.split())
    assert len(outcomes) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('delay: Duration = Duration("1ms")', "delay: float = 1.8", "delay: 1.8 has no unit"),
        ('delay: Duration = Duration("1ms")', "refractory: float = 2.2", "refractory: 2.2 has no unit"),
        ("def kick", "def kik", "no method kick"),
        ("    v: float\n    inbox: float", "    inbox: float\n    v: float", "must start with its variables"),
        ("cell.v + amount", "cell.v + 2 * amount", "does not compute what its reference does"),
    ],
)
def test_a_slip_in_a_model_is_refused(leaky, old, new, message):
    module = leaky(old, new)
    for _ in range(2):  # A model that was refused must not count as checked.
        with pytest.raises(InputError, match=message):
            CpuRuntime(GRAPH, module.Leaky())


def test_what_0_1_0_did_wrong_with_a_model_is_known(leaky):
    assert "initial_state" in leaky("cell=Cell,", "cell=Cell(0.0, -0.0),").Leaky().misrun_by_0_1_0(GRAPH)
    assert "inherits" in leaky().Leaky().misrun_by_0_1_0(GRAPH)
    not_inheriting = leaky("class Kernel(Base):\n", "class Kernel(Base):\n    kick = Base.kick\n")
    assert not_inheriting.Leaky().misrun_by_0_1_0(GRAPH) is None
