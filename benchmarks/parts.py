"""Each small feature by itself, on a usual input and on one ten times as large, to show what is out of proportion."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import generated, median_seconds
from flyloop.bodies import Fly, GymnasiumBody, MockBody, MujocoBody

from flyloop import Context, Cut, Events, Experiment, Scale, Shuffle, Subgraph, Threshold, load_connectome
from flyloop.base.conversion import structure
from flyloop.ports.specs import DecoderSpec, EncoderSpec

CHAIN_LINK = '<body pos="0 0 -0.1"><joint axis="0 1 0"/><geom size="0.02" contype="0"/>'


def annotated(scale):
    """The cell types `in` and `out` grow with the graph."""
    graph = generated(14_000 * scale, 700_000 * scale)
    places = np.arange(graph.n_neurons)
    types = np.select([places % 60 < 1, places % 3500 < 2], ["in", "out"], np.char.add("t", (places // 20).astype(str)))
    columns = {"cell_type": types, "side": np.where((places + places // 60) % 2, "left", "right")}
    return type(graph).from_edges(graph.sources(), graph.targets, graph.synapses, annotations=columns)


def graph_work(graph, folder):
    np.savetxt(
        folder / "edges.csv",
        np.c_[graph.sources(), graph.targets, graph.synapses],
        "%d",
        ",",
        header="pre,post,synapses",
        comments="",
    )
    np.savetxt(folder / "ids.txt", graph.ids[::10], "%d")
    yield "import an edge list", lambda: ((folder / "edges.csv").touch(), load_connectome(folder / "edges.csv"))
    yield "select by pattern", lambda: graph.derived().select("cell_type=t1*,side=left")
    yield "select by id file", lambda: graph.derived().select(folder / "ids.txt")
    for edit in (
        Subgraph(cells="side=left"),
        Threshold(min_synapses=3),
        Shuffle(),
        Cut(sources="side=left"),
        Scale(factor=0.5),
    ):
        yield f"edit: {type(edit).__name__}", lambda edit=edit: graph.edited(edit)
    yield (
        "build track",
        Experiment.load("track", connectome=graph)
        .with_settings({"encoders.vision.cells": "cell_type=in", "decoders.steering.cells": "cell_type=out"})
        .build,
    )


def part_work(graph, folder, scale):
    body, out = Fly(arena={"objects": {"kind": "target"}}).build(0), graph.select(cell_type="out")
    context, signal = Context(name="timed", graph=graph, body=body, seed=0), {"signal": "z_mm"}
    for kind, keys in {
        "rate": signal,
        "taste": signal,
        "current": signal,
        "proprioception": {},
        "object": {},
        "looming": {},
    }.items():
        spec = structure({"kind": kind, "cells": "cell_type=in"} | keys, EncoderSpec)
        yield (
            f"encoder {kind}, a period",
            partial(spec.build(context).encode, body.observe, 0, spec.period),
        )
    (table := folder / "map.csv").write_text(
        "neuron,actuator,gain,evidence\n" + "".join(f"{cell},jump,1,engineered\n" for cell in out)
    )
    cells, spikes = (
        {"cells": "cell_type=out"},
        Events(np.zeros(10 * scale, int), np.r_[out[:scale], 100 + np.arange(9 * scale)]),
    )
    summed = {"command": "jump", "inputs": cells}
    decoders = {
        "count": summed,
        "rate": summed,
        "steering": cells,
        "trigger": cells | {"command": "jump"},
        "linear": {"file": table},
        "twitch": {"motor_map": table},
    }
    for kind, keys in decoders.items():
        yield (
            f"decoder {kind}, a period",
            partial(structure({"kind": kind} | keys, DecoderSpec).build(context).decode, spikes, 10),
        )
    pillars = [{"kind": "pillar", "position_mm": (10 + 4 * (k % 10), 4 * (k // 10))} for k in range(5 * scale)]
    links = CHAIN_LINK * 3 * scale + "</body>" * 3 * scale
    chain = f"<mujoco><option timestep='0.001'/><worldbody>{links}</worldbody></mujoco>"
    for spec in (
        MockBody(),
        GymnasiumBody(env="CartPole-v1"),
        MujocoBody(model=chain),
        Fly(arena={"objects": pillars}),
    ):
        moved = spec.build(0)
        yield f"{type(spec).__name__}, a period", lambda moved=moved: moved.advance(np.zeros(len(moved.commands)), 1)
    yield "an eye among pillars", lambda: moved.observe("eye_left")


def microseconds(work):
    calls = max(1, min(1000, int(0.02 / median_seconds(lambda _: work, 1))))
    return median_seconds(lambda _: lambda: [work() for _ in range(calls)], 3) / calls * 1e6


if __name__ == "__main__":
    times = {}
    for size in (1, 10):
        with tempfile.TemporaryDirectory() as scratch:
            sized = annotated(size)
            for name, timed in (*graph_work(sized, Path(scratch)), *part_work(sized, Path(scratch), size)):
                times.setdefault(name, []).append(microseconds(timed))
    print(f"{'µs':36}{'usual':>12}{'ten times':>12}")
    for name, (usual, large) in times.items():
        print(f"{name:36}{usual:12,.1f}{large:12,.1f}")
