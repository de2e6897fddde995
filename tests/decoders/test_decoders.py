"""The built-in decoders."""

import math

import numpy as np
import pytest
from flyloop.bodies import Fly
from flyloop.decoders import CountDecoder, LinearDecoder, RateDecoder, SteeringDecoder, TriggerDecoder, TwitchDecoder

from flyloop import Context, Events, InputError, load_connectome
from flyloop.testing import check_decoder

DEMO = load_connectome()
INPUTS = [{"cells": [10000], "weight": 2}, {"cells": [10001], "weight": -1}]
MOTOR_MAP = "neuron,actuator,gain,evidence,citation\n10000,jump,2,Measured,some paper\n10001,proboscis,1,engineered,\n"


def outputs(spec, spikes, periods):
    """The commands by [period, command], with periods of 10 ticks."""
    decoder = spec.build(Context(name="d", graph=DEMO, body=Fly().build(0), seed=0))
    return np.array([decoder.decode(spikes.between(10 * k - 10, 10 * k), 10 * k) for k in range(periods)])


def saved(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    "make",
    [
        lambda _: CountDecoder(command="jump", inputs=INPUTS),
        lambda _: RateDecoder(command="jump", inputs=INPUTS, latency="2ms"),
        lambda _: SteeringDecoder(),
        lambda _: TriggerDecoder(command="jump", cells=[10000], hold="2ms"),
        lambda path: LinearDecoder(file=path),
        lambda path: TwitchDecoder(motor_map=path),
    ],
)
def test_contract(make, tmp_path):
    check_decoder(make(saved(tmp_path, MOTOR_MAP)), Fly())


def test_counts_and_triggers():
    spikes = Events([3, 4, 5, 12, 47], [0, 0, 1, 1, 0])
    count = CountDecoder(command="jump", inputs=INPUTS, bias=1, high=3.5)
    assert outputs(count, spikes, 4).ravel().tolist() == [1, 3.5, 0, 1]
    trigger = TriggerDecoder(command="jump", cells=[10000], hold="2ms")
    assert outputs(trigger, spikes, 7).ravel().tolist() == [0, 1, 1, 0, 0, 1, 1]


def test_rates_settle_at_the_firing_rate(tmp_path):
    regular = np.arange(0, 5000, 10)
    for spec in (
        RateDecoder(command="jump", inputs=INPUTS),
        LinearDecoder(file=saved(tmp_path, "ID;Command;Weight\n10000;jump;2,0\n")),
    ):
        levels = outputs(spec, Events(regular, 0 * regular), 500).ravel()
        assert [levels[50], levels[-1]] == pytest.approx([2000 * (1 - 1 / math.e), 2000], rel=0.001)
    left = DEMO.select(cell_type="DNa02", side="left")
    assert outputs(SteeringDecoder(), Events(regular, left.repeat(500)), 500)[-1] == pytest.approx([0.4, 1.6])


def test_a_twitch_peaks_at_its_gain(tmp_path):
    force = outputs(TwitchDecoder(motor_map=saved(tmp_path, MOTOR_MAP)), Events([3], [0]), 50)
    age = (np.arange(50) * 10 - 3).clip(min=0) / 100
    assert force == pytest.approx(np.column_stack([2 * age * np.exp(1 - age), 0 * age]))


def test_a_motor_maps_other_columns_are_not_its_gain_or_actuator(tmp_path):
    text = "neuron,actuator,gain,evidence,weight,command\n10000,jump,2,engineered,99,proboscis\n"
    assert np.max(outputs(TwitchDecoder(motor_map=saved(tmp_path, text)), Events([0], [0]), 20)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("77,,,unmapped,", "row 4: the neuron 77 is unmapped"),
        ("10002,jump,1,measured,", "needs a citation"),
        ("10002,jump,1,guess,", "unknown evidence"),
        ("10002,jump,x,engineered,", "row 4"),
    ],
)
def test_a_wrong_motor_map(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        outputs(TwitchDecoder(motor_map=saved(tmp_path, MOTOR_MAP + row)), Events(), 1)
