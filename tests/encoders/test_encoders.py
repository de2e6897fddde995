"""The built-in encoders."""

import numpy as np
import pytest
from flyloop.bodies import Fly, MockBody
from flyloop.encoders import (
    CurrentEncoder,
    LoomingEncoder,
    ObjectEncoder,
    OdourEncoder,
    ProprioceptionEncoder,
    RateEncoder,
    TasteEncoder,
    odour_responses,
)

from flyloop import Context, DivergedError, Experiment, InputError, Signal, Stateless, load_connectome
from flyloop.testing import check_encoder

DEMO = load_connectome()
CELLS = "cell_type=LC10a"
FLY = Fly(
    arena={
        "objects": [
            {"kind": "target"},
            {"kind": "looming", "contact_at": "0.3s"},
            {"kind": "odour", "position_mm": [0, 0]},
        ]
    }
)


def rates_hz(spec, value, body=None):
    """The rate of input to each target, over 10 s in which the signal has this `value`."""
    encoder = spec.build(Context(name="e", graph=DEMO, body=(body or MockBody()).build(0), seed=0))
    events = encoder.encode(lambda _: value, 0, 100_000)
    counts = np.bincount(events.neurons, minlength=DEMO.n_neurons)
    return counts[encoder.targets] / 10


@pytest.mark.parametrize(
    "spec",
    [
        RateEncoder(signal="heading_rad", cells=CELLS, offset_hz=200, latency="3ms"),
        TasteEncoder(signal="odour_left", cells=CELLS),
        ProprioceptionEncoder(cells=CELLS),
        CurrentEncoder(signal="z_mm", cells=CELLS, last_gain=2),
        ObjectEncoder(),
        LoomingEncoder(),
    ],
    ids=lambda spec: type(spec).__name__,
)
def test_contract(spec):
    check_encoder(spec, FLY)


def test_curves():
    linear = RateEncoder(signal="position", cells=CELLS, gain_hz=100, offset_hz=10, max_hz=150)
    assert [rates_hz(linear, x).mean() for x in (-1.0, 0.5, 9.0)] == pytest.approx([0, 60, 150], abs=1)
    taste = TasteEncoder(signal="position", cells=CELLS)
    assert [rates_hz(taste, c).mean() for c in (0.0, 0.3)] == pytest.approx([0, 100], abs=1)
    tuned = ProprioceptionEncoder(signal="position", cells={"ids": DEMO.ids[:8]}, low=0, high=8)
    assert [rates_hz(tuned, x).argmax() for x in (0.5, 5.5)] == [0, 5]
    with pytest.raises(DivergedError):
        rates_hz(linear, float("nan"))
    with pytest.raises(InputError, match="one for each"):
        rates_hz(RateEncoder(signal="eye_left", cells=CELLS), 0, FLY)


def test_odour(door):
    spec = OdourEncoder(signal="odour_left", odour="Pear Ester", door=door, max_hz=100)
    check_encoder(spec, FLY)
    types = DEMO.annotation("cell_type")[DEMO.select(spec.cells)]
    assert rates_hz(spec, 0.5, FLY) == pytest.approx(np.where(types == "ORN_DM1", 25, 0), abs=6)
    with pytest.raises(InputError, match="Did you mean 'pear ester'"):
        odour_responses("pear estr", door)


def test_the_real_door(data):
    responses = odour_responses("geosmin", data / "door")
    assert max(responses, key=responses.get) == "DA2"


class FourSensors(Stateless):
    def __init__(self):
        self.commands = {}
        self.signals = {"touch": Signal((4,))}


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        ([10007, 10002, 10009, 10001], [10002]),
        ("cell_type=DNa02|DNa01", DEMO.ids[DEMO.select("cell_type=DNa02,side=right")]),
        ("cell_type=DNa01|DNa02,side=right|left", DEMO.ids[DEMO.select("cell_type=DNa01,side=left")]),
    ],
)
@pytest.mark.parametrize("kind", [RateEncoder, TasteEncoder, CurrentEncoder])
def test_a_vector_goes_to_the_cells_as_they_are_listed(kind, cells, second):
    encoder = kind(signal="touch", cells=cells, period="1s").build(
        Context(name="e", graph=DEMO, body=FourSensors(), seed=0)
    )
    events = encoder.encode(lambda _: np.array([0.0, 1, 0, 0]), 0, 10_000)
    assert set(DEMO.ids[events.neurons[events.amounts_or_ones() > 0]]) == set(second)


def test_a_context_takes_a_selection_in_any_form():
    context = Context(name="e", graph=DEMO, body=FourSensors(), seed=0)
    for cells in ("cell_type=DNa02", {"cell_type": "DNa02"}, DEMO.ids[DEMO.select("cell_type=DNa02")]):
        assert context.select(cells, side="left").tolist() == DEMO.select("cell_type=DNa02,side=left").tolist()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RateEncoder(signal="x"), "cells is missing"),
        (lambda: RateEncoder(signal="x", cells=CELLS, gain=3), "Did you mean 'gain_hz'"),
        (lambda: RateEncoder("x", CELLS), "takes only keywords"),
    ],
)
def test_wrong_keywords(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("name", ["track", "escape", "feed", "reflex", "song"])
def test_the_built_in_experiments_encoders_keep_the_contract(name):
    experiment = Experiment.load(name)
    for spec in experiment.encoders.values():
        check_encoder(spec, experiment.body)
