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

from flyloop import Context, DivergedError, InputError, load_connectome
from flyloop.testing import check_encoder

DEMO, CELLS = load_connectome(), "cell_type=LC10a"
FLY = Fly(
    arena={
        "objects": [
            {"kind": "target"},
            {"kind": "looming", "contact_at": "0.3s"},
            {"kind": "odour", "position_mm": [0, 0]},
        ]
    }
)


@pytest.fixture
def door(tmp_path):
    """Made-up responses, in DoOR's layout."""
    (tmp_path / "odor.csv").write_text('"Name";"InChIKey"\n"1";"sfr";"SFR"\n"2";"pear ester";"KEY"\n')
    (tmp_path / "door_response_matrix.csv").write_text('"OrA";"OrB";"OrC"\n"SFR";0.1;0.2;0\n"KEY";0.6;0.1;NA\n')
    (tmp_path / "door_mappings.csv").write_text(
        '"receptor";"glomerulus"\n"1";"OrA";"DM1"\n"2";"OrB";"DM2"\n"3";"OrC";"DM4"\n'
    )
    return tmp_path


def rates_hz(spec, value, body=None):
    encoder = spec.build(Context(name="e", graph=DEMO, body=(body or MockBody()).build(0), seed=0))
    return (
        np.bincount(encoder.encode(lambda _: value, 0, 100_000).neurons, minlength=DEMO.n_neurons)[encoder.targets] / 10
    )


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
    assert [rates_hz(TasteEncoder(signal="position", cells=CELLS), c).mean() for c in (0.0, 0.3)] == pytest.approx(
        [0, 100], abs=1
    )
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
    assert rates_hz(spec, 0.5, FLY) == pytest.approx(25 * (types == "ORN_DM1"), abs=6)
    with pytest.raises(InputError, match="Did you mean 'pear ester'"):
        odour_responses("pear estr", door)


def test_the_real_door(data):
    responses = odour_responses("geosmin", data / "door")
    assert max(responses, key=responses.get) == "DA2"
